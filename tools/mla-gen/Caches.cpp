#include "Caches.h"

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlac;
using namespace mlac::gen;
using llvm::formatv;
using mla::FormatAttr;

namespace {
struct Pool {
  std::string name, format, scaling;
  int width;
  /// The axes before the row, and how many of them may have any stride.
  SmallVector<int> slots;
  size_t free;
  int heads;

  std::string typeFor(int64_t row, Type element, size_t freeAxes) const {
    SmallVector<int> shape = slots;
    shape.push_back(static_cast<int>(row));
    return gen::memref(shape, formatv("{0}", element).str(), freeAxes);
  }
};

FormatAttr refuseFormat(Writer &w, const Twine &cause) {
  w.fail(cause);
  return {};
}

/// Null after a message. Only the parsed attribute goes into the IR, never the flag's own text.
FormatAttr readFormat(Writer &w, const Pool &pool) {
  std::string text = pool.format;
#define MLA_FORMAT(name, description)                                                              \
  if (pool.format == (name))                                                                       \
    text = formatv(false, description, pool.width);
#include "Formats.def"
  if (pool.scaling != "tensor") {
    StringRef rest = text;
    if (!rest.consume_back("per tensor"))
      return refuseFormat(
          w, formatv("the format of {0} has no scale per tensor, for a flag to share out otherwise",
                     pool.name));
    text = (rest + "per " + pool.scaling + (pool.scaling == "head" ? "" : " tokens")).str();
  }
  auto format =
      dyn_cast_or_null<FormatAttr>(parseAttribute("#mla.format<" + text + ">", &w.getContext()));
  if (!format)
    return refuseFormat(w, "in the format '" + text + "'");
  if (format.getWidth() != pool.width)
    return refuseFormat(w,
                        formatv("the format {0} has {1} channels, but the other flags give {2} {3}",
                                pool.format, format.getWidth(), pool.name, pool.width));
  return format;
}

std::string spell(FormatAttr format) {
  for (uint32_t number = 0; number <= mla::getMaxEnumValForFormatName(); ++number)
    if (auto name = *mla::symbolizeFormatName(number);
        format == FormatAttr::named(format.getContext(), name, format.getWidth()))
      return mla::stringifyFormatName(name).str();
  return formatv("{0}", format);
}

/// Defines `result`, and with a `rope` takes the pool as two tensors.
void declare(Writer &w, StringRef result, const Pool &pool, int rope = 0,
             bool exactScales = false) {
  FormatAttr format = readFormat(w, pool);
  if (!format)
    return;
  Type element = format.getPoolElement(), byte = IntegerType::get(&w.getContext(), 8);
  std::string name = pool.name, scaleName = name + "_scale", scale;
  std::string type = pool.typeFor(format.getPoolRow(), element,
                                  rope                    ? 0
                                  : format.getTailBytes() ? 1
                                                          : pool.free);
  if (rope) {
    std::string latent = w.argument(name, pool.typeFor(pool.width - rope, element, pool.free));
    w.line("%pool = mla.concat %{0}, %{0}_rope : {1}, {2}", name, latent,
           w.argument(name + "_rope", pool.typeFor(rope, element, pool.free)));
    w.line("    -> {0}", type);
    name = "pool";
  } else {
    w.argument(name, type);
  }

  if (int64_t bytes = format.getBytes(mla::Place::scale)) {
    // Only a row of known length is known to be aligned.
    bool wide = llvm::any_of(format.getFields(), [](const mla::Field &field) {
      return field.place == mla::Place::scale && field.bytesOf(1) > 1;
    });
    scale = w.argument(scaleName, pool.typeFor(exactScales || wide ? bytes : -1, byte,
                                               exactScales ? 0 : pool.slots.size()));
  } else if (mla::Scaling scaling = format.getScaling(); scaling != mla::Scaling::none) {
    scale = declareScales(w, scaleName,
                          scaling == mla::Scaling::tensor ? "tensor"
                          : scaling == mla::Scaling::head ? "head"
                                                          : "tokens",
                          pool.heads);
  }
  w.line("%{0} = mla.cache {1} %{2}{3}{4} : {5}", result, spell(format), name,
         pool.heads ? " heads" : "",
         scale.empty() ? "" : " scale(%" + scaleName + " : " + scale + ")", type);
}

SmallVector<int> slotAxes(const Options &options, int pageSize, int heads) {
  SmallVector<int> slots = {-1};
  if (options.isPaged())
    slots.push_back(pageSize);
  if (heads)
    slots.push_back(heads);
  return slots;
}
} // namespace

std::string gen::declareScales(Writer &w, StringRef name, StringRef per, int heads) {
  if (per == "tensor")
    return w.elements(name, {}, "f32");
  return per == "head" ? w.elements(name, heads, "f32") : w.elements(name, {-1, heads, -1}, "f32");
}

void gen::declareCache(Writer &w, const Options &options, bool exactScales) {
  SmallVector<int> slots = slotAxes(options, options.pageSize, options.kvHeads);
  // A row whose stride is known takes no multiplication to find.
  size_t free =
      options.strided || options.kvHeads || options.splitCache ? slots.size() : options.isPaged();
  declare(w, "cache",
          {"kv", options.format, options.keyScaling, options.getRowWidth(), slots, free,
           options.kvHeads},
          options.splitCache ? options.rope : 0, exactScales);
}

void gen::declareExtraCache(Writer &w, const Options &options) {
  declare(w, "extra_cache",
          {"extra_kv", options.extraFormat, "tensor", options.getRowWidth(),
           slotAxes(options, options.extraPageSize, 0), options.strided ? 2U : 1U, 0});
}

void gen::declareKeysAndValues(Writer &w, const Options &options) {
  int heads = options.getKVHeads();
  SmallVector<int> slots = slotAxes(options, options.pageSize, heads);
  declare(w, "k_cache",
          {"k", options.format, options.keyScaling, options.headDim, slots, slots.size(), heads});
  declare(w, "v_cache",
          {"v", options.getValueFormat(), options.valueScaling, options.getVDim(), slots,
           slots.size(), heads});
}
