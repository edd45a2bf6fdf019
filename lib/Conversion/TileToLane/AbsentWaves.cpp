// A role of three warpgroups has layouts for four. Nothing holds the fourth's part of a tile, so no
// result may depend on it.

#include "Kernel.h"

#include "mlir/IR/Matchers.h"

using namespace mlac;
using namespace mlac::lane;

namespace {
/// What the two bits of a warpgroup's number add to the coordinates of a tile's elements.
Bases warpgroupsOf(Value tile) {
  return Bases(ArrayRef(tile::layoutOf(tile.getType())->waves).take_back(2));
}

bool isWholeInEach(Value tile) { return llvm::count(warpgroupsOf(tile), 0) == 2; }

bool isAtMost(Value count, int64_t most) {
  if (APInt constant; matchPattern(count, m_ConstantInt(&constant)))
    return constant.sle(most);
  Operation *op = count.getDefiningOp();
  return isa_and_nonnull<tile::BroadcastOp, arith::MinSIOp>(op) &&
         llvm::any_of(op->getOperands(), [&](Value any) { return isAtMost(any, most); });
}

/// Whether the fourth warpgroup would have the last quarter of the rows, and store none of them.
bool leavesOutLastQuarter(tile::StoreOp store) {
  int64_t rows = store.getTileType().getDimSize(0), present = rows / 4 * 3;
  if (warpgroupsOf(store.getValue()) != bitsAlong(0, rows / 4, rows))
    return false;
  if (store.getRows())
    return isAtMost(store.getRows(), present);
  auto test = store.getMask() ? store.getMask().getDefiningOp<arith::CmpIOp>() : arith::CmpIOp();
  return test && test.getPredicate() == arith::CmpIPredicate::slt &&
         test.getLhs().getDefiningOp<tile::IotaOp>() && isAtMost(test.getRhs(), present);
}

WalkResult checkOp(Operation *op) {
  auto store = dyn_cast<tile::StoreOp>(op);
  if (store && !isWholeInEach(store.getValue()) && !leavesOutLastQuarter(store))
    return op->emitOpError("needs a fourth warpgroup: three must split only the rows, and the last "
                           "quarter of those must be masked off by a constant bound");
  auto write = dyn_cast<tile::WriteOp>(op);
  if (isa<tile::CopyAsyncOp>(op) || (write && !isWholeInEach(write.getValue())))
    return op->emitOpError("needs a fourth warpgroup: three cannot share the filling of a buffer");
  return success();
}
} // namespace

LogicalResult lane::checkAbsentWaves(tile::GridOp grid) {
  for (Operation *crew : grid.getCrews()) {
    if (tile::countWaves(crew) != tile::kWavesOfThree)
      continue;
    if (crew == grid || !tile::findTargetOf(grid)->specialization)
      return emitError(grid.getLoc()) << "the schedule asks for " << tile::kWavesOfThree
                                      << " waves, which need warpgroups and a producer";
    if (crew->walk(checkOp).wasInterrupted())
      return failure();
  }
  return success();
}
