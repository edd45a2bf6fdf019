// Roles as the arms of one branch, and the barriers that only one role's waves meet at.

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;

namespace {
/// Barrier 0 is the workgroup's. Each role has the next, and each warpgroup one for its turns.
constexpr unsigned kFirstRoleBarrier = 1, kFirstTurnBarrier = 8;

unsigned placeOf(tile::RoleOp role) {
  auto roles = role->getBlock()->getOps<tile::RoleOp>();
  return std::distance(roles.begin(), llvm::find(roles, role));
}

bool takesTurns(tile::RoleOp role) {
  return role.walk([](tile::TakeTurnOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

unsigned countWarpgroups(Kernel &k) {
  return k.getRole().getWaves() / k.target.specialization->warpgroupSize;
}

/// Two warpgroups meet: the one whose turn it is, and the one before it.
void meetForTurn(Kernel &k, Value warpgroup, bool passes) {
  unsigned size = k.target.specialization->warpgroupSize;
  GroupBarrierOp::create(k.b, k.e.add(warpgroup, kFirstTurnBarrier + k.getRole().getFirst() / size),
                         2 * size, passes,
                         /*fenced=*/false);
}

Value ownWarpgroup(Kernel &k) {
  return k.e.div(k.getWave(), k.target.specialization->warpgroupSize);
}

LogicalResult checkRegisters(ArrayRef<tile::RoleOp> roles, const Target &target) {
  tile::RoleOp first = roles.front();
  if (!first.getRegisters())
    return success();
  if (!target.specialization)
    return first.emitOpError() << "states its registers, which " << target.name
                               << " cannot share out";
  const Specialization &offer = *target.specialization;
  uint64_t waves = 0, asked = 0;
  for (tile::RoleOp role : roles) {
    unsigned count = *role.getRegisters();
    if (count < offer.leastRegisters || count > offer.mostRegisters || count % offer.registerStep ||
        role.getWaves() % offer.warpgroupSize)
      return role.emitOpError() << "has " << role.getWaves() << " waves of " << count
                                << " registers, but needs a multiple of " << offer.warpgroupSize
                                << " waves, and a multiple of " << offer.registerStep << " from "
                                << offer.leastRegisters << " to " << offer.mostRegisters;
    waves += role.getWaves();
    asked += count * role.getWaves();
  }
  uint64_t given =
      waves * target.shareRegisters(waves * target.lanes * tile::getSchedule(first).getOccupancy());
  if (asked > given)
    return first.emitOpError() << "and the other roles ask for " << asked * target.lanes
                               << " registers, but the workgroup has " << given * target.lanes;
  return success();
}

LogicalResult lowerRole(Kernel &k, tile::RoleOp role) {
  bool inTurns = takesTurns(role);
  if (const std::optional<Specialization> &offer = k.target.specialization;
      inTurns && (!offer || role.getWaves() < 2 * offer->warpgroupSize ||
                  role.getFirst() % offer->warpgroupSize))
    return role.emitOpError() << "takes turns, which needs two or more whole warpgroups of "
                              << k.target.name;
  if (role.getRegisters())
    RegistersOp::create(k.b, *role.getRegisters());
  k.enterRole(role);
  // The last warpgroup gives the first its turn, and the first takes the one that is left over.
  if (inTurns)
    k.e.emitIf(k.e.eq(ownWarpgroup(k), countWarpgroups(k) - 1),
               [&] { meetForTurn(k, k.e.i32(0), /*passes=*/true); });
  if (failed(k.lowerBlock(*role.getBody())))
    return failure();
  if (inTurns)
    k.e.emitIf(k.e.eq(ownWarpgroup(k), 0), [&] { meetForTurn(k, k.e.i32(0), /*passes=*/false); });
  // A thread must outlive its copies.
  if (role.walk([](tile::CopyAsyncOp) { return WalkResult::interrupt(); }).wasInterrupted()) {
    CommitOp::create(k.b);
    WaitOp::create(k.b, 0);
  }
  return success();
}
} // namespace

LogicalResult lane::lowerRoles(Kernel &k, tile::GridOp grid) {
  SmallVector<tile::RoleOp> roles = llvm::to_vector(grid.getOps<tile::RoleOp>());
  if (roles.empty() || failed(checkRegisters(roles, k.target)))
    return success(roles.empty());
  SmallVector<Value> conditions = llvm::map_to_vector(
      roles, [&](tile::RoleOp role) { return k.isWaveBelow(role.getFirst() + role.getWaves()); });
  for (auto [role, condition] : llvm::zip_equal(roles, conditions)) {
    k.b.setLoc(role.getLoc());
    bool isLast = role == roles.back();
    auto branch = isLast ? scf::IfOp() : scf::IfOp::create(k.b, condition, /*withElseRegion=*/true);
    if (branch)
      k.b.setInsertionPointToStart(branch.thenBlock());
    if (failed(lowerRole(k, role)))
      return failure();
    if (branch)
      k.b.setInsertionPointToStart(branch.elseBlock());
  }
  return success();
}

LogicalResult lane::emitBarrier(Kernel &k, Operation *op, bool global, bool fenced) {
  tile::RoleOp role = k.getRole();
  if (!role)
    BarrierOp::create(k.b, global, fenced);
  else if (k.target.specialization)
    GroupBarrierOp::create(k.b, k.e.i32(kFirstRoleBarrier + placeOf(role)), role.getWaves(),
                           /*signal=*/false, fenced);
  else
    return op->emitOpError() << "needs a barrier for one role, which " << k.target.name << " lacks";
  return success();
}

Value lane::emitVote(Kernel &k, Operation *op, Value vote) {
  return GroupBarrierOp::create(
             k.b, k.e.i32(kFirstRoleBarrier + (k.getRole() ? placeOf(k.getRole()) : 0)),
             tile::countWaves(op), /*signal=*/false, /*fenced=*/false, vote)
      .getAny();
}

LogicalResult lane::lower(Kernel &k, tile::TakeTurnOp) {
  meetForTurn(k, ownWarpgroup(k), /*passes=*/false);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::PassTurnOp op) {
  if (!takesTurns(k.getRole()))
    return op.emitOpError("is in a role that takes no turn");
  meetForTurn(k, k.e.rem(k.e.add(ownWarpgroup(k), 1), countWarpgroups(k)), /*passes=*/true);
  return success();
}
