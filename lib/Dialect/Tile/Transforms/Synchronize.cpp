// The tile-synchronize pass. It errs towards barriers: a ring counts as one buffer, and any two
// waves are taken to touch the same bytes.

#include "mla/Dialect/Tile/Transforms/Passes.h"

#include "Fences.h"
#include "PackBuffers.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESYNCHRONIZE
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// Buffers, each with the count of phases that must yet pass until its access is ordered.
using Accesses = DenseMap<Value, unsigned>;
constexpr unsigned kPhasesInBarrier = 2;

/// The buffers that some wave may have accessed since the last barrier.
struct Unordered {
  Accesses read, written, landed;

  void join(const Unordered &other) {
    for (Accesses Unordered::*kind : {&Unordered::read, &Unordered::written, &Unordered::landed})
      for (auto [buffer, phases] : other.*kind)
        (this->*kind)[buffer] = std::max((this->*kind).lookup(buffer), phases);
  }

  void passPhase() {
    for (Accesses *kind : {&read, &written, &landed})
      for (unsigned &phases : llvm::make_second_range(*kind))
        phases -= phases > 0;
  }
};

bool overlaps(Value buffer, const Accesses &others) {
  auto extent = [](Value value) {
    auto alloc = value.getDefiningOp<AllocOp>();
    return std::pair<int64_t, int64_t>(*alloc.getOffset(),
                                       *alloc.getOffset() + alloc.getType().getBytes());
  };
  return llvm::any_of(others, [&](std::pair<Value, unsigned> access) {
    auto [other, phases] = access;
    return phases > 0 && extent(other).first < extent(buffer).second &&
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

class Synchronizer {
public:
  explicit Synchronizer(GridOp grid) : grid(grid) {
    grid.walk([&](CopyAsyncOp copy) { copied[copy.getBuffer()] = kPhasesInBarrier; });
  }

  void run() {
    SmallVector<Operation *> guarded;
    while (Operation *op = findConflict()) {
      guarded.push_back(op);
      barriersBefore.insert(op);
    }
    // A barrier for a later conflict may have made an earlier one needless.
    for (Operation *op : guarded) {
      barriersBefore.erase(op);
      if (findConflict())
        barriersBefore.insert(op);
    }
    for (Operation *op : barriersBefore) {
      // Loads that come just before copies are meant to be in flight with them.
      if (isa<CopyAsyncOp>(op))
        while (op->getPrevNode() && isTransparent(op->getPrevNode()))
          op = op->getPrevNode();
      OpBuilder b(op);
      BarrierOp::create(b, op->getLoc());
    }
  }

private:
  /// The first op that conflicts with an access that no barrier orders before it.
  Operation *findConflict() {
    Unordered state;
    return findConflict(grid.getRegion(), state);
  }

  Operation *findConflict(Region &region, Unordered &state) {
    for (Operation &op : region.getOps()) {
      if (isa<BarrierOp>(op) || barriersBefore.contains(&op))
        state = Unordered();
      if (Operation *conflict = op.getNumRegions() ? findInRegions(&op, state) : step(&op, state))
        return conflict;
    }
    return nullptr;
  }

  /// Each region may run or not, and a loop's may follow itself.
  Operation *findInRegions(Operation *op, Unordered &state) {
    for (int round = isa<scf::IfOp>(op) ? 1 : 2; round > 0; --round) {
      Unordered before = state;
      for (Region &region : op->getRegions()) {
        Unordered after = before;
        if (Operation *conflict = findConflict(region, after))
          return conflict;
        state.join(after);
      }
    }
    return nullptr;
  }

  Operation *step(Operation *op, Unordered &state) {
    if (isa<PhaseOp>(op))
      state.passPhase();
    if (isa<WaitOp>(op))
      state.landed = copied;
    SmallVector<Value> buffers = llvm::filter_to_vector(
        op->getOperands(), [](Value value) { return isa<SharedType>(value.getType()); });
    // A thread's copy follows its own earlier copy to the same place, once that has landed.
    for (Value buffer : buffers)
      if (overlaps(buffer, state.written) ||
          (!isa<CopyAsyncOp>(op) && overlaps(buffer, state.landed)) ||
          (mayWrite(op, buffer) && overlaps(buffer, state.read)))
        return op;
    // An arrival has a barrier of its own between its write and its read.
    if (isa<ArriveOp>(op) && !buffers.empty()) {
      state = Unordered();
      state.read[buffers.front()] = kPhasesInBarrier;
    } else if (!isa<CopyAsyncOp>(op)) {
      for (Value buffer : buffers)
        (mayWrite(op, buffer) ? state.written : state.read)[buffer] = kPhasesInBarrier;
    }
    return nullptr;
  }

  GridOp grid;
  Accesses copied;
  DenseSet<Operation *> barriersBefore;
};

LogicalResult requireOwnBuffers(GridOp grid) {
  WalkResult result = grid.walk([&](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands())
      if (auto alloc = operand.getDefiningOp<AllocOp>();
          isa<SharedType>(operand.getType()) && (!alloc || !grid->isAncestor(alloc)))
        return op->emitOpError("uses a buffer that is not directly a 'tile.alloc' of its grid");
    return success();
  });
  return failure(result.wasInterrupted());
}

struct TileSynchronize : impl::TileSynchronizeBase<TileSynchronize> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    auto synchronize = [&](GridOp grid) {
      if (failed(requireOwnBuffers(grid)) || failed(packBuffers(grid, *target)))
        return WalkResult::interrupt();
      Synchronizer(grid).run();
      addFences(grid);
      return WalkResult::advance();
    };
    if (!target || getOperation().walk(synchronize).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac::tile
