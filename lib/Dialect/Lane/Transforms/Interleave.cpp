#include "mla/Dialect/Lane/IR/LaneDialect.h"
#include "mla/Dialect/Lane/Transforms/Passes.h"

namespace mlac::lane {
#define GEN_PASS_DEF_LANEINTERLEAVE
#include "mla/Dialect/Lane/Transforms/Passes.h.inc"

namespace {
bool isMovable(Operation *op) {
  return isa<ReadOp>(op) ||
         (isMemoryEffectFree(op) && !op->getNumRegions() && !op->hasTrait<OpTrait::IsTerminator>());
}

/// Appends to `order` those ops of `waiting` that `op` needs, and then `op`.
void place(Operation *op, DenseSet<Operation *> &waiting, SmallVectorImpl<Operation *> &order) {
  if (!waiting.erase(op))
    return;
  for (Value operand : op->getOperands())
    place(operand.getDefiningOp(), waiting, order);
  order.push_back(op);
}

/// The ops of `run`, each as late as it can be while `leaders` keep their order.
SmallVector<Operation *> orderBy(ArrayRef<Operation *> leaders, ArrayRef<Operation *> run) {
  DenseSet<Operation *> waiting(run.begin(), run.end());
  SmallVector<Operation *> order;
  for (Operation *op : llvm::concat<Operation *const>(leaders, run))
    place(op, waiting, order);
  return order;
}

void interleave(ArrayRef<Operation *> run, const Target &target) {
  SmallVector<Operation *> products = llvm::filter_to_vector(run, llvm::IsaPred<MmaOp>);
  if (products.empty())
    return;
  // Each read joins the batch of the read before it, until that is full.
  SmallVector<Operation *> leaders;
  size_t batchEnd = 0;
  unsigned room = 0;
  for (Operation *op : orderBy(products, run)) {
    if (!isa<ReadOp>(op)) {
      leaders.push_back(op);
      continue;
    }
    unsigned words = llvm::divideCeil(bitsOfValue(op->getResult(0).getType()), 32);
    if (words > room)
      std::tie(batchEnd, room) = std::pair(leaders.size(), std::max(target.readBatchWords, words));
    room -= words;
    leaders.insert(leaders.begin() + batchEnd++, op);
  }
  Operation *end = run.back()->getNextNode();
  for (Operation *op : orderBy(leaders, run))
    op->moveBefore(end);
}

struct LaneInterleave : impl::LaneInterleaveBase<LaneInterleave> {
  void runOnOperation() override {
    const Target *target = tile::getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    getOperation().walk([&](Block *block) {
      SmallVector<Operation *> run;
      for (Operation &op : *block) {
        if (isMovable(&op)) {
          run.push_back(&op);
          continue;
        }
        interleave(run, *target);
        run.clear();
      }
    });
  }
};
} // namespace
} // namespace mlac::lane
