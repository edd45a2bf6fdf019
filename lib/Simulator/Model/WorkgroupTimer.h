//===- WorkgroupTimer.h - Times a workgroup alone on a compute unit -------===//

#ifndef MLA_SIMULATOR_MODEL_WORKGROUPTIMER_H
#define MLA_SIMULATOR_MODEL_WORKGROUPTIMER_H

#include "Machine/Wave.h"
#include "Model/LineCache.h"
#include "Model/Parameters.h"
#include "Model/WaveTime.h"

#include <deque>

namespace mla::sim {

/// A stretch of a workgroup's life, and what it uses that others may have to share.
struct Phase {
  enum Unit : uint8_t { VectorAlu, MatrixCore, LdsPort, MemoryPort, NumUnits };

  double cycles = 0;
  /// Cycles for which each unit of the compute unit is busy.
  std::array<double, NumUnits> busy{};
  double bytesWritten = 0;

  void absorb(Phase &other);
};

struct WorkgroupProfile {
  static constexpr unsigned loading = 1;

  /// Before the first vector load, until the last one returns, and after.
  using Phases = std::array<Phase, 3>;

  Phases phases;
  Fetches fetches;
};

/// Waves are not executed in the order of time, so their instructions are first recorded, and then
/// replayed here in the order of their modelled times.
class WorkgroupTimer {
public:
  WorkgroupTimer(const Chip &chip, const ModelParameters &model, unsigned waves,
                 size_t instructions)
      : waveCycles(instructions), chip(chip), model(model), waves(waves) {}

  void reset(uint32_t workgroup);
  void record(unsigned wave, const Instruction &inst, Traffic traffic) {
    waves[wave].trace.push_back({&inst, traffic});
  }
  /// Replays what has been recorded.
  void advance();
  void passBarrier();
  WorkgroupProfile::Phases finish();

  /// For each instruction of the program, summed over the workgroups timed so far.
  std::vector<WaveCycles> waveCycles;
  /// Of those workgroups.
  WaveTimeline longest;

private:
  struct Event {
    const Instruction *inst;
    Traffic traffic;
  };
  struct WaveClock {
    std::vector<Event> trace;
    size_t next = 0;
    double now = 0;
    /// When the operations in flight complete.
    std::deque<double> memory;
    std::deque<double> lds;
    double scalarDone = 0;
    unsigned priority = 0;
    /// The instruction that it has reached.
    uint32_t instruction = 0;
    bool isAtBarrier = false;

    bool goesBefore(const WaveClock &other) const {
      return now != other.now ? now < other.now : priority > other.priority;
    }
  };
  /// When each unit is next free.
  struct Simd {
    double vectorAlu = 0;
    double matrixCore = 0;
  };

  /// Moves the wave's clock on, if `until` is later, and charges the time to its instruction.
  void spend(WaveClock &wave, Activity activity, double until);
  /// Waits until at most `count` of its vector memory, or LDS, operations are in flight.
  void waitFor(WaveClock &wave, Activity queue, size_t count);
  double latest() const;
  void step(WaveClock &wave, Simd &simd);
  void issueToVectorAlu(WaveClock &wave, Simd &simd, const Instruction &inst);
  void issueToLds(WaveClock &wave, Traffic traffic);
  void issueToMemory(WaveClock &wave, const Instruction &inst, Traffic traffic);

  const Chip &chip;
  ModelParameters model;
  std::vector<WaveClock> waves;
  std::array<Simd, simdsPerComputeUnit> simds;
  double ldsPort = 0;
  double memoryPort = 0;
  std::optional<double> firstLoad;
  double lastReturn = 0;
  /// The last phase collects everything, until a load shows that it belongs to an earlier one.
  WorkgroupProfile::Phases phases;
  WaveTimeline timeline;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_WORKGROUPTIMER_H
