//===- LdsRaces.cpp - Accesses to LDS whose order nothing ensures ---------===//

#include "Checks/LdsRaces.h"

#include "Error.h"
#include "Machine/Dispatch.h"
#include "Machine/Wave.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mla::sim {
namespace {

/// For this long after a barrier, waves are taken to keep pace with each other.
constexpr uint64_t lockstepInstructions = 1024;

unsigned originOf(unsigned wave, Queue queue) {
  return queue == Queue::Lds ? wave : maxWavesPerWorkgroup + wave;
}
unsigned waveOf(unsigned origin) { return origin % maxWavesPerWorkgroup; }
Queue queueOf(unsigned origin) {
  return origin < maxWavesPerWorkgroup ? Queue::Lds : Queue::Memory;
}

} // namespace

LdsRaceCheck::LdsRaceCheck(const Dispatch &dispatch, const BarrierRecord &barriers,
                           NearMisses &nearMisses, std::span<const uint8_t> contents)
    : dispatch(dispatch), barriers(barriers), nearMisses(nearMisses), contents(contents),
      waves(dispatch.waves()), cellShift(dispatch.module.program.has(SubDwordLds) ? 0 : 2) {
  if (!dispatch.checks(MLA_SIM_CHECK_WAITS) && !dispatch.checks(MLA_SIM_CHECK_LDS_RACES))
    return;
  lastWrite.resize((contents.size() >> cellShift) + 1);
  lastReads.resize(lastWrite.size() * waves);
}

void LdsRaceCheck::reset() {
  std::ranges::fill(lastWrite, Operation{});
  std::ranges::fill(lastReads, 0);
  overdue = {};
  lastConflict = {};
  passBarrier();
}

void LdsRaceCheck::passBarrier() {
  for (std::vector<Position> &log : positions)
    log.clear();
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

LdsRaceCheck::Operation LdsRaceCheck::begin(const Wave &wave, const LdsAccess &access) {
  Queue queue = access.kind == LdsAccess::Kind::FromMemory ? Queue::Memory : Queue::Lds;
  Operation operation{.number = wave.waits.issued(queue),
                      .instruction = access.inst.index,
                      .origin = originOf(wave.index, queue),
                      .atomic = access.kind == LdsAccess::Kind::Atomic ? 1U : 0U};
  if (uint64_t position = wave.executed - wave.executedAtBarrier; position < lockstepInstructions)
    positions[operation.origin].push_back({operation.number, static_cast<uint32_t>(position)});
  return operation;
}

void LdsRaceCheck::read(const Wave &wave, const LdsAccess &access) {
  if (lastWrite.empty())
    return;
  Operation read = begin(wave, access);
  Horizon horizon = horizonOf(wave, Queue::Lds);
  uint32_t *reads = &lastReads[wave.index];
  size_t stride = waves;
  unsigned cells = std::max(access.bytes >> cellShift, 1U);
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t first = access.addresses[lane] >> cellShift;
    for (uint32_t cell = first; cell < first + cells; ++cell) {
      if (Operation write = lastWrite[cell]; write.number > horizon[write.origin])
        conflict(wave, cell, read, write, Clash::ReadAfterWrite);
      reads[cell * stride] = read.number;
    }
  });
}

void LdsRaceCheck::write(const Wave &wave, const LdsAccess &access, const LaneData *data) {
  if (lastWrite.empty())
    return;
  Operation write = begin(wave, access);
  Horizon horizon = horizonOf(wave, queueOf(write.origin));
  unsigned cells = std::max(access.bytes >> cellShift, 1U);
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t address = access.addresses[lane];
    uint32_t first = address >> cellShift;
    if (!isOrdered(horizon, first, cells) &&
        (data == nullptr ||
         std::memcmp(&contents[address], (*data)[lane].data(), access.bytes) != 0))
      for (uint32_t cell = first; cell < first + cells; ++cell)
        checkOverwrite(wave, horizon, write, cell);
    std::fill_n(&lastWrite[first], cells, write);
  });
}

bool LdsRaceCheck::isOrdered(const Horizon &horizon, uint32_t firstCell, unsigned cells) const {
  unsigned unordered = 0;
  const uint32_t *reads = &lastReads[size_t{firstCell} * waves];
  for (Operation write : std::span(&lastWrite[firstCell], cells)) {
    unordered |= write.number > horizon[write.origin];
    for (unsigned reader = 0; reader < waves; ++reader)
      unordered |= *reads++ > horizon[originOf(reader, Queue::Lds)];
  }
  return unordered == 0;
}

void LdsRaceCheck::checkOverwrite(const Wave &wave, const Horizon &horizon, Operation write,
                                  uint32_t cell) {
  Operation earlier = lastWrite[cell];
  if (earlier.number > horizon[earlier.origin] && (write.atomic & earlier.atomic) == 0)
    conflict(wave, cell, write, earlier, Clash::WriteAfterWrite);
  for (unsigned reader = 0; reader < waves; ++reader) {
    Operation read{.number = lastReads[size_t{cell} * waves + reader],
                   .origin = originOf(reader, Queue::Lds)};
    if (read.number > horizon[read.origin])
      conflict(wave, cell, write, read, Clash::WriteAfterRead);
  }
}

std::optional<uint32_t> LdsRaceCheck::positionOf(Operation operation) const {
  const std::vector<Position> &log = positions[operation.origin];
  auto entry = std::ranges::lower_bound(log, operation.number, {}, &Position::number);
  return entry != log.end() && entry->number == operation.number
             ? std::optional(entry->instructions)
             : std::nullopt;
}

/// Whether the read comes well before the write, provided that waves leave a barrier together.
bool LdsRaceCheck::outruns(Operation read, Operation write) const {
  std::optional<uint32_t> readAt = positionOf(read);
  std::optional<uint32_t> writeAt = positionOf(write);
  return readAt && writeAt && *readAt + instructionsPerTurn <= *writeAt;
}

bool LdsRaceCheck::isNearMiss(Operation current, Operation earlier, Clash clash) const {
  unsigned other = waveOf(earlier.origin);
  // LDS very likely serves its own instructions in the order they were issued.
  if (queueOf(earlier.origin) == Queue::Lds &&
      (other == waveOf(current.origin) || earlier.number <= barriers.issued(other, Queue::Lds)))
    return true;
  if (clash == Clash::WriteAfterWrite)
    return queueOf(earlier.origin) == Queue::Memory && earlier.number <= overdue[other];
  return clash == Clash::ReadAfterWrite ? outruns(current, earlier) : outruns(earlier, current);
}

void LdsRaceCheck::conflict(const Wave &wave, uint32_t cell, Operation current, Operation earlier,
                            Clash clash) {
  // The cells of one access mostly clash with the same operation.
  if (std::exchange(lastConflict, {current, earlier}) == std::array{current, earlier})
    return;
  const Program &program = dispatch.module.program;
  auto describe = [&] {
    unsigned other = waveOf(earlier.origin);
    Queue queue = queueOf(earlier.origin);
    const char *counter = queue == Queue::Lds ? "lgkmcnt" : "vmcnt";
    std::string access = concat("LDS address ", hex(cell << cellShift),
                                clash == Clash::ReadAfterWrite ? " is read" : " is written");
    std::string cause =
        clash == Clash::WriteAfterRead ? "a read" : program[earlier.instruction].describe();
    if (other == wave.index)
      return concat("missing wait: ", access, " while ", cause,
                    " may still be using it; s_waitcnt ", counter, "(",
                    wave.waits.issued(queue) - earlier.number, ") would cover it");
    if (earlier.number <= barriers.issued(other, queue))
      return concat("missing wait: ", access, " while ", cause, " of wave ", other,
                    " may still be using it; that wave reached the last barrier without the ",
                    counter, " wait that covers it");
    return concat("LDS race: ", access, " with no barrier since ", cause, " of wave ", other);
  };
  if (!isNearMiss(current, earlier, clash))
    fail(describe());
  nearMisses.add(program[current.instruction], describe);
}

} // namespace mla::sim
