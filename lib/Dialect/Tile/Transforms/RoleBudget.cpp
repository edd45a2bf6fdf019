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

void tile::chooseRegisters(RolePlan &plan, const Target &target) {
  // Beyond its tiles: for scalars and addresses, for the rows of gathers, and for arithmetic.
  constexpr int64_t kScalars = 40, kGathering = 16, kWorking = 16, kEnough = 240;
  const Specialization &offer = *target.specialization;
  auto wordsIn = [&](Role role, auto isOfKind) {
    int64_t words = 0;
    for (Operation &op : *plan.loop.getBody())
      if (isOfKind(&op) && plan.slices[role].getOps().contains(&op) &&
          shapeOf(op.getResult(0)).size() > 1)
        words += wordsOf(op.getResult(0));
    return llvm::divideCeilSigned(words, std::max(plan.waves[role], 1U) * target.lanes);
  };
  auto endsChain = [](Operation *op) {
    return isa<DotOp>(op) && llvm::none_of(op->getUsers(), llvm::IsaPred<DotOp>);
  };
  bool gathers = llvm::any_of(plan.channels, [](const Channel &channel) {
    return channel.filler == kProducer && channel.isInLoop && !channel.copiesTensors;
  });
  int64_t loaded = wordsIn(kProducer, llvm::IsaPred<LoadOp>);
  int64_t lead = llvm::alignTo(kScalars + kWorking + wordsIn(kLead, endsChain), offer.registerStep);
  int64_t producer =
      llvm::alignTo(kScalars + (gathers && !loaded ? kGathering : 0) + loaded, offer.registerStep);

  int64_t waves = llvm::sum_of(plan.waves);
  int64_t share =
      target.shareRegisters(waves * target.lanes * getSchedule(plan.grid).getOccupancy());
  int64_t left = share * waves - lead * plan.waves[kLead] - producer * plan.waves[kProducer];
  int64_t main =
      std::min(left / plan.waves[kMain], kEnough) / offer.registerStep * offer.registerStep;
  // Without the first dots, the main role needs little beside its sums, and the others get the rest.
  int64_t needed = llvm::alignTo(kScalars + wordsIn(kMain, endsChain), offer.registerStep);
  if (plan.waves[kLead] && main > needed) {
    int64_t spare = llvm::alignDown((main - needed) * plan.waves[kMain] / (waves - plan.waves[kMain]), offer.registerStep);
    lead += spare;
    producer += spare;
    main = needed;
  }
  if (main > share && std::max(lead, producer) <= offer.mostRegisters)
    plan.registers = {static_cast<unsigned>(main), static_cast<unsigned>(lead),
                      static_cast<unsigned>(producer)};
}
