//===- Lds.cpp - A workgroup's local data share ---------------------------===//

#include "Machine/Lds.h"

#include "Error.h"
#include "Machine/Dispatch.h"
#include "Machine/Transfer.h"
#include "Machine/Workgroup.h"
#include "Model/BankConflicts.h"

#include <algorithm>
#include <utility>

namespace mla::sim {

Lds::Lds(const Dispatch &dispatch, const BarrierRecord &barriers, Warnings &nearMisses)
    : bytes(dispatch.ldsBytes), checksAddresses(dispatch.checks(MLA_SIM_CHECK_ADDRESSES)),
      races(dispatch, barriers, nearMisses, bytes), arrivals(dispatch.waves()) {}

void Lds::reset() {
  if (!std::exchange(touched, false))
    return;
  std::ranges::fill(bytes, poisonByte);
  races.reset();
  for (std::deque<Arrival> &queue : arrivals)
    queue.clear();
}

void Lds::admit(Wave &wave, LdsAccess &access) {
  touched = true;
  settle(wave);
  forEachLane(access.lanes, [&](unsigned lane) {
    uint32_t address = access.addresses[lane];
    if (uint64_t{address} + access.bytes > bytes.size()) {
      if (checksAddresses)
        fail("out of range: lane ", lane, " accesses ", access.bytes, " bytes at LDS address ",
             hex(address), ", but the workgroup has ", bytes.size(), " bytes");
      access.lanes &= ~(LaneMask{1} << lane);
    }
    if ((address & (access.alignment - 1)) != 0 && checksAddresses)
      fail("misaligned access: lane ", lane, " uses LDS address ", hex(address),
           ", which must be a multiple of ", access.alignment);
  });
  LdsCost cost = bankCost(wave.group->dispatch.chip.lds, access);
  wave.traffic.ldsCycles += cost.cycles;
  wave.traffic.ldsConflictCycles += cost.conflictCycles;
}

void Lds::read(Wave &wave, LdsAccess access, LaneData &data) {
  LaneMask requested = access.lanes;
  admit(wave, access);
  races.read(wave, access);
  forEachLane(requested & ~access.lanes, [&](unsigned lane) { data[lane] = {}; });
  forEachLane(access.lanes, [&](unsigned lane) {
    copyBytes(data[lane].data(), &bytes[access.addresses[lane]], access.bytes);
  });
}

void Lds::write(Wave &wave, LdsAccess access, const LaneData &data) {
  admit(wave, access);
  landOverdue(wave);
  races.write(wave, access, &data);
  if (access.kind == LdsAccess::Kind::FromMemory)
    arrivals[wave.index].push_back({wave.waits.issued(Queue::Memory), wave.executed, 0,
                                    access.bytes, access.lanes, access.addresses, data});
  else
    store(access.addresses, access.lanes, access.bytes, data);
}

void Lds::settle(const Wave &wave) {
  std::deque<Arrival> &queue = arrivals[wave.index];
  while (!queue.empty() && queue.front().number <= wave.waits.completed(Queue::Memory))
    land(queue);
}

void Lds::passBarrier(std::span<const Wave> waves) {
  races.passBarrier(waves);
  for (const Wave &wave : waves) {
    settle(wave);
    for (Arrival &arrival : arrivals[wave.index])
      arrival.ageAtBarrier = wave.executed - arrival.issuedAt;
  }
}

void Lds::landOverdue(const Wave &writer) {
  uint64_t sinceBarrier = writer.executed - writer.executedAtBarrier;
  for (std::deque<Arrival> &queue : arrivals)
    while (!queue.empty() && queue.front().ageAtBarrier != 0 &&
           queue.front().ageAtBarrier + sinceBarrier >= overdueInstructions)
      land(queue);
}

void Lds::land(std::deque<Arrival> &queue) {
  const Arrival &arrival = queue.front();
  store(arrival.addresses, arrival.lanes, arrival.bytes, arrival.data);
  queue.pop_front();
}

void Lds::store(const Lanes &addresses, LaneMask lanes, unsigned size, const LaneData &data) {
  forEachLane(lanes,
              [&](unsigned lane) { copyBytes(&bytes[addresses[lane]], data[lane].data(), size); });
}

void Lds::modify(Wave &wave, LdsAccess access,
                 const std::function<void(unsigned, uint8_t *)> &update) {
  admit(wave, access);
  landOverdue(wave);
  races.write(wave, access, nullptr);
  forEachLane(access.lanes, [&](unsigned lane) { update(lane, &bytes[access.addresses[lane]]); });
}

} // namespace mla::sim
