// The tile-overlap pass. The chained dots, with the ops that only they need, are the *late* stage
// of an iteration, and move to the next one. They stand just behind its first dots there. The
// producer's loop is skewed to match.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "Skew.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEOVERLAP
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
using Ops = SmallVector<Operation *>;

OpSet findLateOps(scf::ForOp loop, const DotSets &dots) {
  OpSet late = dependentsOf(loop, dots.chained);
  auto isLate = [&](Operation *op) {
    return late.contains(loop.getBody()->findAncestorOpInBlock(*op));
  };
  for (ReadOp read : loop.getOps<ReadOp>())
    if (llvm::all_of(read->getUsers(), isLate))
      late.insert(read);
  for (AwaitOp await : loop.getOps<AwaitOp>()) {
    Ops reads = llvm::filter_to_vector(await->getUsers(), llvm::IsaPred<ReadOp>);
    if (llvm::any_of(reads, isLate))
      late.insert_range(llvm::make_filter_range(await->getUsers(), llvm::IsaPred<ReleaseOp>));
    if (llvm::all_of(await->getUsers(), isLate))
      late.insert(await);
  }
  return late;
}

/// Returns why not, if the loop cannot be skewed.
StringRef whyNoOverlap(scf::ForOp loop, const DotSets &dots, const OpSet &late) {
  if (llvm::any_of(dots.first, [&](Operation *dot) { return late.contains(dot); }))
    return "the first dots depend on the last iteration's others";
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!isa<AwaitOp, ReleaseOp>(op) && !wouldOpBeTriviallyDead(&op))
      return "the loop fills buffers or stores by itself";
    auto release = dyn_cast<ReleaseOp>(op);
    if (release && late.contains(release) && !late.contains(release.getSlot().getDefiningOp()) &&
        release.getRing().getDefiningOp<RingOp>().getSlots() < 2)
      return "both sets of dots read a ring of one slot";
  }
  return "";
}

/// A wave waits at once for a load that it turns into a scalar. Unless the first dots need that, it
/// waits while they run. Takes what can wait out of the ops that `start` the loop.
Ops takeScalarLoads(Ops &start, scf::ForOp loop, const DotSets &dots) {
  auto isLoadedScalar = [&](Operation *op) {
    return isa<ReduceOp>(op) && !isTile(op->getResult(0).getType()) &&
           llvm::any_of(sliceOf(op->getResults(), loop.getBody()), llvm::IsaPred<LoadOp>);
  };
  if (llvm::none_of(start, isLoadedScalar))
    return {};
  OpSet needed(llvm::from_range, dots.first);
  for (Operation *op : llvm::reverse(start))
    if (needed.contains(op) || !wouldOpBeTriviallyDead(op)) {
      needed.insert(op);
      op->walk([&](Operation *inner) {
        needed.insert_range(sliceOf(inner->getOperands(), loop.getBody()));
      });
    }
  auto isDeferred = [&](Operation *op) { return !needed.contains(op); };
  Ops deferred = llvm::filter_to_vector(start, isDeferred);
  llvm::erase_if(start, isDeferred);
  return deferred;
}

/// Each stage up to its last dot, and then the rest of each. The next operands of the chained dots
/// are made last, since they take the registers of those in use. With `overlap = 3` the late stage
/// ends before the arithmetic, which frees those registers for it.
Ops orderOverlapped(scf::ForOp loop, const DotSets &dots, const OpSet &late) {
  Ops earlyStart, lateStart, earlyEnd, lateEnd, operands;
  for (Operation &op : loop.getBody()->without_terminator()) {
    auto isOver = [&](ArrayRef<Operation *> set) { return set.back()->isBeforeInBlock(&op); };
    auto onlyFeedsDots = [&](Operation *user) { return llvm::is_contained(dots.chained, user); };
    if (late.contains(&op))
      (isOver(dots.chained) ? lateEnd : lateStart).push_back(&op);
    else if (!isOver(dots.first))
      earlyStart.push_back(&op);
    else
      (!op.use_empty() && llvm::all_of(op.getUsers(), onlyFeedsDots) ? operands : earlyEnd)
          .push_back(&op);
  }
  Ops deferred = takeScalarLoads(earlyStart, loop, dots);
  if (getSchedule(loop).getOverlap() > 2) {
    earlyEnd.insert(llvm::find_if_not(earlyEnd, llvm::IsaPred<ReleaseOp>), lateEnd.begin(),
                    lateEnd.end());
    lateEnd.clear();
  }
  return llvm::to_vector(
      llvm::concat<Operation *>(earlyStart, lateStart, deferred, earlyEnd, lateEnd, operands));
}

/// Returns the rings whose slots the late stage gives back.
DenseSet<Value> overlapDots(scf::ForOp loop) {
  constexpr StringLiteral kPass = "tile-overlap";
  DotSets dots = DotSets::of(loop);
  if (!dots.areInOrder()) {
    remarkMissed(loop.getLoc(), kPass, "NoOverlap",
                 "the schedule's overlap is ignored, since no dot makes the lhs of a later one");
    return {};
  }
  OpSet late = findLateOps(loop, dots);
  if (StringRef reason = whyNoOverlap(loop, dots, late); !reason.empty()) {
    remarkAlways(loop.getLoc(), kPass, "NoOverlap",
                 "the schedule's overlap is ignored, since " + reason);
    return {};
  }
  DenseSet<Value> rings;
  for (ReleaseOp release : loop.getOps<ReleaseOp>())
    if (late.contains(release))
      rings.insert(release.getRing());
  skew(loop, orderOverlapped(loop, dots, late), late);
  return rings;
}

/// Whether the slot is only copied to, in a ring with a slot to spare that nothing else fills.
bool canFillEarly(AcquireOp acquire) {
  auto ring = acquire.getRing().getDefiningOp<RingOp>();
  return ring.getSlots() > 1 && llvm::count_if(ring->getUsers(), llvm::IsaPred<AcquireOp>) == 1 &&
         llvm::none_of(acquire->getUsers(), llvm::IsaPred<WriteOp>);
}

bool canMoveEarly(Operation *op) {
  if (isa<GlobalAccess, memref::LoadOp>(op))
    return !mayChange(op->getOperand(0));
  return isa<AcquireOp, PublishOp>(op) || (isMemoryEffectFree(op) && !op->getNumRegions());
}

/// A producer's copies run an iteration ahead of its writes, and of what fills `lateRings`. It then
/// converts one tile while the next arrives, and meets the slots in the order that they come free.
/// One that does nothing but gather loses more by holding its rows' addresses.
void skewProducer(scf::ForOp loop, const DenseSet<Value> &lateRings) {
  OpSet early;
  bool readsOwnCopies = false, fillsLate = false;
  for (AcquireOp acquire : loop.getOps<AcquireOp>()) {
    fillsLate |= lateRings.contains(acquire.getRing());
    if (lateRings.contains(acquire.getRing()) || !canFillEarly(acquire))
      continue;
    readsOwnCopies |= llvm::any_of(loop.getOps<AwaitOp>(), [&](AwaitOp await) {
      return await.getRing() == acquire.getRing();
    });
    for (Operation *op : acquire->getUsers()) {
      early.insert(loop.getBody()->findAncestorOpInBlock(*op));
      early.insert_range(sliceOf(op->getOperands(), loop.getBody()));
    }
  }
  bool onlyGathers = loop.getOps<CopyTensorOp>().empty() && loop.getOps<WriteOp>().empty();
  if (early.empty() || loop.getNumResults() || !llvm::all_of(early, canMoveEarly) ||
      (!readsOwnCopies && (!fillsLate || onlyGathers)))
    return;
  Ops order, late;
  for (Operation &op : loop.getBody()->without_terminator())
    (early.contains(&op) ? order : late).push_back(&op);
  order.append(late);
  skew(loop, order, OpSet(llvm::from_range, late));
}

struct TileOverlap : impl::TileOverlapBase<TileOverlap> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> ofDots, ofProducers;
    getOperation().walk([&](scf::ForOp loop) {
      if (!loop.getOps<DotOp>().empty() && getSchedule(loop).getOverlap() > 1)
        ofDots.push_back(loop);
      else if (loop.getOps<DotOp>().empty() && !loop.getOps<PublishOp>().empty() &&
               loop->getParentOfType<RoleOp>())
        ofProducers.push_back(loop);
    });
    DenseSet<Value> lateRings;
    for (scf::ForOp loop : ofDots)
      lateRings.insert_range(overlapDots(loop));
    for (scf::ForOp loop : ofProducers)
      skewProducer(loop, lateRings);
  }
};
} // namespace
} // namespace mlac::tile
