//===- LaunchTimer.h - Times a launch on the whole chip -------------------===//

#ifndef MLA_SIMULATOR_MODEL_LAUNCHTIMER_H
#define MLA_SIMULATOR_MODEL_LAUNCHTIMER_H

#include "Model/WorkgroupTimer.h"

namespace mla::sim {

struct Dispatch;

struct LaunchTiming {
  /// Cycles of the peak clock, from the start of the first workgroup to the end of the last.
  double cycles = 0;
  /// The cycles that the compute units' own clock made in that time.
  double clockCycles = 0;
  /// Reads that missed in L2.
  double bytesFromMemory = 0;
};

/// Workgroups run at the speed they had alone, slowed in proportion wherever they ask a compute
/// unit, or memory, for more than it has. `profiles` has one for each workgroup that ran.
LaunchTiming timeLaunch(const Dispatch &dispatch, std::span<const WorkgroupProfile> profiles);

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_LAUNCHTIMER_H
