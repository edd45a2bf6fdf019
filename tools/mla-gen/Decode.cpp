#include "Writer.h"

using namespace mlac::gen;

namespace {
constexpr const char *kList = "memref<?xi32>";

void writeView(Writer &w, Layout layout) {
  std::string table = memref({-1, -1}, "i32", 1);
  switch (layout) {
  case Layout::Ragged:
    w.argument("kv_indptr", kList);
    return w.line("%keys = mla.ragged %cache[%kv_indptr]");
  case Layout::Paged:
    for (const char *name : {"kv_indptr", "kv_indices", "kv_last_page_len"})
      w.argument(name, kList);
    return w.line("%keys = mla.paged %cache[%kv_indptr, %kv_indices, %kv_last_page_len]");
  case Layout::BlockTable:
    w.argument("block_table", table);
    w.argument("kv_len", kList);
    return w.line("%keys = mla.block_table %cache[%block_table, %kv_len] : {0}", table);
  case Layout::Sparse:
    return w.line("%keys = mla.sparse %cache[%indices] : {0}", w.argument("indices", table));
  }
}

void writeScore(Writer &w, const Options &options) {
  const char *score = "%score";
  w.line("    score {{");
  w.line("^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):");
  if (options.softcap != 0) {
    w.line("  %cap = arith.constant {0:E8} : f32", options.softcap);
    w.line("  %ratio = arith.divf %score, %cap fastmath<arcp> : f32");
    w.line("  %tanh = math.tanh %ratio : f32");
    w.line("  %capped = arith.mulf %tanh, %cap : f32");
    score = "%capped";
  }
  if (options.alibi) {
    w.line("  %row = arith.index_cast %head : i32 to index");
    w.line("  %slope = memref.load %alibi_slopes[%row] : {0}",
           w.argument("alibi_slopes", memref(options.heads, "f32"), true));
    w.line("  %offset = arith.subi %key, %position : i32");
    w.line("  %distance = arith.sitofp %offset : i32 to f32");
    w.line("  %biased = math.fma %slope, %distance, {0} : f32", score);
    score = "%biased";
  }
  w.line("  %keep = arith.constant true");
  w.line("  mla.yield {0}, %keep", score);
  w.line("}");
}

/// The clauses that differ from their defaults.
std::string writeClauses(Writer &w, const Options &options) {
  std::string text;
  if (options.fp8Queries) {
    w.argument("q_scale", "memref<f32>");
    text += " q_scale %q_scale";
  }
  if (options.sinks)
    text += " sinks(%sinks : " + w.argument("sinks", memref(options.heads, "f32")) + ")";
  if (options.precision != "accurate")
    text += " precision " + options.precision;
  if (!options.causal)
    text += " causal false";
  for (auto [name, value, usual] : {std::tuple("max_q_len", options.maxQLen, 1),
                                    {"window", options.window, 0},
                                    {"chunk", options.chunk, 0}})
    if (value != usual)
      text += llvm::formatv(" {0} {1}", name, value);
  return text;
}
} // namespace

std::string mlac::gen::writeDecode(const Options &options) {
  Writer w;
  const char *wide = options.format == "fp16" ? "f16" : "bf16";
  auto queries = [&](const char *name, int width) {
    return w.argument(
        name, memref({-1, options.heads, width}, options.fp8Queries ? "f8E4M3FN" : wide, 2));
  };
  bool split = options.splitQueries && options.rope, sparse = options.layout == Layout::Sparse;
  std::string q = queries("q", options.latent + (split ? 0 : options.rope));
  std::string clauses = split ? " q_rope(%q_rope : " + queries("q_rope", options.rope) + ")" : "";
  if (!sparse)
    w.argument("qo_indptr", kList);
  w.cache(options);
  writeView(w, options.layout);
  w.argument("sm_scale", "memref<f32>");
  clauses += writeClauses(w, options);

  std::string out = w.argument("out", memref({-1, options.heads, options.latent}, wide));
  std::string lse = w.argument("lse", memref({-1, options.heads}, "f32"));
  w.line("mla.decode %q{0}, %keys, %sm_scale -> %out, %lse{1}", sparse ? "" : "[%qo_indptr]",
         clauses);
  w.line("    : {0} -> {1}, {2}", q, out, lse);
  if (options.softcap != 0 || options.alibi)
    writeScore(w, options);
  return w.finish("decode");
}
