// The tile-synchronize pass. It errs towards barriers: a ring counts as one buffer, unless a loop
// alternates between two slots, and any two waves are taken to touch the same bytes. One walk finds
// what needs a barrier, and then what needs a fence.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Support/Remarks.h"

#include "PackBuffers.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESYNCHRONIZE
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// A buffer, and which of its slots: that of this iteration, the other one of two, or any.
enum Side : unsigned { Own, Other, Any };
using Place = std::pair<Value, Side>;

/// Places, each with the count of phases that must yet pass until its access is ordered.
using Accesses = DenseMap<Place, unsigned>;
constexpr unsigned kPhasesInBarrier = 2;

/// The buffers that some wave may have accessed since the last barrier.
struct Unordered {
  Accesses read, written, landed;
  /// Those that have changed since the last fence, whatever barriers came after.
  DenseSet<Value> unfenced;

  void passBarrier() { read = written = landed = Accesses(); }

  void join(const Unordered &other) {
    unfenced.insert_range(other.unfenced);
    for (Accesses Unordered::*kind : {&Unordered::read, &Unordered::written, &Unordered::landed})
      for (auto [buffer, phases] : other.*kind)
        (this->*kind)[buffer] = std::max((this->*kind).lookup(buffer), phases);
  }

  /// At the end of an iteration the two slots change sides, and outside the loop they have none.
  void changeSides(bool leaves) {
    for (Accesses *kind : {&read, &written})
      for (auto [place, phases] : std::exchange(*kind, Accesses())) {
        auto [buffer, side] = place;
        unsigned &known = (*kind)[{buffer, leaves || side == Any ? Any
                                           : side == Own         ? Other
                                                                 : Own}];
        known = std::max(known, phases);
      }
  }

  void passPhase() {
    for (Accesses *kind : {&read, &written, &landed})
      for (unsigned &phases : llvm::make_second_range(*kind))
        phases -= phases > 0;
  }
};

Value flipped(Value slot) {
  Value from;
  return matchPattern(slot, m_Op<arith::XOrIOp>(matchers::m_Any(&from), m_One())) ? from : Value();
}

/// Sides are told apart for reads and writes that stand directly in the loop that alternates.
Side sideOf(Operation *op) {
  Value slot = isa<ReadOp>(op)    ? cast<ReadOp>(op).getSlot()
               : isa<WriteOp>(op) ? cast<WriteOp>(op).getSlot()
                                  : Value();
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  if (!slot || !loop)
    return Any;
  auto own = dyn_cast<BlockArgument>(flipped(slot) ? flipped(slot) : slot);
  auto alternates = [&](BlockArgument carried) {
    return flipped(loop.getTiedLoopYieldedValue(carried)->get()) == carried;
  };
  auto *first = llvm::find_if(loop.getRegionIterArgs(), alternates);
  return first == loop.getRegionIterArgs().end() || *first != own ? Any : own == slot ? Own : Other;
}

bool overlaps(Place place, const Accesses &others) {
  auto [buffer, side] = place;
  auto extent = [](Value value) {
    auto alloc = value.getDefiningOp<AllocOp>();
    return std::pair<int64_t, int64_t>(*alloc.getOffset(),
                                       *alloc.getOffset() + alloc.getType().getBytes());
  };
  return llvm::any_of(others, [&](std::pair<Place, unsigned> access) {
    auto [other, otherSide] = access.first;
    if (other == buffer && side != otherSide && side != Any && otherSide != Any)
      return false;
    return access.second > 0 && extent(other).first < extent(buffer).second &&
           extent(buffer).first < extent(other).second;
  });
}

bool isTransparent(Operation *op) {
  return isa<LoadOp, AllocOp, memref::LoadOp>(op) ||
         (isMemoryEffectFree(op) && !op->getNumRegions());
}

/// An op that does not state its effects may do anything.
bool mayWrite(Operation *op, Value buffer) {
  return !isa<MemoryEffectOpInterface>(op) || hasEffect<MemoryEffects::Write>(op, buffer);
}

/// Such an op goes round the path by which other accesses are ordered.
bool readsInPlace(Operation *op) { return isa<DotSharedOp, DotAsyncOp>(op); }

/// Whether barriers in memory order the accesses to `buffer`.
bool isGuarded(Value buffer) {
  RingOp ring = RingOp::of(buffer);
  return ring && ring.getOffset();
}

/// Works on the waves of a grid or of a role.
class Synchronizer {
public:
  explicit Synchronizer(Operation *crew) : crew(crew) {
    crew->walk([&](CopyAsyncOp copy) {
      if (!isGuarded(copy.getBuffer()))
        copied[{copy.getBuffer(), Any}] = kPhasesInBarrier;
    });
  }

  void run() {
    addBarriers();
    checksFences = true;
    while (Operation *dot = findConflict())
      addFence(dot);
  }

private:
  void addBarriers() {
    SmallVector<Operation *> guarded;
    while (Operation *op = findConflict()) {
      guarded.push_back(op);
      barriersBefore.insert(op);
    }
    // A barrier for a later conflict may have made an earlier one needless, and a product may need
    // one only before its loop.
    for (Operation *op : guarded) {
      barriersBefore.erase(op);
      if (findConflict())
        barriersBefore.insert(isSafeBeforeLoop(op) ? op->getParentOp() : op);
    }
    for (Operation *op : std::exchange(barriersBefore, {})) {
      // Loads that come just before copies are meant to be in flight with them.
      if (isa<CopyAsyncOp>(op))
        while (op->getPrevNode() && isTransparent(op->getPrevNode()))
          op = op->getPrevNode();
      OpBuilder b(op);
      BarrierOp::create(b, op->getLoc());
    }
  }

  /// Whether a barrier before the loop of `op` would leave no conflict.
  bool isSafeBeforeLoop(Operation *op) {
    if (!readsInPlace(op) || !isa<scf::ForOp>(op->getParentOp()))
      return false;
    llvm::SaveAndRestore trial(barriersBefore);
    barriersBefore.insert(op->getParentOp());
    return !findConflict();
  }

  /// A fence goes where it serves the most: on the last barrier before the dot. That one is known
  /// to follow the writes, or the dot would race with them.
  void addFence(Operation *dot) {
    Operation *op = dot->getPrevNode();
    while (op && !isa<BarrierOp>(op))
      op = op->getPrevNode();
    if (!op && isa<scf::ForOp>(dot->getParentOp()))
      op = dyn_cast_or_null<BarrierOp>(dot->getParentOp()->getPrevNode());
    OpBuilder b(dot);
    if (op && !cast<BarrierOp>(op).getFenced())
      cast<BarrierOp>(op).setFenced(true);
    else
      BarrierOp::create(b, dot->getLoc(), /*fenced=*/true);
  }

  /// The first op that conflicts with an access that no barrier orders before it.
  Operation *findConflict() {
    Unordered state;
    return findConflict(crew->getRegion(0), state);
  }

  Operation *findConflict(Region &region, Unordered &state) {
    for (Operation &op : region.getOps()) {
      if (isa<BarrierOp>(op) || barriersBefore.contains(&op) ||
          (isa<AnyOp>(op) && cast<AnyOp>(op).takesVote()))
        state.passBarrier();
      if (Operation *conflict = op.getNumRegions() ? findInRegions(&op, state) : step(&op, state))
        return conflict;
    }
    return nullptr;
  }

  /// Each region may run or not, and a loop's may follow itself.
  Operation *findInRegions(Operation *op, Unordered &state) {
    bool isLoop = !isa<scf::IfOp>(op);
    if (isLoop)
      state.changeSides(/*leaves=*/true);
    for (int round = isLoop ? 2 : 1; round > 0; --round) {
      Unordered before = state;
      for (Region &region : op->getRegions()) {
        Unordered after = before;
        if (Operation *conflict = findConflict(region, after))
          return conflict;
        if (isLoop)
          after.changeSides(/*leaves=*/false);
        state.join(after);
      }
    }
    if (isLoop)
      state.changeSides(/*leaves=*/true);
    // Where reads run ahead, the last iteration makes the first ones of the next.
    if (auto loop = dyn_cast<scf::ForOp>(op); loop && getSchedule(op).getAhead() > 1)
      for (ReadOp read : loop.getOps<ReadOp>())
        if (!isGuarded(read.getBuffer()))
          state.read[{read.getBuffer(), Any}] = kPhasesInBarrier;
    return nullptr;
  }

  /// Whether `op` reads a buffer in place that has changed since the last fence.
  bool lacksFence(Operation *op, ArrayRef<Value> buffers, DenseSet<Value> &unfenced) {
    if (auto barrier = dyn_cast<BarrierOp>(op); barrier && barrier.getFenced())
      unfenced.clear();
    if (isa<WaitOp>(op))
      unfenced.insert_range(llvm::make_first_range(llvm::make_first_range(copied)));
    for (Value buffer : buffers) {
      if (readsInPlace(op) && unfenced.contains(buffer))
        return true;
      if (!isa<CopyAsyncOp>(op) && mayWrite(op, buffer))
        unfenced.insert(buffer);
    }
    return false;
  }

  Operation *step(Operation *op, Unordered &state) {
    SmallVector<Value> buffers = llvm::filter_to_vector(op->getOperands(), [&](Value value) {
      return isa<SharedType>(value.getType()) && !isa<RingOp>(op);
    });
    llvm::erase_if(buffers, isGuarded);
    if (checksFences)
      return lacksFence(op, buffers, state.unfenced) ? op : nullptr;
    if (isa<PhaseOp>(op))
      state.passPhase();
    if (isa<WaitOp>(op))
      state.landed = copied;
    if (auto wait = dyn_cast<DotWaitOp>(op))
      for (Value buffer : wait.getBuffers())
        state.read[{buffer, Any}] = isGuarded(buffer) ? 0 : kPhasesInBarrier;
    Side side = sideOf(op);
    // A thread's copy follows its own earlier copy to the same place, once that has landed.
    for (Value buffer : buffers)
      if (overlaps({buffer, side}, state.written) ||
          (!isa<CopyAsyncOp>(op) && overlaps({buffer, side}, state.landed)) ||
          (mayWrite(op, buffer) && overlaps({buffer, side}, state.read)))
        return op;
    // An arrival has a barrier of its own between its write and its read.
    if (isa<ArriveOp>(op) && !buffers.empty()) {
      state.passBarrier();
      state.read[{buffers.front(), Any}] = kPhasesInBarrier;
    } else if (!isa<CopyAsyncOp>(op)) {
      for (Value buffer : buffers)
        (mayWrite(op, buffer) ? state.written : state.read)[{buffer, side}] = kPhasesInBarrier;
    }
    return nullptr;
  }

  Operation *crew;
  Accesses copied;
  DenseSet<Operation *> barriersBefore;
  bool checksFences = false;
};

/// The writer fences, since a fence would stall a reader that has products in flight.
void fenceWrites(PublishOp publish) {
  for (auto before = dyn_cast_or_null<PublishOp>(publish->getPrevNode()); before;
       before = dyn_cast_or_null<PublishOp>(before->getPrevNode()))
    if (before.getFenced())
      return;
  for (Value buffer : publish.getRing().getDefiningOp<RingOp>().getBuffers())
    if (isGuarded(buffer) && llvm::any_of(buffer.getUsers(), llvm::IsaPred<WriteOp>) &&
        llvm::any_of(buffer.getUsers(), readsInPlace))
      publish.setFenced(true);
}

void dropBlockedTurns(RoleOp role) {
  if (!role.findBarrierInTurn())
    return;
  remarkAlways(role.getLoc(), "tile-synchronize", "NoPhases",
               "the schedule's phases are ignored, since a turn needs a barrier");
  role.walk([](Operation *op) {
    if (isa<TakeTurnOp, PassTurnOp>(op))
      op->erase();
  });
}

/// Without barriers in memory, only the waves that fill a ring can wait for it.
LogicalResult lowerToGroups(RingOp ring, const Target &target) {
  if (!llvm::all_equal(llvm::map_range(ring->getUsers(), getCrew)))
    return ring.emitOpError() << "passes between roles, but " << target.name
                              << " has no barriers in memory";
  for (Operation *user : ring->getUsers()) {
    ImplicitLocOpBuilder b(user->getLoc(), user);
    if (isa<PublishOp>(user))
      CommitOp::create(b);
    else if (isa<AwaitOp>(user))
      WaitOp::create(b, 0);
  }
  return success();
}

LogicalResult prepareBuffers(GridOp grid, const Target &target) {
  WalkResult result = grid.walk([&](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands())
      if (auto alloc = operand.getDefiningOp<AllocOp>();
          isa<SharedType>(operand.getType()) && (!alloc || !grid->isAncestor(alloc)))
        return op->emitOpError("uses a buffer that is not directly a 'tile.alloc' of its grid");
    if (auto alloc = dyn_cast<AllocOp>(op);
        alloc && !RingOp::of(alloc) &&
        !llvm::all_equal(llvm::map_range(alloc->getUsers(), getCrew)))
      return op->emitOpError("is used by two roles, but is in no 'tile.ring'");
    if (auto ring = dyn_cast<RingOp>(op); ring && !target.specialization)
      return lowerToGroups(ring, target);
    return success();
  });
  return failure(result.wasInterrupted());
}

struct TileSynchronize : impl::TileSynchronizeBase<TileSynchronize> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    auto synchronize = [&](GridOp grid) {
      if (failed(prepareBuffers(grid, *target)) || failed(packBuffers(grid, *target)))
        return WalkResult::interrupt();
      grid.walk(fenceWrites);
      for (Operation *crew : grid.getCrews())
        Synchronizer(crew).run();
      llvm::for_each(grid.getOps<RoleOp>(), dropBlockedTurns);
      return WalkResult::advance();
    };
    if (!target || getOperation().walk(synchronize).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac::tile
