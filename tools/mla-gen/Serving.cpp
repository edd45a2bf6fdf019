// The text of the ops around decode and attention.

#include "Caches.h"

using namespace mlac::gen;

static std::string paddingClause(const Options &options) {
  return options.paddingSlot < 0 ? "" : " padding " + std::to_string(options.paddingSlot);
}

static std::string declareSource(Writer &w, const Options &options) {
  llvm::SmallVector<int> shape = {-1, options.getRowWidth()};
  if (options.kvHeads)
    shape.insert(shape.begin() + 1, options.kvHeads);
  return w.argument("x", memref(shape, options.getWideType(), shape.size() - 1));
}

void mlac::gen::writeQuantize(Writer &w, const Options &options) {
  std::string x = declareSource(w, options);
  declareCache(w, options, /*exactScales=*/true);
  bool hasOneScale = w.has("kv_scale") && w.typeOf("kv_scale").find("xi8") == std::string::npos;
  if (options.scale == "given" && !hasOneScale)
    w.fail("--scale applies only to --op=quantize, and a format with a scale by tensor or by head");
  w.line("mla.quantize %x -> %cache{0} : {1}",
         hasOneScale && options.scale == "dynamic" ? " dynamic" : "", x);
}

void mlac::gen::writeQuantizeBlocks(Writer &w, const Options &options) {
  std::string x = declareSource(w, options), offsets = w.list("kv_indptr"), mean;
  declareCache(w, options);
  if (options.smooth)
    mean = " mean(%mean : " +
           w.argument("mean", memref({-1, options.kvHeads, options.headDim}, "f32")) + ")";
  w.line("mla.quantize_blocks %x[{0}] -> %cache{1} : {2}", offsets, mean, x);
}

void mlac::gen::writeAppend(Writer &w, const Options &options) {
  std::string types = w.argument("kv_c", memref({-1, options.latent}, options.getWideType(), 1));
  if (options.rope)
    types += ", " + w.argument("k_pe", memref({-1, options.rope}, options.getWideType(), 1));
  std::string slots = w.list("slot_mapping");
  declareCache(w, options);
  w.line("mla.append %kv_c{0} -> %cache[{1}]{2}", options.rope ? ", %k_pe" : "", slots,
         paddingClause(options));
  w.line("    : {0}", types);
}

void mlac::gen::writeAppendKV(Writer &w, const Options &options) {
  auto rows = [&](const char *name, int width, const std::string &format) {
    const char *element =
        options.getElement(format == "bf16" || format == "fp16" ? format : "same");
    return w.argument(name, memref({-1, options.getKVHeads(), width}, element, 2));
  };
  std::string key = rows("key", options.headDim, options.format),
              value = rows("value", options.getVDim(), options.getValueFormat());
  std::string slots = w.list("slot_mapping");
  declareKeysAndValues(w, options);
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
