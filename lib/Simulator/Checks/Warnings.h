//===- Warnings.h - Broken rules that need not stop a launch --------------===//

#ifndef MLA_SIMULATOR_CHECKS_WARNINGS_H
#define MLA_SIMULATOR_CHECKS_WARNINGS_H

#include "Decode/Instruction.h"
#include "Error.h"

#include <map>

namespace mla::sim {

/// Kernels that are in use on real chips leave out some waits and barriers, relying on one latency
/// being far longer than another, or meet one of the errata. Such a case is a warning, or an error
/// if `strict`.
class Warnings {
public:
  explicit Warnings(bool strict) : strict(strict) {}

  /// `describe` gives the diagnosis, and is called only once for each instruction.
  template <typename Fn>
  void add(const Instruction &inst, Fn describe) {
    if (strict)
      fail(describe());
    if (!found.contains(inst.index))
      found[inst.index] = concat(inst.describe(), ": ", describe());
  }

  /// Keyed by the instruction's index.
  std::map<uint32_t, std::string> found;

private:
  bool strict;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_WARNINGS_H
