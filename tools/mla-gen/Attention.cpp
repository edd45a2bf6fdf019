// The text of decode and of general attention.

#include "Score.h"

using namespace mlac::gen;

namespace {
constexpr const char *kList = "memref<?xi32>";

/// Declares the layout's index tensors. Returns a view of a cache, with `{0}` for its name.
std::string declareView(Writer &w, llvm::StringRef layout) {
  if (layout == "ragged") {
    w.argument("kv_indptr", kList);
    return "mla.ragged %{0}[%kv_indptr]";
  }
  if (layout == "paged") {
    for (const char *name : {"kv_indptr", "kv_indices", "kv_last_page_len"})
      w.argument(name, kList);
    return "mla.paged %{0}[%kv_indptr, %kv_indices, %kv_last_page_len]";
  }
  std::string table = memref({-1, -1}, "i32", 1);
  if (layout == "sparse")
    return "mla.sparse %{0}[%indices] : " + w.argument("indices", table);
  w.argument("block_table", table);
  w.argument("kv_len", kList);
  return "mla.block_table %{0}[%block_table, %kv_len] : " + table;
}

/// The clauses that differ from their defaults. A `hint` of 0 is left out.
std::string writeClauses(Writer &w, const Options &options, int hint) {
  std::string text;
  if (options.qFormat == "fp8") {
    w.argument("q_scale", "memref<f32>");
    text += " q_scale %q_scale";
  }
  if (options.sinks)
    text += " sinks(%sinks : " + w.argument("sinks", memref(options.heads, "f32")) + ")";
  if (options.precision != "accurate")
    text += " precision " + options.precision;
  if (!options.causal)
    text += " causal false";
  for (auto [name, value, usual] : {std::tuple("max_q_len", hint, 0),
                                    {"window", options.window, 0},
                                    {"window_right", options.windowRight, -1},
                                    {"chunk", options.chunk, 0}})
    if (value != usual)
      text += llvm::formatv(" {0} {1}", name, value);
  return text;
}
} // namespace

std::string mlac::gen::writeDecode(const Options &options) {
  Writer w;
  const char *wide = options.getWideType(), *element = options.qFormat == "fp8" ? "f8E4M3FN" : wide;
  auto queries = [&](const char *name, int width) {
    return w.argument(name, memref({-1, options.heads, width}, element, 2));
  };
  bool split = options.splitQueries && options.rope, sparse = options.layout == "sparse";
  std::string q = queries("q", options.latent + (split ? 0 : options.rope));
  std::string clauses = split ? " q_rope(%q_rope : " + queries("q_rope", options.rope) + ")" : "";
  if (!sparse)
    w.argument("qo_indptr", kList);
  w.cache(options);
  w.line(("%keys = " + declareView(w, options.layout)).c_str(), "cache");
  w.argument("sm_scale", "memref<f32>");
  // Each query token of a sparse layout is a request of its own, however many a sequence has.
  clauses += writeClauses(w, options, sparse || options.maxQLen == 1 ? 0 : options.maxQLen);

  std::string out = w.argument("out", memref({-1, options.heads, options.latent}, wide));
  std::string lse = w.argument("lse", memref({-1, options.heads}, "f32"));
  w.line("mla.decode %q{0}, %keys, %sm_scale -> %out, %lse{1}", sparse ? "" : "[%qo_indptr]",
         clauses);
  w.line("    : {0} -> {1}, {2}", q, out, lse);
  writeScore(w, options);
  return w.finish("decode");
}

std::string mlac::gen::writeAttention(const Options &options) {
  Writer w;
  const char *wide = options.getWideType();
  std::string q = w.argument("q", memref({-1, options.heads, options.headDim}, wide, 2));
  w.argument("qo_indptr", kList);
  w.cachesWithHeads(options);
  std::string view = declareView(w, options.layout);
  w.line(("%keys = " + view).c_str(), "k_cache");
  w.line(("%values = " + view).c_str(), "v_cache");
  w.argument("sm_scale", "memref<f32>");
  std::string clauses = writeClauses(w, options, options.maxQLen);

  if (options.outFormat != "same")
    wide = options.outFormat == "fp16" ? "f16" : "bf16";
  std::string out = w.argument("out", memref({-1, options.heads, options.getVDim()}, wide, 2));
  std::string lse = w.argument("lse", memref({-1, options.heads}, "f32", 1));
  writeScorePreconditions(w, options, q);
  w.line("mla.attention %q[%qo_indptr], %keys, %values, %sm_scale -> %out, %lse{0}", clauses);
  w.line("    : {0}", q);
  w.line("    -> {0}, {1}", out, lse);
  writeScore(w, options);
  return w.finish("attention");
}
