//===- LdsRaces.cpp - Accesses to LDS whose order nothing ensures ---------===//

#include "Checks/LdsRaces.h"

#include "Error.h"
#include "Machine/Dispatch.h"
#include "Machine/Wave.h"

#include <algorithm>
#include <cstring>

namespace mla::sim {
namespace {

/// Packs a wave and one of its two queues that reach LDS.
unsigned originOf(unsigned wave, Queue queue) {
  return queue == Queue::Lds ? wave : maxWavesPerWorkgroup + wave;
}
unsigned waveOf(unsigned origin) { return origin % maxWavesPerWorkgroup; }
Queue queueOf(unsigned origin) {
  return origin < maxWavesPerWorkgroup ? Queue::Lds : Queue::Memory;
}

} // namespace

LdsRaceCheck::LdsRaceCheck(const Dispatch &dispatch, const BarrierRecord &barriers,
                           std::span<const uint8_t> contents)
    : dispatch(dispatch), barriers(barriers), contents(contents), waves(dispatch.waves()),
      cellShift(dispatch.module.program.has(SubDwordLds) ? 0 : 2) {
  if (!dispatch.checks(MLA_SIM_CHECK_WAITS) && !dispatch.checks(MLA_SIM_CHECK_LDS_RACES))
    return;
  lastWrite.resize((contents.size() >> cellShift) + 1);
  lastReads.resize(lastWrite.size() * waves);
}

void LdsRaceCheck::reset() {
  std::ranges::fill(lastWrite, Write{});
  std::ranges::fill(lastReads, 0);
}

LdsRaceCheck::Horizon LdsRaceCheck::horizonOf(const Wave &wave, Queue queue) const {
  constexpr uint32_t everything = ~0U;
  Horizon horizon;
  horizon.fill(everything);
  if (dispatch.checks(MLA_SIM_CHECK_LDS_RACES))
    for (unsigned other = 0; other < waves; ++other)
      for (Queue theirs : {Queue::Memory, Queue::Lds})
        horizon[originOf(other, theirs)] = barriers.completed(other, theirs);
  for (Queue own : {Queue::Memory, Queue::Lds})
    horizon[originOf(wave.index, own)] = own == queue || !dispatch.checks(MLA_SIM_CHECK_WAITS)
                                             ? everything
                                             : wave.waits.completed(own);
  return horizon;
}

void LdsRaceCheck::read(const Wave &wave, const LdsAccess &access) {
  if (lastWrite.empty())
    return;
  Horizon horizon = horizonOf(wave, Queue::Lds);
  uint32_t number = wave.waits.issued(Queue::Lds);
  uint32_t *reads = &lastReads[wave.index];
  size_t stride = waves;
  unsigned cells = std::max(access.bytes >> cellShift, 1U);
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t first = access.addresses[lane] >> cellShift;
    for (uint32_t cell = first; cell < first + cells; ++cell) {
      Write write = lastWrite[cell];
      if (write.number > horizon[write.origin])
        diagnose(wave, cell, "read", write.origin, write.number,
                 dispatch.module.program[write.instruction].describe());
      reads[cell * stride] = number;
    }
  });
}

void LdsRaceCheck::write(const Wave &wave, const LdsAccess &access, const LaneData *data) {
  if (lastWrite.empty())
    return;
  Queue queue = access.kind == LdsAccess::Kind::FromMemory ? Queue::Memory : Queue::Lds;
  Horizon horizon = horizonOf(wave, queue);
  bool atomic = data == nullptr;
  Write write{.number = wave.waits.issued(queue),
              .instruction = access.inst.index,
              .origin = originOf(wave.index, queue),
              .atomic = atomic ? 1U : 0U};
  unsigned cells = std::max(access.bytes >> cellShift, 1U);
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t address = access.addresses[lane];
    bool changes =
        atomic || std::memcmp(&contents[address], (*data)[lane].data(), access.bytes) != 0;
    uint32_t first = address >> cellShift;
    for (uint32_t cell = first; cell < first + cells; ++cell) {
      if (changes)
        checkOverwrite(wave, horizon, cell, atomic);
      lastWrite[cell] = write;
    }
  });
}

inline void LdsRaceCheck::checkOverwrite(const Wave &wave, const Horizon &horizon, uint32_t cell,
                                         bool atomic) const {
  Write write = lastWrite[cell];
  if (write.number > horizon[write.origin] && (!atomic || write.atomic == 0))
    diagnose(wave, cell, "written", write.origin, write.number,
             dispatch.module.program[write.instruction].describe());
  const uint32_t *reads = &lastReads[size_t{cell} * waves];
  for (unsigned reader = 0; reader < waves; ++reader)
    if (unsigned origin = originOf(reader, Queue::Lds); reads[reader] > horizon[origin])
      diagnose(wave, cell, "written", origin, reads[reader], "a read");
}

void LdsRaceCheck::diagnose(const Wave &wave, uint32_t cell, const char *verb, unsigned origin,
                            uint32_t number, const std::string &earlier) const {
  unsigned other = waveOf(origin);
  Queue queue = queueOf(origin);
  const char *counter = queue == Queue::Lds ? "lgkmcnt" : "vmcnt";
  std::string access = concat("LDS address ", hex(cell << cellShift), " is ", verb);
  if (other == wave.index)
    fail("missing wait: ", access, " while ", earlier, " may still be using it; s_waitcnt ",
         counter, "(", wave.waits.issued(queue) - number, ") would cover it");
  if (number <= barriers.issued(other, queue))
    fail("missing wait: ", access, " while ", earlier, " of wave ", other,
         " may still be using it; that wave reached the last barrier without the ", counter,
         " wait that covers it");
  fail("LDS race: ", access, " with no barrier since ", earlier, " of wave ", other);
}

} // namespace mla::sim
