// How roles share a compute unit's shared memory and registers.

#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "RolePlan.h"

using namespace mlac;
using namespace mlac::tile;

/// The bytes of the buffers that are in no ring, those that operands will get included.
static int64_t countOwnBytes(RolePlan &plan, const Target &target) {
  int64_t bytes = 0;
  DenseSet<Value> counted;
  for (const Channel &channel : plan.channels)
    for (Operation *fill : channel.fills)
      counted.insert(bufferOf(fill));
  plan.grid.walk(
      [&](AllocOp alloc) { bytes += counted.contains(alloc) ? 0 : alloc.getType().getBytes(); });
  for (DotOp dot : plan.loop.getOps<DotOp>()) {
    ScheduleAttr schedule = getSchedule(dot);
    bool mayStayInRegisters = !plan.loop.isDefinedOutsideOfLoop(dot.getLhs()) &&
                              schedule.getRowWaves() >= schedule.getWaves();
    if (willReadShared(dot, target) && !dot.getLhs().getDefiningOp<ReadOp>() &&
        !mayStayInRegisters && counted.insert(dot.getLhs()).second)
      bytes += 4 * wordsOf(dot.getLhs());
  }
  return bytes;
}

/// Whether the loop reads a buffer of `channel`.
static bool isHeldInLoop(const Channel &channel, scf::ForOp loop) {
  return llvm::any_of(bufferOf(channel.fills.front()).getUsers(),
                      [&](Operation *user) { return loop->isAncestor(user); });
}

void tile::chooseSlots(RolePlan &plan, const Target &target) {
  // For the barriers, and for sums across waves.
  constexpr int64_t kReserve = 2048;
  ScheduleAttr schedule = getSchedule(plan.grid);
  auto bytesOf = [](const Channel &channel) {
    return llvm::sum_of(llvm::map_range(
        channel.fills, [](Operation *fill) { return bufferOf(fill).getType().getBytes(); }));
  };
  int64_t room = target.sharedBytes / schedule.getOccupancy() - kReserve -
                 countOwnBytes(plan, target) -
                 llvm::sum_of(llvm::map_range(plan.channels, bytesOf));
  auto deepen = [&](unsigned slots, function_ref<bool(const Channel &)> takes) {
    for (Channel &channel : plan.channels) {
      if (takes(channel) && channel.slots + 1 == slots && bytesOf(channel) <= room) {
        channel.slots = slots;
        room -= bytesOf(channel);
      }
    }
  };
  for (unsigned slots = 2; slots <= schedule.getDepth(); ++slots)
    deepen(slots, [](const Channel &any) { return any.filler == kProducer && any.isInLoop; });
  // A second slot lets the next item's operand arrive, or the lead go on, while the first is read.
  deepen(2, [&](const Channel &any) { return isHeldInLoop(any, plan.loop); });
}

/// The registers of each of a role's threads for the blocks of rows that some ops of the loop give.
static int64_t countRegisters(RolePlan &plan, Role role, const Target &target,
                              function_ref<bool(Operation *)> counts) {
  int64_t words = 0;
  for (Operation &op : *plan.loop.getBody())
    if (counts(&op) && plan.slices[role].getOps().contains(&op) &&
        shapeOf(op.getResult(0)).size() > 1)
      words += wordsOf(op.getResult(0));
  return llvm::divideCeilSigned(words, std::max(plan.waves[role], 1U) * target.lanes);
}

static bool endsChain(Operation *op) {
  return isa<DotOp>(op) && llvm::none_of(op->getUsers(), llvm::IsaPred<DotOp>);
}

void tile::chooseRegisters(RolePlan &plan, const Target &target) {
  // What a role needs beside its tiles.
  constexpr int64_t kForSums = 32, kForOperands = 16, kForLead = 56, kForLoads = 32, kForTensors = 40,
                    kForGathers = 56, kEnough = 240;
  const Specialization &offer = *target.specialization;
  auto roundUp = [&](int64_t count) -> int64_t { return llvm::alignTo(count, offer.registerStep); };
  auto roundDown = [&](int64_t count) { return count / offer.registerStep * offer.registerStep; };
  bool gathers = llvm::any_of(plan.channels, [](const Channel &channel) {
    return channel.filler == kProducer && channel.isInLoop && !channel.copiesTensors;
  });
  int64_t loaded = countRegisters(plan, kProducer, target, llvm::IsaPred<LoadOp>);
  int64_t producer = roundUp(loaded ? kForLoads + loaded : gathers ? kForGathers : kForTensors);
  int64_t lead = roundUp(kForLead + countRegisters(plan, kLead, target, endsChain));

  int64_t waves = llvm::sum_of(plan.waves);
  int64_t share = target.shareRegisters(waves * target.lanes * getSchedule(plan.grid).getOccupancy());
  auto leftFor = [&](Role role, int64_t first, int64_t second) {
    auto other = [&](unsigned step) { return plan.waves[(role + step) % kRoles]; };
    return std::min(roundDown((share * waves - first * other(1) - second * other(2)) / plan.waves[role]), kEnough);
  };
  int64_t main = leftFor(kMain, lead, producer);
  // Beside a lead, the main role needs little but its sums. The others get the rest.
  if (plan.waves[kLead]) {
    main = roundUp(kForSums + countRegisters(plan, kMain, target, endsChain) + (loaded ? 0 : kForOperands));
    if (loaded)
      producer = leftFor(kProducer, main, lead);
    else
      lead = leftFor(kLead, producer = kForGathers, main);
  }
  if (main > share && main <= offer.mostRegisters && std::min(lead, producer) >= offer.leastRegisters)
    plan.registers = {static_cast<unsigned>(main), static_cast<unsigned>(lead),
                      static_cast<unsigned>(producer)};
}
