// The upstream ops that make, choose or rearrange elements without computing on them.

#include "Frame.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlac::eval {
namespace {

Bits bitsOfAttr(Attribute attribute) {
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return integer.getValue().getZExtValue();
  return cast<FloatAttr>(attribute).getValue().bitcastToAPInt().getZExtValue();
}

LogicalResult constant(arith::ConstantOp op, Frame &frame) {
  if (!frame.get(op).empty())
    return success();
  if (isa<IntegerAttr, FloatAttr>(op.getValue())) {
    frame.fill(op, bitsOfAttr(op.getValue()));
    return success();
  }
  auto dense = dyn_cast<DenseElementsAttr>(op.getValue());
  if (!dense || isa<BaseMemRefType>(op.getType()))
    return op.emitOpError() << "is " << op.getType()
                            << ", but must be a number, or a dense vector or tensor";
  if (dense.isSplat()) {
    frame.fill(op, bitsOfAttr(dense.getSplatValue<Attribute>()));
    return success();
  }
  Bits *next = frame.define(op).begin();
  for (Attribute element : dense.getValues<Attribute>())
    next = std::fill_n(next, frame.lanes, bitsOfAttr(element));
  return success();
}

LogicalResult poison(ub::PoisonOp op, Frame &frame) {
  if (!isNumber(op.getType()) || isa<BaseMemRefType>(op.getType()))
    return op.emitOpError() << "is " << op.getType() << ", but must hold numbers";
  frame.fill(op, ones(widthOf(op.getType())));
  return success();
}

void select(arith::SelectOp op, Frame &frame) {
  ArrayRef<Bits> conditions = frame.get(op.getCondition()), ifTrue = frame.get(op.getTrueValue());
  frame.set(op, frame.get(op.getFalseValue()));
  MutableArrayRef<Bits> result = frame.define(op);
  for (size_t i = 0; i < result.size(); ++i)
    if (conditions[i % conditions.size()])
      result[i] = ifTrue[i];
}

/// Element `number` of a value, in all lanes.
ArrayRef<Bits> elementOf(Frame &frame, Value value, int64_t number) {
  return frame.get(value).slice(number * frame.lanes, frame.lanes);
}

void setElement(Frame &frame, Value value, int64_t number, ArrayRef<Bits> lanes) {
  llvm::copy(lanes, frame.define(value).begin() + number * frame.lanes);
}

/// Where one lane keeps the element at `position` of `vector`, if there is such an element.
std::optional<size_t> findElement(Frame &frame, Value vector, OpFoldResult position,
                                  unsigned lane) {
  auto dynamic = dyn_cast<Value>(position);
  int64_t number = dynamic ? frame.getInt(dynamic, lane) : *getConstantIntValue(position);
  if (number < 0 || number >= cast<VectorType>(vector.getType()).getNumElements())
    return std::nullopt;
  return number * frame.lanes + lane;
}

void extract(vector::ExtractOp op, Frame &frame) {
  ArrayRef<Bits> source = frame.get(op.getSource());
  SmallVector<OpFoldResult> position = op.getMixedPosition();
  if (position.empty())
    return frame.set(op, source);
  Bits undefined = ones(widthOf(op.getType()));
  for (auto [lane, result] : llvm::enumerate(frame.define(op))) {
    std::optional<size_t> index = findElement(frame, op.getSource(), position.front(), lane);
    result = index ? source[*index] : undefined;
  }
}

void insert(vector::InsertOp op, Frame &frame) {
  ArrayRef<Bits> inserted = frame.get(op.getValueToStore());
  SmallVector<OpFoldResult> position = op.getMixedPosition();
  if (position.empty())
    return frame.set(op, inserted);
  frame.set(op, frame.get(op.getDest()));
  MutableArrayRef<Bits> result = frame.define(op);
  for (auto [lane, bits] : llvm::enumerate(inserted))
    if (std::optional<size_t> index = findElement(frame, op, position.front(), lane))
      result[*index] = bits;
}

void fromElements(vector::FromElementsOp op, Frame &frame) {
  for (auto [number, element] : llvm::enumerate(op.getElements()))
    setElement(frame, op, number, frame.get(element));
}

void toElements(vector::ToElementsOp op, Frame &frame) {
  for (auto [number, element] : llvm::enumerate(op.getElements()))
    frame.set(element, elementOf(frame, op.getSource(), number));
}

/// Repeats the operand until the result is full.
void repeat(Operation *op, Frame &frame) {
  ArrayRef<Bits> source = frame.get(op->getOperand(0));
  MutableArrayRef<Bits> result = frame.define(op->getResult(0));
  for (Bits *next = result.begin(); next != result.end();)
    next = llvm::copy(source, next);
}

void shuffle(vector::ShuffleOp op, Frame &frame) {
  int64_t firstCount = op.getV1VectorType().getNumElements();
  frame.fill(op, ones(widthOf(op.getType())));
  for (auto [number, pick] : llvm::enumerate(op.getMask())) {
    if (pick >= firstCount)
      setElement(frame, op, number, elementOf(frame, op.getV2(), pick - firstCount));
    else if (pick >= 0)
      setElement(frame, op, number, elementOf(frame, op.getV1(), pick));
  }
}

int64_t firstOffset(ArrayAttr offsets) {
  return offsets.empty() ? 0 : cast<IntegerAttr>(offsets[0]).getInt();
}

void extractSlice(vector::ExtractStridedSliceOp op, Frame &frame) {
  frame.set(op, frame.get(op.getSource())
                    .slice(firstOffset(op.getOffsets()) * frame.lanes, frame.define(op).size()));
}

void insertSlice(vector::InsertStridedSliceOp op, Frame &frame) {
  frame.set(op, frame.get(op.getDest()));
  setElement(frame, op, firstOffset(op.getOffsets()), frame.get(op.getValueToStore()));
}

void bitcast(vector::BitCastOp op, Frame &frame) {
  VectorType type = op.getResultVectorType();
  SmallVector<uint8_t> bytes(llvm::divideCeil(type.getNumElements() * widthOf(type), 8));
  for (unsigned lane = 0; lane < frame.lanes; ++lane) {
    frame.pack(op.getSource(), lane, bytes.data());
    frame.unpack(op, lane, bytes.data());
  }
}

} // namespace

void addMovingOps(Semantics &semantics) {
  semantics.add<constant, poison, select, extract, insert, fromElements, toElements, shuffle,
                extractSlice, insertSlice, bitcast>();
  semantics.share<repeat, vector::BroadcastOp, vector::ShapeCastOp>();
}

} // namespace mlac::eval
