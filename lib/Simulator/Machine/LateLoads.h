//===- LateLoads.h - What a register holds until its load lands -----------===//

#ifndef MLA_SIMULATOR_MACHINE_LATELOADS_H
#define MLA_SIMULATOR_MACHINE_LATELOADS_H

#include "Checks/Waits.h"

#include <unordered_map>

namespace mla::sim {

/// A load writes its registers when it is issued. So that it can still land late, this keeps the
/// contents that an instruction may yet want, and puts them back while that instruction runs.
class LateLoads {
public:
  /// Call before `inst` runs.
  void keep(const Instruction &inst, const WaitCounters &waits, std::span<const Lanes> file) {
    const Operand &result = inst.results[0];
    if (inst.kind() != InstructionClass::Lds)
      return;
    for (unsigned reg = result.reg; reg < result.reg + result.count; ++reg)
      if (waits.holdsUnusedRead(numScalarRegisters + reg))
        earlier[reg] = file[reg];
  }

  /// Trades the old and new contents of the registers that the current instruction finds
  /// unchanged. Call before it runs, and again after.
  void exchange(const WaitCounters &waits, std::span<Lanes> file) {
    for (unsigned reg : waits.notYetLanded())
      std::swap(earlier[reg], file[reg]);
  }

private:
  std::unordered_map<unsigned, Lanes> earlier;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_LATELOADS_H
