//===- Bottleneck.cpp - Why a launch takes as long as it does -------------===//

#include "Report/Bottleneck.h"

#include <algorithm>

namespace mla::sim {
namespace {

/// A unit that is busy for this part of the time is taken to be the limit.
constexpr double saturated = 0.75;

constexpr std::array<std::string_view, Phase::NumUnits> unitNames{"vector_alu", "matrix_core",
                                                                  "lds_port", "memory_port"};
constexpr std::array<std::string_view, LaunchTiming::NumSharings> sharingNames{
    "alone", "shared_compute_unit", "lower_clock", "memory_bandwidth"};
/// What bounds a workgroup whose waves spend most on each activity.
constexpr std::array<std::string_view, activityNames.size()> activityBounds{
    "instruction_issue", "vector_alu",          "matrix_core", "memory_latency",
    "lds_latency",       "scalar_load_latency", "barriers"};

template <typename Values>
size_t largest(const Values &values) {
  return std::ranges::max_element(values) - values.begin();
}

} // namespace

Bottleneck::Bottleneck(const LaunchRecord &launch, const WaveCycles &waveCycles) {
  const LaunchTiming &timing = launch.timing;
  unsigned computeUnits = launch.chip().computeUnits();
  double memory = timing.memoryBytes / (timing.cycles * launch.model.memoryBytesPerCycle());
  double occupied = timing.occupiedCycles / (timing.cycles * computeUnits);
  for (unsigned unit = 0; unit < Phase::NumUnits; ++unit)
    utilization.emplace_back(unitNames[unit],
                             timing.busyCycles[unit] / (timing.clockCycles * computeUnits));
  utilization.emplace_back("memory_bandwidth", memory);
  utilization.emplace_back("compute_units", occupied);

  double total = std::accumulate(timing.workgroupCycles.begin(), timing.workgroupCycles.end(), 0.0);
  for (unsigned sharing = 0; sharing < LaunchTiming::NumSharings; ++sharing)
    workgroupTime.emplace_back(sharingNames[sharing], timing.workgroupCycles[sharing] / total);

  size_t busiest = largest(timing.busyCycles);
  double alone = timing.workgroupCycles[LaunchTiming::Alone];
  workgroupBound = timing.busyCycles[busiest] >= saturated * alone
                       ? unitNames[busiest]
                       : activityBounds[largest(waveCycles)];

  if (launch.model.microseconds(timing.cycles) < launch.model.launchMicroseconds)
    launchBound = "launch_overhead";
  else if (memory >= saturated)
    launchBound = "memory_bandwidth";
  else if (occupied < saturated)
    launchBound = "idle_compute_units";
  else if (utilization[busiest].second >= saturated * occupied)
    launchBound = unitNames[busiest];
  else
    launchBound = workgroupBound;
}

} // namespace mla::sim
