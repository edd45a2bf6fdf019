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

/// These bound the size of a timeline.
constexpr size_t maxStays = 1 << 15;
constexpr size_t maxHistory = 1 << 10;

/// A workgroup on a compute unit.
class Resident {
public:
  Resident(const WorkgroupProfile &profile, unsigned computeUnit, size_t ordinal)
      : computeUnit(computeUnit), ordinal(ordinal), profile(&profile) {}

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
  double cyclesToHorizon() const { return (horizon - done) / speeds.back(); }

  void advance(double cycles) {
    double progress = cycles * speeds.back();
    bytesOwed *= std::max(0.0, 1 - progress / (horizon - done));
    done += progress;
    if (constexpr double nothing = 1e-9; horizon < 1 || done < 1 - nothing)
      return;
    done = bytesOwed = 0;
    horizon = ++phaseIndex == WorkgroupProfile::loading ? 0 : 1;
  }

  unsigned computeUnit;
  /// How many workgroups started before it.
  size_t ordinal;
  /// The part of its phase that it does in each cycle, once each kind of sharing has slowed it.
  std::array<double, LaunchTiming::NumSharings> speeds{};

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

class LaunchTimer {
  using enum LaunchTiming::Sharing;

public:
  LaunchTimer(const Dispatch &dispatch, std::span<const WorkgroupProfile> profiles)
      : chip(dispatch.chip), model(dispatch.model), profiles(profiles),
        idStride(dispatch.idStride()),
        capacity(
            workgroupsPerComputeUnit(chip, dispatch.kernel, dispatch.waves(), dispatch.ldsBytes)),
        weight(dispatch.workgroups() / static_cast<double>(profiles.size())),
        residents(chip.computeUnits()), demand(chip.computeUnits()) {
    for (size_t i = 0; i < std::min<size_t>(dispatch.isSampled() ? 1 : numXcds, profiles.size());
         ++i)
      xcds.push_back({.cache = L2Cache(model.l2Bytes), .next = i});
  }

  LaunchTiming run() {
    for (admit(); !running.empty(); admit()) {
      for (Resident &resident : running)
        timing.bytesFromMemory +=
            weight * resident.lookAhead(xcds[resident.computeUnit / chip.computeUnitsPerXcd].cache);
      shareComputeUnits();
      lowerClock();
      shareMemory();
      advance();
    }
    timing.history.push_back(timing);
    return timing;
  }

private:
  /// The part of each of a compute unit's units that its workgroups ask for.
  using Demand = std::array<double, Phase::NumUnits>;

  struct Xcd {
    L2Cache cache;
    /// Its first workgroup that has not started.
    size_t next;
  };

  /// Workgroups are dealt to the XCDs in turn. Each starts its own in order, on its emptiest
  /// compute unit, while there is room.
  void admit() {
    for (size_t i = 0; i < xcds.size(); ++i) {
      auto units =
          std::span(residents).subspan(i * chip.computeUnitsPerXcd, chip.computeUnitsPerXcd);
      for (size_t &next = xcds[i].next; next < profiles.size(); next += xcds.size()) {
        unsigned &emptiest = *std::ranges::min_element(units);
        if (emptiest == capacity)
          break;
        ++emptiest;
        start(next, &emptiest - residents.data());
      }
    }
  }

  void start(uint32_t index, unsigned computeUnit) {
    running.emplace_back(profiles[index], computeUnit, started);
    if (started++ < maxStays)
      timing.stays.push_back({index * idStride, computeUnit, timing.cycles, timing.cycles});
  }

  void shareComputeUnits() {
    std::ranges::fill(demand, Demand{});
    for (Resident &resident : running) {
      const Phase &phase = resident.phase();
      resident.speeds[Alone] = 1 / std::max({phase.cycles, std::ranges::max(phase.busy), 1.0});
      for (unsigned unit = 0; unit < Phase::NumUnits; ++unit)
        demand[resident.computeUnit][unit] += phase.busy[unit] * resident.speeds[Alone];
    }
    for (Resident &resident : running)
      resident.speeds[ComputeUnit] =
          resident.speeds[Alone] / std::max(1.0, std::ranges::max(demand[resident.computeUnit]));
  }

  /// The part of the chip's matrix cores that is busy at the speeds after `sharing`.
  double matrixLoad(LaunchTiming::Sharing sharing) const {
    double busy = 0;
    for (const Resident &resident : running)
      busy += resident.phase().busy[Phase::MatrixCore] * resident.speeds[sharing];
    return weight * busy / chip.computeUnits();
  }

  void lowerClock() {
    double slowdown = 1 + model.matrixClockDrop * matrixLoad(ComputeUnit);
    for (Resident &resident : running)
      resident.speeds[Clock] = resident.speeds[ComputeUnit] / slowdown;
  }

  void shareMemory() {
    double bytesPerCycle = 0;
    for (const Resident &resident : running)
      bytesPerCycle += weight * resident.memoryBytes() * resident.speeds[Clock];
    double slowdown = std::max(1.0, bytesPerCycle / model.memoryBytesPerCycle());
    for (Resident &resident : running)
      resident.speeds[Memory] =
          resident.speeds[Clock] / (resident.memoryBytes() != 0 ? slowdown : 1);
  }

  /// Goes on until some workgroup finishes a phase, or has to look further ahead.
  void advance() {
    double cycles = std::numeric_limits<double>::infinity();
    for (const Resident &resident : running)
      cycles = std::min(cycles, resident.cyclesToHorizon());
    account(cycles);
    for (Resident &resident : running) {
      resident.advance(cycles);
      if (!resident.hasEnded())
        continue;
      --residents[resident.computeUnit];
      if (resident.ordinal < maxStays)
        timing.stays[resident.ordinal].end = timing.cycles;
    }
    std::erase_if(running, std::mem_fn(&Resident::hasEnded));
  }

  /// Adds the next `cycles` at the present speeds to the result.
  void account(double cycles) {
    timing.cycles += cycles;
    timing.clockCycles += cycles * (1 - model.matrixClockDrop * matrixLoad(Memory));
    auto occupied = static_cast<double>(chip.computeUnits() - std::ranges::count(residents, 0U));
    timing.occupiedCycles += cycles * std::min<double>(weight * occupied, chip.computeUnits());
    for (const Resident &resident : running) {
      double progress = weight * cycles * resident.speeds.back();
      timing.memoryBytes += progress * resident.memoryBytes();
      for (unsigned unit = 0; unit < Phase::NumUnits; ++unit)
        timing.busyCycles[unit] += progress * resident.phase().busy[unit];
      double before = 0;
      for (unsigned sharing = 0; sharing < NumSharings; ++sharing) {
        double needed = progress / resident.speeds[sharing];
        timing.workgroupCycles[sharing] += needed - std::exchange(before, needed);
      }
    }
    extendHistory();
  }

  /// When the history is full, it keeps every other entry and goes on at half the rate.
  void extendHistory() {
    std::vector<ChipTotals> &history = timing.history;
    if (++steps % historyStride == 0)
      history.push_back(timing);
    if (history.size() < maxHistory)
      return;
    for (size_t i = 0; i < maxHistory / 2; ++i)
      history[i] = history[2 * i + 1];
    history.resize(maxHistory / 2);
    historyStride *= 2;
  }

  const Chip &chip;
  const ModelParameters &model;
  std::span<const WorkgroupProfile> profiles;
  uint32_t idStride;
  unsigned capacity;
  /// How many of the launch's workgroups each profile stands for.
  double weight;
  std::vector<Xcd> xcds;
  std::vector<Resident> running;
  /// For each compute unit.
  std::vector<unsigned> residents;
  std::vector<Demand> demand;
  size_t started = 0;
  /// The history has every so many of the steps.
  uint64_t steps = 0;
  uint64_t historyStride = 1;
  LaunchTiming timing;
};

} // namespace

LaunchTiming timeLaunch(const Dispatch &dispatch, std::span<const WorkgroupProfile> profiles) {
  return LaunchTimer(dispatch, profiles).run();
}

} // namespace mla::sim
