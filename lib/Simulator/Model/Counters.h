//===- Counters.h - What a launch counted ---------------------------------===//

#ifndef MLA_SIMULATOR_MODEL_COUNTERS_H
#define MLA_SIMULATOR_MODEL_COUNTERS_H

#include "Machine/Wave.h"
#include "Model/LaunchTimer.h"
#include "Object/CodeObject.h"

namespace mla::sim {

struct Dispatch;

/// Totals over the executions of one instruction, or of several.
struct Counters {
  uint64_t executed = 0;
  /// Times that a wave passed over it, under s_setvskip.
  uint64_t skipped = 0;
  uint64_t taken = 0;
  uint64_t bytesRead = 0;
  uint64_t bytesWritten = 0;
  uint64_t bytesMissed = 0;
  uint64_t ldsCycles = 0;
  uint64_t ldsConflictCycles = 0;
  /// Waits that covered a vector load, and those of them that left none in flight.
  uint64_t loadWaits = 0;
  uint64_t drainingWaits = 0;
  /// The waiting wave's bytes in flight, summed over `loadWaits`.
  uint64_t bytesBeforeWaits = 0;
  uint64_t bytesAfterWaits = 0;

  void count(const Traffic &traffic, bool jumped) {
    ++executed;
    taken += jumped ? 1 : 0;
    bytesRead += traffic.bytesRead;
    bytesWritten += traffic.bytesWritten;
    bytesMissed += traffic.bytesMissed;
    ldsCycles += traffic.ldsCycles;
    ldsConflictCycles += traffic.ldsConflictCycles;
  }

  void countWait(uint64_t bytesBefore, const WaitCounters &after);
  Counters &operator+=(const Counters &other);
};

/// How many workgroups of a kernel one compute unit holds at once.
unsigned workgroupsPerComputeUnit(const Chip &chip, const Kernel &kernel, unsigned waves,
                                  uint32_t ldsBytes);

struct LaunchRecord {
  explicit LaunchRecord(const Dispatch &dispatch);

  const Chip &chip() const { return program->chip(); }
  unsigned occupancy() const { return workgroupsPerComputeUnit(chip(), *kernel, waves, ldsBytes); }

  const Program *program;
  const Kernel *kernel;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t workgroups;
  /// Fewer if the launch was sampled.
  uint32_t workgroupsRun;
  unsigned waves;
  uint32_t ldsBytes;
  ModelParameters model;
  /// One for each instruction of the program.
  std::vector<Counters> counters;
  /// Near misses and errata, keyed by instruction.
  std::map<uint32_t, std::string> warnings;
  std::map<uint32_t, std::string> errata;
  /// The rest is modelled. These are for each instruction, with workgroups timed alone.
  std::vector<WaveCycles> waveCycles;
  WaveTimeline longestWorkgroup;
  LaunchTiming timing;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_COUNTERS_H
