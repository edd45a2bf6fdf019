// A role is given some ops with effects, and computes again whatever those need. Only what is
// costly to compute passes between roles: copies, results of dots, and tiles that are made from
// loaded rows.

#include "RolePlan.h"

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Ticket.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlac;
using namespace mlac::tile;

TypedValue<SharedType> tile::bufferOf(Operation *fill) {
  return cast<TypedValue<SharedType>>(*llvm::find_if(
      fill->getOperands(), [](Value any) { return isa<SharedType>(any.getType()); }));
}

namespace {
SmallVector<scf::ForOp> findLoopsOfDots(GridOp grid) {
  SmallVector<scf::ForOp> loops;
  grid.walk([&](scf::ForOp loop) {
    if (!loop.getOps<DotOp>().empty())
      loops.push_back(loop);
  });
  return loops;
}

/// The only op that fills a buffer, if all others read it later in the same block or within.
Operation *findFill(AllocOp alloc) {
  SmallVector<Operation *> fills =
      llvm::filter_to_vector(alloc->getUsers(), [](Operation *user) { return !isa<ReadOp>(user); });
  if (fills.size() != 1 || !isa<CopyAsyncOp, WriteOp>(fills[0]) || alloc.getType().getSlots() > 1)
    return nullptr;
  auto follows = [&](Operation *user) {
    Operation *at = fills[0]->getBlock()->findAncestorOpInBlock(*user);
    return user == fills[0] || (at && fills[0]->isBeforeInBlock(at));
  };
  return llvm::all_of(alloc->getUsers(), follows) ? fills[0] : nullptr;
}

bool isForProducer(Operation *fill, scf::ForOp loop) {
  return isa<CopyAsyncOp>(fill) || fill->getParentOp() == loop;
}

/// Whether any waves may run `op` at any time, and get the same.
bool isRepeatable(Operation *op) {
  if (isa<LoadOp, memref::LoadOp>(op))
    return !mayChange(op->getOperand(0));
  return isa<scf::ForOp, scf::IfOp, AllocOp, ReadOp>(op) || isMemoryEffectFree(op);
}

/// The ops of the loop that follow from its first dots and not from the others. Empty unless the
/// schedule has lead waves, and only tiles leave those ops.
OpSet findLeadOps(scf::ForOp loop) {
  DotSets dots = DotSets::of(loop);
  if (!hasLeadRole(loop) || !dots.areInOrder())
    return {};
  OpSet lead = dependentsOf(loop, dots.first);
  for (Operation *op : dependentsOf(loop, dots.chained))
    lead.erase(op);
  ProgramSlice slice(loop->getParentOfType<GridOp>().getBody());
  for (Operation *op : lead) {
    if (!wouldOpBeTriviallyDead(op) ||
        !(isa<AnyOp>(op) || llvm::all_of(op->getResultTypes(), isTile)))
      return {};
    slice.add(op);
  }
  bool repeats =
      llvm::all_of(slice.getOps(), [&](Operation *op) { return isRepeatable(op) || isDraw(op); });
  return repeats && llvm::all_of(dots.first, [&](Operation *dot) { return lead.contains(dot); })
             ? lead
             : OpSet();
}

bool copiesAsTensor(Operation *fill, const Target &target) {
  auto copy = dyn_cast<CopyAsyncOp>(fill);
  return copy && getSchedule(fill).getCopy() > 1 && whyNoTensorCopy(copy, target).empty();
}

class Planner {
public:
  Planner(GridOp grid, const Target &target)
      : plan{grid, findLoopsOfDots(grid).front()}, target(target), lead(findLeadOps(plan.loop)) {}

  RolePlan run() {
    plan.grid.walk([&](AllocOp alloc) {
      Operation *fill = findFill(alloc);
      fillers[fill] = isForProducer(fill, plan.loop) ? kProducer : kMain;
      producerLoads |= isa<WriteOp>(fill) && fillers[fill] == kProducer;
    });
    if (std::optional<Ticket> ticket = Ticket::find(plan.loop)) {
      fillers[ticket->handOver()] = kProducer;
      draw = ticket->getDraw();
    }
    if (!lead.empty()) {
      handOverResults();
      handOverInputs();
    }
    plan.slices.assign(kRoles, ProgramSlice(plan.grid.getBody()));
    plan.grid.getBody()->walk([&](Operation *op) {
      if (!op->getNumRegions() && !wouldOpBeTriviallyDead(op) &&
          !isa<CommitOp, WaitOp, scf::YieldOp>(op))
        plan.slices[op == draw ? kProducer : fillers.lookup_or(op, kMain)].add(op);
    });
    plan.grid.walk([&](Operation *op) {
      if (fillers.contains(op))
        addToChannel(op);
    });
    ScheduleAttr schedule = getSchedule(plan.grid);
    plan.waves = {countWaves(plan.grid), lead.empty() ? 0 : schedule.getLeadWaves(),
                  target.specialization->warpgroupSize};
    return plan;
  }

private:
  bool isLead(Operation *op) {
    return lead.contains(plan.loop.getBody()->findAncestorOpInBlock(*op));
  }

  /// Has `from` write `value` to a buffer, and each of `uses` read it there.
  void handOver(Value value, Role from, ArrayRef<OpOperand *> uses) {
    if (uses.empty())
      return;
    ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
    b.setInsertionPointAfterValue(value);
    auto type = cast<RankedTensorType>(value.getType());
    Value buffer = AllocOp::create(b, b.getType<SharedType>(type, 1, SwizzleAttr()), IntegerAttr());
    fillers[WriteOp::create(b, value, buffer)] = from;
    Value shared;
    for (OpOperand *use : uses) {
      // A dot leaves its operand where it is, unless its role has registers to spare.
      OpBuilder beside(use->getOwner());
      if ((from == kMain || producerLoads || swapsOperands(plan.loop)) &&
          isa<DotOp>(use->getOwner()))
        use->set(ReadOp::create(beside, value.getLoc(), type, buffer, Value()));
      else
        use->set(shared = shared ? shared : ReadOp::create(b, type, buffer, Value()));
    }
  }

  static SmallVector<OpOperand *> usesOf(Value value, function_ref<bool(Operation *)> takes) {
    return llvm::filter_to_vector(llvm::make_pointer_range(value.getUses()),
                                  [&](OpOperand *use) { return takes(use->getOwner()); });
  }

  /// What the lead computes, for the other ops of the loop and for all after it.
  void handOverResults() {
    Operation *yield = plan.loop.getBody()->getTerminator();
    auto isOther = [&](Operation *user) { return user != yield && !isLead(user); };
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*plan.loop.getBody())))
      for (Value result : lead.contains(op) ? op->getResults() : ResultRange(nullptr, 0))
        handOver(result, kLead, usesOf(result, isOther));
    for (auto [next, inside, last] : llvm::zip_equal(
             yield->getOperands(), plan.loop.getRegionIterArgs(), plan.loop.getResults())) {
      if (!lead.contains(next.getDefiningOp()))
        continue;
      handOver(inside, kLead, usesOf(inside, isOther));
      // A sum that was put off is smaller once it is finished.
      Value result = last;
      if (result.hasOneUse() && isa<ReduceOp>(*result.user_begin()) &&
          isTile(result.user_begin()->getResult(0).getType()))
        result = result.user_begin()->getResult(0);
      handOver(result, kLead, usesOf(result, [](Operation *) { return true; }));
    }
  }

  /// Whether `value` is made from a load of whole rows in the loop's own block.
  bool comesFromRows(Value value) {
    return llvm::any_of(sliceOf(value, plan.loop->getBlock()), [](Operation *op) {
      return isa<LoadOp>(op) && shapeOf(op->getResult(0)).size() > 1;
    });
  }

  /// The lead has too few registers to load rows. It is handed a dot's operand whole, and of any
  /// other tile only the lists that it is made from.
  void handOverInputs() {
    llvm::MapVector<Value, SmallVector<OpOperand *>> inputs;
    SmallVector<OpOperand *> pending;
    plan.loop.getBody()->walk([&](Operation *op) {
      if (isLead(op))
        llvm::append_range(pending, llvm::make_pointer_range(op->getOpOperands()));
    });
    DenseSet<Operation *> passed;
    for (size_t next = 0; next < pending.size(); ++next) {
      Value value = pending[next]->get();
      Operation *source = value.getDefiningOp();
      if (!isTile(value.getType()) || !comesFromRows(value))
        continue;
      if (isa<DotOp>(pending[next]->getOwner()) || shapeOf(value).size() == 1 ||
          isa<LoadOp>(source))
        inputs[value].push_back(pending[next]);
      else if (passed.insert(source).second)
        llvm::append_range(pending, llvm::make_pointer_range(source->getOpOperands()));
    }
    for (auto &[value, uses] : inputs)
      handOver(value, kMain, uses);
  }

  /// One bit if the first dots read the buffer, and one if the chained dots do.
  unsigned findSetsThatRead(Operation *fill) {
    DotSets dots = DotSets::of(plan.loop);
    auto reads = [&](Operation *dot) {
      return llvm::any_of(sliceOf(dot->getOperand(1), plan.loop.getBody()), [&](Operation *op) {
        return isa<ReadOp>(op) && op->getOperand(0) == bufferOf(fill);
      });
    };
    return llvm::any_of(dots.first, reads) | llvm::any_of(dots.chained, reads) << 1;
  }

  /// Buffers share a ring if they are filled alike and are needed at the same time.
  void addToChannel(Operation *fill) {
    Channel own{
        fillers[fill], 0, {fill}, fill->getParentOp() == plan.loop, copiesAsTensor(fill, target)};
    for (auto [role, slice] : llvm::enumerate(plan.slices))
      for (Operation *user : bufferOf(fill).getUsers())
        own.readers |= (user != fill && slice.getOps().contains(user)) << role;
    if (own.readers == 1U << own.filler && !isa<CopyAsyncOp>(fill))
      return;
    auto keyOf = [&](const Channel &channel) {
      Operation *first = channel.fills.front();
      return std::tuple(channel.filler, channel.readers, channel.copiesTensors, first->getBlock(),
                        findSetsThatRead(first));
    };
    Channel *alike = llvm::find_if(
        plan.channels, [&](const Channel &other) { return keyOf(other) == keyOf(own); });
    bool isPiece = own.isInLoop && own.filler == kProducer && getSchedule(fill).getPiece();
    if (isPiece || alike == plan.channels.end())
      plan.channels.push_back(own);
    else
      alike->fills.push_back(fill);
  }

  RolePlan plan;
  const Target &target;
  OpSet lead;
  DenseMap<Operation *, Role> fillers;
  Operation *draw = nullptr;
  /// Whether rows pass through the producer's registers.
  bool producerLoads = false;
};
} // namespace

StringRef tile::whyNoRoles(GridOp grid, const Target &target) {
  if (!target.specialization)
    return "the target has no barriers in memory";
  SmallVector<scf::ForOp> loops = findLoopsOfDots(grid);
  if (loops.size() != 1)
    return "the grid has not just one loop of dots";
  if (unsigned waves = getSchedule(grid).getWaves();
      waves % target.specialization->warpgroupSize || 2 * waves > target.maxWaves)
    return "the waves are not whole warpgroups, or leave room for no more";

  StringRef reason;
  ProgramSlice producer(grid.getBody());
  OpSet fills;
  std::optional<Ticket> ticket = Ticket::find(loops.front());
  grid.getBody()->walk([&](Operation *op) {
    if ((op->getNumRegions() && !isa<scf::ForOp, scf::IfOp>(op)) || isa<RingOp, PhaseOp>(op) ||
        llvm::any_of(op->getResultTypes(), [](Type type) { return layoutOf(type).has_value(); }))
      reason = "the grid has layouts, rings, phases or regions of its own";
    else if (isDraw(op) && (!ticket || ticket->getDraw() != op))
      reason = "more than the scalars of one relaxed arrival lead to the loop";
    else if (auto alloc = dyn_cast<AllocOp>(op); alloc && !findFill(alloc))
      reason = "a buffer is not filled once and then read";
    else if (alloc && isForProducer(findFill(alloc), loops.front()))
      fills.insert(findFill(alloc));
  });
  if (!reason.empty() || fills.empty())
    return reason.empty() ? "the grid copies nothing to shared memory" : reason;
  for (Operation *fill : fills)
    producer.add(fill);
  bool isFree = llvm::all_of(producer.getOps(), [&](Operation *op) {
    if (auto read = dyn_cast<ReadOp>(op))
      return llvm::any_of(read.getBuffer().getUsers(), llvm::IsaPred<CopyAsyncOp>);
    return fills.contains(op) || isDraw(op) || (isRepeatable(op) && !isa<DotOp>(op));
  });
  return isFree ? "" : "a copy depends on what the grid computes";
}

StringRef tile::whyNoTensorCopy(CopyAsyncOp copy, const Target &target) {
  RankedTensorType tile = copy.getTileType();
  if (llvm::any_of(copy.getBuffer().getUsers(), isTransposedByWrite))
    return "the producer transposes it, which takes another swizzle";
  if (cast<GlobalAccess>(*copy).getIndexRank())
    return "its rows are gathered, as from pages that are no multiple of the tile";
  if (!isa<BlockArgument>(copy.getMemref()))
    return "it reads a view or scratch, and not an argument";
  if (copy.getColumns())
    return "it has a bound on its columns";
  if (copy.getMemref().getType().getRank() > host::TensorMapOp::kMaxRank || tile.getRank() != 2)
    return "it has more axes than a tensor map";
  if (tile.getDimSize(0) > host::TensorMapOp::kMaxHeight)
    return "it has more rows than a box";
  if (tile.getDimSize(1) * bitsPerElement(tile) < 8 * target.specialization->copies.leastPitch)
    return "its rows are shorter than the narrowest swizzle";
  return "";
}

RolePlan tile::planRoles(GridOp grid, const Target &target) { return Planner(grid, target).run(); }
