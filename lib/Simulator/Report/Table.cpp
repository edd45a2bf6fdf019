//===- Table.cpp - Launches as a table to read ----------------------------===//

#include "Report/Report.h"

#include "Report/Summary.h"
#include "Report/Text.h"

namespace mla::sim {
namespace {

using llvm::raw_ostream;

void printRow(raw_ostream &out, std::string_view label, const std::string &whole = "",
              const std::string &loop = "") {
  std::string row = llvm::formatv("  {0,-26}{1,14}{2,14}", inWords(label), whole, loop);
  out << llvm::StringRef(row).rtrim() << "\n";
}

std::string percent(double share) { return llvm::formatv("{0:F1}%", 100 * share); }

/// Prints figures of the launch beside those of its hottest loop, if it has one.
class Columns {
public:
  Columns(raw_ostream &out, const LaunchSummary &summary) : out(out), summary(summary) {}

  void head(std::string_view label) const {
    printRow(out, label, "launch", summary.loops.empty() ? "" : "hottest loop");
  }

  template <typename Fn>
  void row(std::string_view label, Fn cell) const {
    printRow(out, label, cell(summary.counts),
             summary.loops.empty() ? "" : cell(summary.loops.front().counts));
  }

  void rows(const char *indent, Figures RegionSummary::*figures) const {
    for (size_t i = 0; i < (summary.counts.*figures).size(); ++i)
      row(concat(indent, (summary.counts.*figures)[i].first),
          [&](const RegionSummary &region) { return concat((region.*figures)[i].second); });
  }

private:
  raw_ostream &out;
  const LaunchSummary &summary;
};

void printCounted(raw_ostream &out, const LaunchSummary &summary) {
  Columns columns(out, summary);
  columns.head("counted");
  columns.row("wave instructions",
              [](const RegionSummary &region) { return concat(region.waveInstructions); });
  columns.rows("  ", &RegionSummary::byClass);
  columns.rows("", &RegionSummary::figures);
  for (const auto &[name, value] : summary.resources)
    printRow(out, name, concat(value));
}

void printShares(raw_ostream &out, std::string_view label, const Shares &shares) {
  printRow(out, label);
  for (const auto &[name, share] : shares)
    printRow(out, concat("  ", name), percent(share));
}

void printModelled(raw_ostream &out, const LaunchSummary &summary) {
  const Bottleneck &bottleneck = summary.bottleneck;
  printRow(out, "modelled microseconds", llvm::formatv("{0:F2}", summary.modelledMicroseconds));
  out << "  bound by " << inWords(bottleneck.launchBound) << "; a workgroup alone, by "
      << inWords(bottleneck.workgroupBound) << "\n";
  printShares(out, "utilization", bottleneck.utilization);
  printShares(out, "workgroups' time", bottleneck.workgroupTime);
  Columns columns(out, summary);
  columns.head("waves' time, alone");
  for (size_t i = 0; i < activityNames.size(); ++i)
    columns.row(concat("  ", activityNames[i]), [&](const RegionSummary &region) {
      return percent(region.waveCycles[i] / region.waveCycles.total());
    });
}

void printLongestStalls(raw_ostream &out, const LaunchRecord &launch,
                        const LaunchSummary &summary) {
  constexpr size_t shown = 5;
  if (!summary.stalling.empty())
    out << "  longest stalls: share of the waves' time, and cycles each time\n";
  for (uint32_t index : llvm::ArrayRef(summary.stalling).take_front(shown)) {
    const WaveCycles &cycles = launch.waveCycles[index];
    out << llvm::formatv("  {0,7}  {1}: {2}\n",
                         percent(cycles.stalled() / summary.counts.waveCycles.total()),
                         (*launch.program)[index].describe(),
                         describeStalls(cycles, launch.counters[index].executed));
  }
}

} // namespace

std::string tableReport(std::span<const LaunchRecord> launches) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (const LaunchRecord &launch : launches) {
    LaunchSummary summary(launch);
    out << heading(launch);
    printCounted(out, summary);
    printModelled(out, summary);
    printLongestStalls(out, launch, summary);
  }
  return text;
}

std::string findingsReport(std::span<const LaunchRecord> launches,
                           std::map<uint32_t, std::string> LaunchRecord::*findings) {
  std::string text;
  for (const LaunchRecord &launch : launches)
    for (const auto &[index, finding] : launch.*findings)
      text += concat("kernel '", launch.kernel->name, "', ", finding, "\n");
  return text;
}

} // namespace mla::sim
