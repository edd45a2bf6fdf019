//===- Errata.h - Code that assembles, but that the chip may get wrong ----===//

#ifndef MLA_SIMULATOR_CHECKS_ERRATA_H
#define MLA_SIMULATOR_CHECKS_ERRATA_H

#include "Checks/Warnings.h"
#include "Chip.h"

namespace mla::sim {

/// Follows one wave, and finds the reported faults of its chip and the rules that LLVM 22 does not
/// keep. docs/simulator.md gives the source of each.
class ErrataCheck {
public:
  void reset() { *this = {}; }

  void step(const Chip &chip, const Instruction &inst, LaneMask exec, Warnings &errata);

private:
  void checkForwarding(const Chip &chip, const Instruction &mfma, Warnings &errata) const;
  void checkNarrowing(const Instruction &inst, Warnings &errata);

  struct Product {
    const Instruction *mfma = nullptr;
    /// The wait states that had passed just after it.
    uint64_t time = 0;
  };

  uint64_t now = 0;
  /// The last MFMA whose result starts at each register.
  std::array<Product, numVectorRegisters> products;
  /// The last narrowing conversion, until a no-op or a write of another register follows it.
  struct {
    bool pending = false;
    uint16_t reg = 0;
    uint64_t time = 0;
  } narrowed;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_ERRATA_H
