//===- Workgroup.h - Runs workgroups, one at a time -----------------------===//

#ifndef MLA_SIMULATOR_MACHINE_WORKGROUP_H
#define MLA_SIMULATOR_MACHINE_WORKGROUP_H

#include "Checks/Coherence.h"
#include "Machine/Dispatch.h"
#include "Machine/Lds.h"
#include "Machine/Wave.h"
#include "Model/LineCache.h"
#include "Model/WorkgroupTimer.h"

namespace mla::sim {

/// Each host thread has one, and reuses it. Loads to LDS land at the wait that covers them, and
/// others at once, but for LateLoads. The checks notice when a result would depend on timing.
class Workgroup {
public:
  Workgroup(const Dispatch &dispatch, SharedWrites &shared);

  /// Runs workgroup number `id` to its end.
  WorkgroupProfile run(uint32_t id);

  const Dispatch &dispatch;
  BarrierRecord barriers;
  Warnings nearMisses;
  Warnings errata;
  Lds lds;
  CoherenceCheck coherence;
  LineCache cache;
  /// For each instruction of the program, summed over the workgroups run so far.
  std::vector<Counters> counters;
  WorkgroupTimer timer;

private:
  void start(Wave &wave) const;
  void takeTurn(Wave &wave);
  void checkAllocation(const Instruction &inst);
  void step(Wave &wave, const Instruction &inst);
  void releaseBarrier();
  [[noreturn]] void diagnose(const Wave &wave, const Instruction &inst,
                             std::string_view problem) const;

  std::vector<Wave> waves;
  std::array<uint32_t, 3> coordinates{};
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_WORKGROUP_H
