//===- BankConflicts.h - The cycles that an LDS access takes --------------===//

#ifndef MLA_SIMULATOR_MODEL_BANKCONFLICTS_H
#define MLA_SIMULATOR_MODEL_BANKCONFLICTS_H

#include "Chip.h"
#include "Machine/LdsAccess.h"

namespace mla::sim {

struct LdsCost {
  unsigned cycles = 0;
  /// How many of them are due to lanes that want different dwords of one bank.
  unsigned conflictCycles = 0;
};

LdsCost bankCost(const LdsDescription &lds, const LdsAccess &access);

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_BANKCONFLICTS_H
