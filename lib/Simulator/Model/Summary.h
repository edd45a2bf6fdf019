//===- Summary.h - The figures that reports give --------------------------===//

#ifndef MLA_SIMULATOR_MODEL_SUMMARY_H
#define MLA_SIMULATOR_MODEL_SUMMARY_H

#include "Model/Counters.h"

#include <map>

namespace mla::sim {

/// A figure's name, as JSON spells it, and its value.
using Figures = std::vector<std::pair<std::string_view, uint64_t>>;

/// Counts for a whole launch, or for one loop of it.
struct RegionSummary {
  uint64_t waveInstructions = 0;
  Figures byClass;
  Figures figures;
};

struct LoopSummary {
  uint64_t address;
  /// Times that a wave went through its header.
  uint64_t waveIterations;
  RegionSummary counts;
};

struct LaunchSummary {
  explicit LaunchSummary(const LaunchRecord &launch);

  RegionSummary counts;
  Figures resources;
  /// Hottest first.
  std::vector<LoopSummary> loops;
  /// Executions of each mnemonic.
  std::map<std::string, uint64_t> opcodes;

  uint64_t modelledBytesFetched = 0;
  double modelledMicroseconds = 0;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_SUMMARY_H
