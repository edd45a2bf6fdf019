// The lane-schedule pass.

#include "mla/Dialect/Lane/IR/LaneDialect.h"
#include "mla/Dialect/Lane/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <deque>

namespace mlac::lane {
#define GEN_PASS_DEF_LANESCHEDULE
#include "mla/Dialect/Lane/Transforms/Passes.h.inc"

namespace {
/// Neighbours in shared memory can then share the register that holds their destination.
void sortCopies(Block *block) {
  SmallVector<CopyAsyncOp> copies;
  auto sort = [&] {
    Operation *end = copies.empty() ? nullptr : copies.back()->getNextNode();
    llvm::sort(copies, [](CopyAsyncOp x, CopyAsyncOp y) {
      return x.getDisplacement() == y.getDisplacement() ? x->isBeforeInBlock(y)
                                                        : x.getDisplacement() < y.getDisplacement();
    });
    for (CopyAsyncOp copy : std::exchange(copies, {}))
      copy->moveBefore(end);
  };
  for (Operation &op : *block) {
    auto copy = dyn_cast<CopyAsyncOp>(op);
    if (copy ? !copies.empty() && copy.getDestination() != copies.back().getDestination()
             : !isMemoryEffectFree(&op))
      sort();
    if (copy)
      copies.push_back(copy);
  }
}

/// Arithmetic may cross, to fill the gaps between the copies.
void fenceCopies(CommitOp commit) {
  OpBuilder b(commit->getNextNode());
  FenceOp::create(b, commit.getLoc(), /*memory=*/true);
}

/// Whether `op` is one of those that take the results of a batch of reads.
bool takesReads(Operation *op) {
  auto convert = dyn_cast<ConvertOp>(op);
  return isa<MmaOp, SwapOp, vector::ShuffleOp>(op) ||
         (convert && bitsOfValue(convert.getSource().getType()) < bitsOfValue(convert.getType()));
}

void awaitBatches(Operation *root) {
  unsigned inFlight = 0;
  root->walk([&](Operation *op) {
    inFlight = isa<BarrierOp, PhaseOp, AwaitReadsOp>(op) ? 0 : inFlight + isa<ReadOp>(op);
    if (takesReads(op) && std::exchange(inFlight, 0) > 1) {
      OpBuilder b(op);
      AwaitReadsOp::create(b, op->getLoc(), 0);
    }
  });
}

/// The reads at the end of a loop's body whose results go to the next iteration, by argument.
SmallVector<BlockArgument> findCarriedReads(Block *block) {
  auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
  SmallVector<BlockArgument> carried;
  if (loop)
    for (auto [argument, next] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues()))
      if (next.getDefiningOp<ReadOp>())
        carried.push_back(argument);
  return carried;
}

/// Reads and writes are numbered from 1, and complete in that order.
void awaitWoven(Block *block, unsigned ahead) {
  DenseMap<Value, unsigned> newestNeeded;
  unsigned issued = 0, arrived = 0;
  for (Value carried : findCarriedReads(block))
    newestNeeded[carried] = ++issued;
  // How many reads are old enough to have arrived, at this product and at the next few.
  std::deque<unsigned> oldEnough(ahead / 2, issued / 2);
  bool followsRead = false;
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    unsigned needed = isa<ReadOp, WriteOp>(op) ? ++issued : 0;
    for (Value operand : op.getOperands())
      needed = std::max(needed, newestNeeded.lookup(operand));
    for (Value result : op.getResults())
      newestNeeded[result] = needed;
    if (isa<BarrierOp, PhaseOp>(op))
      arrived = issued;
    ImplicitLocOpBuilder b(op.getLoc(), &op);
    // The last read before a product may still move, into the wait state that a copy needs.
    if (isa<ReadOp>(op) && std::exchange(followsRead, true))
      FenceOp::create(b, /*memory=*/false);
    if (!isa<MmaOp>(op))
      continue;
    if (needed > arrived) {
      // Where reads have only just begun, the first wait takes half of them.
      bool isCold = oldEnough.back() <= arrived;
      arrived = std::max(needed, isCold ? (arrived + issued + 1) / 2 : oldEnough.front());
      AwaitReadsOp::create(b, issued - arrived);
    } else {
      FenceOp::create(b, /*memory=*/false);
    }
    oldEnough.pop_front();
    oldEnough.push_back(issued);
    b.setInsertionPointAfter(&op);
    FenceOp::create(b, /*memory=*/false);
    followsRead = false;
  }
}

struct LaneSchedule : impl::LaneScheduleBase<LaneSchedule> {
  void runOnOperation() override {
    const Target *target = tile::getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    if (!target->countsReads)
      return;
    getOperation().walk(sortCopies);
    getOperation().walk(fenceCopies);
    getOperation().walk([](func::FuncOp kernel) {
      if (unsigned ahead = kernel.empty() ? 0 : getAhead(&kernel.front()); ahead > 1)
        kernel.walk([&](Block *block) { awaitWoven(block, ahead); });
      else
        awaitBatches(kernel);
    });
  }
};
} // namespace
} // namespace mlac::lane
