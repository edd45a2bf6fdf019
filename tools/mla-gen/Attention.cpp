// The text of decode and of general attention.

#include "Caches.h"
#include "Score.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlac::gen;

namespace {
std::string declareSparse(Writer &w, const std::string &prefix, bool hasLengths) {
  std::string table = w.elements(prefix + "indices", {-1, -1}, "i32");
  return "mla.sparse %{0}[%" + prefix + "indices" +
         (hasLengths ? ", " + w.list(prefix + "kv_len") : "") + "] : " + table;
}

std::string writeQueryScale(Writer &w, const Options &options) {
  const std::string &per = options.queryScaling;
  if (per == "tensor")
    return " q_scale " + w.scalar("q_scale");
  std::string type =
      declareScales(w, "q_scale", per, per == "head" ? options.getKVHeads() : options.heads);
  return " q_scale (%q_scale : " + type + ")" + (per == "head" ? "" : " q_block " + per);
}

/// Declares the layout's index tensors. Returns a view of a cache, with `{0}` for its name.
std::string declareView(Writer &w, const Options &options) {
  if (options.layout == "ragged")
    return "mla.ragged %{0}[" + w.list("kv_indptr") + "]";
  if (options.layout == "paged") {
    std::array lists = {w.list("kv_indptr"), w.list("kv_indices"), w.list("kv_last_page_len")};
    return "mla.paged %{0}[" + llvm::join(lists, ", ") + "]";
  }
  if (options.layout == "sparse")
    return declareSparse(w, "", options.topkLengths);
  std::string table = w.elements("block_table", {-1, -1}, "i32");
  return "mla.block_table %{0}[%block_table, " + w.list("kv_len") + "] : " + table;
}

void declareBlockMask(Writer &w, const Options &options) {
  int heads = options.blockHeads ? options.heads : 1;
  auto lists = [&](const std::string &prefix) {
    std::string counts = prefix + "kv_num_blocks", blocks = prefix + "kv_blocks";
    std::string countsType = w.elements(counts, {-1, heads, -1}, "i32");
    return llvm::formatv("(%{0}, %{1} : {2}, {3})", counts, blocks, countsType,
                         w.elements(blocks, {-1, heads, -1, -1}, "i32"))
        .str();
  };
  w.line("%block_mask = mla.block_mask {0} by {1}", options.blockQueries,
         options.blockKeys ? options.blockKeys : options.blockQueries);
  w.line("    partial{0}", lists(""));
  if (options.fullBlocks)
    w.line("    whole{0}", lists("full_"));
}

/// The clauses that differ from their defaults. A `hint` of 0 is left out.
std::string writeClauses(Writer &w, const Options &options, int hint) {
  std::string text;
  if (options.qFormat != "same")
    text += writeQueryScale(w, options);
  if (options.outFormat.starts_with("fp8") || options.outFormat == "int8")
    text += " out_scale " + w.scalar("out_scale");
  if (options.sinks)
    text += " sinks(%sinks : " + w.elements("sinks", options.heads, "f32") + ")";
  if (!options.sinksInLse)
    text += " keys_only";
  if (options.lseBase2)
    text += " base2";
  if (options.ranks > 1) {
    text += " dealt " + w.list("cp_kv_len");
    text += " rank " + w.list("cp_rank");
  }
  if (options.blockQueries) {
    declareBlockMask(w, options);
    text += " block_mask %block_mask";
  }
  if (options.prefill)
    text += " prefill";
  if (options.precision != "accurate")
    text += " precision " + options.precision;
  if (!options.causal)
    text += " causal false";
  for (auto [name, value, usual] : {std::tuple("max_q_len", hint, 0),
                                    {"window", options.window, 0},
                                    {"window_right", options.windowRight, -1},
                                    {"chunk", options.chunk, 0},
                                    {"ranks", options.ranks, 1},
                                    {"interleave", options.interleave, 1}})
    if (value != usual)
      text += llvm::formatv(" {0} {1}", name, value);
  return text;
}
} // namespace

void mlac::gen::writeDecode(Writer &w, const Options &options) {
  const char *wide = options.getWideType(), *element = options.getElement(options.qFormat);
  auto queries = [&](const char *name, int width) {
    return w.argument(name, memref({-1, options.heads, width}, element, 2));
  };
  bool split = options.splitQueries && options.rope, sparse = options.layout == "sparse";
  std::string q = queries("q", options.latent + (split ? 0 : options.rope));
  std::string clauses = split ? " q_rope(%q_rope : " + queries("q_rope", options.rope) + ")" : "";
  std::string offsets = sparse ? "" : "[" + w.list("qo_indptr") + "]";
  declareCache(w, options);
  w.line(("%keys = " + declareView(w, options)).c_str(), "cache");
  bool extra = options.extraFormat != "none";
  if (extra) {
    declareExtraCache(w, options);
    w.line(("%extra = " + declareSparse(w, "extra_", options.extraLengths)).c_str(), "extra_cache");
    clauses += " extra %extra";
  }
  std::string scale = w.scalar("sm_scale");
  // Each query token of a sparse layout is a request of its own, however many a sequence has.
  clauses += writeClauses(w, options, sparse || options.maxQLen == 1 ? 0 : options.maxQLen);

  std::string out = w.argument("out", memref({-1, options.heads, options.latent}, wide, 2));
  std::string lse = w.argument("lse", memref({-1, options.heads}, "f32", 2));
  declareScoreInputs(w, options);
  if (extra || options.kvHeads || options.pad != "none" || !options.sinksInLse ||
      options.lseBase2 || options.ranks > 1 || options.blockQueries)
    w.line("mla.attention %q{0}, %keys, %keys, {1} -> %out, %lse{2}{3} pad {4}", offsets, scale,
           clauses, options.maxQLen > 1 ? "" : " max_q_len 1", options.pad);
  else
    w.line("mla.decode %q{0}, %keys, {1} -> %out, %lse{2}", offsets, scale, clauses);
  w.line("    : {0}", q);
  w.line("    -> {0}, {1}", out, lse);
  writeScore(w, options);
}

void mlac::gen::writeAttention(Writer &w, const Options &options) {
  llvm::SmallVector<int> shape(1 + options.querySequences, -1);
  shape.append({options.heads, options.headDim});
  std::string q =
      w.argument("q", memref(shape, options.getElement(options.qFormat), shape.size() - 1));
  std::string offsets = w.list("qo_indptr");
  declareKeysAndValues(w, options);
  std::string view = declareView(w, options);
  w.line(("%keys = " + view).c_str(), "k_cache");
  w.line(("%values = " + view).c_str(), "v_cache");
  std::string scale = w.scalar("sm_scale"), clauses = writeClauses(w, options, options.maxQLen);

  std::string out = w.argument("out", memref({-1, options.heads, options.getVDim()},
                                             options.getElement(options.outFormat), 2));
  std::string lse = w.argument("lse", memref({-1, options.heads}, "f32", 2));
  declareScoreInputs(w, options);
  w.line("mla.attention %q[{0}], %keys, %values, {1} -> %out, %lse{2}", offsets, scale, clauses);
  w.line("    : {0}", q);
  w.line("    -> {0}, {1}", out, lse);
  writeScore(w, options);
}
