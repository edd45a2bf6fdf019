// How roles share a compute unit's shared memory and registers.

#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "RolePlan.h"

using namespace mlac;
using namespace mlac::tile;

static bool endsChain(Operation *op) {
  return isa<DotOp>(op) && llvm::none_of(op->getUsers(), llvm::IsaPred<DotOp>);
}

/// The bytes of the buffers that are in no ring, with those that operands and parts will get.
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
    if (dot.getParts() > 1 && endsChain(dot))
      bytes += 4 * wordsOf(dot);
  }
  return bytes;
}

/// Whether the loop reads a buffer of `channel`.
static bool isHeldInLoop(const Channel &channel, scf::ForOp loop) {
  return llvm::any_of(bufferOf(channel.fills.front()).getUsers(),
                      [&](Operation *user) { return loop->isAncestor(user); });
}

void tile::chooseSlots(RolePlan &plan, const Target &target) {
  ScheduleAttr schedule = getSchedule(plan.grid);
  auto bytesOf = [](const Channel &channel) {
    return llvm::sum_of(llvm::map_range(
        channel.fills, [](Operation *fill) { return bufferOf(fill).getType().getBytes(); }));
  };
  int64_t room = roomForBuffers(plan.grid, target) - countOwnBytes(plan, target) -
                 llvm::sum_of(llvm::map_range(plan.channels, bytesOf));
  auto deepen = [&](auto &&channels, unsigned slots, function_ref<bool(const Channel &)> takes) {
    for (Channel &channel : channels) {
      if (takes(channel) && channel.slots + 1 == slots && bytesOf(channel) <= room) {
        channel.slots = slots;
        room -= bytesOf(channel);
      }
    }
  };
  auto isStreamed = [](const Channel &any) { return any.filler == kProducer && any.isInLoop; };
  if (schedule.getDepth() > 1)
    deepen(plan.channels, 2, isStreamed);
  // A second slot lets the next item's operand arrive, or the lead go on, while the first is read.
  deepen(plan.channels, 2, [&](const Channel &any) { return isHeldInLoop(any, plan.loop); });
  // The last tiles of an iteration are held longest.
  for (unsigned slots = 3; slots <= schedule.getDepth(); ++slots)
    deepen(llvm::reverse(plan.channels), slots, isStreamed);
}

/// The registers of each of a role's threads for the blocks of rows that some ops of the loop give.
static int64_t countRegisters(RolePlan &plan, Role role, const Target &target,
                              function_ref<bool(Operation *)> counts) {
  int64_t words = 0;
  for (Operation &op : *plan.loop.getBody())
    if (counts(&op) && plan.slices[role].getOps().contains(&op) &&
        shapeOf(op.getResult(0)).size() > 1)
      words += wordsOf(op.getResult(0));
  return llvm::divideCeilSigned(words, llvm::bit_ceil(plan.waves[role]) * target.lanes);
}

/// Those for the lhs of the main role's chained dots.
static int64_t countOperandRegisters(RolePlan &plan, const Target &target) {
  llvm::SetVector<Value> held;
  for (DotOp dot : plan.loop.getOps<DotOp>())
    if (plan.slices[kMain].getOps().contains(dot) &&
        (plan.waves[kLead] || !dot.getLhs().getDefiningOp<ReadOp>()))
      held.insert(dot.getLhs());
  // Waves that share the columns of the sums each hold the same rows.
  ScheduleAttr schedule = getSchedule(plan.grid);
  unsigned apart =
      std::clamp(schedule.getRowWaves(), target.specialization->warpgroupSize, schedule.getWaves());
  return llvm::sum_of(llvm::map_range(held, wordsOf), int64_t{0}) / (apart * target.lanes);
}

/// Whether the address of another access in `loop` is made from `list`.
static bool namesRows(LoadOp list, scf::ForOp loop) {
  return llvm::any_of(loop.getOps<GlobalAccess>(), [&](GlobalAccess access) {
    return llvm::is_contained(sliceOf(access.getIndices(), loop.getBody()), list);
  });
}

namespace {
/// What a role needs beside its tiles, and what is plenty.
constexpr int64_t kBesideSums = 32, kBesideSwappedSums = 88, kBesideSoftmax = 40, kBesidePages = 72,
                  kBesideBlocks = 56, kBesideThree = 32, kForTensors = 40, kPlentyForTensors = 56,
                  kPlentyForPlanning = 64, kPlentyForGathers = 104, kForMixedGathers = 120,
                  kPlenty = 240;

/// What the producer's loop needs registers for.
struct ProducerNeeds {
  ProducerNeeds(RolePlan &plan, const Target &target)
      : loads(countRegisters(plan, kProducer, target, llvm::IsaPred<LoadOp>)),
        gathers(llvm::any_of(plan.channels, [](const Channel &channel) {
          return channel.filler == kProducer && channel.isInLoop && !channel.copiesTensors;
        })) {
    int64_t tiles = 2 * loads + countRegisters(plan, kProducer, target, llvm::IsaPred<ReadOp>);
    bool pages = llvm::any_of(plan.loop.getOps<LoadOp>(),
                              [&](LoadOp load) { return namesRows(load, plan.loop); });
    // Tiles of another width give a thread other rows.
    DenseSet<int64_t> widths;
    for (CopyAsyncOp copy : plan.loop.getOps<CopyAsyncOp>())
      widths.insert(copy.getTileType().getDimSize(1));
    least = tiles                        ? tiles + (pages ? kBesidePages : kBesideBlocks)
            : pages && widths.size() > 1 ? kForMixedGathers
                                         : 0;
  }

  /// Those for rows that it loads, and all that it needs if it has much to hold.
  int64_t loads, least;
  /// Whether its threads work out addresses.
  bool gathers;
};

/// Deals out the registers of a workgroup.
class RegisterBudget {
public:
  RegisterBudget(RolePlan &plan, const Target &target)
      : plan(plan), target(target), offer(*target.specialization), schedule(getSchedule(plan.grid)),
        producer(plan, target),
        share(target.shareRegisters(llvm::sum_of(plan.waves) * target.lanes *
                                    schedule.getOccupancy())),
        sums(countRegisters(plan, kMain, target, endsChain)) {}

  void deal() {
    if (swapsOperands(plan.grid))
      dealToSwapped();
    else if (plan.waves[kLead])
      dealWithLead();
    else
      dealWithoutLead();
    // What is left goes to the softmax, whose score region may need any number.
    Role last = plan.waves[kLead] ? kLead : kMain;
    counts[last] = leftFor(last);
    if (counts[kMain] > share && counts[kMain] <= offer.mostRegisters &&
        counts[last] >= offer.leastRegisters)
      llvm::copy(counts, plan.registers.begin());
  }

private:
  /// Waves that widen their own operands need all that the others can spare.
  void dealToSwapped() {
    counts[kProducer] = producer.gathers ? kBesidePages : kPlentyForTensors;
    counts[kLead] = share - offer.registerStep;
    counts[kMain] = std::min(roundUp(kBesideSwappedSums + sums), leftFor(kMain));
  }

  void dealWithLead() {
    int64_t scores = countRegisters(plan, kLead, target, endsChain);
    // A producer that loads takes all that is left, so room for the lead's own loads comes first.
    // Of a list of slots it keeps only which are valid.
    bool leadLoads = llvm::any_of(plan.loop.getOps<LoadOp>(), [&](LoadOp load) {
      return plan.slices[kLead].getOps().contains(load) && !namesRows(load, plan.loop);
    });
    int64_t beside = kBesideSoftmax + (producer.loads && leadLoads ? offer.registerStep : 0);
    counts[kLead] = roundUp(speculates() ? kBesideSums + scores + scores / 2 : beside + scores);
    counts[kMain] =
        roundUp(kBesideSums + sums + (producer.loads ? 0 : countOperandRegisters(plan, target)));
    giveProducer(leftFor(kProducer), kForTensors, kPlentyForPlanning);
  }

  /// A speculative softmax keeps its scores beside their weights, and `overlap = 2` adds the last
  /// weights. Without either, only a producer with much to hold gets the room for those.
  void dealWithoutLead() {
    int64_t copies =
        std::max<int64_t>(speculates() + (schedule.getOverlap() == 2), !producer.least);
    counts[kMain] = roundUp(kBesideSoftmax + sums + copies * countOperandRegisters(plan, target));
    int64_t margin = producer.gathers ? 2 * offer.registerStep : 0;
    if (producer.least)
      margin = std::clamp<int64_t>(leftFor(kProducer) - roundUp(producer.least), 0, margin);
    giveProducer(leftFor(kProducer) - margin,
                 plan.waves[kMain] == kWavesOfThree ? kBesideThree : kForTensors,
                 kPlentyForTensors);
  }

  void giveProducer(int64_t offered, int64_t fewest, int64_t plentyForTensors) {
    counts[kProducer] = std::clamp(offered, fewest,
                                   producer.loads     ? kPlenty
                                   : producer.gathers ? std::max(kPlentyForGathers, producer.least)
                                                      : plentyForTensors);
  }

  bool speculates() const { return schedule.getSpeculate() == 2; }
  int64_t roundUp(int64_t count) const { return llvm::alignTo(count, offer.registerStep); }
  int64_t leftFor(Role role) const {
    int64_t left = share * llvm::sum_of(plan.waves);
    for (unsigned other = 0; other < kRoles; ++other)
      left -= other == role ? 0 : counts[other] * plan.waves[other];
    return std::min(left / plan.waves[role] / offer.registerStep * offer.registerStep, kPlenty);
  }

  RolePlan &plan;
  const Target &target;
  const Specialization &offer;
  ScheduleAttr schedule;
  ProducerNeeds producer;
  /// What each thread starts with, and what the main role's sums take.
  int64_t share, sums;
  std::array<int64_t, kRoles> counts = {};
};
} // namespace

void tile::chooseRegisters(RolePlan &plan, const Target &target) {
  RegisterBudget(plan, target).deal();
}
