// The tile-overlap pass. The chained dots, with the ops that only they need, are the *late* stage
// of an iteration, and move to the next one. They stand just behind its first dots there.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "DotSets.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEOVERLAP
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
using Ops = SmallVector<Operation *>;
using Values = SmallVector<Value>;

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

class Skewer {
public:
  Skewer(scf::ForOp loop, const DotSets &dots, const OpSet &late)
      : loop(loop), b(loop.getLoc(), loop), e(b), late(late) {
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
    deferScalarLoads(dots);
    for (Operation *op : llvm::concat<Operation *>(lateStart, lateEnd))
      op->walk([&](Operation *inner) {
        for (Value value : inner->getOperands())
          if (value.getParentBlock() == loop.getBody() && !isLate(value))
            handed.insert(value);
      });
  }

  void run() {
    Ops releases = findEarlyReleases();
    auto release = [&] {
      for (Operation *op : releases)
        b.clone(*op);
    };
    auto emitSkewed = [&] {
      Values carried = emitSteadyState(emitPrologue());
      release();
      return emitEpilogue(carried);
    };
    auto emitNothing = [&] {
      release();
      return Values(loop.getInitArgs());
    };
    loop.replaceAllUsesWith(e.emitChoice(
        arith::CmpIOp::create(
            b, loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
            loop.getLowerBound(), loop.getUpperBound()),
        emitSkewed, emitNothing));
    loop.erase();
    for (Operation *op : releases)
      op->erase();
  }

private:
  /// A wave waits at once for a load that it turns into a scalar. Unless the first dots need that,
  /// it waits while they run.
  void deferScalarLoads(const DotSets &dots) {
    auto isLoadedScalar = [&](Operation *op) {
      return isa<ReduceOp>(op) && !isTile(op->getResult(0).getType()) &&
             llvm::any_of(sliceOf(op->getResults(), loop.getBody()), llvm::IsaPred<LoadOp>);
    };
    if (llvm::none_of(earlyStart, isLoadedScalar))
      return;
    OpSet needed(llvm::from_range, dots.first);
    for (Operation *op : llvm::reverse(earlyStart))
      if (needed.contains(op) || !wouldOpBeTriviallyDead(op)) {
        needed.insert(op);
        op->walk([&](Operation *inner) {
          needed.insert_range(sliceOf(inner->getOperands(), loop.getBody()));
        });
      }
    auto isDeferred = [&](Operation *op) { return !needed.contains(op); };
    Ops deferred = llvm::filter_to_vector(earlyStart, isDeferred);
    earlyEnd.insert(earlyEnd.begin(), deferred.begin(), deferred.end());
    llvm::erase_if(earlyStart, isDeferred);
  }

  /// Whether the late stage makes `value`, or carries it.
  bool isLate(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      OpOperand *next = loop.getTiedLoopYieldedValue(argument);
      return next && late.contains(next->get().getDefiningOp());
    }
    return late.contains(value.getDefiningOp());
  }

  /// The releases just after the loop, of slots that the late stage does not read.
  Ops findEarlyReleases() {
    Ops releases;
    for (Operation *op = loop->getNextNode(); isa_and_nonnull<ReleaseOp>(op);
         op = op->getNextNode())
      if (llvm::none_of(op->getOperand(1).getUsers(), [&](Operation *user) {
            return late.contains(loop.getBody()->findAncestorOpInBlock(*user));
          }))
        releases.push_back(op);
    return releases;
  }

  void emit(ArrayRef<Operation *> ops, IRMapping &mapping) {
    for (Operation *op : ops)
      b.clone(*op, mapping);
  }

  /// What is carried is the loop's own values, and then those that are handed to the late stage.
  IRMapping bind(ValueRange carried, Value index = {}) {
    IRMapping mapping;
    mapping.map(loop.getRegionIterArgs(), carried);
    if (index)
      mapping.map(loop.getInductionVar(), index);
    else
      mapping.map(handed, carried.take_back(handed.size()));
    return mapping;
  }

  /// A stage that has not run leaves its values as they are.
  Values collect(ValueRange before, IRMapping *early, IRMapping *later) {
    Values after;
    for (auto [inside, next, old] :
         llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues(), before)) {
      IRMapping *stage = isLate(inside) ? later : early;
      after.push_back(stage ? stage->lookupOrDefault(next) : old);
    }
    for (Value value : early ? handed.getArrayRef() : ArrayRef<Value>())
      after.push_back(early->lookup(value));
    return after;
  }

  Values emitPrologue() {
    IRMapping early = bind(loop.getInitArgs(), loop.getLowerBound());
    for (const Ops &ops : {earlyStart, earlyEnd, operands})
      emit(ops, early);
    return collect(loop.getInitArgs(), &early, nullptr);
  }

  /// The next operands are made last, since they take the registers of those in use.
  Values emitSteadyState(ValueRange initial) {
    auto emitStep = [&](Value index, ValueRange carried) {
      IRMapping early = bind(carried, index), later = bind(carried);
      emit(earlyStart, early);
      emit(lateStart, later);
      emit(earlyEnd, early);
      emit(lateEnd, later);
      emit(operands, early);
      return collect(carried, &early, &later);
    };
    Values last = e.emitFor(e.add(loop.getLowerBound(), loop.getStep()), loop.getUpperBound(),
                            loop.getStep(), initial, emitStep);
    last.front().getDefiningOp<scf::ForOp>().setUnsignedCmp(loop.getUnsignedCmp());
    return last;
  }

  Values emitEpilogue(ValueRange carried) {
    IRMapping later = bind(carried);
    emit(lateStart, later);
    emit(lateEnd, later);
    return collect(carried, nullptr, &later);
  }

  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  Emitter e;
  const OpSet &late;
  /// Each stage up to its last dot, and after. `operands` make the chained dots' lhs.
  Ops earlyStart, earlyEnd, operands, lateStart, lateEnd;
  llvm::SetVector<Value> handed;
};

struct TileOverlap : impl::TileOverlapBase<TileOverlap> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops) {
      DotSets dots = DotSets::of(loop);
      if (getSchedule(loop).getOverlap() < 2 || loop.getOps<DotOp>().empty())
        continue;
      if (!dots.areInOrder()) {
        remarkMissed(
            loop.getLoc(), getArgument(), "NoOverlap",
            "the schedule's overlap is ignored, since no dot makes the lhs of a later one");
        continue;
      }
      OpSet late = findLateOps(loop, dots);
      if (StringRef reason = whyNoOverlap(loop, dots, late); reason.empty())
        Skewer(loop, dots, late).run();
      else
        remarkAlways(loop.getLoc(), getArgument(), "NoOverlap",
                     "the schedule's overlap is ignored, since " + reason);
    }
  }
};
} // namespace
} // namespace mlac::tile
