// A fence goes on the last barrier before the dot that needs it, where it serves the most writes.
// That barrier is known to follow them, or the dot would race with them.

#include "Fences.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlac;
using namespace mlac::tile;

namespace {
/// The buffers that may have changed since the last fence.
using Stale = DenseSet<Value>;

class FenceFinder {
public:
  explicit FenceFinder(GridOp grid) : grid(grid) {
    grid.walk([&](CopyAsyncOp copy) { copied.insert(copy.getBuffer()); });
  }

  /// The first dot that reads a stale buffer.
  Operation *findUnfenced() {
    Stale stale;
    return scan(grid.getRegion(), stale);
  }

private:
  Operation *scan(Region &region, Stale &stale) {
    for (Operation &op : region.getOps()) {
      if (auto dot = dyn_cast<DotSharedOp>(op);
          dot && (stale.contains(dot.getLhs()) || stale.contains(dot.getRhs())))
        return dot;
      if (auto barrier = dyn_cast<BarrierOp>(op); barrier && barrier.getFenced())
        stale.clear();
      if (auto write = dyn_cast<WriteOp>(op))
        stale.insert(write.getBuffer());
      if (isa<WaitOp>(op))
        llvm::set_union(stale, copied);
      if (Operation *dot = scanRegions(&op, stale))
        return dot;
    }
    return nullptr;
  }

  /// Each region may run or not, and a loop's may follow itself.
  Operation *scanRegions(Operation *op, Stale &stale) {
    for (int round = isa<scf::IfOp>(op) ? 1 : 2; round > 0; --round) {
      for (Region &region : op->getRegions()) {
        Stale after = stale;
        if (Operation *dot = scan(region, after))
          return dot;
        llvm::set_union(stale, after);
      }
    }
    return nullptr;
  }

  GridOp grid;
  DenseSet<Value> copied;
};

/// The last barrier before `dot` in its block, or a new one if that has none left to fence.
BarrierOp barrierBefore(Operation *dot) {
  Operation *op = dot->getPrevNode();
  while (op && !isa<BarrierOp>(op))
    op = op->getPrevNode();
  if (op && !cast<BarrierOp>(op).getFenced())
    return cast<BarrierOp>(op);
  OpBuilder b(dot);
  return BarrierOp::create(b, dot->getLoc());
}
} // namespace

void tile::addFences(GridOp grid) {
  FenceFinder finder(grid);
  while (Operation *dot = finder.findUnfenced())
    barrierBefore(dot).setFenced(true);
}
