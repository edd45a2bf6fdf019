// Roles, rings and asynchronous dots: how they may be put together.

#include "mla/Dialect/Tile/IR/TileDialect.h"

using namespace mlac;
using namespace mlac::tile;

SmallVector<Operation *> GridOp::getCrews() {
  auto roles = llvm::to_vector_of<Operation *>(getOps<RoleOp>());
  return roles.empty() ? SmallVector<Operation *>{*this} : SmallVector<Operation *>(roles);
}

unsigned GridOp::countWaves() {
  return llvm::sum_of(llvm::map_range(getCrews(), tile::countWaves));
}

static bool mayStandBesideRoles(Operation *op) {
  return isa<RoleOp, AllocOp, RingOp>(op) ||
         (isa<arith::ArithDialect>(op->getDialect()) &&
          llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>));
}

LogicalResult RoleOp::verify() {
  constexpr unsigned kMaxWaves = 32, kMaxRoles = 7;
  if ((!llvm::isPowerOf2_32(getWaves()) && getWaves() != kWavesOfThree) || getWaves() > kMaxWaves)
    return emitOpError() << "has " << getWaves() << " waves, but needs a power of two up to "
                         << kMaxWaves << ", or " << kWavesOfThree;
  auto roles = llvm::to_vector((*this)->getBlock()->getOps<RoleOp>());
  RoleOp *own = llvm::find(roles, *this);
  unsigned next = own == roles.begin() ? 0 : own[-1].getFirst() + own[-1].getWaves();
  if (getFirst() != next)
    return emitOpError() << "starts at wave " << getFirst() << ", but the next free wave is "
                         << next;
  if (getRegisters().has_value() != roles.front().getRegisters().has_value())
    return emitOpError("must state its registers if and only if the first role does");
  if (roles.size() > kMaxRoles)
    return emitOpError() << "is one of " << roles.size() << " roles, but a grid has at most "
                         << kMaxRoles;
  for (Operation &op : *(*this)->getBlock())
    if (!mayStandBesideRoles(&op))
      return op.emitOpError("stands beside a 'tile.role', as only buffers, rings and scalar "
                            "arithmetic may");
  if (Operation *barrier = findBarrierInTurn())
    return barrier->emitOpError("is within a turn, where it would wait for ever");
  return success();
}

Operation *RoleOp::findBarrierInTurn() {
  Operation *found = nullptr;
  bool inTurn = false;
  walk([&](Operation *op) {
    inTurn = isa<TakeTurnOp>(op) || (inTurn && !isa<PassTurnOp>(op));
    if (inTurn && isa<BarrierOp, ArriveOp>(op))
      found = op;
  });
  return found;
}

static LogicalResult verifyTurn(Operation *op) {
  if (!op->getParentOfType<RoleOp>())
    return op->emitOpError("must be in a 'tile.role'");
  return success();
}

LogicalResult TakeTurnOp::verify() { return verifyTurn(*this); }
LogicalResult PassTurnOp::verify() { return verifyTurn(*this); }

RingOp RingOp::of(Value buffer) {
  auto found = llvm::find_if(buffer.getUsers(), llvm::IsaPred<RingOp>);
  return found == buffer.getUsers().end() ? RingOp() : cast<RingOp>(*found);
}

/// The roles in which `ring` has a user of the kind `Op`.
template <typename Op>
static llvm::SmallDenseSet<Operation *> crewsOf(RingOp ring) {
  llvm::SmallDenseSet<Operation *> crews;
  for (Operation *user : llvm::make_filter_range(ring->getUsers(), llvm::IsaPred<Op>))
    crews.insert(getCrew(user));
  return crews;
}

LogicalResult RingOp::verify() {
  if (!isa<GridOp>((*this)->getParentOp()) || getBuffers().empty())
    return emitOpError("must be directly in a 'tile.grid', and have a buffer");
  for (auto [number, buffer] : llvm::enumerate(getBuffers())) {
    if (unsigned slots = cast<SharedType>(buffer.getType()).getSlots(); slots != getSlots())
      return emitOpError() << "buffer " << number << " has " << slots
                           << " slots, but the first has " << getSlots();
    if (!buffer.getDefiningOp<AllocOp>() ||
        llvm::count_if(buffer.getUsers(), llvm::IsaPred<RingOp>) > 1)
      return emitOpError() << "buffer " << number << " must be a 'tile.alloc' in no other ring";
  }
  for (Operation *user : (*this)->getUsers())
    if (!isa<AcquireOp, PublishOp, AwaitOp, ReleaseOp>(user))
      return user->emitOpError("uses a ring, as only acquire, publish, await and release may");
  if (auto fillers = crewsOf<AcquireOp>(*this);
      fillers.size() > 1 || fillers != crewsOf<PublishOp>(*this))
    return emitOpError("must be acquired and published by one role");
  if (crewsOf<AwaitOp>(*this) != crewsOf<ReleaseOp>(*this))
    return emitOpError("must be released by just the roles that await it");
  return success();
}

static RankedTensorType tileOf(Value operand) {
  auto buffer = dyn_cast<SharedType>(operand.getType());
  return buffer ? buffer.getTile() : cast<RankedTensorType>(operand.getType());
}

RankedTensorType DotAsyncOp::getLhsTile() { return tileOf(getLhs()); }
RankedTensorType DotAsyncOp::getRhsTile() { return tileOf(getRhs()); }

void DotAsyncOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : (*this)->getOpOperands())
    if (isa<SharedType>(operand.get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
}

SmallVector<Value> DotWaitOp::getBuffers() {
  SmallVector<Value> buffers;
  for (auto dot = getPending().getDefiningOp<DotAsyncOp>(); dot;
       dot = dot.getAcc().getDefiningOp<DotAsyncOp>())
    for (Value operand : dot->getOperands())
      if (isa<SharedType>(operand.getType()))
        buffers.push_back(operand);
  return buffers;
}
