//===- LaunchTimer.cpp - Times a launch on the whole chip -----------------===//

#include "Model/LaunchTimer.h"

#include <algorithm>
#include <limits>

namespace mla::sim {
namespace {

class Chip {
public:
  explicit Chip(const LaunchRecord &launch) : launch(launch) {}

  double run() {
    double now = 0;
    for (admit(); !running.empty(); admit()) {
      setSpeeds();
      now += runToNextPhase();
    }
    return now;
  }

private:
  struct Resident {
    const WorkgroupProfile *profile;
    unsigned computeUnit;
    unsigned phaseIndex = 0;
    /// The part of the phase that is left, and the part done in each cycle.
    double left = 1;
    double speed = 0;

    const Phase &phase() const { return (*profile)[phaseIndex]; }
  };

  /// Starts workgroups in order, each on the emptiest compute unit, while there is room.
  void admit() {
    unsigned capacity = launch.occupancy();
    for (; started < launch.profiles.size(); ++started) {
      auto *emptiest = std::ranges::min_element(residents);
      if (*emptiest == capacity)
        return;
      ++*emptiest;
      running.push_back({.profile = &launch.profiles[started],
                         .computeUnit = static_cast<unsigned>(emptiest - residents.begin())});
    }
  }

  void setSpeeds() {
    std::array<std::array<double, Phase::NumUnits>, computeUnits> demand{};
    for (Resident &resident : running) {
      const Phase &phase = resident.phase();
      resident.speed = 1 / std::max({phase.cycles, std::ranges::max(phase.busy), 1.0});
      for (unsigned unit = 0; unit < Phase::NumUnits; ++unit)
        demand[resident.computeUnit][unit] += phase.busy[unit] * resident.speed;
    }
    double bytesPerCycle = 0;
    for (Resident &resident : running) {
      resident.speed /= std::max(1.0, std::ranges::max(demand[resident.computeUnit]));
      bytesPerCycle += resident.phase().memoryBytes * resident.speed;
    }
    double slowdown = std::max(1.0, bytesPerCycle / launch.model.memoryBytesPerCycle());
    for (Resident &resident : running)
      if (resident.phase().memoryBytes != 0)
        resident.speed /= slowdown;
  }

  /// Returns the cycles until some workgroup finishes a phase.
  double runToNextPhase() {
    constexpr double nothing = 1e-9;
    double cycles = std::numeric_limits<double>::infinity();
    for (const Resident &resident : running)
      cycles = std::min(cycles, resident.left / resident.speed);
    for (Resident &resident : running) {
      resident.left -= cycles * resident.speed;
      if (resident.left > nothing)
        continue;
      resident.left = 1;
      if (++resident.phaseIndex == resident.profile->size())
        --residents[resident.computeUnit];
    }
    std::erase_if(running, [](const Resident &resident) {
      return resident.phaseIndex == resident.profile->size();
    });
    return cycles;
  }

  const LaunchRecord &launch;
  size_t started = 0;
  std::vector<Resident> running;
  std::array<unsigned, computeUnits> residents{};
};

} // namespace

double modelledCycles(const LaunchRecord &launch) { return Chip(launch).run(); }

} // namespace mla::sim
