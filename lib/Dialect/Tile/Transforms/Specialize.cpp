// The tile-specialize pass: carries out a RolePlan. Each role is a slice of the grid's program, so
// all take the same branches, and meet the slots of a ring in the same order.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "Accumulator.h"
#include "RolePlan.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESPECIALIZE
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// One ring, as one role uses it once in each run of `block`.
class RingUse {
public:
  RingUse(RingOp ring, Block *block, const Target &target)
      : ring(ring), block(block), target(target), b(ring.getLoc(), ring.getContext()) {
    block->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (llvm::any_of(op->getOperands(),
                       [&](Value any) { return llvm::is_contained(ring.getBuffers(), any); }))
        (isa<ReadOp>(op) ? reads : fills).push_back(op);
    });
  }

  /// All fills go to the place of the last, so that the slot is needed as late as can be.
  void surroundFills(const Channel &channel) {
    if (fills.empty())
      return;
    b.setInsertionPointAfter(fills.back());
    Value slot = AcquireOp::create(b, ring);
    for (Operation *fill : fills) {
      if (auto write = dyn_cast<WriteOp>(fill); write && channel.filler == kProducer)
        sinkWidening(write);
      if (auto write = dyn_cast<WriteOp>(fill))
        WriteOp::create(b, fill->getLoc(), write.getValue(), write.getBuffer(), slot);
      else if (channel.copiesTensors)
        copyAs<CopyTensorOp>(cast<CopyAsyncOp>(fill), slot);
      else
        copyAs<CopyAsyncOp>(cast<CopyAsyncOp>(fill), slot);
      fill->erase();
    }
    PublishOp::create(b, ring, slot);
  }

  void surroundReads() {
    if (reads.empty())
      return;
    b.setInsertionPoint(block->findAncestorOpInBlock(*reads.front()));
    Value slot = AwaitOp::create(b, ring);
    Operation *last = slot.getDefiningOp();
    for (Operation *read : reads) {
      cast<ReadOp>(read).getSlotMutable().assign(slot);
      if (Operation *at = block->findAncestorOpInBlock(*findLastAccess(read));
          last->isBeforeInBlock(at))
        last = at;
    }
    b.setInsertionPointAfter(last);
    ReleaseOp::create(b, ring, slot);
  }

private:
  template <typename Copy>
  void copyAs(CopyAsyncOp copy, Value slot) {
    Copy::create(b, copy.getLoc(), copy.getMemref(), copy.getIndices(), copy.getMask(),
                 copy.getRows(), copy.getBuffer(), slot, copy.getColumns(), copy.getAlong());
  }

  /// Widened rows would take twice the registers while they waited for the slot.
  void sinkWidening(WriteOp write) {
    Operation *user = nullptr;
    for (Operation *op = write.getValue().getDefiningOp();
         op && op->hasOneUse() && op->getBlock() == block && shapeOf(write.getValue()).size() > 1 &&
         (isa<DequantOp>(op) || op->hasTrait<OpTrait::Elementwise>());
         user = std::exchange(op, op->getOperand(0).getDefiningOp()))
      op->moveBefore(block, user ? user->getIterator() : b.getInsertionPoint());
  }

  /// A dot just behind its read may take the operand where it lies. Its release goes behind the
  /// whole run of dots, so that none of them is waited for before the next has started.
  Operation *findLastAccess(Operation *read) const {
    Operation *next = read;
    while (isa<ReadOp>(next))
      next = next->getNextNode();
    auto dot = dyn_cast<DotOp>(next);
    if (!dot || !llvm::is_contained(read->getUsers(), dot) || !willReadShared(dot, target))
      return read;
    Operation *last = chainFrom(dot).back();
    for (next = last; isa_and_nonnull<ReadOp, AwaitOp, DotOp, ReleaseOp>(next);
         next = next->getNextNode())
      if (isa<DotOp, ReleaseOp>(next))
        last = next;
    return last;
  }

  RingOp ring;
  Block *block;
  const Target &target;
  ImplicitLocOpBuilder b;
  SmallVector<Operation *> fills, reads;
};

RingOp emitRing(ImplicitLocOpBuilder &b, const Channel &channel, const Target &target,
                IRMapping &mapping) {
  SmallVector<Value> buffers;
  for (Operation *fill : channel.fills) {
    SharedType type = bufferOf(fill).getType();
    SwizzleAttr swizzle = channel.copiesTensors
                              ? operandSwizzle(target.specialization->copies, type.getTile())
                              : type.getSwizzle();
    buffers.push_back(AllocOp::create(
        b, b.getType<SharedType>(type.getTile(), channel.slots, swizzle), IntegerAttr()));
    mapping.map(bufferOf(fill), buffers.back());
  }
  return RingOp::create(b, buffers, IntegerAttr());
}

/// A fence waits for all the writes before it, and publishes that stand together share one.
void gatherPublishes(Block &body) {
  auto written = llvm::filter_to_vector(body.getOps<PublishOp>(), [](PublishOp publish) {
    return llvm::any_of(publish.getSlot().getUsers(), llvm::IsaPred<WriteOp>);
  });
  for (PublishOp publish : written)
    if (publish != written.back())
      publish->moveBefore(written.back());
}

/// No role has other work to do while it waits for one of these at the start of an item.
void hoistConstantLoads(GridOp grid) {
  grid.walk([&](memref::LoadOp load) {
    if (load.getIndices().empty() && !mayChange(load.getMemRef()) &&
        isa<BlockArgument>(load.getMemRef()))
      load->moveBefore(&grid.getBody()->front());
  });
}

/// Says where the plan falls short of the schedule.
void remarkOnPlan(const RolePlan &plan, const Target &target) {
  constexpr StringLiteral kPass = "tile-specialize";
  ScheduleAttr schedule = getSchedule(plan.grid);
  bool reachesDepth = llvm::any_of(
      plan.channels, [&](const Channel &channel) { return channel.slots == schedule.getDepth(); });
  for (const Channel &channel : plan.channels) {
    if (channel.filler != kProducer || !channel.isInLoop)
      continue;
    Operation *fill = channel.fills.front();
    RankedTensorType tile = bufferOf(fill).getType().getTile();
    auto copy = dyn_cast<CopyAsyncOp>(fill);
    if (schedule.getCopy() > 1 && !channel.copiesTensors)
      remarkMissed(fill->getLoc(), kPass, "NoTMA",
                   llvm::formatv("the copy engine (TMA) does not bring '{0}', since {1}", tile,
                                 copy
                                     ? whyNoTensorCopy(copy, target)
                                     : "the producer widens, transposes or loads it in registers"));
    if (channel.slots < (reachesDepth ? std::min(schedule.getDepth(), 2U) : schedule.getDepth()))
      remarkMissed(fill->getLoc(), kPass, "FewerSlots",
                   llvm::formatv("the ring of '{0}' has a depth of {1} and not {2}, since shared "
                                 "memory is full",
                                 tile, channel.slots, schedule.getDepth()));
  }
  if (schedule.getPublish() > 1 && schedule.getOverlap() > 1)
    remarkMissed(plan.grid->getLoc(), kPass, "NoJointPublish",
                 "the schedule's publish is ignored, since with overlap the next keys are needed "
                 "before the values' slot comes free");
  if (schedule.getLeadWaves() < schedule.getWaves() && !plan.waves[kLead])
    remarkMissed(plan.grid->getLoc(), kPass, "NoLead",
                 "the schedule's lead_waves are ignored, since a lead needs an instruction that "
                 "reads shared memory, and first dots that hand on nothing but tiles");
}

void specialize(GridOp grid, const Target &target) {
  hoistConstantLoads(grid);
  RolePlan plan = planRoles(grid, target);
  chooseSlots(plan, target);
  chooseRegisters(plan, target);
  remarkOnPlan(plan, target);

  ImplicitLocOpBuilder b(grid.getLoc(), grid);
  auto specialized = GridOp::createEmpty(b, grid.getCount(), grid.getSchedule());
  b.setInsertionPointToStart(specialized.getBody());
  IRMapping common;
  common.map(grid.getWorkgroup(), specialized.getWorkgroup());
  SmallVector<RingOp> rings = llvm::map_to_vector(
      plan.channels, [&](const Channel &channel) { return emitRing(b, channel, target, common); });

  ScheduleAttr schedule = getSchedule(grid);
  unsigned first = 0;
  for (auto [kind, slice, waves, registers] :
       llvm::enumerate(plan.slices, plan.waves, plan.registers)) {
    if (!waves)
      continue;
    auto role = RoleOp::create(b, waves, std::exchange(first, first + waves),
                               registers ? b.getI32IntegerAttr(registers) : IntegerAttr());
    IRMapping mapping = common;
    mapping.map(grid.getBody(), &role.getRegion().emplaceBlock());
    auto inside = OpBuilder::atBlockEnd(role.getBody());
    slice.clone(inside, mapping);
    for (auto [channel, ring] : llvm::zip_equal(plan.channels, rings)) {
      if (Block *block = mapping.lookupOrNull(channel.fills.front()->getBlock())) {
        RingUse use(ring, block, target);
        use.surroundFills(channel);
        use.surroundReads();
      }
    }
    if (kind == kProducer && schedule.getPublish() > 1 && schedule.getOverlap() == 1)
      if (Block *body = mapping.lookupOrNull(plan.loop.getBody()))
        gatherPublishes(*body);
  }
  grid.erase();
}

struct TileSpecialize : impl::TileSpecializeBase<TileSpecialize> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    getOperation().walk([&](GridOp grid) {
      if (getSchedule(grid).getRoles() < 2 && getSchedule(grid).getCopy() == 2)
        remarkMissed(grid.getLoc(), getArgument(), "NoTMA",
                     "the copy engine (TMA) is not used, since that takes roles = 2");
      if (getSchedule(grid).getRoles() < 2 || !grid.getOps<RoleOp>().empty())
        return;
      if (StringRef reason = whyNoRoles(grid, *target); reason.empty())
        specialize(grid, *target);
      else
        remarkAlways(grid.getLoc(), getArgument(), "NoRoles",
                     "the schedule's roles are ignored, since " + reason);
    });
  }
};
} // namespace
} // namespace mlac::tile
