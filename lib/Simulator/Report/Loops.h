//===- Loops.h - The loops that a launch went round -----------------------===//

#ifndef MLA_SIMULATOR_REPORT_LOOPS_H
#define MLA_SIMULATOR_REPORT_LOOPS_H

#include "Model/Counters.h"

namespace mla::sim {

struct Loop {
  /// Index of the instruction through which waves enter.
  uint32_t header = 0;
  /// Indices of its instructions, with those of inner loops.
  std::vector<uint32_t> body;
  /// Instructions executed outside its inner loops.
  uint64_t ownExecuted = 0;
};

/// Finds the cycles among the branches that were really taken. The hottest loop comes first.
std::vector<Loop> findLoops(const LaunchRecord &launch);

} // namespace mla::sim

#endif // MLA_SIMULATOR_REPORT_LOOPS_H
