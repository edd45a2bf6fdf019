//===- Wave.h - The state of one wave -------------------------------------===//

#ifndef MLA_SIMULATOR_MACHINE_WAVE_H
#define MLA_SIMULATOR_MACHINE_WAVE_H

#include "Checks/Errata.h"
#include "Checks/Hazards.h"
#include "Checks/Waits.h"
#include "Decode/Instruction.h"
#include "Machine/LateLoads.h"

namespace mla::sim {

class Workgroup;

/// The waves of a workgroup take turns of this length, so they keep pace as they do on the chip.
constexpr unsigned instructionsPerTurn = 16;

/// The MODE register.
struct Mode {
  static constexpr uint32_t vectorSkip = 1U << 28;

  uint32_t bits = 0;

  bool roundsToNearest() const { return (bits & 0xf) == 0; }
  bool flushesF32Inputs() const { return (bits & 0x10) == 0; }
  bool flushesF32Results() const { return (bits & 0x20) == 0; }
  bool clampsNanToZero() const { return (bits & 0x100) != 0; }
  bool isIeee() const { return (bits & 0x200) != 0; }
  bool saturatesOverflow() const { return (bits & 0x800000) != 0; }
  bool skipsVectors() const { return (bits & vectorSkip) != 0; }
};

/// What one execution of an instruction moved, for the counters and the timing model.
struct Traffic {
  uint16_t bytesRead = 0;
  uint16_t bytesWritten = 0;
  /// The whole cache lines that the model fetches to serve `bytesRead`.
  uint16_t bytesMissed = 0;
  uint16_t ldsCycles = 0;
  uint16_t ldsConflictCycles = 0;
};

struct Wave {
  enum class State : uint8_t { Running, AtBarrier, Ended };

  /// Lets a handler run over the width of its opcode whatever a corrupt operand says.
  static constexpr unsigned slack = 32;

  alignas(64) std::array<Lanes, numVectorRegisters + slack> vgprs;
  std::array<uint32_t, numScalarRegisters + slack> sgprs;
  bool scc = false;
  bool indexesVgprs = false;
  Mode mode;
  State state = State::Running;
  /// Index of the next instruction.
  uint32_t pc = 0;
  uint64_t executed = 0;
  uint64_t executedAtBarrier = 0;
  /// Each lane's private memory, one after another.
  std::vector<uint8_t> scratch;

  Workgroup *group = nullptr;
  unsigned index = 0;
  WaitCounters waits;
  LateLoads lateLoads;
  HazardCheck hazards;
  ErrataCheck errata;
  Traffic traffic;

  uint64_t pair(unsigned reg) const { return sgprs[reg] | uint64_t{sgprs[reg + 1]} << 32; }
  void setPair(unsigned reg, uint64_t value) {
    sgprs[reg] = static_cast<uint32_t>(value);
    sgprs[reg + 1] = static_cast<uint32_t>(value >> 32);
  }
  LaneMask exec() const { return pair(execRegister); }

  uint64_t lanePair(unsigned reg, unsigned lane) const {
    return vgprs[reg][lane] | uint64_t{vgprs[reg + 1][lane]} << 32;
  }

  /// The value of a scalar register, register pair or constant; zero for an absent operand.
  uint64_t read(const Operand &operand) const {
    if (!operand.isScalar())
      return operand.value;
    return operand.count == 1 ? sgprs[operand.reg] : pair(operand.reg);
  }

  void write(const Operand &scalar, uint64_t value) {
    if (scalar.count == 1)
      sgprs[scalar.reg] = static_cast<uint32_t>(value);
    else
      setPair(scalar.reg, value);
  }

  void writeLanes(unsigned reg, const Lanes &values, LaneMask lanes) {
    if (lanes == allLanes)
      vgprs[reg] = values;
    else
      forEachLane(lanes, [&](unsigned lane) { vgprs[reg][lane] = values[lane]; });
  }
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_WAVE_H
