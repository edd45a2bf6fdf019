//===- Summary.h - The figures that reports give --------------------------===//

#ifndef MLA_SIMULATOR_REPORT_SUMMARY_H
#define MLA_SIMULATOR_REPORT_SUMMARY_H

#include "Model/Counters.h"
#include "Report/Bottleneck.h"

#include <map>

namespace mla::sim {

/// A figure's name, as JSON spells it, and its value.
using Figures = std::vector<std::pair<std::string_view, uint64_t>>;

/// Sums for a whole launch, or for one loop of it.
struct RegionSummary {
  uint64_t waveInstructions = 0;
  Figures byClass;
  Figures figures;
  /// Modelled, with workgroups timed alone.
  WaveCycles waveCycles{};
};

struct LoopSummary {
  const Instruction *header;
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
  Bottleneck bottleneck;
  /// Indices of the instructions that stall; those that lose the most time come first.
  std::vector<uint32_t> stalling;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_REPORT_SUMMARY_H
