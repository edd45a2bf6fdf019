// The `tile` ops that touch global or shared memory. A role runs as one thread, so barriers
// do nothing here; they are checked at the lane level.

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "Frame.h"

namespace mlac::eval {
namespace {

/// Takes the bytes of a run, and the number in the tile of its first element and of the one after
/// it.
using RunVisitor = function_ref<void(uint8_t *bytes, int64_t begin, int64_t end)>;

LogicalResult checkRunStart(tile::GlobalAccess op, Frame &frame) {
  int64_t start =
      frame.getInt(op.getIndices().back()) * storedWidthOf(op.getMemref().getType()) / 8;
  if (unsigned alignment = tile::promisedAlignment(op); start % alignment)
    return op.emitOpError() << "starts its runs at byte " << start
                            << " of a row, but must start them at a multiple of " << alignment;
  return success();
}

/// Visits the runs of consecutive elements that the mask and the counts of rows and columns leave.
LogicalResult forEachRun(tile::GlobalAccess op, Frame &frame, Access access, RunVisitor visit) {
  RankedTensorType tile = op.getTileType();
  int64_t runAxes = tile.getRank() - op.getIndexRank();
  int64_t length = runAxes ? tile.getShape().back() : 1, runs = tile.getNumElements() / length;
  const int64_t pitch = length;
  if (op.getRows()) {
    int64_t &firstAxis = runAxes == 2 ? runs : length;
    firstAxis = std::min(firstAxis, frame.getInt(op.getRows()));
  }
  if (op.getColumns())
    length = std::min(length, frame.getInt(op.getColumns()));
  if (length <= 0)
    return success();

  auto forRun = [&](Value operand, int64_t run) {
    ArrayRef<Bits> elements = frame.get(operand);
    return static_cast<int32_t>(elements[elements.size() > 1 ? run : 0]);
  };
  Buffer &buffer = frame.getBuffer(op.getMemref());
  bool startChecked = runAxes == 0;
  for (int64_t run = 0; run < runs; ++run) {
    if (op.getMask() && !forRun(op.getMask(), run))
      continue;
    if (!std::exchange(startChecked, true) && failed(checkRunStart(op, frame)))
      return failure();
    Shape indices;
    for (Value index : op.getIndices())
      indices.push_back(forRun(index, run));
    if (runAxes == 2)
      indices[op.getAlong() < 0 ? indices.size() - 2 : op.getAlong()] += run;
    uint8_t *bytes =
        buffer.locateRun(op, access, indices, llvm::divideCeil(length * storedWidthOf(tile), 8));
    if (!bytes)
      return failure();
    visit(bytes, run * pitch, run * pitch + length);
  }
  return success();
}

LogicalResult gather(tile::GlobalAccess op, Frame &frame, MutableArrayRef<Bits> elements) {
  unsigned width = storedWidthOf(op.getTileType());
  Type element = op.getTileType().getElementType();
  llvm::fill(elements, 0);
  return forEachRun(op, frame, Access::Read, [&](uint8_t *bytes, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      elements[i] = fromStored(readBits(bytes, i - begin, width), element);
  });
}

LogicalResult load(tile::LoadOp op, Frame &frame) { return gather(op, frame, frame.define(op)); }

LogicalResult store(tile::StoreOp op, Frame &frame) {
  unsigned width = storedWidthOf(op.getTileType());
  ArrayRef<Bits> elements = frame.get(op.getValue());
  return forEachRun(op, frame, Access::Write, [&](uint8_t *bytes, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      writeBits(bytes, i - begin, width, elements[i]);
  });
}

LogicalResult view(tile::ViewOp op, Frame &frame) {
  Machine &machine = frame.machine;
  Buffer &source = frame.getBuffer(op.getSource());
  if (failed(source.requireAllocated(op)))
    return failure();
  auto [known, isNew] =
      machine.views.try_emplace({op, frame.get(op.getSource()).front()}, machine.buffers.size());
  if (isNew)
    machine.buffers.push_back(source.view(op.getType(), op.getAt()));
  frame.fill(op, known->second);
  return success();
}

LogicalResult write(tile::WriteOp op, Frame &frame) {
  FailureOr<size_t> slot = findSlot(op, frame, Access::Write, op.getBuffer(), op.getSlot());
  if (succeeded(slot))
    frame.tiles.write(*slot, frame.get(op.getValue()).vec());
  return slot;
}

LogicalResult read(tile::ReadOp op, Frame &frame) {
  FailureOr<std::vector<Bits>> elements = readSlot(op, frame, op.getBuffer(), op.getSlot());
  if (succeeded(elements))
    frame.set(op, *elements);
  return elements;
}

LogicalResult arrive(tile::ArriveOp op, Frame &frame) {
  if (op.getBuffer()) {
    FailureOr<size_t> slot = findSlot(op, frame, Access::Write, op.getBuffer(), {});
    if (failed(slot))
      return failure();
    frame.tiles.write(*slot, {});
  }
  Buffer &counters = frame.getBuffer(op.getCounters());
  int64_t index = frame.getInt(op.getIndex());
  FailureOr<int64_t> before = counters.loadInt(op, index);
  if (failed(before))
    return failure();
  auto sum = static_cast<uint32_t>(*before + frame.getInt(op.getAmount()));
  frame.fill(op, sum);
  return counters.store(op, index, sum);
}

void alloc(tile::AllocOp op, Frame &frame) {
  frame.fill(op, frame.tiles.slots.size());
  int64_t bytes = op.getType().getSlotBytes();
  for (int64_t number = 0; number < op.getType().getSlots(); ++number) {
    SharedTiles::Slot &slot = frame.tiles.slots.emplace_back();
    slot.bytes = bytes;
    slot.number = number;
    if (op.getOffset())
      slot.offset = *op.getOffset() + number * bytes;
  }
}

template <typename Op>
LogicalResult startCopy(Op op, Frame &frame) {
  FailureOr<size_t> slot = findSlot(op, frame, Access::Write, op.getBuffer(), op.getSlot());
  std::vector<Bits> elements(op.getTileType().getNumElements());
  if (failed(slot) || failed(gather(op, frame, elements)))
    return failure();
  if (frame.machine.options.landing == Landing::AtIssue) {
    frame.tiles.write(*slot, std::move(elements));
    return success();
  }
  frame.tiles.write(*slot, {});
  if (std::optional<size_t> ring = frame.tiles.slots[*slot].ring)
    frame.tiles.rings[*ring].copies.push_back({*slot, std::move(elements)});
  else
    frame.tiles.getRole(op).copies.start({*slot, std::move(elements)});
  return success();
}

void commit(tile::CommitOp op, Frame &frame) { frame.tiles.getRole(op).copies.commit(); }

void wait(tile::WaitOp op, Frame &frame) {
  frame.tiles.getRole(op).copies.wait(op.getPending(), [&](SharedTiles::Copy &copy) {
    frame.tiles.write(copy.slot, std::move(copy.elements));
  });
}

void barrier(tile::BarrierOp, Frame &) {}
void phase(tile::PhaseOp, Frame &) {}
void prefetch(tile::PrefetchOp, Frame &) {}

} // namespace

void addTileMemoryOps(Semantics &semantics) {
  semantics.add<load, store, view, write, read, arrive, alloc, startCopy<tile::CopyAsyncOp>,
                startCopy<tile::CopyTensorOp>, commit, wait, barrier, phase, prefetch>();
}

} // namespace mlac::eval
