//===- NearMisses.h - Broken rules that timing probably hides -------------===//

#ifndef MLA_SIMULATOR_CHECKS_NEARMISSES_H
#define MLA_SIMULATOR_CHECKS_NEARMISSES_H

#include "Decode/Instruction.h"
#include "Error.h"

#include <map>

namespace mla::sim {

/// Hand-written kernels that work on real chips leave out some waits and barriers, and rely on one
/// latency being far longer than another. Such a case is a warning, or an error in strict mode.
class NearMisses {
public:
  explicit NearMisses(bool strict) : strict(strict) {}

  /// `describe` gives the diagnosis, and is called only once for each instruction.
  template <typename Fn>
  void add(const Instruction &inst, Fn describe) {
    if (strict)
      fail(describe());
    if (!warnings.contains(inst.index))
      warnings[inst.index] = concat(inst.describe(), ": ", describe());
  }

  /// Keyed by the instruction's index.
  std::map<uint32_t, std::string> warnings;

private:
  bool strict;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_NEARMISSES_H
