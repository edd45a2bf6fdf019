#ifndef MLA_LIB_INTERPRETER_LANE_MBARRIER_H
#define MLA_LIB_INTERPRETER_LANE_MBARRIER_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Lane/Clock.h"

namespace mlac::eval {

struct Wave;

/// A barrier in shared memory. Copies count at once, and the clocks say who may rely on them. It is
/// an error if another order of the waves could move an arrival, a copy or a wait to another phase.
class Mbarrier {
public:
  static constexpr int64_t kBytes = 8;

  Mbarrier(int64_t address, unsigned agent, const Epoch &init, unsigned arrivals)
      : address(address), agent(agent), init(init), arrivals(arrivals), missing(arrivals) {}

  /// Fails unless a fence lies between the barrier's initialization and `op`.
  LogicalResult checkInitialized(Operation *op, const Wave &wave) const;

  LogicalResult arrive(lane::MbarrierArriveOp op, Wave &wave);
  LogicalResult expect(Operation *op, Wave &wave, int64_t bytes);
  /// When the data of a `lane.copy_tensor` that starts now has landed.
  FailureOr<Epoch> startCopy(Operation *op, const Wave &wave);
  LogicalResult landCopy(Operation *op, Wave &wave, int64_t bytes);

  /// The first phase in which a wait that starts now could be over.
  uint32_t getPhaseToReach(const Wave &wave, bool parity) const;
  /// Whether the barrier has reached `wanted`. If so, the wave learns what the last phase carried.
  FailureOr<bool> tryWait(Operation *op, Wave &wave, uint32_t wanted);
  void describeWait(Diagnostic &out) const;

  /// Fails if the kernel may not end yet.
  LogicalResult checkEnd() const;

private:
  InFlightDiagnostic refuse(Operation *op, unsigned wave, StringRef deed) const;
  LogicalResult checkPhaseKnown(Operation *op, const Wave &wave, StringRef deed) const;
  LogicalResult reportMissedPhase(Operation *wait, unsigned wave, uint32_t wanted) const;
  /// Ends the phase if nothing is missing.
  LogicalResult settle(Operation *op);

  int64_t address;
  unsigned agent;
  Epoch init;
  unsigned arrivals;

  uint32_t phase = 0;
  /// What the phase still needs.
  unsigned missing;
  int64_t missingBytes = 0;
  /// What the phases that have ended carry, and that with what the current one has so far.
  Clock ended, gathered;
  /// The waits that were over in this phase, and the `lane.mbarrier_expect` that no arrival is yet
  /// known to follow.
  SmallVector<Epoch> waits, expectations;
  /// The op that ended the last phase.
  Operation *closer = nullptr;
  /// The last `lane.copy_tensor`, until a wait covers it.
  Epoch unawaitedCopy;
};

} // namespace mlac::eval

#endif
