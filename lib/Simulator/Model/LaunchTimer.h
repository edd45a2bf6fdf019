//===- LaunchTimer.h - Times a launch on the whole chip -------------------===//

#ifndef MLA_SIMULATOR_MODEL_LAUNCHTIMER_H
#define MLA_SIMULATOR_MODEL_LAUNCHTIMER_H

#include "Model/WorkgroupTimer.h"

namespace mla::sim {

struct Dispatch;

/// Sums from the start of the first workgroup.
struct ChipTotals {
  /// Of the peak clock, and those that the compute units' own clock made in that time.
  double cycles = 0;
  double clockCycles = 0;
  /// To and from memory.
  double memoryBytes = 0;
};

/// The totals are at the end of the last workgroup.
struct LaunchTiming : ChipTotals {
  /// A workgroup's time on a compute unit.
  struct Stay {
    uint32_t workgroup;
    unsigned computeUnit;
    double start;
    double end;
  };
  /// In the order in which they slow a workgroup.
  enum Sharing : uint8_t { Alone, ComputeUnit, Clock, Memory, NumSharings };

  /// Reads that missed in L2.
  double bytesFromMemory = 0;
  /// Summed over compute units: holding a workgroup, and using each unit.
  double occupiedCycles = 0;
  std::array<double, Phase::NumUnits> busyCycles{};
  /// Summed over workgroups: what they take alone, and what each kind of sharing adds.
  std::array<double, NumSharings> workgroupCycles{};
  /// For a timeline: the first workgroups in the order of starting, and totals along the way.
  std::vector<Stay> stays;
  std::vector<ChipTotals> history;
};

/// Workgroups run at the speed they had alone, slowed in proportion wherever they ask a compute
/// unit, or memory, for more than it has. `profiles` has one for each workgroup that ran.
LaunchTiming timeLaunch(const Dispatch &dispatch, std::span<const WorkgroupProfile> profiles);

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_LAUNCHTIMER_H
