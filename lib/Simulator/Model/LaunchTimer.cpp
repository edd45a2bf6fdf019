//===- LaunchTimer.cpp - Times a launch on the whole chip -----------------===//

#include "Model/LaunchTimer.h"

#include "Machine/Dispatch.h"
#include "Model/L2Cache.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mla::sim {
namespace {

/// A workgroup's fetches reach L2 this far ahead of its progress, or at least half as far.
constexpr double linesAhead = 512;

/// A workgroup on a compute unit.
class Resident {
public:
  Resident(const WorkgroupProfile &profile, unsigned computeUnit)
      : computeUnit(computeUnit), profile(&profile) {}

  const Phase &phase() const { return profile->phases[phaseIndex]; }
  bool hasEnded() const { return phaseIndex == profile->phases.size(); }

  /// Looks its next fetches up in L2, and returns the bytes that miss.
  double lookAhead(L2Cache &cache) {
    const Fetches &fetches = profile->fetches;
    auto total = static_cast<double>(fetches.count);
    if (phaseIndex != WorkgroupProfile::loading || (horizon - done) * total > linesAhead / 2)
      return 0;
    uint64_t end = std::min(std::ceil(done * total + linesAhead), total);
    double missed = 0;
    for (; lookedUp < end; ++lookedUp)
      if (lookedUp >= fetches.listed.size() || !cache.touch(fetches.listed[lookedUp]))
        missed += lineBytes;
    horizon = lookedUp == fetches.count ? 1 : static_cast<double>(lookedUp) / total;
    bytesOwed += missed;
    return missed;
  }

  /// To and from memory, if the whole phase went on as it does now.
  double memoryBytes() const { return phase().bytesWritten + bytesOwed / (horizon - done); }
  double cyclesToHorizon() const { return (horizon - done) / speed; }

  void advance(double cycles) {
    double progress = cycles * speed;
    bytesOwed *= std::max(0.0, 1 - progress / (horizon - done));
    done += progress;
    if (constexpr double nothing = 1e-9; horizon < 1 || done < 1 - nothing)
      return;
    done = bytesOwed = 0;
    horizon = ++phaseIndex == WorkgroupProfile::loading ? 0 : 1;
  }

  unsigned computeUnit;
  /// The part of its phase that it does in each cycle.
  double speed = 0;

private:
  const WorkgroupProfile *profile;
  unsigned phaseIndex = 0;
  /// The part of the phase that is done, and the part whose traffic is known.
  double done = 0;
  double horizon = 1;
  uint64_t lookedUp = 0;
  /// Misses between the two.
  double bytesOwed = 0;
};

class Chip {
public:
  Chip(const Dispatch &dispatch, std::span<const WorkgroupProfile> profiles)
      : model(dispatch.model), profiles(profiles),
        capacity(workgroupsPerComputeUnit(dispatch.kernel, dispatch.waves(), dispatch.ldsBytes)),
        weight(dispatch.workgroups() / static_cast<double>(profiles.size())) {
    for (size_t i = 0; i < std::min<size_t>(dispatch.isSampled() ? 1 : numXcds, profiles.size());
         ++i)
      xcds.push_back({.cache = L2Cache(model.l2Bytes), .next = i});
  }

  LaunchTiming run() {
    for (admit(); !running.empty(); admit()) {
      for (Resident &resident : running)
        timing.bytesFromMemory +=
            weight * resident.lookAhead(xcds[resident.computeUnit / computeUnitsPerXcd].cache);
      shareComputeUnits();
      slowAll(1 + model.matrixClockDrop * matrixLoad());
      shareMemory();
      advance();
    }
    return timing;
  }

private:
  struct Xcd {
    L2Cache cache;
    /// Its first workgroup that has not started.
    size_t next;
  };

  /// Workgroups are dealt to the XCDs in turn. Each starts its own in order, on its emptiest
  /// compute unit, while there is room.
  void admit() {
    for (size_t i = 0; i < xcds.size(); ++i) {
      auto units = std::span(residents).subspan(i * computeUnitsPerXcd, computeUnitsPerXcd);
      for (size_t &next = xcds[i].next; next < profiles.size(); next += xcds.size()) {
        unsigned &emptiest = *std::ranges::min_element(units);
        if (emptiest == capacity)
          break;
        ++emptiest;
        running.emplace_back(profiles[next], &emptiest - residents.data());
      }
    }
  }

  void shareComputeUnits() {
    std::array<std::array<double, Phase::NumUnits>, computeUnits> demand{};
    for (Resident &resident : running) {
      const Phase &phase = resident.phase();
      resident.speed = 1 / std::max({phase.cycles, std::ranges::max(phase.busy), 1.0});
      for (unsigned unit = 0; unit < Phase::NumUnits; ++unit)
        demand[resident.computeUnit][unit] += phase.busy[unit] * resident.speed;
    }
    for (Resident &resident : running)
      resident.speed /= std::max(1.0, std::ranges::max(demand[resident.computeUnit]));
  }

  /// The part of the chip's matrix cores that the present speeds keep busy.
  double matrixLoad() const {
    double busy = 0;
    for (const Resident &resident : running)
      busy += resident.phase().busy[Phase::MatrixCore] * resident.speed;
    return weight * busy / computeUnits;
  }

  void slowAll(double factor) {
    for (Resident &resident : running)
      resident.speed /= factor;
  }

  void shareMemory() {
    double bytesPerCycle = 0;
    for (const Resident &resident : running)
      bytesPerCycle += weight * resident.memoryBytes() * resident.speed;
    double slowdown = std::max(1.0, bytesPerCycle / model.memoryBytesPerCycle());
    for (Resident &resident : running)
      if (resident.memoryBytes() != 0)
        resident.speed /= slowdown;
  }

  /// Goes on until some workgroup finishes a phase, or has to look further ahead.
  void advance() {
    double cycles = std::numeric_limits<double>::infinity();
    for (const Resident &resident : running)
      cycles = std::min(cycles, resident.cyclesToHorizon());
    timing.cycles += cycles;
    timing.clockCycles += cycles * (1 - model.matrixClockDrop * matrixLoad());
    for (Resident &resident : running) {
      resident.advance(cycles);
      if (resident.hasEnded())
        --residents[resident.computeUnit];
    }
    std::erase_if(running, std::mem_fn(&Resident::hasEnded));
  }

  const ModelParameters &model;
  std::span<const WorkgroupProfile> profiles;
  unsigned capacity;
  /// How many of the launch's workgroups each profile stands for.
  double weight;
  std::vector<Xcd> xcds;
  std::vector<Resident> running;
  std::array<unsigned, computeUnits> residents{};
  LaunchTiming timing;
};

} // namespace

LaunchTiming timeLaunch(const Dispatch &dispatch, std::span<const WorkgroupProfile> profiles) {
  return Chip(dispatch, profiles).run();
}

} // namespace mla::sim
