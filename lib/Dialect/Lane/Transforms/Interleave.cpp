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

/// Moves each op to just before the first that needs it, if that is an `Op`.
template <typename Op>
void sinkTo(Block &block) {
  // For each op, the first that needs it: an `Op`, or one that stays.
  DenseMap<Operation *, Operation *> places;
  for (Operation &op : llvm::reverse(block)) {
    Operation *&place = places[&op];
    place = isa_and_nonnull<Op>(place) && isMovable(&op) && !isa<ReadOp>(op) ? place : &op;
    op.walk([&, place = place](Operation *user) {
      for (Value operand : user->getOperands())
        if (Operation *&first = places[operand.getDefiningOp()];
            !first || place->isBeforeInBlock(first))
          first = place;
    });
  }
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    if (places[op] != op)
      op->moveBefore(places[op]);
}

/// Whether `block` is in a role with too few registers to hold the addresses of a whole tile.
bool isCramped(Block *block) {
  constexpr unsigned kFewRegisters = 32;
  for (; block; block = block->getParentOp()->getBlock())
    if (auto shares = block->getOps<RegistersOp>(); !shares.empty())
      return (*shares.begin()).getCount() <= kFewRegisters;
  return false;
}

struct LaneInterleave : impl::LaneInterleaveBase<LaneInterleave> {
  void runOnOperation() override {
    const Target *target = tile::getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    SmallVector<Block *> blocks;
    getOperation().walk([&](Block *block) { blocks.push_back(block); });
    for (Block *block : blocks) {
      // A wait for no sum frees the operands of a batch of asynchronous products. Each such batch
      // then makes its own just before it starts.
      if (llvm::any_of(block->getOps<MmaWaitOp>(),
                       [](MmaWaitOp wait) { return wait.getValues().empty(); }))
        sinkTo<MmaFenceOp>(*block);
      if (!block->getOps<CopyAsyncOp>().empty() && isCramped(block))
        sinkTo<CopyAsyncOp>(*block);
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
