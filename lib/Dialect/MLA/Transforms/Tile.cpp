// The mla-tile pass: the chaining law of `mla.attend`, as a loop.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/Transforms/Passes.h"

#include "Work.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::mla {
#define GEN_PASS_DEF_MLATILE
#include "mla/Dialect/MLA/Transforms/Passes.h.inc"

namespace {
/// Has one tile of listed views read the views behind them.
void resolveLists(AttendOp attend, ListedOp keys) {
  ImplicitLocOpBuilder b(attend.getLoc(), attend);
  auto [begin, end, isWhole] = keys.emitLocate(b, attend.getBegin(), attend.getEnd());
  attend.getBeginMutable().assign(begin);
  attend.getEndMutable().assign(end);
  attend.getKeysMutable().assign(keys.getView());
  attend.getValuesMutable().assign(attend.getValues().getDefiningOp<ListedOp>().getView());
  if (attend.getScore().empty() || keys.getMaskOp().getWhole().empty())
    return;
  auto yield = cast<YieldOp>(attend.getScore().front().getTerminator());
  b.setInsertionPoint(yield);
  yield.getKeepMutable().assign(Emitter(b).bitOr(isWhole, yield.getKeep()));
}

WalkResult tileAttend(AttendOp attend) {
  if (attend.getLimit())
    return success();
  ImplicitLocOpBuilder b(attend.getLoc(), attend);
  unsigned step = tile::getSchedule(attend).getTile();
  auto listed = attend.getKeys().getDefiningOp<ListedOp>();
  if (listed && (listed.getPitch() % step || !tile::isMultiple(attend.getBegin(), step)))
    return attend.emitOpError() << "has listed views, so their pitch and its range's start must be "
                                << "multiples of the tile, which is " << step;
  auto loop = scf::ForOp::create(b, attend.getBegin(), attend.getEnd(), Emitter(b).i32(step),
                                 ValueRange{attend.getState()});
  attend.replaceAllUsesWith(loop.getResult(0));
  attend->moveBefore(loop.getBody(), loop.getBody()->end());
  attend.getStateMutable().assign(loop.getRegionIterArg(0));
  attend.getBeginMutable().assign(loop.getInductionVar());
  attend.setLimit(step);
  b.setInsertionPointAfter(attend);
  scf::YieldOp::create(b, attend.getResult());
  if (listed)
    resolveLists(attend, listed);
  return success();
}

/// Whether the two differ only in their views and ranges, and one loop can read both views.
bool canShareLoop(AttendOp first, AttendOp second) {
  auto isPlain = [](AttendOp attend) {
    return attend.getKeys() == attend.getValues() && attend.getScore().empty() &&
           attend.getVisible().empty() && !attend.getLimit();
  };
  return first && first->hasOneUse() && first->getBlock() == second->getBlock() && isPlain(first) &&
         isPlain(second) && EitherOp::canChoose(first.getKeys(), second.getKeys()) &&
         llvm::equal(first.getQueries(), second.getQueries()) &&
         first.getOrigin() == second.getOrigin() && first.getScale() == second.getScale() &&
         first.getPrecision() == second.getPrecision();
}

/// One loop takes the tiles of `first` and then those of `second`, so its pipeline never drains.
void tileTogether(AttendOp first, AttendOp second) {
  ImplicitLocOpBuilder b(second.getLoc(), second);
  Emitter e(b);
  unsigned step = tile::getSchedule(second).getTile();
  auto lengthOf = [&](AttendOp attend) {
    return e.max(e.sub(attend.getEnd(), attend.getBegin()), 0);
  };
  Value turn = e.mul(e.ceilDiv(lengthOf(first), step), step),
        shift = e.sub(second.getBegin(), turn);
  auto emitTile = [&](Value place, ValueRange state) {
    Value inFirst = e.lt(place, turn),
          view = EitherOp::create(b, inFirst, first.getKeys(), second.getKeys());
    Value begin = e.add(place, e.select(inFirst, first.getBegin(), shift)),
          end = e.select(inFirst, first.getEnd(), second.getEnd());
    return SmallVector<Value>{AttendOp::create(b, state[0], second.getQueries(), view, view,
                                               second.getOrigin(), begin, end, second.getScale(),
                                               ValueRange(), ValueRange(), second.getPrecision(),
                                               b.getI32IntegerAttr(step))};
  };
  second.replaceAllUsesWith(
      e.emitFor(e.i32(0), e.add(turn, lengthOf(second)), e.i32(step), first.getState(), emitTile)
          .front());
  second.erase();
  first.erase();
}

/// Work that has not been shared out stays with the workgroup of its request.
void loopOverItems(WorkOp work) {
  ImplicitLocOpBuilder b(work.getLoc(), work);
  Emitter e(b);
  int64_t heads = work.getHeads();
  e.emitFor(e.i32(0), e.mul(work.getBlocks(), heads), e.i32(1), [&](Value item) {
    IRMapping mapping;
    mapping.map(work.getHead(), e.rem(item, heads));
    mapping.map(work.getBlockNumber(), e.div(item, heads));
    for (Operation &op : *work.getBody())
      b.clone(op, mapping);
  });
  work.erase();
}

void padInOwnGrid(PadOp pad) {
  ImplicitLocOpBuilder b(pad.getLoc(), pad);
  Emitter e(b);
  Value workers = host::OptionOp::create(b, host::Option::units);
  auto grid =
      tile::GridOp::createEmpty(b, workers, tile::ScheduleAttr::forRows(b.getContext(), 0, 0));
  pad->moveBefore(grid);
  b.setInsertionPointToStart(grid.getBody());
  emitPadding(e, pad, grid.getWorkgroup(), workers, [] {});
  pad.erase();
}

struct MLATile : impl::MLATileBase<MLATile> {
  void runOnOperation() override {
    getOperation().walk(loopOverItems);
    getOperation().walk(padInOwnGrid);
    getOperation().walk([](AttendOp attend) {
      if (auto earlier = attend.getState().getDefiningOp<AttendOp>(); canShareLoop(earlier, attend))
        tileTogether(earlier, attend);
    });
    if (getOperation().walk(tileAttend).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac::mla
