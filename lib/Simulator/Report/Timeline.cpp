//===- Timeline.cpp - Modelled time, as a trace that Perfetto opens -------===//
//
// The format is Chrome's trace events. Its processes and threads are only
// groups of tracks and tracks, and its times are in microseconds.
//
//===----------------------------------------------------------------------===//

#include "Report/Report.h"

#include "Report/Text.h"

#include "llvm/Support/JSON.h"

#include <cmath>
#include <set>

namespace mla::sim {
namespace {

using llvm::json::Object;

struct Track {
  unsigned group;
  unsigned number;

  auto operator<=>(const Track &) const = default;
};

enum Group : uint8_t { ChipGroup = 1, WavesGroup, FirstXcdGroup };

class Timeline {
public:
  explicit Timeline(llvm::json::OStream &json) : json(json) {
    name("process_name", {ChipGroup, 0}, "chip (modelled)");
    name("process_name", {WavesGroup, 0}, "waves of the longest workgroup, alone (modelled)");
    for (unsigned xcd = 0; xcd < numXcds; ++xcd)
      name("process_name", {FirstXcdGroup + xcd, 0}, concat("XCD ", xcd));
  }

  void add(const LaunchRecord &launch) {
    const ModelParameters &model = launch.model;
    int64_t start = origin;
    origin += toTicks(model.launchMicroseconds);
    clockGhz = model.clockGhz;
    slice(track(ChipGroup, 0, "launches"), launch.kernel->name, start, at(launch.timing.cycles),
          Object{{"launch_us", model.launchMicroseconds}});
    addRates(launch.timing);
    addWorkgroups(launch);
    addWaves(launch);
    origin = at(launch.timing.cycles);
  }

private:
  /// Perfetto rounds to nanoseconds, and drops a slice that then overlaps the next.
  static constexpr double ticksPerMicrosecond = 1000;

  static int64_t toTicks(double microseconds) {
    return std::llround(std::min(microseconds * ticksPerMicrosecond, 1e15));
  }
  int64_t at(double cycles) const { return origin + toTicks(cycles / clockGhz / 1000); }

  template <typename Fn>
  void event(const char *phase, Track track, const std::string &name, Object details, Fn more) {
    json.object([&] {
      json.attribute("ph", phase);
      json.attribute("pid", track.group);
      json.attribute("tid", track.number);
      json.attribute("name", llvm::json::fixUTF8(name));
      json.attribute("args", std::move(details));
      more();
    });
  }

  void time(const char *key, int64_t ticks) {
    json.attributeBegin(key);
    json.rawValue(llvm::formatv("{0:F3}", static_cast<double>(ticks) / ticksPerMicrosecond).str());
    json.attributeEnd();
  }

  void name(const char *kind, Track track, const std::string &text) {
    event("M", track, kind, Object{{"name", text}}, [] {});
  }

  /// Names the track the first time. Numbers are kept apart from those of other groups.
  Track track(unsigned group, unsigned number, const std::string &text) {
    constexpr unsigned tracksPerGroup = 10000;
    Track track{group, group * tracksPerGroup + number};
    if (named.insert(track).second)
      name("thread_name", track, text);
    return track;
  }

  void slice(Track track, const std::string &name, int64_t start, int64_t end, Object details) {
    event("X", track, name, std::move(details), [&] {
      time("ts", start);
      time("dur", end - start);
    });
  }

  void addRates(const LaunchTiming &timing) {
    auto count = [&](const char *name, const char *unit, double cycles, double value) {
      event("C", {ChipGroup, 0}, name, Object{{unit, value}}, [&] { time("ts", at(cycles)); });
    };
    ChipTotals last;
    for (const ChipTotals &next : timing.history) {
      double nanoseconds = (next.cycles - last.cycles) / clockGhz;
      if (nanoseconds == 0)
        continue;
      count("memory", "TB/s", last.cycles,
            (next.memoryBytes - last.memoryBytes) / nanoseconds / 1000);
      count("clock", "GHz", last.cycles, (next.clockCycles - last.clockCycles) / nanoseconds);
      last = next;
    }
    count("memory", "TB/s", last.cycles, 0);
    count("clock", "GHz", last.cycles, clockGhz);
  }

  /// A compute unit has a track for each workgroup that it holds at once.
  void addWorkgroups(const LaunchRecord &launch) {
    constexpr unsigned mostAtOnce = maxWavesPerSimd * simdsPerComputeUnit;
    const Chip &chip = launch.chip();
    std::vector<std::array<double, mostAtOnce>> busyUntil(chip.computeUnits());
    for (const LaunchTiming::Stay &stay : launch.timing.stays) {
      auto &slots = busyUntil[stay.computeUnit];
      auto *slot = std::ranges::find_if(slots, [&](double end) { return end <= stay.start; });
      *slot = stay.end;
      unsigned unit = stay.computeUnit % chip.computeUnitsPerXcd;
      slice(track(FirstXcdGroup + stay.computeUnit / chip.computeUnitsPerXcd,
                  unit * mostAtOnce + (slot - slots.data()), concat("CU ", unit)),
            concat("workgroup ", stay.workgroup), at(stay.start), at(stay.end), {});
    }
  }

  void addWaves(const LaunchRecord &launch) {
    for (const WaveTimeline::Span &span : launch.longestWorkgroup.spans) {
      const Instruction &inst = (*launch.program)[span.instruction];
      std::string name =
          span.activity == Activity::Issue
              ? std::string(inst.mnemonic())
              : "stall: " + inWords(activityNames[static_cast<unsigned>(span.activity)]);
      slice(track(WavesGroup, span.wave, concat("wave ", span.wave)), name, at(span.start),
            at(span.end),
            Object{{"instruction", inst.describe()},
                   {"workgroup", launch.longestWorkgroup.workgroup},
                   {"cycles", span.end - span.start}});
    }
  }

  llvm::json::OStream &json;
  std::set<Track> named;
  /// When the current launch's first workgroup starts, and the clock that it counts cycles in.
  int64_t origin = 0;
  double clockGhz = 0;
};

} // namespace

std::string timelineReport(std::span<const LaunchRecord> launches) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::json::OStream json(out);
  json.object([&] {
    json.attribute("displayTimeUnit", "ns");
    json.attributeArray("traceEvents", [&] {
      Timeline timeline(json);
      for (const LaunchRecord &launch : launches)
        timeline.add(launch);
    });
  });
  return text + "\n";
}

} // namespace mla::sim
