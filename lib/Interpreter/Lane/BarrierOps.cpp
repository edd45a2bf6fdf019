// The `lane` ops at which waves meet without shared memory.

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Frame.h"
#include "Lane/Wave.h"

namespace mlac::eval {
namespace {

/// `Workgroup::run` opens it once every wave has stopped.
LogicalResult workgroupBarrier(Operation *op, Frame &frame) {
  Workgroup &group = frame.wave->group;
  frame.wait = {[&group, before = group.openings] { return group.openings > before; },
                [](Diagnostic &out) { out << "all waves of the workgroup"; }};
  return requireWholeWave(op, frame);
}

/// Fails if the wave could be counted with other waves than those that have come so far.
LogicalResult checkArrival(lane::GroupBarrierOp op, const Wave &wave, int64_t number,
                           const NamedBarrier &barrier) {
  auto refuse = [&](const Epoch &other, const Twine &cause) -> LogicalResult {
    InFlightDiagnostic error = op.emitOpError();
    error << "in wave " << wave.number << " comes to barrier " << number << cause;
    error.attachNote(other.op->getLoc()) << "wave " << unsigned{other.wave} << " comes to it here";
    return error;
  };
  for (const Epoch &other : barrier.arrivals) {
    if (other.wave == wave.number)
      return refuse(other, " twice before it opens");
    if (unsigned waves = cast<lane::GroupBarrierOp>(other.op).getWaves(); waves != op.getWaves())
      return refuse(other,
                    " for " + Twine(op.getWaves()) + " waves, but it counts " + Twine(waves));
    if (other.op->getNumResults() != op->getNumResults())
      return refuse(other, ", where only some waves vote");
  }
  for (const Epoch &other : barrier.lastArrivals)
    if (!wave.clock.covers(other))
      return refuse(other, ", but nothing orders that after its last opening");
  return success();
}

LogicalResult groupBarrier(lane::GroupBarrierOp op, Frame &frame) {
  constexpr int64_t kLastNumber = 15;
  if (failed(requireSpecialization(op, frame)))
    return failure();
  FailureOr<int64_t> number = frame.getUniform(op, "the number", op.getNumber());
  if (failed(number))
    return failure();
  if (*number < 1 || *number > kLastNumber)
    return op.emitOpError() << "number is " << *number << ", but must be 1 to " << kLastNumber;
  Wave &wave = *frame.wave;
  NamedBarrier &barrier = wave.group.namedBarriers[*number];
  if (failed(checkArrival(op, wave, *number, barrier)))
    return failure();

  unsigned waves = op.getWaves();
  if (op.getFenced())
    wave.clock.fence();
  barrier.gathered.join(wave.clock);
  barrier.arrivals.push_back(wave.now(op, Track::Progress));
  wave.tick();
  barrier.any |= op.getVote() && llvm::is_contained(frame.get(op.getVote()), 1U);
  if (!op.getSignal()) {
    frame.wait = {[&barrier, &frame, any = op.getAny(), before = barrier.openings] {
                    if (any)
                      frame.fill(any, barrier.lastAny);
                    return barrier.openings > before;
                  },
                  [&barrier, number = *number, waves](Diagnostic &out) {
                    out << "barrier " << number << ", which has " << barrier.arrivals.size()
                        << " of " << waves << " waves";
                  }};
  }
  if (barrier.arrivals.size() < waves)
    return success();
  for (const Epoch &arrival : barrier.arrivals) {
    auto other = cast<lane::GroupBarrierOp>(arrival.op);
    if (other.getSignal())
      continue;
    Clock &clock = wave.group.waves[arrival.wave].clock;
    clock.join(barrier.gathered);
    if (other.getFenced())
      clock.fence();
  }
  barrier.lastArrivals = std::exchange(barrier.arrivals, {});
  barrier.gathered = {};
  barrier.lastAny = std::exchange(barrier.any, false);
  ++barrier.openings;
  return success();
}

LogicalResult registers(lane::RegistersOp op, Frame &frame) {
  if (failed(joinWarpgroup(op, frame)))
    return failure();
  Wave &wave = *frame.wave;
  Workgroup &group = wave.group;
  const Specialization &limits = *wave.target.specialization;
  unsigned count = op.getCount();
  if (count < limits.leastRegisters || count > limits.mostRegisters || count % limits.registerStep)
    return op.emitOpError() << "count is " << count << ", but must be a multiple of "
                            << limits.registerStep << " from " << limits.leastRegisters << " to "
                            << limits.mostRegisters;
  unsigned share = wave.target.shareRegisters(group.waves.size() * frame.lanes * group.occupancy);
  int64_t more = int64_t{count} - wave.registers.value_or(share);
  wave.registers = count;

  Wait mates = std::move(*frame.wait);
  frame.wait = {[&group, mates, more] {
                  if (!*mates.isOver() || more > group.freeRegisters)
                    return false;
                  group.freeRegisters -= more;
                  return true;
                },
                [&group, mates, more](Diagnostic &out) {
                  if (!*mates.isOver())
                    return mates.describe(out);
                  out << more << " more registers for each thread, but " << group.freeRegisters
                      << " are free";
                }};
  return success();
}

} // namespace

void addBarrierOps(Semantics &semantics) {
  semantics.add<groupBarrier, registers>();
  semantics.share<workgroupBarrier, lane::BarrierOp, lane::PhaseOp>();
}

} // namespace mlac::eval
