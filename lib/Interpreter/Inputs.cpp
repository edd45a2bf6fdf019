// Seeded inputs for arguments that have no standard name.

#include "mla/Interpreter/Inputs.h"

#include "mla/Dialect/Host/IR/HostDialect.h"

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

/// The value of host arithmetic on the shapes of `inputs`. Null if it needs anything else.
static IntegerAttr evaluate(Value value, const Entry &entry, const Arrays &inputs,
                            DenseMap<Value, IntegerAttr> &known) {
  Operation *op = value.getDefiningOp();
  if (!op || known.contains(value))
    return known.lookup(value);
  if (auto dim = dyn_cast<host::DimOp>(op)) {
    for (const Argument &argument : entry.arguments)
      if (auto input = inputs.find(argument.name); argument.value == dim.getTensor() &&
                                                   input != inputs.end() &&
                                                   dim.getAxis() < input->second.shape.size())
        return IntegerAttr::get(value.getType(), input->second.shape[dim.getAxis()]);
    return {};
  }
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands())
    operands.push_back(evaluate(operand, entry, inputs, known));
  SmallVector<OpFoldResult> folded;
  if (!isa<arith::ArithDialect>(op->getDialect()) || llvm::is_contained(operands, nullptr))
    return known[value] = {};
  // Folding may change the op.
  OwningOpRef<Operation *> copy = op->clone();
  if (failed(copy->fold(operands, folded)) || folded.size() != 1)
    return known[value] = {};
  auto same = dyn_cast<Value>(folded.front());
  IntegerAttr result = same ? evaluate(same, entry, inputs, known)
                            : dyn_cast<IntegerAttr>(cast<Attribute>(folded.front()));
  return known[value] = result;
}

/// The shape of a tensor, with the sizes that its preconditions ask for beside `inputs`.
static FailureOr<Shape> chooseShape(const Argument &argument, const Entry &entry,
                                    const Arrays &inputs, Sizes sizes) {
  Shape shape(argument.getType().getShape());
  DenseMap<Value, IntegerAttr> known;
  for (Operation *user : argument.value.getUsers()) {
    auto required = dyn_cast<host::RequireSizeOp>(user);
    if (!required || !argument.getType().isDynamicDim(required.getAxis()) ||
        required.getRelation() == host::Relation::le ||
        (required.getRelation() == host::Relation::ge && sizes.fallback))
      continue;
    if (IntegerAttr size = evaluate(required.getSize(), entry, inputs, known))
      shape[required.getAxis()] = std::max(shape[required.getAxis()], size.getInt());
  }
  if (sizes.fallback)
    llvm::replace(shape, ShapedType::kDynamic, *sizes.fallback);
  sizes.shapes.try_emplace(argument.name, shape);
  return sizes.resolve(argument);
}

FailureOr<Arrays> makeInputs(const Entry &entry, const Recipe &recipe, const Sizes &sizes) {
  Random random(recipe.seed);
  FailureOr<Arrays> inputs = makeAttentionInputs(entry, recipe, random);
  if (failed(inputs))
    return failure();
  for (const auto &[name, array] : recipe.given)
    inputs->insert_or_assign(name, array);
  for (const Argument &argument : entry.arguments) {
    bool wanted = argument.read || !argument.written || recipe.fills.contains(argument.name);
    if (!wanted || inputs->contains(argument.name))
      continue;
    FailureOr<Shape> shape = chooseShape(argument, entry, *inputs, sizes);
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
