//===- Json.cpp - Launches as JSON ----------------------------------------===//

#include "Report/Report.h"

#include "Report/Summary.h"

#include "llvm/Support/JSON.h"

#include <cmath>

namespace mla::sim {
namespace {

using llvm::json::OStream;

template <typename NamedValues>
void writeFigures(OStream &json, const NamedValues &figures) {
  for (const auto &[name, value] : figures)
    json.attribute(name, value);
}

void writeCounts(OStream &json, const RegionSummary &counts) {
  json.attribute("wave_instructions", counts.waveInstructions);
  json.attributeObject("instructions", [&] { writeFigures(json, counts.byClass); });
  writeFigures(json, counts.figures);
}

void writeWaveCycles(OStream &json, const WaveCycles &cycles) {
  json.attributeObject("wave_cycles", [&] {
    for (size_t i = 0; i < cycles.size(); ++i)
      json.attribute(activityNames[i], cycles[i]);
  });
}

void writePlace(OStream &json, const Instruction &inst) {
  json.attribute("address", inst.address);
  if (!inst.source.empty())
    json.attribute("source", inst.source);
}

void writeLoop(OStream &json, const LoopSummary &loop) {
  writePlace(json, *loop.header);
  json.attribute("wave_iterations", loop.waveIterations);
  writeCounts(json, loop.counts);
  json.attributeObject("modelled", [&] { writeWaveCycles(json, loop.counts.waveCycles); });
}

void writeStall(OStream &json, const LaunchRecord &launch, const Instruction &inst) {
  writePlace(json, inst);
  json.attribute("instruction", inst.text);
  json.attribute("executed", launch.counters[inst.index].executed);
  writeWaveCycles(json, launch.waveCycles[inst.index]);
}

void writeModelled(OStream &json, const LaunchRecord &launch, const LaunchSummary &summary) {
  const LaunchTiming &timing = launch.timing;
  const Bottleneck &bottleneck = summary.bottleneck;
  json.attribute("microseconds", summary.modelledMicroseconds);
  json.attribute("cycles", timing.cycles);
  json.attribute("mean_clock_ghz", launch.model.clockGhz * timing.clockCycles / timing.cycles);
  json.attribute("bytes_fetched", summary.modelledBytesFetched);
  json.attribute("bytes_from_memory", std::llround(timing.bytesFromMemory));
  json.attributeObject("parameters", [&] {
    for (const NamedParameter &parameter : namedParameters)
      json.attribute(parameter.name, launch.model.*parameter.member);
  });
  json.attribute("bound", llvm::StringRef(bottleneck.launchBound));
  json.attribute("workgroup_bound", llvm::StringRef(bottleneck.workgroupBound));
  json.attributeObject("utilization", [&] { writeFigures(json, bottleneck.utilization); });
  json.attributeObject("workgroup_time", [&] { writeFigures(json, bottleneck.workgroupTime); });
  writeWaveCycles(json, summary.counts.waveCycles);
  json.attributeArray("stalls", [&] {
    for (uint32_t index : summary.stalling)
      json.object([&] { writeStall(json, launch, (*launch.program)[index]); });
  });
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
  json.attributeObject("modelled", [&] { writeModelled(json, launch, summary); });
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

} // namespace mla::sim
