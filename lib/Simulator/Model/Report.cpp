//===- Report.cpp - Counters as JSON, a table or a listing ----------------===//

#include "Model/Report.h"

#include "Error.h"
#include "Model/Summary.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <cmath>

namespace mla::sim {
namespace {

using llvm::json::OStream;

void writeFigures(OStream &json, const Figures &figures) {
  for (const auto &[name, value] : figures)
    json.attribute(name, value);
}

void writeCounts(OStream &json, const RegionSummary &counts) {
  json.attribute("wave_instructions", counts.waveInstructions);
  json.attributeObject("instructions", [&] { writeFigures(json, counts.byClass); });
  writeFigures(json, counts.figures);
}

void writeLoop(OStream &json, const LoopSummary &loop) {
  json.attribute("address", loop.address);
  json.attribute("wave_iterations", loop.waveIterations);
  writeCounts(json, loop.counts);
}

void writeLaunch(OStream &json, const LaunchRecord &launch, const LaunchSummary &summary) {
  json.attribute("kernel", llvm::json::fixUTF8(launch.kernel->name));
  json.attribute("grid", llvm::json::Array(launch.grid));
  json.attribute("block", llvm::json::Array(launch.block));
  json.attribute("workgroups_run", launch.workgroupsRun);
  json.attributeObject("resources", [&] { writeFigures(json, summary.resources); });
  writeCounts(json, summary.counts);
  if (summary.loops.empty())
    json.attribute("hottest_loop", nullptr);
  else
    json.attributeObject("hottest_loop", [&] { writeLoop(json, summary.loops.front()); });
  json.attributeArray("loops", [&] {
    for (const LoopSummary &loop : summary.loops)
      json.object([&] { writeLoop(json, loop); });
  });
  json.attributeArray("warnings", [&] {
    for (const auto &[index, warning] : launch.warnings)
      json.value(warning);
  });
  json.attributeArray("errata", [&] {
    for (const auto &[index, erratum] : launch.errata)
      json.value(erratum);
  });
  json.attributeObject("opcodes", [&] {
    for (const auto &[mnemonic, executed] : summary.opcodes)
      json.attribute(mnemonic, executed);
  });
  json.attributeObject("modelled", [&] {
    json.attribute("microseconds", summary.modelledMicroseconds);
    json.attribute("cycles", launch.timing.cycles);
    json.attribute("mean_clock_ghz",
                   launch.model.clockGhz * launch.timing.clockCycles / launch.timing.cycles);
    json.attribute("bytes_fetched", summary.modelledBytesFetched);
    json.attribute("bytes_from_memory", std::llround(launch.timing.bytesFromMemory));
    json.attributeObject("parameters", [&] {
      for (const NamedParameter &parameter : namedParameters)
        json.attribute(parameter.name, launch.model.*parameter.member);
    });
  });
}

std::string heading(const LaunchRecord &launch) {
  auto size = [](const std::array<uint32_t, 3> &extents) {
    return concat(extents[0], "x", extents[1], "x", extents[2]);
  };
  return concat("kernel ", launch.kernel->name, ", grid ", size(launch.grid), ", block ",
                size(launch.block),
                launch.workgroupsRun == launch.workgroups
                    ? ""
                    : concat(", counted in a sample of ", launch.workgroupsRun, " workgroups"),
                "\n");
}

void printRow(llvm::raw_ostream &out, std::string label, const std::string &whole,
              const std::string &loop = "") {
  std::ranges::replace(label, '_', ' ');
  out << "  " << llvm::left_justify(label, 26) << llvm::right_justify(whole, 14)
      << llvm::right_justify(loop, loop.empty() ? 0 : 14) << "\n";
}

void printLaunch(llvm::raw_ostream &out, const LaunchSummary &summary) {
  const RegionSummary *loop = summary.loops.empty() ? nullptr : &summary.loops.front().counts;
  auto printFigures = [&](const char *indent, Figures RegionSummary::*figures) {
    for (size_t i = 0; i < (summary.counts.*figures).size(); ++i) {
      const auto &[name, value] = (summary.counts.*figures)[i];
      printRow(out, concat(indent, name), concat(value),
               loop != nullptr ? concat((loop->*figures)[i].second) : "");
    }
  };
  printRow(out, "counted", "launch", loop != nullptr ? "hottest loop" : "");
  printRow(out, "wave instructions", concat(summary.counts.waveInstructions),
           loop != nullptr ? concat(loop->waveInstructions) : "");
  printFigures("  ", &RegionSummary::byClass);
  printFigures("", &RegionSummary::figures);
  for (const auto &[name, value] : summary.resources)
    printRow(out, std::string(name), concat(value));
  out << llvm::format("  %-26s%14.2f\n", static_cast<const char *>("modelled microseconds"),
                      summary.modelledMicroseconds);
}

void printInstruction(llvm::raw_ostream &out, const Instruction &inst, const Counters &counters) {
  out << llvm::format_decimal(static_cast<int64_t>(counters.executed), 12) << "  "
      << llvm::format_hex(inst.address, 8) << "  " << inst.text;
  if (counters.taken != 0)
    out << "  ; taken " << counters.taken;
  if (counters.ldsConflictCycles != 0)
    out << "  ; bank conflict cycles " << counters.ldsConflictCycles << " of "
        << counters.ldsCycles;
  if (counters.drainingWaits != 0)
    out << "  ; drained all loads " << counters.drainingWaits;
  out << "\n";
}

} // namespace

std::string jsonReport(std::span<const LaunchRecord> launches) {
  std::vector<LaunchSummary> summaries(launches.begin(), launches.end());
  uint64_t instructions = 0;
  double microseconds = 0;
  for (const LaunchSummary &summary : summaries) {
    instructions += summary.counts.waveInstructions;
    microseconds += summary.modelledMicroseconds;
  }
  std::string text;
  llvm::raw_string_ostream out(text);
  OStream json(out, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("wave_instructions", instructions);
    json.attribute("modelled_microseconds", microseconds);
    json.attributeArray("launches", [&] {
      for (size_t i = 0; i < launches.size(); ++i)
        json.object([&] { writeLaunch(json, launches[i], summaries[i]); });
    });
  });
  return text + "\n";
}

std::string tableReport(std::span<const LaunchRecord> launches) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (const LaunchRecord &launch : launches) {
    out << heading(launch);
    printLaunch(out, LaunchSummary(launch));
  }
  return text;
}

std::string warningReport(std::span<const LaunchRecord> launches) {
  std::string text;
  for (const LaunchRecord &launch : launches)
    for (const auto &[index, warning] : launch.warnings)
      text += concat("kernel '", launch.kernel->name, "', ", warning, "\n");
  return text;
}

std::string errataReport(std::span<const LaunchRecord> launches) {
  std::string text;
  for (const LaunchRecord &launch : launches)
    for (const auto &[index, erratum] : launch.errata)
      text += concat("kernel '", launch.kernel->name, "', ", erratum, "\n");
  return text;
}

std::string disassemblyReport(std::span<const LaunchRecord> launches) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (const LaunchRecord &launch : launches) {
    out << heading(launch);
    auto wasExecuted = [&](size_t i) { return launch.counters[i].executed != 0; };
    size_t end = launch.counters.size();
    while (end != 0 && !wasExecuted(end - 1))
      --end;
    bool started = false;
    for (size_t i = 0; i < end; ++i) {
      started = started || wasExecuted(i);
      if (started)
        printInstruction(out, (*launch.program)[i], launch.counters[i]);
    }
  }
  return text;
}

} // namespace mla::sim
