//===- Summary.cpp - The figures that reports give ------------------------===//

#include "Report/Summary.h"

#include "Decode/Syntax.h"
#include "Report/Loops.h"

#include <algorithm>

namespace mla::sim {
namespace {

constexpr std::array<std::string_view, numInstructionClasses> classNames{
    "mfma", "valu", "lds", "vmem", "smem", "salu", "wait", "nop", "barrier"};

/// The workgroups that share a compute unit, given how many the launch has.
uint64_t residentWorkgroups(const LaunchRecord &launch) {
  unsigned computeUnits = launch.chip().computeUnits();
  return std::min<uint64_t>(launch.occupancy(),
                            (launch.workgroups + computeUnits - 1) / computeUnits);
}

RegionSummary summarize(const LaunchRecord &launch, const std::vector<uint32_t> &instructions) {
  RegionSummary summary;
  for (std::string_view name : classNames)
    summary.byClass.emplace_back(name, 0);
  Counters total;
  uint64_t mfmaCycles = 0;
  uint64_t scratchAccesses = 0;
  for (uint32_t index : instructions) {
    const Instruction &inst = (*launch.program)[index];
    const Counters &counters = launch.counters[index];
    total += counters;
    summary.waveCycles += launch.waveCycles[index];
    summary.byClass[static_cast<unsigned>(inst.kind())].second += counters.executed;
    mfmaCycles += counters.executed * inst.matrix.cycles;
    scratchAccesses += inst.has(Scratch) ? counters.executed : 0;
  }
  auto perComputeUnit = [&](uint64_t bytes) {
    return bytes * launch.waves * residentWorkgroups(launch) /
           std::max<uint64_t>(total.loadWaits, 1);
  };
  summary.waveInstructions = total.executed;
  summary.figures = {{"mfma_cycles", mfmaCycles},
                     {"lds_cycles", total.ldsCycles},
                     {"lds_conflict_cycles", total.ldsConflictCycles},
                     {"bytes_read", total.bytesRead},
                     {"bytes_written", total.bytesWritten},
                     {"scratch_accesses", scratchAccesses},
                     {"load_waits", total.loadWaits},
                     {"draining_waits", total.drainingWaits},
                     {"bytes_ahead_before_waits", perComputeUnit(total.bytesBeforeWaits)},
                     {"bytes_ahead_after_waits", perComputeUnit(total.bytesAfterWaits)}};
  return summary;
}

std::vector<uint32_t> executedInstructions(const LaunchRecord &launch) {
  std::vector<uint32_t> executed;
  for (uint32_t i = 0; i < launch.counters.size(); ++i)
    if (launch.counters[i].executed != 0)
      executed.push_back(i);
  return executed;
}

} // namespace

LaunchSummary::LaunchSummary(const LaunchRecord &launch)
    : counts(summarize(launch, executedInstructions(launch))),
      bottleneck(launch, counts.waveCycles) {
  const Program &program = *launch.program;
  auto stalled = [&](uint32_t i) { return launch.waveCycles[i].stalled(); };
  for (uint32_t i : executedInstructions(launch)) {
    opcodes[std::string(Syntax(program[i].text, 0).mnemonic())] += launch.counters[i].executed;
    modelledBytesFetched += launch.counters[i].bytesMissed;
    if (stalled(i) != 0)
      stalling.push_back(i);
  }
  std::ranges::sort(stalling, {}, [&](uint32_t i) { return std::pair(-stalled(i), i); });
  for (const Loop &loop : findLoops(launch))
    loops.push_back({.header = &program[loop.header],
                     .waveIterations = launch.counters[loop.header].executed,
                     .counts = summarize(launch, loop.body)});

  resources = {{"vgprs", launch.kernel->vgprs},
               {"agprs", launch.kernel->agprs},
               {"sgprs", launch.kernel->metadata.sgprs},
               {"lds_bytes", launch.ldsBytes},
               {"scratch_bytes_per_lane", launch.kernel->scratchBytesPerLane},
               {"workgroups_per_cu", launch.occupancy()},
               {"waves_per_simd", (launch.occupancy() * launch.waves + simdsPerComputeUnit - 1) /
                                      simdsPerComputeUnit}};
  modelledMicroseconds =
      launch.model.launchMicroseconds + launch.model.microseconds(launch.timing.cycles);
}

} // namespace mla::sim
