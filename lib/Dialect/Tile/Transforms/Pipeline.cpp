// The tile-pipeline pass. Both of its rewrites rest on one step: issuing an access, with the ops
// that compute its address, for another value of the induction variable.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "DotSets.h"
#include "Prefetch.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEPIPELINE
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// Whether the address of `access` can be computed for any iteration, at any time.
bool canRunAhead(Operation *access, scf::ForOp loop) {
  SmallVector<Operation *> ops = sliceOf(access->getOperands(), loop.getBody());
  if (!llvm::all_of(ops, [](Operation *op) {
        return isa<LoadOp>(op) || (isMemoryEffectFree(op) && !op->getNumRegions());
      }))
    return false;
  ops.push_back(access);
  return llvm::none_of(ops, [&](Operation *op) {
    return llvm::any_of(op->getOperands(), [&](Value value) {
      return llvm::is_contained(loop.getRegionIterArgs(), value);
    });
  });
}

/// The last write or dot that takes the tile of `op`, as it is or converted. Null if there is none.
Operation *findLastTaker(Operation *op) {
  Operation *last = nullptr;
  for (Operation *user : op->getUsers()) {
    bool converts =
        isa<DequantOp, QuantizeOp, ConvertLayoutOp>(user) || user->hasTrait<OpTrait::Elementwise>();
    Operation *taker = isa<WriteOp, DotOp>(user) ? user : converts ? findLastTaker(user) : nullptr;
    if (taker && taker->getBlock() == op->getBlock() && (!last || last->isBeforeInBlock(taker)))
      last = taker;
  }
  return last;
}

/// Empty if a loop of dots stores nothing, and its copies are one group as `tile-stage-shared`
/// leaves it.
StringRef whyNoPipeline(scf::ForOp loop) {
  auto impedes = [&](Operation *op) {
    bool nested = op->getParentOp() != loop && isa<CopyAsyncOp, ReadOp, CommitOp, WaitOp>(op);
    bool stores = !isa<CopyAsyncOp, CommitOp, WaitOp, PhaseOp, AllocOp, WriteOp>(op) &&
                  !op->getNumRegions() && !wouldOpBeTriviallyDead(op) &&
                  !op->hasTrait<OpTrait::IsTerminator>();
    return op != loop && (nested || stores) ? WalkResult::interrupt() : WalkResult::advance();
  };
  auto isRingable = [&](CopyAsyncOp copy) {
    return canRunAhead(copy, loop) && !copy.getSlot() &&
           copy.getBuffer().getDefiningOp<AllocOp>() &&
           loop.isDefinedOutsideOfLoop(copy.getBuffer()) &&
           llvm::all_of(copy.getBuffer().getUsers(),
                        [&](Operation *user) { return user->getParentOp() == loop; });
  };
  size_t groups = !loop.getOps<CopyAsyncOp>().empty();
  if (!loop.getInductionVar().getType().isInteger(32))
    return "its counter is no i32";
  if (loop.walk(impedes).wasInterrupted())
    return "it stores, synchronizes, or reaches shared memory from a nested region";
  if (!llvm::all_of(loop.getOps<CopyAsyncOp>(), isRingable))
    return "a copy's address depends on a carried value or a scalar load, or its buffer is used "
           "elsewhere";
  if (llvm::range_size(loop.getOps<CommitOp>()) != groups ||
      llvm::range_size(loop.getOps<WaitOp>()) != groups)
    return "its copies are not one group, before the first read";
  return "";
}

void remarkOnLateLoads(scf::ForOp loop) {
  for (LoadOp load : loop.getOps<LoadOp>())
    if (!canRunAhead(load, loop))
      remarkMissed(
          load.getLoc(), "tile-pipeline", "NoPrefetch",
          llvm::formatv("each iteration waits for a load of '{0}', since its address depends "
                        "on a carried value, a scalar load or a branch",
                        load.getType().dropEncoding()));
}

/// Whether a loop has both copies and loads, all of which can run ahead without waiting for a load.
bool hasOnlyDirectLoads(scf::ForOp loop) {
  auto isDirect = [&](Operation *access) {
    return canRunAhead(access, loop) &&
           llvm::none_of(sliceOf(access->getOperands(), loop.getBody()), llvm::IsaPred<LoadOp>);
  };
  return !loop.getOps<LoadOp>().empty() && !loop.getOps<CopyAsyncOp>().empty() &&
         llvm::all_of(loop.getOps<GlobalAccess>(), isDirect);
}

/// Whether `branch` does nothing but store scalars, to memrefs that nothing uses between it and
/// `later`.
bool writesOnlyOwnScalars(Operation *branch, Operation *later) {
  auto isBetween = [&](Operation *user) {
    Operation *at = later->getBlock()->findAncestorOpInBlock(*user);
    return at && branch->isBeforeInBlock(at) && at->isBeforeInBlock(later);
  };
  auto check = [&](Operation *op) {
    auto store = dyn_cast<memref::StoreOp>(op);
    return WalkResult(success(store ? llvm::none_of(usersOfMemory(store.getMemRef()), isBetween)
                                    : isa<scf::IfOp>(op) || isMemoryEffectFree(op)));
  };
  return isa<scf::IfOp>(branch) && !branch->walk(check).wasInterrupted();
}

/// The copies of a staggered loop, by when their rings are last read.
struct PhasedCopies {
  PhaseOp first, last;
  /// Only before the first phase; or later too.
  SmallVector<Operation *> early = {}, late = {};
  /// The groups that may stay in flight at the first phase.
  unsigned pending = 0;

  /// None if the loop has no two phases, or if its rings are too short to be filled in that way.
  static std::optional<PhasedCopies> sort(scf::ForOp loop, unsigned depth) {
    SmallVector<PhaseOp> phases = llvm::to_vector(loop.getOps<PhaseOp>());
    if (phases.size() != 2)
      return std::nullopt;
    PhasedCopies copies{phases.front(), phases.back()};
    unsigned landed = 2;
    for (CopyAsyncOp copy : loop.getOps<CopyAsyncOp>()) {
      bool isEarly = false, isLate = false;
      for (Operation *read :
           llvm::make_filter_range(copy.getBuffer().getUsers(), llvm::IsaPred<ReadOp>))
        (read->isBeforeInBlock(copies.first) ? isEarly : isLate) = true;
      (isLate ? copies.late : copies.early).push_back(copy);
      // Such a ring is filled as a late one, but needed as soon as an early one.
      if (isEarly && isLate)
        landed = 3;
    }
    copies.pending = depth - landed;
    return depth >= landed ? std::optional(copies) : std::nullopt;
  }
};

class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, unsigned depth, const Target *target)
      : loop(loop), depth(depth), ordersLoads(target && target->ordersLoads),
        throughRegisters(copiesThroughRegisters(getSchedule(loop), target)), b(loop.getLoc(), loop),
        e(b) {}

  void run() {
    Operation *lastBefore = loop->getPrevNode();
    bool loadsHoldBackCopies =
        ordersLoads && depth > 3 && !isStaggered(loop) && hasOnlyDirectLoads(loop);
    if (!loop.getOps<CopyAsyncOp>().empty())
      pipelineCopies();
    else if (throughRegisters && depth > 2)
      alternateWrites();
    if (loadsHoldBackCopies)
      prefetchByTwo();
    else
      prefetchByOne();
    if (lastBefore)
      overlapWithPrologue(lastBefore);
    // The loop needs all that was loaded before it at once, and would wait for each in every
    // iteration.
    b.setInsertionPoint(loop);
    if (throughRegisters)
      WaitOp::create(b, 0);
    if (throughRegisters && isStaggered(loop))
      BarrierOp::create(b);
  }

private:
  Value stepsAfter(Value start, unsigned steps) {
    return e.add(start, e.mul(loop.getStep(), steps));
  }

  /// Whether an access takes only the rows that the loop has left, and so none past its end.
  bool endsWithLoop(GlobalAccess access) {
    auto left = m_Op<arith::SubIOp>(matchers::m_Val(loop.getUpperBound()),
                                    matchers::m_Val(loop.getInductionVar()));
    if (access.getRows())
      return matchPattern(access.getRows(), left);
    auto below =
        access.getMask() ? access.getMask().getDefiningOp<arith::CmpIOp>() : arith::CmpIOp();
    return below && below.getPredicate() == arith::CmpIPredicate::slt &&
           matchPattern(access.getMask(),
                        m_Op<arith::CmpIOp>(m_Op<IotaOp>(), m_Op<BroadcastOp>(left)));
  }

  void maskOff(GlobalAccess access, Value inRange) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(access);
    if (Value rows = access.getRows())
      access.getRowsMutable().assign(e.select(inRange, rows, 0));
    else
      access.getMaskMutable().assign(e.both(access.getMask(), inRange));
  }

  /// Issues `accesses` for the iteration `at`, masked off if the loop never gets there.
  SmallVector<Operation *> issue(ArrayRef<Operation *> accesses, Value at) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), at);
    Value inRange = e.lt(at, loop.getUpperBound());
    for (Operation *access : accesses)
      cloneSlice(b, access->getOperands(), loop.getBody(), mapping);
    SmallVector<Operation *> clones =
        llvm::map_to_vector(accesses, [&](Operation *access) { return b.clone(*access, mapping); });
    for (Operation &original : *loop.getBody())
      if (auto access = dyn_cast_or_null<GlobalAccess>(mapping.lookupOrNull(&original));
          access && !endsWithLoop(cast<GlobalAccess>(original)))
        maskOff(access, inRange);
    return clones;
  }

  Value loadAt(LoadOp load, Value at) {
    return issue(load.getOperation(), at).front()->getResult(0);
  }

  /// Adds a carried value, and returns the body's argument for it.
  Value carry(Value initial, function_ref<Value(Value)> next) {
    IRRewriter rewriter(b.getContext());
    auto grown = loop.replaceWithAdditionalYields(
        rewriter, initial, false, [&](OpBuilder &inner, Location, ArrayRef<BlockArgument> current) {
          b.restoreInsertionPoint(inner.saveInsertionPoint());
          return SmallVector{next(current.front())};
        });
    loop = cast<scf::ForOp>(grown->getOperation());
    return loop.getRegionIterArgs().back();
  }

  void issueCopies(ArrayRef<Operation *> copies, Value at, Value slot) {
    for (Operation *copy : issue(copies, at)) {
      cast<CopyAsyncOp>(copy).getSlotMutable().assign(slot);
      firstCopy = firstCopy ? firstCopy : copy;
    }
  }

  void issueGroup(ArrayRef<Operation *> copies, Value at, Value slot) {
    issueCopies(copies, at, slot);
    commits.push_back(CommitOp::create(b));
  }

  /// The slots that an iteration reads, and that the one before it read.
  struct Slots {
    Value current, spent;
  };

  /// Gives each read of `rings` its slot. It replaces `loop`.
  Slots carrySlots(ArrayRef<Value> rings) {
    Value firstSlot = e.i32(0), lastSlot = e.i32(depth - 1);
    Value slot = carry(firstSlot, [&](Value now) {
      return depth == 2 ? e.bitXor(now, 1) : e.select(e.eq(now, depth - 1), 0, e.add(now, 1));
    });
    Value spent = carry(lastSlot, [&](Value) { return slot; });
    slot = loop.getRegionIterArgs().drop_back().back();
    for (ReadOp read : loop.getOps<ReadOp>())
      if (llvm::is_contained(rings, read.getBuffer()))
        read.getSlotMutable().assign(slot);
    return {slot, spent};
  }

  void pipelineCopies() {
    SmallVector<Operation *> copies = llvm::to_vector_of<Operation *>(loop.getOps<CopyAsyncOp>());
    CommitOp commit = *loop.getOps<CommitOp>().begin();
    WaitOp wait = *loop.getOps<WaitOp>().begin();
    SmallVector<Value> rings;
    for (Operation *copy : copies) {
      TypedValue<SharedType> ring = cast<CopyAsyncOp>(copy).getBuffer();
      ring.setType(
          b.getType<SharedType>(ring.getType().getTile(), depth, ring.getType().getSwizzle()));
      rings.push_back(ring);
    }
    if (std::optional<PhasedCopies> phased = PhasedCopies::sort(loop, depth))
      fillInPhases(*phased, rings);
    else
      fillInStep(copies, rings);
    for (Operation *old : llvm::concat<Operation *>(copies, SmallVector<Operation *>{commit, wait}))
      old->erase();
    b.setInsertionPointAfter(loop);
    WaitOp::create(b, 0);
  }

  void fillInStep(ArrayRef<Operation *> copies, ArrayRef<Value> rings) {
    for (unsigned slot = 0; slot + 1 < depth; ++slot)
      issueGroup(copies, stepsAfter(loop.getLowerBound(), slot), e.i32(slot));
    auto [slot, spent] = carrySlots(rings);

    // Waiting first lets one barrier serve both the wait and the reuse of a slot. With two slots
    // that would leave nothing in flight, so there the copy goes first.
    bool waitsFirst = depth > 2;
    b.setInsertionPointToStart(loop.getBody());
    if (waitsFirst)
      WaitOp::create(b, depth - 2);
    issueGroup(copies, stepsAfter(loop.getInductionVar(), depth - 1),
               depth == 2 ? e.bitXor(slot, 1) : spent);
    if (!waitsFirst)
      WaitOp::create(b, 1);
  }

  /// A group holds what one run of products reads: the late tiles of an iteration, and the early
  /// tiles of the next.
  void fillInPhases(const PhasedCopies &copies, ArrayRef<Value> rings) {
    for (unsigned slot = 0; slot < depth; ++slot) {
      if (slot > 0)
        issueCopies(copies.late, stepsAfter(loop.getLowerBound(), slot - 1), e.i32(slot - 1));
      issueGroup(copies.early, stepsAfter(loop.getLowerBound(), slot), e.i32(slot));
    }
    WaitOp::create(b, copies.pending + 1);
    BarrierOp::create(b);
    auto [slot, spent] = carrySlots(rings);

    b.setInsertionPoint(copies.first);
    WaitOp::create(b, copies.pending);
    b.setInsertionPointAfter(copies.last);
    issueCopies(copies.late, stepsAfter(loop.getInductionVar(), depth - 1), spent);
    issueGroup(copies.early, stepsAfter(loop.getInductionVar(), depth), slot);
  }

  /// Gives each tile that is copied through registers two slots, and writes them all after the
  /// first dots: for this iteration's later dots, and the next one's first. No barrier then stands
  /// between a write and the dots around it.
  void alternateWrites() {
    DotSets dots = DotSets::of(loop);
    SmallVector<WriteOp> writes =
        llvm::filter_to_vector(loop.getOps<WriteOp>(), [&](WriteOp write) {
          auto isLate = [&](Operation *user) { return dots.first.back()->isBeforeInBlock(user); };
          auto reads = llvm::make_filter_range(write.getBuffer().getUsers(), llvm::IsaPred<ReadOp>);
          return dots.areInOrder() && write.getBuffer().getParentBlock() == loop.getBody() &&
                 llvm::all_of(write.getBuffer().getUsers(),
                              [&](Operation *user) { return user->getParentOp() == loop; }) &&
                 llvm::all_equal(llvm::map_range(reads, isLate)) &&
                 canRunAhead(write.getValue().getDefiningOp(), loop);
        });
    if (writes.empty())
      return;
    for (WriteOp write : writes) {
      TypedValue<SharedType> ring = write.getBuffer();
      ring.getDefiningOp()->moveBefore(loop);
      ring.setType(b.getType<SharedType>(ring.getType().getTile(), 2, SwizzleAttr()));
    }
    Value slot = carry(e.i32(0), [&](Value now) { return e.bitXor(now, 1); });
    Operation *after = dots.first.back()->getNextNode();
    SmallVector<Operation *> early, late;
    for (WriteOp write : writes) {
      bool isEarly = false;
      for (Operation *user : write.getBuffer().getUsers())
        if (auto read = dyn_cast<ReadOp>(user)) {
          read.getSlotMutable().assign(slot);
          isEarly = read->isBeforeInBlock(after);
        }
      (isEarly ? early : late).push_back(write);
    }
    auto writeFor = [&](ArrayRef<Operation *> group, Value at, Value to) {
      for (Operation *write : issue(group, at))
        cast<WriteOp>(write).getSlotMutable().assign(to);
    };
    b.setInsertionPoint(loop);
    writeFor(early, loop.getLowerBound(), e.i32(0));
    b.setInsertionPoint(after);
    writeFor(early, stepsAfter(loop.getInductionVar(), 1), e.bitXor(slot, 1));
    writeFor(late, loop.getInductionVar(), slot);
    for (WriteOp write : writes)
      write.erase();
  }

  /// Loads each iteration's value during the one before, and returns that load. It goes before the
  /// copies: on a target that completes loads in order, using it would otherwise wait for them too.
  /// A copy through registers starts when the one before has left them, and not among a phase's
  /// products.
  Operation *prefetch(LoadOp load) {
    b.setInsertionPoint(firstCopy ? firstCopy : loop);
    Value first = loadAt(load, loop.getLowerBound());
    auto copies = loop.getOps<CopyAsyncOp>();
    b.setInsertionPoint(copies.empty() ? &loop.getBody()->front() : *copies.begin());
    if (Operation *taker = throughRegisters ? findLastTaker(load) : nullptr) {
      auto phases = loop.getOps<PhaseOp>();
      b.setInsertionPointAfter(
          !phases.empty() && taker->isBeforeInBlock(*phases.begin()) ? *phases.begin() : taker);
    }
    Value next = loadAt(load, stepsAfter(loop.getInductionVar(), 1));
    load.replaceAllUsesWith(carry(first, [&](Value) { return next; }));
    return next.getDefiningOp();
  }

  void prefetchByOne() {
    // Later loads go first, since their addresses may hold earlier ones.
    DenseSet<Operation *> handled;
    while (true) {
      eraseDeadOps(loop);
      auto loads = llvm::filter_to_vector(loop.getOps<LoadOp>(), [&](LoadOp load) {
        return !handled.contains(load) && canRunAhead(load, loop);
      });
      if (loads.empty())
        break;
      handled.insert(prefetch(loads.back()));
    }
  }

  /// Where loads complete in order, using one leaves in flight only the copies that came after it:
  /// one group, if it ran one iteration ahead. Running two ahead takes two sets of registers, and
  /// moving a value between those would wait for it too. So the body holds two iterations, each of
  /// which loads into its own set when it has finished with that.
  void prefetchByTwo() {
    Operation *lastWork = loop.getBody()->getTerminator()->getPrevNode();
    unsigned results = loop.getNumResults();
    for (LoadOp load : llvm::to_vector(loop.getOps<LoadOp>())) {
      auto early = [&](unsigned number) {
        b.setInsertionPointAfter(commits[number]);
        return loadAt(load, stepsAfter(loop.getLowerBound(), number));
      };
      Value first = early(0), second = early(1);
      Value next =
          carry(second, [&](Value) { return loadAt(load, stepsAfter(loop.getInductionVar(), 2)); });
      load.replaceAllUsesWith(carry(first, [&](Value) { return next; }));
    }
    unroll(commits.back()->getNextNode(), lastWork, results);
    eraseDeadOps(loop);
  }

  /// Appends a second iteration to the body. Its accesses are masked, so they always run, and waits
  /// can count on them. The work from `first` to `last`, which gives the first `results` of the
  /// carried values, is skipped past the end.
  void unroll(Operation *first, Operation *last, unsigned results) {
    Block *body = loop.getBody();
    Operation *yield = body->getTerminator();
    auto opsOf = [](Operation *from, Operation *to) {
      return llvm::to_vector(
          llvm::make_pointer_range(llvm::make_range(from->getIterator(), to->getIterator())));
    };
    SmallVector<Operation *> head = opsOf(&body->front(), first),
                             work = opsOf(first, last->getNextNode()),
                             tail = opsOf(last->getNextNode(), yield);
    b.setInsertionPoint(yield);
    Value at = stepsAfter(loop.getInductionVar(), 1);
    IRMapping second;
    second.map(loop.getInductionVar(), at);
    second.map(loop.getRegionIterArgs(), yield->getOperands());
    auto repeat = [&](ArrayRef<Operation *> ops, ValueRange values) {
      for (Operation *op : ops)
        b.clone(*op, second);
      return llvm::map_to_vector(values,
                                 [&](Value value) { return second.lookupOrDefault(value); });
    };

    ValueRange own = yield->getOperands().take_front(results);
    repeat(head, {});
    auto branch = scf::IfOp::create(
        b, e.lt(at, loop.getUpperBound()),
        [&](OpBuilder &, Location) { scf::YieldOp::create(b, repeat(work, own)); },
        [&](OpBuilder &, Location) { scf::YieldOp::create(b, own); });
    SmallVector<Value> yielded(branch.getResults());
    yielded.append(repeat(tail, yield->getOperands().drop_front(results)));
    yield->setOperands(yielded);
    b.setInsertionPoint(loop);
    loop.setStep(e.mul(loop.getStep(), 2));
  }

  /// Moves what would delay the prologue to after it: work on tiles that were loaded before the
  /// loop, and branches that write scalars.
  void overlapWithPrologue(Operation *lastBefore) {
    Block *block = loop->getBlock();
    SmallVector<Operation *> before = llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(block->begin(), std::next(lastBefore->getIterator()))));
    DenseSet<Operation *> waiting;
    for (Operation *op : before)
      if (isa<LoadOp>(op) || llvm::any_of(op->getOperands(), [&](Value value) {
            return waiting.contains(value.getDefiningOp());
          }))
        waiting.insert(op);
    Operation *firstMoved = loop;
    for (Operation *op : llvm::reverse(before)) {
      bool usedLater = llvm::all_of(op->getUsers(), [&](Operation *user) {
        return !block->findAncestorOpInBlock(*user)->isBeforeInBlock(firstMoved);
      });
      if (usedLater &&
          (isMemoryEffectFree(op) ? waiting.contains(op) : writesOnlyOwnScalars(op, firstMoved))) {
        op->moveBefore(firstMoved);
        firstMoved = op;
      }
    }
  }

  scf::ForOp loop;
  unsigned depth;
  bool ordersLoads, throughRegisters;
  /// Of the prologue.
  Operation *firstCopy = nullptr;
  /// Those of the prologue, and last that of the body.
  SmallVector<CommitOp> commits;
  ImplicitLocOpBuilder b;
  Emitter e;
};

struct TilePipeline : impl::TilePipelineBase<TilePipeline> {
  void runOnOperation() override {
    const Target *target = findTargetOf(getOperation());
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops) {
      unsigned depth = getSchedule(loop).getDepth();
      if (depth < 2)
        continue;
      if (loop.getOps<DotOp>().empty()) {
        prefetchForProducer(loop);
      } else if (StringRef reason = whyNoPipeline(loop); reason.empty()) {
        remarkOnLateLoads(loop);
        Pipeliner(loop, depth, target).run();
      } else if (!loop.getOps<GlobalAccess>().empty()) {
        remarkMissed(loop.getLoc(), getArgument(), "NotPipelined",
                     "each iteration waits for its own loads, since " + reason);
      }
    }
  }
};
} // namespace
} // namespace mlac::tile
