// The text of the ops around decode and attention.

#include "Writer.h"

using namespace mlac::gen;

static std::string paddingClause(const Options &options) {
  return options.paddingSlot < 0 ? "" : " padding " + std::to_string(options.paddingSlot);
}

std::string mlac::gen::writeQuantize(const Options &options) {
  Writer w;
  std::string x = w.argument("x", memref({-1, options.latent + options.rope}, "bf16", 1));
  w.cache(options, /*exactScales=*/true);
  w.line("mla.quantize %x -> %cache{0} : {1}",
         options.format == "fp8" && options.scale == "dynamic" ? " dynamic" : "", x);
  return w.finish("quantize");
}

std::string mlac::gen::writeAppend(const Options &options) {
  Writer w;
  std::string types = w.argument("kv_c", memref({-1, options.latent}, options.getWideType(), 1));
  if (options.rope)
    types += ", " + w.argument("k_pe", memref({-1, options.rope}, options.getWideType(), 1));
  w.argument("slot_mapping", memref(-1, "i32"));
  w.cache(options);
  w.line("mla.append %kv_c{0} -> %cache[%slot_mapping]{1}", options.rope ? ", %k_pe" : "",
         paddingClause(options));
  w.line("    : {0}", types);
  return w.finish("append");
}

std::string mlac::gen::writeAppendKV(const Options &options) {
  Writer w;
  auto rows = [&](const char *name, int width) {
    return w.argument(name, memref({-1, options.getKVHeads(), width}, options.getWideType(), 2));
  };
  std::string key = rows("key", options.headDim), value = rows("value", options.getVDim());
  w.argument("slot_mapping", memref(-1, "i32"));
  w.cachesWithHeads(options);
  w.line("mla.append_kv %key, %value -> %k_cache, %v_cache[%slot_mapping]{0}",
         paddingClause(options));
  w.line("    : {0}, {1}", key, value);
  return w.finish("append_kv");
}

std::string mlac::gen::writeMerge(const Options &options) {
  Writer w;
  std::string out = memref({-1, options.heads, options.getVDim()}, options.getWideType());
  std::string lse = memref({-1, options.heads}, "f32");
  for (std::string side : {"_a", "_b", ""}) {
    w.argument("out" + side, out);
    w.argument("lse" + side, lse);
  }
  w.line("mla.merge_results (%out_a, %lse_a), (%out_b, %lse_b) -> %out, %lse");
  w.line("    : ({0}, {1}), ({0}, {1})", out, lse);
  w.line("    -> {0}, {1}", out, lse);
  return w.finish("merge");
}
