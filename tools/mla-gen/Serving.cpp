// The text of the ops around decode and attention.

#include "Writer.h"

using namespace mlac::gen;

static std::string paddingClause(const Options &options) {
  return options.paddingSlot < 0 ? "" : " padding " + std::to_string(options.paddingSlot);
}

void mlac::gen::writeQuantize(Writer &w, const Options &options) {
  std::string x =
      w.argument("x", memref({-1, options.latent + options.rope}, options.getWideType(), 1));
  w.cache(/*exactScales=*/true);
  w.line("mla.quantize %x -> %cache{0} : {1}",
         options.format == "fp8" && options.scale == "dynamic" ? " dynamic" : "", x);
}

void mlac::gen::writeAppend(Writer &w, const Options &options) {
  std::string types = w.argument("kv_c", memref({-1, options.latent}, options.getWideType(), 1));
  if (options.rope)
    types += ", " + w.argument("k_pe", memref({-1, options.rope}, options.getWideType(), 1));
  std::string slots = w.list("slot_mapping");
  w.cache();
  w.line("mla.append %kv_c{0} -> %cache[{1}]{2}", options.rope ? ", %k_pe" : "", slots,
         paddingClause(options));
  w.line("    : {0}", types);
}

void mlac::gen::writeAppendKV(Writer &w, const Options &options) {
  auto rows = [&](const char *name, int width) {
    return w.argument(name, memref({-1, options.getKVHeads(), width}, options.getWideType(), 2));
  };
  std::string key = rows("key", options.headDim), value = rows("value", options.getVDim());
  std::string slots = w.list("slot_mapping");
  w.cachesWithHeads();
  w.line("mla.append_kv %key, %value -> %k_cache, %v_cache[{0}]{1}", slots, paddingClause(options));
  w.line("    : {0}, {1}", key, value);
}

void mlac::gen::writeMerge(Writer &w, const Options &options) {
  std::string out = memref({-1, options.heads, options.getVDim()}, options.getWideType(), 2);
  std::string lse = memref({-1, options.heads}, "f32", 2);
  for (std::string side : {"_a", "_b", ""}) {
    w.argument("out" + side, out);
    w.argument("lse" + side, lse);
  }
  w.line("mla.merge_results (%out_a, %lse_a), (%out_b, %lse_b) -> %out, %lse");
  w.line("    : ({0}, {1}), ({0}, {1})", out, lse);
  w.line("    -> {0}, {1}", out, lse);
}
