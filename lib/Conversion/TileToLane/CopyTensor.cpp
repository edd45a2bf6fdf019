// Blocks of rows for the copy engine, as one box for each panel of their buffer.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;

static LogicalResult check(tile::GlobalAccess op, const Target &target) {
  using Map = host::TensorMapOp;
  if (!target.specialization)
    return op.emitOpError() << "needs a copy engine, which " << target.name << " lacks";
  const OperandRule &rule = target.specialization->copies;
  RankedTensorType tile = op.getTileType();
  if (!isa<BlockArgument>(op.getMemref()) || op.getIndices().size() > Map::kMaxRank ||
      op.getIndexRank() || tile.getRank() != 2 || tile.getDimSize(0) > Map::kMaxHeight ||
      tile::runAlignment(op) < kAccessBytes ||
      tile.getDimSize(1) * tile::bitsPerElement(tile) < 8 * rule.leastPitch)
    return op.emitOpError() << "needs an argument of rank up to " << Map::kMaxRank
                            << ", and a block of up to " << Map::kMaxHeight << " rows of at least "
                            << rule.leastPitch << " bytes that are aligned to " << kAccessBytes;
  return success();
}

namespace {
struct Box {
  Value map;
  SmallVector<Value> indices;
  unsigned along;
  Value rows;
  /// The displacement is that of the box within its slot.
  unsigned height, displacement;
};
} // namespace

/// The role's first wave does this for all.
static void forEachBox(Kernel &k, tile::GlobalAccess op, function_ref<void(const Box &)> emit) {
  Emitter &e = k.e;
  RankedTensorType tile = op.getTileType();
  unsigned height = tile.getDimSize(0), width = tile.getDimSize(1) * tile::bitsPerElement(tile) / 8;
  unsigned pitch = tile::operandPitch(k.target.specialization->copies, tile),
           along = op.getRowAxis();
  Value map = k.mapOf(op.getMemref(), along, height, pitch);
  k.requireAlignment(op.getMemref(), kAccessBytes);

  e.emitIf(k.isWaveBelow(1), [&] {
    Value rows = op.getRows() ? e.min(e.max(k.scalar(op.getRows()), 0), height) : e.i32(height);
    if (op.getMask())
      rows = e.select(k.scalar(op.getMask()), rows, 0);
    SmallVector<Value> indices =
        llvm::map_to_vector(op.getIndices(), [&](Value index) { return k.scalar(index); });
    Value column = e.mul(indices.back(), tile::bitsPerElement(op.getMemref().getType()) / 8);
    for (unsigned byte = 0; byte < width; byte += pitch) {
      indices.back() = e.add(column, byte);
      emit({map, indices, along, rows, height, byte * height});
    }
  });
}

LogicalResult lane::lower(Kernel &k, tile::CopyTensorOp op) {
  if (failed(check(op, k.target)) ||
      failed(checkLaidOut(op, "the buffer", op.getBuffer(), k.target.specialization->copies,
                          tile::operandSwizzle(k.target.specialization->copies, op.getTileType()),
                          "the copy engine")))
    return failure();
  forEachBox(k, op, [&](const Box &box) {
    Value barrier = fullBarrier(k, op.getBuffer(), op.getSlot());
    if (!box.displacement)
      MbarrierExpectOp::create(k.b, barrier, op.getBuffer().getType().getSlotBytes());
    CopyTensorOp::create(k.b, box.map, box.indices, box.along, box.rows, box.height,
                         slotAddress(k, op.getBuffer(), op.getSlot()), box.displacement, barrier,
                         tile::getSchedule(op).getReuse() > 1);
  });
  return success();
}

LogicalResult lane::prefetchBlock(Kernel &k, tile::PrefetchOp op) {
  if (failed(check(op, k.target)))
    return failure();
  forEachBox(k, op, [&](const Box &box) {
    PrefetchTensorOp::create(k.b, box.map, box.indices, box.along, box.rows, box.height);
  });
  return success();
}
