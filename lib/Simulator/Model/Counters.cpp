//===- Counters.cpp - What a launch counted -------------------------------===//

#include "Model/Counters.h"

#include "Machine/Dispatch.h"

#include <algorithm>

namespace mla::sim {

void Counters::countWait(uint64_t bytesBefore, const WaitCounters &after) {
  uint64_t bytesAfter = after.bytesInFlight();
  if (bytesAfter == bytesBefore)
    return;
  ++loadWaits;
  drainingWaits += after.hasLoadInFlight() ? 0 : 1;
  bytesBeforeWaits += bytesBefore;
  bytesAfterWaits += bytesAfter;
}

Counters &Counters::operator+=(const Counters &other) {
  for (auto member :
       {&Counters::executed, &Counters::skipped, &Counters::taken, &Counters::bytesRead,
        &Counters::bytesWritten, &Counters::bytesMissed, &Counters::ldsCycles,
        &Counters::ldsConflictCycles, &Counters::loadWaits, &Counters::drainingWaits,
        &Counters::bytesBeforeWaits, &Counters::bytesAfterWaits})
    this->*member += other.*member;
  return *this;
}

unsigned workgroupsPerComputeUnit(const Chip &chip, const Kernel &kernel, unsigned waves,
                                  uint32_t ldsBytes) {
  unsigned wavesPerSimd =
      std::min(maxWavesPerSimd, numVectorRegisters / (kernel.vgprs + kernel.agprs));
  unsigned byRegisters = wavesPerSimd * simdsPerComputeUnit / waves;
  unsigned ldsUnits = (ldsBytes + chip.lds.allocationUnit - 1) / chip.lds.allocationUnit;
  return ldsUnits == 0 ? byRegisters
                       : std::min(byRegisters, chip.lds.bytes / chip.lds.allocationUnit / ldsUnits);
}

LaunchRecord::LaunchRecord(const Dispatch &dispatch)
    : program(&dispatch.program), kernel(&dispatch.kernel), grid(dispatch.grid),
      block(dispatch.block), workgroups(dispatch.workgroups()),
      workgroupsRun(dispatch.workgroupsToRun()), waves(dispatch.waves()),
      ldsBytes(dispatch.ldsBytes), model(dispatch.model), counters(program->size()),
      waveCycles(program->size()) {}

} // namespace mla::sim
