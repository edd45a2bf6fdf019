// Seeded inputs for arguments that have no standard name.

#include "mla/Interpreter/Inputs.h"

#include "MLA/Attention.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>

namespace mlac::eval {

static void fillFloats(Array &array, Type element, Random &random) {
  const NumberCodec &codec = NumberCodec::of(element);
  unsigned width = widthOf(element);
  bool scales = isa<Float8E8M0FNUType>(element);
  for (size_t i = 0; i < array.bytes.size() * 8 / width; ++i)
    writeBits(array.bytes.data(), i, width,
              codec.encode(scales ? std::exp2(random.between(-3, 3)) : random.gaussian()));
}

static void fillEach(Array &array, function_ref<int64_t(int64_t)> valueAt) {
  for (int64_t index = 0; index < array.size(); ++index)
    array.set(index, valueAt(index));
}

static void fillByType(Array &array, Random &random) {
  constexpr int64_t kLargestIndex = 15, kFP8NaN = 0x7F;
  if (isa<FloatType>(array.element))
    return fillFloats(array, array.element, random);
  if (array.element.isInteger(1))
    return fillEach(array, [&](int64_t) { return random.between(0, 1); });
  if (widthOf(array.element) > 8)
    return fillEach(array, [&](int64_t) { return random.between(0, kLargestIndex); });
  // Raw bytes, which must be finite whether they are read as fp8 or as fp4.
  fillEach(array,
           [&](int64_t) { return random.between(0, kFP8NaN - 1) | random.between(0, 1) << 7; });
}

static LogicalResult fillAs(Array &array, StringRef kind, Random &random) {
  Builder types(array.element.getContext());
  Type element = llvm::StringSwitch<Type>(kind)
                     .Case("e8m0", types.getType<Float8E8M0FNUType>())
                     .Case("fp8", types.getType<Float8E4M3FNType>())
                     .Case("bf16", types.getBF16Type())
                     .Case("f16", types.getF16Type())
                     .Case("f32", types.getF32Type())
                     .Default({});
  auto [lowText, highText] = kind.split("..");
  int32_t low = 0, high = 0;
  if (element)
    fillFloats(array, element, random);
  else if (kind == "zero" || kind == "iota")
    fillEach(array, [&](int64_t index) { return kind == "iota" ? index : 0; });
  else if (!lowText.getAsInteger(10, low) && !highText.getAsInteger(10, high) && low <= high)
    fillEach(array, [&](int64_t) { return random.between(low, high); });
  else
    return failure();
  return success();
}

FailureOr<Arrays> makeInputs(const Entry &entry, const Recipe &recipe, const Sizes &sizes) {
  Random random(recipe.seed);
  FailureOr<Arrays> inputs = makeAttentionInputs(entry, recipe, random);
  if (failed(inputs))
    return failure();
  for (const Argument &argument : entry.arguments) {
    bool wanted = argument.read || !argument.written || recipe.fills.contains(argument.name);
    if (!wanted || inputs->contains(argument.name))
      continue;
    FailureOr<Shape> shape = sizes.resolve(argument);
    if (failed(shape))
      return failure();
    Array array(argument.getType().getElementType(), *shape);
    fillByType(array, random);
    inputs->emplace(argument.name, std::move(array));
  }

  Location loc = entry.function->getLoc();
  for (const auto &[name, kind] : recipe.fills) {
    if (!inputs->contains(name))
      return emitError(loc) << "--fill names " << name << ", but there is no such argument";
    if (failed(fillAs(inputs->at(name), kind, random)))
      return emitError(loc) << "--fill gives " << name << " '" << kind << "', but must give zero, "
                            << "iota, LOW..HIGH, e8m0, fp8, bf16, f16 or f32";
  }
  return inputs;
}

} // namespace mlac::eval
