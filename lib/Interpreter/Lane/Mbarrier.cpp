#include "Lane/Mbarrier.h"

#include "Lane/Wave.h"

namespace mlac::eval {

InFlightDiagnostic Mbarrier::refuse(Operation *op, unsigned wave, StringRef deed) const {
  return op->emitOpError() << "in wave " << wave << " " << deed << " the mbarrier at byte "
                           << address;
}

LogicalResult Mbarrier::checkInitialized(Operation *op, const Wave &wave) const {
  if (wave.clock.hasFenced(init))
    return success();
  InFlightDiagnostic error = refuse(op, wave.number, "uses");
  error << ", which wave " << unsigned{init.wave} << " initializes with no fenced barrier between";
  error.attachNote(init.op->getLoc()) << "the initialization";
  return error;
}

// The PTX ISA asks for a successful wait on each phase before an arrival in the next.
LogicalResult Mbarrier::checkPhaseKnown(Operation *op, const Wave &wave, StringRef deed) const {
  if (wave.clock.get(agent, Track::Progress) == phase)
    return success();
  InFlightDiagnostic error = refuse(op, wave.number, deed);
  error << " in phase " << phase << ", but follows no wait for phase " << phase - 1
        << ", which has all its arrivals and bytes without it";
  error.attachNote(closer->getLoc()) << "that phase ends here";
  return error;
}

LogicalResult Mbarrier::reportMissedPhase(Operation *wait, unsigned wave, uint32_t wanted) const {
  InFlightDiagnostic error = refuse(wait, wave, "waits for");
  error << " to reach phase " << wanted << ", but could miss it: that phase can end first";
  error.attachNote(closer->getLoc()) << "the barrier runs ahead here";
  return error;
}

LogicalResult Mbarrier::settle(Operation *op) {
  if (missing || missingBytes)
    return success();
  closer = op;
  if (!expectations.empty())
    return refuse(expectations.front().op, expectations.front().wave, "expects bytes on")
           << ", but no arrival of phase " << phase << " follows, so it can end first";
  for (const Epoch &wait : waits)
    if (!gathered.covers(wait))
      return reportMissedPhase(wait.op, wait.wave, phase);
  waits.clear();
  missing = arrivals;
  ++phase;
  gathered.advance(agent, Track::Progress, phase);
  gathered.advance(agent, Track::TensorCopies, phase);
  ended = gathered;
  return success();
}

LogicalResult Mbarrier::arrive(lane::MbarrierArriveOp op, Wave &wave) {
  unsigned count = op.getCopies() || op.getLanes() ? wave.target.lanes : 1;
  if (failed(checkPhaseKnown(op, wave, "arrives at")))
    return failure();
  if (count > missing)
    return refuse(op, wave.number, "arrives at")
           << " too often: phase " << phase << " gets " << arrivals - missing + count
           << " arrivals, but counts " << arrivals;
  missing -= count;
  llvm::erase_if(expectations, [&](const Epoch &event) { return wave.clock.covers(event); });
  if (op.getCopies()) {
    wave.arrivedCopies = wave.startedCopies;
    gathered.advance(wave.number, Track::Copies, wave.startedCopies);
    gathered.advance(wave.number, Track::FencedCopies, wave.startedCopies);
    gathered.joinProgress(wave.clock);
  } else {
    gathered.join(wave.clock);
  }
  wave.tick();
  return settle(op);
}

LogicalResult Mbarrier::expect(Operation *op, Wave &wave, int64_t bytes) {
  // The range of the count in the PTX ISA.
  constexpr int64_t kMaxBytes = (1 << 20) - 1;
  if (failed(checkPhaseKnown(op, wave, "expects bytes on")))
    return failure();
  missingBytes += bytes;
  if (missingBytes > kMaxBytes)
    return refuse(op, wave.number, "makes")
           << " expect " << missingBytes << " bytes, but it counts at most " << kMaxBytes;
  expectations.push_back(wave.now(op, Track::Progress));
  return settle(op);
}

FailureOr<Epoch> Mbarrier::startCopy(Operation *op, const Wave &wave) {
  if (failed(checkPhaseKnown(op, wave, "copies bytes for")))
    return failure();
  unawaitedCopy = {op, phase + 1, static_cast<uint16_t>(agent), Track::TensorCopies,
                   static_cast<uint8_t>(wave.number)};
  return unawaitedCopy;
}

LogicalResult Mbarrier::landCopy(Operation *op, Wave &wave, int64_t bytes) {
  missingBytes -= bytes;
  gathered.joinProgress(wave.clock);
  wave.tick();
  return settle(op);
}

uint32_t Mbarrier::getPhaseToReach(const Wave &wave, bool parity) const {
  uint32_t known = wave.clock.get(agent, Track::Progress);
  return known % 2 == parity ? known + 1 : known;
}

FailureOr<bool> Mbarrier::tryWait(Operation *op, Wave &wave, uint32_t wanted) {
  if (phase < wanted)
    return false;
  if (phase > wanted)
    return reportMissedPhase(op, wave.number, wanted);
  wave.clock.join(ended);
  waits.push_back(wave.now(op, Track::Progress));
  if (ended.covers(unawaitedCopy))
    unawaitedCopy = {};
  return true;
}

void Mbarrier::describeWait(Diagnostic &out) const {
  out << "phase " << phase << " of the mbarrier at byte " << address << ", which has "
      << arrivals - missing << " of " << arrivals << " arrivals";
  if (missingBytes)
    out << " and " << std::abs(missingBytes) << " bytes too "
        << (missingBytes > 0 ? "few" : "many");
}

LogicalResult Mbarrier::checkEnd() const {
  if (!unawaitedCopy.op)
    return success();
  return refuse(unawaitedCopy.op, unawaitedCopy.wave, "copies bytes for")
         << ", but the kernel ends with no wait for phase " << unawaitedCopy.time - 1;
}

} // namespace mlac::eval
