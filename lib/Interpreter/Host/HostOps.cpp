// The ops that ask about whole tensors or require something of them, and scalar loads and stores.

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "Frame.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlac::eval {
namespace {

Shape indicesOf(Frame &frame, ValueRange indices) {
  return llvm::map_to_vector<4>(indices, [&](Value index) { return frame.getInt(index); });
}

LogicalResult load(memref::LoadOp op, Frame &frame) {
  FailureOr<Bits> bits =
      frame.getBuffer(op.getMemref()).load(op, indicesOf(frame, op.getIndices()));
  if (succeeded(bits))
    frame.fill(op, *bits);
  return bits;
}

void castMemref(memref::CastOp op, Frame &frame) { frame.set(op, frame.get(op.getSource())); }

LogicalResult store(memref::StoreOp op, Frame &frame) {
  return frame.getBuffer(op.getMemref())
      .store(op, indicesOf(frame, op.getIndices()), frame.get(op.getValue()).front());
}

LogicalResult dim(host::DimOp op, Frame &frame) {
  Buffer &buffer = frame.getBuffer(op.getTensor());
  int64_t size = buffer.getShape()[op.getAxis()];
  frame.fill(op, static_cast<uint32_t>(size));
  return ShapedType::isStatic(size) ? success() : buffer.requireAllocated(op);
}

LogicalResult stride(host::StrideOp op, Frame &frame) {
  Buffer &buffer = frame.getBuffer(op.getTensor());
  if (failed(buffer.requireAllocated(op)))
    return failure();
  frame.fill(op, buffer.getStride(op.getAxis()));
  return success();
}

void option(host::OptionOp op, Frame &frame) {
  const Options &options = frame.machine.options;
  switch (op.getOption()) {
  case host::Option::splits:
    return frame.fill(op, options.splits);
  case host::Option::batch_invariant:
    return frame.fill(op, options.batchInvariant);
  case host::Option::units:
    return frame.fill(op, options.units);
  }
}

LogicalResult multipleOf(host::MultipleOfOp op, Frame &frame) {
  frame.set(op, frame.get(op.getValue()));
  if (int64_t value = frame.getInt(op.getValue()); value % op.getFactor())
    return op.emitOpError() << "needs a multiple of " << op.getFactor() << ", but has " << value;
  return success();
}

LogicalResult scratch(host::ScratchOp op, Frame &frame) {
  constexpr StringLiteral kName = "scratch";
  if (failed(checkBufferType(op.getLoc(), kName, op.getType())))
    return failure();
  frame.fill(op, frame.machine.buffers.size());
  Buffer &buffer = frame.machine.buffers.emplace_back(kName.str(), op.getType(), /*writable=*/true);
  if (failed(buffer.offerSize(op.getLoc(), 0, frame.getInt(op.getLength()))))
    return failure();
  if (op.getZeroed()) {
    Array zeros = buffer.toArray();
    llvm::fill(zeros.bytes, 0);
    buffer.copyFrom(zeros);
  }
  return success();
}

LogicalResult requireSize(host::RequireSizeOp op, Frame &frame) {
  Buffer &buffer = frame.getBuffer(op.getTensor());
  int64_t needed = frame.getInt(op.getSize());
  if (op.getRelation() == host::Relation::eq)
    return buffer.requireSize(op.getLoc(), op.getAxis(), needed);
  if (failed(buffer.requireAllocated(op)))
    return failure();
  int64_t found = buffer.getShape()[op.getAxis()];
  bool atLeast = op.getRelation() == host::Relation::ge;
  if (atLeast ? found < needed : found > needed)
    return emitError(op.getLoc()) << "axis " << op.getAxis() << " of " << buffer.getName()
                                  << " has size " << found << ", but needs at "
                                  << (atLeast ? "least " : "most ") << needed;
  return success();
}

LogicalResult requireSpan(host::RequireSpanOp op, Frame &frame) {
  Buffer &buffer = frame.getBuffer(op.getTensor());
  if (failed(buffer.requireAllocated(op)))
    return failure();
  int64_t bytes = buffer.getStride(op.getAxis()) * buffer.getElementBytes();
  if (bytes > op.getBytes())
    return emitError(op.getLoc()) << "axis " << op.getAxis() << " of " << buffer.getName()
                                  << " has a stride of " << bytes << " bytes, but needs at most "
                                  << op.getBytes();
  return success();
}

LogicalResult requireEntry(Operation *op, Buffer &buffer, ArrayRef<int64_t> indices, int64_t low,
                           int64_t high) {
  FailureOr<int64_t> entry = buffer.loadInt(op, indices);
  if (succeeded(entry) && (*entry < low || *entry > high))
    return emitError(op->getLoc()) << buffer.getName() << "[" << indices << "] is " << *entry
                                   << ", but must be " << low << " to " << high;
  return entry;
}

LogicalResult requireOffsets(host::RequireOffsetsOp op, Frame &frame) {
  Buffer &buffer = frame.getBuffer(op.getTensor());
  int64_t limit = frame.getInt(op.getLimit()), low = 0, high = limit;
  for (int64_t index = 0; index < buffer.getShape().front(); ++index) {
    if (failed(requireEntry(op, buffer, index, low, high)))
      return failure();
    low = *buffer.loadInt(op, index);
    high = op.getStep() ? std::min(limit, low + *op.getStep()) : limit;
  }
  return success();
}

/// Whether the precondition covers the entry at `indices`.
bool covers(host::RequireEntriesOp op, const Array &guide, ArrayRef<int64_t> indices) {
  int64_t row = indices.front();
  if (op.getSelection() == host::Selection::between)
    return guide.size() && row >= guide.get(0) && row < guide.get(guide.size() - 1);
  if (op.getSelection() == host::Selection::nonempty)
    return row + 1 < guide.size() && guide.get(row + 1) > guide.get(row);
  return row < guide.size() && indices.back() * op.getDivisor() < guide.get(row);
}

LogicalResult requireEntries(host::RequireEntriesOp op, Frame &frame) {
  Buffer &buffer = frame.getBuffer(op.getTensor());
  if (failed(buffer.requireAllocated(op)))
    return failure();
  std::optional<Array> guide;
  if (op.getGuide()) {
    if (failed(frame.getBuffer(op.getGuide()).requireAllocated(op)))
      return failure();
    guide = frame.getBuffer(op.getGuide()).toArray();
  }
  int64_t low = frame.getInt(op.getLow()), high = frame.getInt(op.getHigh());
  ArrayRef<int64_t> shape = buffer.getShape();
  SmallVector<int64_t> strides = computeSuffixProduct(shape);
  for (int64_t number = 0; number < ShapedType::getNumElements(shape); ++number) {
    SmallVector<int64_t> indices = delinearize(number, strides);
    if ((!guide || covers(op, *guide, indices)) &&
        failed(requireEntry(op, buffer, indices, low, high)))
      return failure();
  }
  return success();
}

} // namespace

void addHostOps(Semantics &semantics) {
  semantics.add<load, castMemref, store, dim, stride, option, multipleOf, scratch, requireSize,
                requireSpan, requireOffsets, requireEntries>();
}

} // namespace mlac::eval
