//===- Bottleneck.h - Why a launch takes as long as it does ---------------===//

#ifndef MLA_SIMULATOR_REPORT_BOTTLENECK_H
#define MLA_SIMULATOR_REPORT_BOTTLENECK_H

#include "Model/Counters.h"

namespace mla::sim {

/// A name, as JSON spells it, and a part of a whole.
using Shares = std::vector<std::pair<std::string_view, double>>;

struct Bottleneck {
  /// `waveCycles` are those of the whole launch.
  Bottleneck(const LaunchRecord &launch, const WaveCycles &waveCycles);

  /// What most limits the launch, and a workgroup that has the chip to itself.
  std::string_view launchBound;
  std::string_view workgroupBound;
  /// Of the whole chip, while the kernel runs.
  Shares utilization;
  /// The workgroups' time: what they would take alone, and what each kind of sharing adds.
  Shares workgroupTime;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_REPORT_BOTTLENECK_H
