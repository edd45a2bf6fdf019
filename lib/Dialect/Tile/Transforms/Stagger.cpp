// The tile-stagger pass. The last products of one iteration and the first of the next are already
// neighbours, so two boundaries make a phase of them, and nothing is skewed.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESTAGGER
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// Whether a dot of its own block makes the lhs of `dot`.
bool isChained(DotOp dot) {
  return llvm::any_of(sliceOf(dot.getLhs(), dot->getBlock()), llvm::IsaPred<DotOp>);
}

/// The read that `dot` multiplies by, if only the ops of that operand lie between them. Else `dot`.
Operation *findStart(DotOp dot) {
  SmallVector<Operation *> slice = sliceOf(dot.getRhs(), dot->getBlock());
  Operation *start = dot;
  for (Operation *op = dot->getPrevNode(); llvm::is_contained(slice, op); op = op->getPrevNode())
    if (isa<ReadOp>(op))
      start = op;
  return start;
}

bool stagger(scf::ForOp loop) {
  constexpr unsigned kBetweenProducts = 0, kProducts = 1;
  SmallVector<DotOp> dots = llvm::to_vector(loop.getOps<DotOp>());
  DotOp *chained = llvm::find_if(dots, isChained);
  if (chained == dots.end() || runsStaggered(loop))
    return false;
  if (isStaggered(loop))
    return true;
  ImplicitLocOpBuilder b(loop.getLoc(), findStart(*chained));
  PhaseOp::create(b, kProducts);
  b.setInsertionPointAfter(*std::prev(chained));
  PhaseOp::create(b, kBetweenProducts);
  return true;
}

/// Returns why not, if it cannot.
StringRef stagger(GridOp grid, const Target &target) {
  if (!target.staggers)
    return "the target has no phases";
  if (getSchedule(grid).getWaves() < 2)
    return "the workgroup has one wave";
  bool any = false;
  grid.walk([&](scf::ForOp loop) { any = any || stagger(loop); });
  return any ? "" : "no loop has a dot that makes the lhs of another";
}

struct TileStagger : impl::TileStaggerBase<TileStagger> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    getOperation().walk([&](GridOp grid) {
      if (getSchedule(grid).getPhases() > 1)
        if (StringRef reason = stagger(grid, *target); !reason.empty())
          emitRemark(grid.getLoc()) << "the schedule's phases are ignored, since " << reason;
    });
  }
};
} // namespace
} // namespace mlac::tile
