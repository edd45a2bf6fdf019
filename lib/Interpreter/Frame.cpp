#include "Frame.h"

#include "mla/Dialect/Tile/IR/TileDialect.h"
#include "mla/Target/Target.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinDialect.h"

namespace mlac::eval {

static Semantics makeSemantics(ArrayRef<void (*)(Semantics &)> parts) {
  Semantics semantics;
  for (auto addPart : {addIntegerOps, addFloatOps, addMovingOps})
    addPart(semantics);
  for (auto addPart : parts)
    addPart(semantics);
  return semantics;
}

const Semantics &Semantics::ofEntries() {
  static const Semantics semantics =
      makeSemantics({addHostOps, addGridOps, addTileOps, addTileMemoryOps, addRoleOps,
                     addAttentionOps, addStateOps, addServingOps});
  return semantics;
}

const Semantics &Semantics::ofKernels() {
  static const Semantics semantics = makeSemantics(
      {addLaneOps, addLaneMemoryOps, addBarrierOps, addMbarrierOps, addSharedProductOps});
  return semantics;
}

SmallVector<unsigned, 64> lanesIn(LaneMask mask) {
  SmallVector<unsigned, 64> lanes;
  for (; mask; mask &= mask - 1)
    lanes.push_back(llvm::countr_zero(mask));
  return lanes;
}

static int64_t elementsOf(Type type) {
  return isa<VectorType, RankedTensorType>(type) ? cast<ShapedType>(type).getNumElements() : 1;
}

/// The types of other dialects are the business of those dialects' ops.
static bool canHold(Type type) {
  constexpr int64_t kMaxVectorLength = 1 << 12;
  if (auto vector = dyn_cast<VectorType>(type);
      vector && (vector.getRank() != 1 || vector.isScalable()))
    return false;
  if (isa<TensorType>(type))
    return isNumber(type) && tile::isTile(type);
  return !isa<BuiltinDialect>(type.getDialect()) ||
         (isNumber(type) && elementsOf(type) <= kMaxVectorLength);
}

Frame::Frame(Machine &machine, const Target *target)
    : machine(machine), lanes(target ? target->lanes : 1), active(ones(lanes)),
      semantics(target ? Semantics::ofKernels() : Semantics::ofEntries()) {}

LogicalResult Frame::admit(Operation *op) {
  bool isStructure = isa<scf::ForOp, scf::IfOp, scf::YieldOp, func::ReturnOp>(op) ||
                     (isa<func::FuncOp>(op) && values.empty());
  if (!isStructure && !semantics.find(op))
    return op->emitOpError() << "is not an op that mla-eval can run in "
                             << (lanes > 1 ? "a kernel" : "an entry point");
  SmallVector<Value> defined(op->getResults());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(defined, block.getArguments());
  for (Value value : defined) {
    if (!canHold(value.getType()))
      return op->emitOpError() << "has a value of type " << value.getType()
                               << ", which mla-eval cannot hold";
    values.try_emplace(value);
  }
  return success();
}

std::unique_ptr<Frame> Frame::create(func::FuncOp function, Machine &machine,
                                     const Target *target) {
  std::unique_ptr<Frame> frame(new Frame(machine, target));
  WalkResult result = function->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { return WalkResult(frame->admit(op)); });
  return result.wasInterrupted() ? nullptr : std::move(frame);
}

MutableArrayRef<Bits> Frame::define(Value value) {
  std::vector<Bits> &elements = values.find(value)->second;
  if (elements.empty())
    elements.resize(elementsOf(value.getType()) * lanes);
  return elements;
}

void Frame::set(Value value, ArrayRef<Bits> elements) {
  values.find(value)->second.assign(elements.begin(), elements.end());
}

void Frame::setReals(Value value, ArrayRef<double> elements) {
  const NumberCodec &codec = NumberCodec::of(value.getType());
  llvm::transform(elements, define(value).begin(), [&](double real) { return codec.encode(real); });
}

void Frame::merge(Value value, ArrayRef<Bits> elements) {
  if (allActive() || get(value).empty())
    return set(value, elements);
  MutableArrayRef<Bits> result = define(value);
  for (unsigned lane : lanesIn(active))
    for (size_t index = lane; index < result.size(); index += lanes)
      result[index] = elements[index];
}

void Frame::pack(Value value, unsigned lane, uint8_t *bytes) const {
  ArrayRef<Bits> elements = get(value);
  unsigned width = widthOf(value.getType());
  for (size_t element = 0, index = lane; index < elements.size(); ++element, index += lanes)
    writeBits(bytes, element, width, elements[index]);
}

void Frame::unpack(Value value, unsigned lane, const uint8_t *bytes) {
  MutableArrayRef<Bits> elements = define(value);
  unsigned width = widthOf(value.getType());
  for (size_t element = 0, index = lane; index < elements.size(); ++element, index += lanes)
    elements[index] = readBits(bytes, element, width);
}

FailureOr<int64_t> Frame::getUniform(Operation *op, StringRef name, Value value) const {
  ArrayRef<Bits> elements = get(value);
  unsigned first = llvm::countr_zero(active);
  for (unsigned lane : lanesIn(active))
    if (elements[lane] != elements[first])
      return op->emitOpError() << name << " is " << getInt(value, first) << " in lane " << first
                               << " and " << getInt(value, lane) << " in lane " << lane
                               << ", but must be the same in all";
  return getInt(value, first);
}

} // namespace mlac::eval
