#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "Accumulator.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESPLITK
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
bool splits(DotOp dot, int64_t parts) {
  // A part must hold whole scale blocks, or at least whole words for each lane.
  int64_t shortest = bitsPerElement(dot.getLhsTile()) <= 8 ? DotOp::kScaleBlock : 8;
  return dot.getTransposed() && dot.getGroups() == 1 && dot.getType().getRank() == 2 &&
         !dot.getAtom() && dot.getK() >= parts * shortest;
}

void splitChain(DotOp first) {
  int64_t parts = std::min(getSchedule(first).getKWaves(), getSchedule(first).getWaves());
  if (parts == 1 || !isZero(first.getAcc()))
    return;
  if (!splits(first, parts)) {
    if (first.getTransposed() && first.getType().getRank() == 2)
      remarkMissed(first.getLoc(), "tile-split-k", "NotSplit",
                   llvm::formatv("the schedule's k_waves are ignored, since a dot with k = {0} is "
                                 "too short for {1} parts, or has groups or an instruction",
                                 first.getK(), parts));
    return;
  }
  SmallVector<DotOp> chain = chainFrom(first);
  chain.erase(llvm::find_if_not(chain, [&](DotOp dot) { return splits(dot, parts); }), chain.end());

  RankedTensorType whole = first.getType();
  RankedTensorType partial = whole.clone({parts, first.getM(), first.getN()});
  ImplicitLocOpBuilder b(first.getLoc(), first);
  first.getAccMutable().assign(Emitter(b).constant(partial, 0));
  for (DotOp dot : chain)
    dot.getResult().setType(partial);
  b.setInsertionPointAfter(chain.back());
  auto sum = ReduceOp::create(b, whole, Combiner::add, chain.back(), ArrayRef<int64_t>{1, 2});
  chain.back().getResult().replaceAllUsesExcept(sum, sum);
}

struct TileSplitK : impl::TileSplitKBase<TileSplitK> {
  void runOnOperation() override {
    SmallVector<DotOp> dots;
    getOperation().walk([&](DotOp dot) { dots.push_back(dot); });
    llvm::for_each(dots, splitChain);
    eraseDeadOps(getOperation());
  }
};
} // namespace
} // namespace mlac::tile
