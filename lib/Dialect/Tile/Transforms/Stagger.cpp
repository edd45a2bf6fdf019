// The tile-stagger pass. The last products of one iteration and the first of the next are already
// neighbours, so two boundaries make a phase of them, and nothing is skewed.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "DotSets.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESTAGGER
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// The first read of the rhs or its scale from which only their own ops lead to `dot`. Else `dot`.
Operation *findStart(DotOp dot) {
  SmallVector<Value> rhs = {dot.getRhs()};
  if (dot.getRhsScale())
    rhs.push_back(dot.getRhsScale());
  SmallVector<Operation *> slice = sliceOf(rhs, dot->getBlock());
  Operation *start = dot;
  for (Operation *op = dot->getPrevNode(); llvm::is_contained(slice, op); op = op->getPrevNode())
    if (isa<ReadOp>(op))
      start = op;
  return start;
}

bool stagger(scf::ForOp loop) {
  constexpr unsigned kBetweenProducts = 0, kProducts = 1;
  DotSets dots = DotSets::of(loop);
  if (!dots.areInOrder() || runsStaggered(loop))
    return false;
  if (isStaggered(loop))
    return true;
  ImplicitLocOpBuilder b(loop.getLoc(), findStart(cast<DotOp>(dots.chained.front())));
  PhaseOp::create(b, kProducts);
  b.setInsertionPointAfter(dots.first.back());
  PhaseOp::create(b, kBetweenProducts);
  return true;
}

/// A long turn ends where the first exponentials of the dots' results start, unless a wait for
/// another role comes sooner. That role may be waiting for the next warpgroup.
Operation *findEndOfTurn(scf::ForOp loop, const DotSets &dots) {
  Operation *last = dots.first.back();
  if (getSchedule(loop).getTurn() < 2)
    return last;
  for (Operation *op = last->getNextNode(); op && !isa<AwaitOp, AcquireOp, DotOp>(op);
       op = op->getNextNode())
    if (isa<math::Exp2Op>(op) && shapeOf(op->getResult(0)).size() > 1)
      return op->getPrevNode();
  return last;
}

/// A turn is one run of dots. Unless the loop is skewed, that goes on into the next iteration.
bool takeTurns(scf::ForOp loop) {
  DotSets dots = DotSets::of(loop);
  if (dots.first.empty() || !loop.getOps<TakeTurnOp>().empty())
    return !dots.first.empty();
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  if (dots.areInOrder()) {
    TakeTurnOp::create(b);
    b.setInsertionPointAfter(loop);
    PassTurnOp::create(b);
  }
  b.setInsertionPoint(dots.areInOrder() ? dots.chained.front() : dots.first.front());
  TakeTurnOp::create(b);
  b.setInsertionPointAfter(findEndOfTurn(loop, dots));
  PassTurnOp::create(b);
  return true;
}

/// Whether a warpgroup would keep the turn until another had used the slot before, in a later turn.
bool blocksTurns(AwaitOp await) {
  return await.getRing().getDefiningOp<RingOp>().getSlots() < 2 &&
         llvm::count_if(
             await->getUsers(),
             [&](Operation *user) {
               return isa<ReadOp>(user) && user->getBlock() == await->getBlock();
             }) > 1 &&
         !await->getBlock()->getOps<DotOp>().empty();
}

/// Returns why not, if it cannot.
StringRef stagger(GridOp grid, const Target &target) {
  Operation *crew = grid.getCrews().front();
  bool inTurns = isa<RoleOp>(crew) && target.specialization;
  if (!inTurns && (!target.staggers || isa<RoleOp>(crew)))
    return target.specialization ? "the grid has no roles" : "the target has no phases";
  if (getSchedule(crew).getWaves() < 2 * (inTurns ? target.specialization->warpgroupSize : 1))
    return inTurns ? "the first role has one warpgroup" : "the workgroup has one wave";
  if (inTurns && crew->walk([](AwaitOp await) { return WalkResult(failure(blocksTurns(await))); })
                     .wasInterrupted())
    return "both sets of dots read a ring of one slot";
  bool any = false;
  crew->walk([&](scf::ForOp loop) { any = any || (inTurns ? takeTurns(loop) : stagger(loop)); });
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
          remarkAlways(grid.getLoc(), getArgument(), "NoPhases",
                       "the schedule's phases are ignored, since " + reason);
    });
  }
};
} // namespace
} // namespace mlac::tile
