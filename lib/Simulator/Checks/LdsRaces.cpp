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
constexpr int64_t lockstepInstructions = 1024;
/// The positions of at least this many of an origin's latest operations are known.
constexpr size_t rememberedOperations = 1024;

unsigned originOf(unsigned wave, Queue queue) {
  return queue == Queue::Lds ? wave : maxWavesPerWorkgroup + wave;
}
unsigned waveOf(unsigned origin) { return origin % maxWavesPerWorkgroup; }
Queue queueOf(unsigned origin) {
  return origin < maxWavesPerWorkgroup ? Queue::Lds : Queue::Memory;
}

} // namespace

LdsRaceCheck::LdsRaceCheck(const Dispatch &dispatch, const BarrierRecord &barriers,
                           Warnings &nearMisses, std::span<const uint8_t> contents)
    : dispatch(dispatch), barriers(barriers), nearMisses(nearMisses), contents(contents),
      waves(dispatch.waves()) {
  if (dispatch.checks(MLA_SIM_CHECK_WAITS) || dispatch.checks(MLA_SIM_CHECK_LDS_RACES))
    byteCells.resize((contents.size() + 3) / 4);
}

void LdsRaceCheck::reset() {
  std::ranges::fill(byteCells, 0);
  lastWrite.assign(byteCells.size(), {});
  lastReads.assign(byteCells.size() * waves, 0);
  lastConflict = {};
  executedAtBarrier = {};
  for (std::vector<Position> &log : positions)
    log.clear();
}

void LdsRaceCheck::passBarrier(std::span<const Wave> arrived) {
  for (const Wave &wave : arrived) {
    uint64_t passed = wave.executed - std::exchange(executedAtBarrier[wave.index], wave.executed);
    positions[originOf(wave.index, Queue::Lds)].clear();
    std::vector<Position> &loads = positions[originOf(wave.index, Queue::Memory)];
    for (Position &load : loads)
      load.instructions -= static_cast<int64_t>(passed);
    std::erase_if(loads, [&](const Position &load) {
      return load.number <= wave.waits.completed(Queue::Memory);
    });
  }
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
  std::vector<Position> &log = positions[operation.origin];
  if (log.size() == 2 * rememberedOperations)
    log.erase(log.begin(), log.begin() + rememberedOperations);
  log.push_back({operation.number, static_cast<int64_t>(wave.executed - wave.executedAtBarrier)});
  return operation;
}

void LdsRaceCheck::splitDword(uint32_t dword) {
  byteCells[dword] = lastWrite.size();
  Operation write = lastWrite[dword];
  lastWrite.resize(lastWrite.size() + 4, write);
  lastReads.resize(lastWrite.size() * waves);
  for (size_t cell = byteCells[dword]; cell < lastWrite.size(); ++cell)
    std::copy_n(&lastReads[size_t{dword} * waves], waves, &lastReads[cell * waves]);
}

/// Calls `visit` with each cell of the range, and its address.
template <typename Fn>
void LdsRaceCheck::forEachCell(uint32_t address, unsigned bytes, Fn visit) {
  for (uint32_t end = address + bytes; address < end;) {
    uint32_t dword = address / 4;
    if (byteCells[dword] == 0 && (address % 4 != 0 || end - address < 4))
      splitDword(dword);
    bool isWhole = byteCells[dword] == 0;
    visit(isWhole ? dword : byteCells[dword] + address % 4, address);
    address += isWhole ? 4 : 1;
  }
}

void LdsRaceCheck::read(const Wave &wave, const LdsAccess &access) {
  if (byteCells.empty())
    return;
  Operation read = begin(wave, access);
  Horizon horizon = horizonOf(wave, Queue::Lds);
  size_t stride = waves;
  size_t reader = wave.index;
  forEachLane(access.lanes, [&](unsigned lane) {
    forEachCell(access.addresses[lane], access.bytes, [&](uint32_t cell, uint32_t address) {
      if (Operation write = lastWrite[cell]; write.number > horizon[write.origin])
        conflict(wave, address, read, write, Clash::ReadAfterWrite);
      lastReads[cell * stride + reader] = read.number;
    });
  });
}

void LdsRaceCheck::write(const Wave &wave, const LdsAccess &access, const LaneData *data) {
  if (byteCells.empty())
    return;
  Operation write = begin(wave, access);
  Horizon horizon = horizonOf(wave, queueOf(write.origin));
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t start = access.addresses[lane];
    auto changes = [&] {
      return data == nullptr ||
             std::memcmp(&contents[start], (*data)[lane].data(), access.bytes) != 0;
    };
    forEachCell(start, access.bytes, [&](uint32_t cell, uint32_t address) {
      if (!isOrdered(horizon, cell) && changes())
        checkOverwrite(wave, horizon, write, cell, address);
      lastWrite[cell] = write;
    });
  });
}

inline bool LdsRaceCheck::isOrdered(const Horizon &horizon, uint32_t cell) const {
  const uint32_t *reads = &lastReads[size_t{cell} * waves];
  for (unsigned reader = 0; reader < waves; ++reader)
    if (reads[reader] > horizon[originOf(reader, Queue::Lds)])
      return false;
  return lastWrite[cell].number <= horizon[lastWrite[cell].origin];
}

void LdsRaceCheck::checkOverwrite(const Wave &wave, const Horizon &horizon, Operation write,
                                  uint32_t cell, uint32_t address) {
  Operation earlier = lastWrite[cell];
  if (earlier.number > horizon[earlier.origin] && (write.atomic & earlier.atomic) == 0)
    conflict(wave, address, write, earlier, Clash::WriteAfterWrite);
  for (unsigned reader = 0; reader < waves; ++reader) {
    Operation read{.number = lastReads[size_t{cell} * waves + reader],
                   .origin = originOf(reader, Queue::Lds)};
    if (read.number > horizon[read.origin])
      conflict(wave, address, write, read, Clash::WriteAfterRead);
  }
}

std::optional<int64_t> LdsRaceCheck::positionOf(Operation operation) const {
  const std::vector<Position> &log = positions[operation.origin];
  auto entry = std::ranges::lower_bound(log, operation.number, {}, &Position::number);
  return entry != log.end() && entry->number == operation.number
             ? std::optional(entry->instructions)
             : std::nullopt;
}

/// Whether the read comes well before the write, provided that waves leave a barrier together.
bool LdsRaceCheck::outruns(Operation read, Operation write) const {
  std::optional<int64_t> readAt = positionOf(read);
  std::optional<int64_t> writeAt = positionOf(write);
  // A load to LDS has a trip to memory ahead of it.
  int64_t lead = queueOf(write.origin) == Queue::Memory ? 1 : instructionsPerTurn;
  return readAt && writeAt && *readAt < lockstepInstructions && *readAt + lead <= *writeAt;
}

/// Whether a load to LDS from before the last barrier has had time to land before the write.
bool LdsRaceCheck::isOverdue(Operation load, Operation write) const {
  std::optional<int64_t> loadAt = positionOf(load);
  std::optional<int64_t> writeAt = positionOf(write);
  return loadAt && writeAt && *loadAt < 0 && *loadAt + overdueInstructions <= *writeAt;
}

bool LdsRaceCheck::isNearMiss(Operation current, Operation earlier, Clash clash) const {
  unsigned other = waveOf(earlier.origin);
  // LDS very likely serves its own instructions in the order they were issued.
  if (queueOf(earlier.origin) == Queue::Lds &&
      (other == waveOf(current.origin) || earlier.number <= barriers.issued(other, Queue::Lds)))
    return true;
  if (clash == Clash::WriteAfterWrite)
    return queueOf(earlier.origin) == Queue::Memory && isOverdue(earlier, current);
  return clash == Clash::ReadAfterWrite ? outruns(current, earlier) : outruns(earlier, current);
}

void LdsRaceCheck::conflict(const Wave &wave, uint32_t address, Operation current,
                            Operation earlier, Clash clash) {
  // The cells of one access mostly clash with the same operation.
  if (std::exchange(lastConflict, {current, earlier}) == std::array{current, earlier})
    return;
  const Program &program = dispatch.program;
  auto describe = [&] {
    unsigned other = waveOf(earlier.origin);
    Queue queue = queueOf(earlier.origin);
    const char *counter = queue == Queue::Lds ? "lgkmcnt" : "vmcnt";
    std::string access = concat("LDS address ", hex(address),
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
