//===- LdsAccess.h - One instruction's access to LDS ----------------------===//

#ifndef MLA_SIMULATOR_MACHINE_LDSACCESS_H
#define MLA_SIMULATOR_MACHINE_LDSACCESS_H

#include "Decode/Instruction.h"

namespace mla::sim {

struct LdsAccess {
  enum class Kind : uint8_t { Read, Write, Atomic, FromMemory };

  const Instruction &inst;
  Kind kind;
  const Lanes &addresses;
  LaneMask lanes;
  /// For each lane.
  unsigned bytes;
  unsigned alignment;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_LDSACCESS_H
