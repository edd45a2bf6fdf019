// `tile.copy_tensor` as one `lane.copy_tensor` for each panel of its buffer.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;

static LogicalResult check(tile::CopyTensorOp op, const Target &target) {
  using Map = host::TensorMapOp;
  if (!target.specialization)
    return op.emitOpError() << "is not supported on " << target.name;
  const OperandRule &rule = target.specialization->copies;
  RankedTensorType tile = op.getTileType();
  if (!isa<BlockArgument>(op.getMemref()) || op.getIndices().size() > Map::kMaxRank ||
      tile.getDimSize(0) > Map::kMaxHeight || tile::runAlignment(op) < kAccessBytes ||
      tile.getDimSize(1) * tile::bitsPerElement(tile) < 8 * rule.leastPitch)
    return op.emitOpError() << "needs an argument of rank up to " << Map::kMaxRank << ", and up to "
                            << Map::kMaxHeight << " rows of at least " << rule.leastPitch
                            << " bytes that are aligned to " << kAccessBytes;
  return checkLaidOut(op, "the buffer", op.getBuffer(), rule, tile::operandSwizzle(rule, tile),
                      "the copy engine");
}

LogicalResult lane::lower(Kernel &k, tile::CopyTensorOp op) {
  if (failed(check(op, k.target)))
    return failure();
  Emitter &e = k.e;
  unsigned height = op.getTileType().getDimSize(0);
  unsigned pitch = tile::operandPitch(k.target.specialization->copies, op.getTileType());
  unsigned bytes = op.getBuffer().getType().getSlotBytes();
  unsigned along = cast<tile::GlobalAccess>(op.getOperation()).getRowAxis();
  Value map = k.mapOf(op.getMemref(), along, height, pitch);
  k.requireAlignment(op.getMemref(), kAccessBytes);

  e.emitIf(k.isWaveBelow(1), [&] {
    Value rows = op.getRows() ? e.min(e.max(k.scalar(op.getRows()), 0), height) : e.i32(height);
    if (op.getMask())
      rows = e.select(k.scalar(op.getMask()), rows, 0);
    SmallVector<Value> indices =
        llvm::map_to_vector(op.getIndices(), [&](Value index) { return k.scalar(index); });
    Value column = e.mul(indices.back(), tile::bitsPerElement(op.getMemref().getType()) / 8);
    Value barrier = fullBarrier(k, op.getBuffer(), op.getSlot());
    MbarrierExpectOp::create(k.b, barrier, bytes);
    for (unsigned panel = 0; panel < bytes / (height * pitch); ++panel) {
      indices.back() = e.add(column, panel * pitch);
      CopyTensorOp::create(k.b, map, indices, along, rows, height,
                           slotAddress(k, op.getBuffer(), op.getSlot()), panel * height * pitch,
                           barrier, isReused(op, op.getBuffer()));
    }
  });
  return success();
}
