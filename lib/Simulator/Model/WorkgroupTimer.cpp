//===- WorkgroupTimer.cpp - Times a workgroup alone on a compute unit -----===//

#include "Model/WorkgroupTimer.h"

#include <algorithm>
#include <cmath>

namespace mla::sim {
namespace {

using enum InstructionClass;

constexpr double issueCycles = 4;
constexpr double portBytesPerCycle = 64;

} // namespace

void Phase::absorb(Phase &other) {
  for (unsigned unit = 0; unit < NumUnits; ++unit)
    busy[unit] += other.busy[unit];
  bytesWritten += other.bytesWritten;
  other = {};
}

void WorkgroupTimer::reset(uint32_t workgroup) {
  for (WaveClock &wave : waves) {
    wave.now = wave.scalarDone = 0;
    wave.priority = 0;
    wave.memory.clear();
    wave.lds.clear();
  }
  simds = {};
  ldsPort = memoryPort = lastReturn = 0;
  firstLoad.reset();
  phases = {};
  timeline.workgroup = workgroup;
  timeline.spans.clear();
}

void WorkgroupTimer::spend(WaveClock &wave, Activity activity, double until) {
  if (until <= wave.now)
    return;
  waveCycles[wave.instruction].of(activity) += std::floor(until) - std::floor(wave.now);
  if (timeline.spans.size() < WaveTimeline::maxSpans)
    timeline.spans.push_back({.start = wave.now,
                              .end = until,
                              .instruction = wave.instruction,
                              .wave = static_cast<uint8_t>(&wave - waves.data()),
                              .activity = activity});
  wave.now = until;
}

void WorkgroupTimer::waitFor(WaveClock &wave, Activity queue, size_t count) {
  std::deque<double> &inFlight = queue == Activity::Lds ? wave.lds : wave.memory;
  double done = 0;
  for (; inFlight.size() > count; inFlight.pop_front())
    done = std::max(done, inFlight.front());
  spend(wave, queue, done);
}

void WorkgroupTimer::advance() {
  while (true) {
    WaveClock *earliest = nullptr;
    for (WaveClock &wave : waves)
      if (wave.next < wave.trace.size() && (earliest == nullptr || wave.goesBefore(*earliest)))
        earliest = &wave;
    if (earliest == nullptr)
      break;
    step(*earliest, simds[(earliest - waves.data()) % simdsPerComputeUnit]);
  }
  for (WaveClock &wave : waves) {
    wave.trace.clear();
    wave.next = 0;
  }
}

void WorkgroupTimer::step(WaveClock &wave, Simd &simd) {
  const auto &[inst, traffic] = wave.trace[wave.next];
  wave.instruction = inst->index;
  wave.isAtBarrier = inst->kind() == Barrier;
  if (inst->kind() == Valu || inst->kind() == Mfma) {
    bool needsMatrixCore = inst->kind() == Mfma || inst->has(PackedF32);
    double ready = std::max(simd.vectorAlu, needsMatrixCore ? simd.matrixCore : 0);
    if (ready > wave.now) {
      spend(wave,
            needsMatrixCore && ready == simd.matrixCore ? Activity::MatrixCore
                                                        : Activity::VectorAlu,
            ready);
      return; // Another wave may get there first.
    }
    issueToVectorAlu(wave, simd, *inst);
  } else if (inst->kind() == Lds) {
    issueToLds(wave, traffic);
  } else if (inst->kind() == Vmem && !inst->has(Uncounted)) {
    issueToMemory(wave, *inst, traffic);
  } else if (inst->kind() == Smem) {
    wave.scalarDone =
        std::max(wave.scalarDone,
                 wave.now + (traffic.bytesMissed != 0 ? model.memoryLatency : model.ldsLatency));
  } else if (inst->has(SetsPriority)) {
    wave.priority = inst->immediate % 4;
  } else if (inst->kind() == Wait) {
    WaitCounts counts(inst->immediate);
    waitFor(wave, Activity::Memory, counts.vm);
    waitFor(wave, Activity::Lds, counts.lgkm);
    spend(wave, Activity::ScalarLoad, counts.lgkm == 0 ? wave.scalarDone : 0);
  }
  spend(wave, Activity::Issue, wave.now + issueCycles * inst->waitStates);
  ++wave.next;
}

void WorkgroupTimer::issueToVectorAlu(WaveClock &wave, Simd &simd, const Instruction &inst) {
  Phase &phase = phases.back();
  double cycles = inst.has(Transcendental) ? chip.transcendentalCycles : issueCycles;
  if (inst.kind() == Mfma) {
    cycles = chip.matrixIssueCycles;
    simd.matrixCore = wave.now + inst.matrix.cycles;
    phase.busy[Phase::MatrixCore] += static_cast<double>(inst.matrix.cycles) / simdsPerComputeUnit;
  }
  simd.vectorAlu = wave.now + cycles;
  phase.busy[Phase::VectorAlu] += cycles / simdsPerComputeUnit;
}

void WorkgroupTimer::issueToLds(WaveClock &wave, Traffic traffic) {
  waitFor(wave, Activity::Lds, WaitCounts::maxLgkm - 1);
  ldsPort = std::max(ldsPort, wave.now) + traffic.ldsCycles;
  wave.lds.push_back(ldsPort + model.ldsLatency);
  phases.back().busy[Phase::LdsPort] += traffic.ldsCycles;
}

void WorkgroupTimer::issueToMemory(WaveClock &wave, const Instruction &inst, Traffic traffic) {
  waitFor(wave, Activity::Memory, WaitCounts::maxVm - 1);
  double memoryBytes = inst.has(Scratch) ? 0 : traffic.bytesMissed + traffic.bytesWritten;
  // By Little's law, a cap on the bytes in flight is a cap on the rate.
  double cycles = std::max((traffic.bytesRead + traffic.bytesWritten) / portBytesPerCycle,
                           memoryBytes * model.memoryLatency / model.maxBytesInFlight);
  memoryPort = std::max(memoryPort, wave.now) + cycles;
  ldsPort += traffic.ldsCycles;

  // An ordinary store is complete when it reaches L2.
  bool isAtomic = traffic.bytesWritten != 0 && inst.results[0].isPresent();
  bool reachesMemory = traffic.bytesMissed != 0 || inst.memory.coherent || isAtomic;
  double done = memoryPort + (reachesMemory ? model.memoryLatency : model.cacheLatency);
  wave.memory.push_back(done);

  Phase &phase = phases.back();
  if (traffic.bytesRead != 0 && !firstLoad) {
    firstLoad = wave.now;
    phases[0].absorb(phase);
  }
  phase.busy[Phase::MemoryPort] += cycles;
  phase.busy[Phase::LdsPort] += traffic.ldsCycles;
  phase.bytesWritten += inst.has(Scratch) ? 0 : traffic.bytesWritten;
  if (traffic.bytesRead != 0) {
    lastReturn = std::max(lastReturn, done);
    phases[1].absorb(phase);
  }
}

double WorkgroupTimer::latest() const {
  return std::ranges::max_element(waves, {}, &WaveClock::now)->now;
}

void WorkgroupTimer::passBarrier() {
  advance();
  double release = latest();
  for (WaveClock &wave : waves)
    if (wave.isAtBarrier)
      spend(wave, Activity::Barrier, release);
}

WorkgroupProfile::Phases WorkgroupTimer::finish() {
  advance();
  for (WaveClock &wave : waves)
    waitFor(wave, Activity::Memory, 0);
  phases[0].cycles = firstLoad.value_or(0);
  phases[1].cycles = lastReturn - phases[0].cycles;
  phases[2].cycles = latest() - lastReturn;
  timeline.cycles = latest();
  longest.keepLonger(timeline);
  return phases;
}

} // namespace mla::sim
