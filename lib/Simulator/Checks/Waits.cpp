//===- Waits.cpp - Memory operations in flight, and use before the wait ---===//

#include "Checks/Waits.h"

#include "Error.h"

#include <algorithm>

namespace mla::sim {
namespace {

/// In wait states of four cycles.
constexpr uint32_t usualLdsLatency = 16;

/// Whether `inst` is a load that returns after everything already in `queue`.
bool returnsInOrder(const Instruction &inst, Queue queue) {
  return (queue == Queue::Memory && inst.kind() == InstructionClass::Vmem) ||
         (queue == Queue::Lds && inst.kind() == InstructionClass::Lds);
}

} // namespace

void WaitCounters::leaveInFlight(Queue queue, unsigned count) {
  Progress &state = progress[index(queue)];
  if (state.issued - state.completed > count)
    state.completed = state.issued - count;
}

void WaitCounters::issue(Queue queue, const Instruction &inst) {
  // A wave stalls rather than overflow a counter.
  if (queue != Queue::Scalar)
    leaveInFlight(queue, queue == Queue::Memory ? WaitCounts::maxVm : WaitCounts::maxLgkm);
  uint32_t number = ++progress[index(queue)].issued;
  if (queue == Queue::Memory)
    bytesLoadedBy[number % bytesLoadedBy.size()] = loadedBy(number - 1);
  for (const RegisterUse &use : inst.uses)
    if (use.role == Role::Result)
      std::fill_n(&lastLoad[use.first], use.count,
                  Load{.number = number, .instruction = inst.index, .time = now, .queue = queue});
}

void WaitCounters::countLoad(unsigned bytes) {
  latestLoad = issued(Queue::Memory);
  bytesLoadedBy[latestLoad % bytesLoadedBy.size()] += bytes;
}

void WaitCounters::wait(WaitCounts counts) {
  if (counts.vm != WaitCounts::maxVm)
    leaveInFlight(Queue::Memory, counts.vm);
  if (counts.lgkm != WaitCounts::maxLgkm)
    leaveInFlight(Queue::Lds, counts.lgkm);
  if (counts.lgkm == 0)
    leaveInFlight(Queue::Scalar, 0);
}

void WaitCounters::step(const Instruction &inst, const Program &program, Warnings &nearMisses) {
  now += inst.waitStates;
  for (const RegisterUse &use : inst.uses) {
    for (unsigned id = use.first; id < use.first + use.count; ++id) {
      const Load &load = lastLoad[id];
      bool writes = use.role == Role::Result;
      if (load.number <= completed(load.queue) || (writes && returnsInOrder(inst, load.queue)))
        continue;
      unsigned count = load.queue == Queue::Scalar ? 0 : issued(load.queue) - load.number;
      auto describe = [&] {
        return concat(
            "missing wait: ", registerName(id), writes ? " is overwritten" : " is read", " while ",
            program[load.instruction].describe(), " may still be loading it; s_waitcnt ",
            load.queue == Queue::Memory ? "vmcnt(" : "lgkmcnt(", count, ") would cover it");
      };
      // An MFMA reaches the back half of an operand some cycles after the front.
      bool isNextToArrive = inst.kind() == InstructionClass::Mfma &&
                            id >= use.first + use.count / 2U &&
                            load.number == completed(load.queue) + 1;
      if (load.queue != Queue::Lds || (now - load.time < usualLdsLatency && !isNextToArrive))
        fail(describe());
      nearMisses.add(inst, describe);
    }
  }
}

} // namespace mla::sim
