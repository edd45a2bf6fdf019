//===- Hazards.h - Wait states that software must provide -----------------===//

#ifndef MLA_SIMULATOR_CHECKS_HAZARDS_H
#define MLA_SIMULATOR_CHECKS_HAZARDS_H

#include "Checks/Warnings.h"
#include "Decode/Program.h"

namespace mla::sim {

/// Follows the path that a wave really takes, and applies the manuals' tables to it: section 4.5,
/// and section 7.5 for CDNA3 or 7.6 for CDNA4.
class HazardCheck {
public:
  /// Forgets the past by moving far enough beyond it.
  void reset() { now += longestHazard; }

  /// Fails if `inst` comes too soon after an instruction that it depends on.
  void step(const Instruction &inst, const Program &program, Warnings &nearMisses);

private:
  static constexpr uint64_t longestHazard = 20;

  struct Event {
    /// The wait states that had passed just after the instruction.
    uint64_t time = 0;
    uint32_t instruction = 0;
    uint32_t stalls = 0;
  };

  bool isNearMiss(const Chip &chip, const Instruction &inst, const Instruction &earlier,
                  const Event &event, unsigned id, unsigned missing) const;

  uint64_t now = longestHazard;
  /// MFMAs, barriers and taken branches so far. Each takes longer than its one wait state.
  uint32_t stalls = 0;
  uint32_t nextInLine = 0;
  std::array<Event, numRegisters> lastWrite;
  /// Reads that go on after their instruction has issued: MFMA accumulators and wide stores.
  std::array<Event, numRegisters> lastSlowRead;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_HAZARDS_H
