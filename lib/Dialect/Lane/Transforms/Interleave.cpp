#include "mla/Dialect/Lane/Transforms/Passes.h"

#include "Runs.h"

namespace mlac::lane {
#define GEN_PASS_DEF_LANEINTERLEAVE
#include "mla/Dialect/Lane/Transforms/Passes.h.inc"

namespace {
void batchReads(ArrayRef<Operation *> run, const Target &target) {
  Run products = llvm::filter_to_vector(run, llvm::IsaPred<MmaOp>);
  if (products.empty())
    return;
  // Each read joins the batch of the read before it, until that is full.
  Run leaders;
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
  reorder(leaders, run);
}

struct LaneInterleave : impl::LaneInterleaveBase<LaneInterleave> {
  void runOnOperation() override {
    const Target *target = tile::getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    SmallVector<Block *> blocks;
    getOperation().walk([&](Block *block) { blocks.push_back(block); });
    for (Block *block : blocks) {
      if (unsigned ahead = getAhead(block)) {
        weave(block, ahead, *target);
        continue;
      }
      Run run;
      for (Operation &op : *block) {
        if (isMovable(&op))
          run.push_back(&op);
        else
          batchReads(std::exchange(run, {}), *target);
      }
    }
  }
};
} // namespace
} // namespace mlac::lane
