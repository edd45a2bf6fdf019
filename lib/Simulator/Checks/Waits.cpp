//===- Waits.cpp - Memory operations in flight, and use before the wait ---===//

#include "Checks/Waits.h"

#include "Error.h"

#include <algorithm>

namespace mla::sim {
namespace {

/// In wait states of four cycles.
constexpr uint32_t usualLdsLatency = 16;
constexpr uint32_t usualMemoryLatency = 200;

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
  // A wave stalls rather than overflow a counter, so this one must find room in it.
  if (queue != Queue::Scalar)
    leaveInFlight(queue, (queue == Queue::Memory ? WaitCounts::maxVm : WaitCounts::maxLgkm) - 1);
  uint32_t number = ++progress[index(queue)].issued;
  if (queue == Queue::Memory)
    bytesLoadedBy[number % bytesLoadedBy.size()] = loadedBy(number - 1);
  for (const RegisterUse &use : inst.uses) {
    if (use.role != Role::Result)
      continue;
    for (unsigned id = use.first; id < use.first + use.count; ++id) {
      bool replaces = inst.kind() == InstructionClass::Lds && holdsUnusedRead(id);
      lastLoad[id] = {.number = number,
                      .instruction = inst.index,
                      .time = now,
                      .replaces = replaces ? lastLoad[id].number : 0,
                      .queue = queue,
                      .isUnused = true};
    }
  }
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

void WaitCounters::tick(const Instruction &inst) {
  if (inst.kind() == InstructionClass::Mfma) {
    now = std::max(now, matrixCoreFree);
    matrixCoreFree = now + inst.matrix.cycles / 4;
  }
  now += inst.waitStates;
}

WaitCounters::Landing WaitCounters::predict(const Instruction &inst, const RegisterUse &use,
                                            unsigned id, const Program &program) const {
  const Load &load = lastLoad[id];
  if (load.queue != Queue::Lds) {
    bool isIndex = load.queue == Queue::Memory && program[load.instruction].results[0].count == 1;
    return isIndex && now - load.time >= usualMemoryLatency ? Landing::Before : Landing::Unknown;
  }
  if (now - load.time >= usualLdsLatency)
    return Landing::Before;
  if (inst.kind() != InstructionClass::Mfma)
    return Landing::Unknown;
  // An MFMA reaches the back half of an operand some cycles after the front.
  if (id >= use.first + (use.count + 1U) / 2 && load.number == completed(Queue::Lds) + 1)
    return Landing::Before;
  // What was read for this MFMA, and waited for, is about to be replaced by the next one's.
  bool wantsEarlier =
      use.role == Role::Source && load.replaces != 0 && load.replaces <= completed(Queue::Lds);
  return wantsEarlier ? Landing::After : Landing::Unknown;
}

void WaitCounters::report(const Instruction &inst, const RegisterUse &use, unsigned id,
                          Landing landing, const Program &program, Warnings &nearMisses) const {
  const Load &load = lastLoad[id];
  auto describe = [&] {
    return concat("missing wait: ", inst.nameOf(id),
                  use.role == Role::Result ? " is overwritten" : " is read", " while ",
                  program[load.instruction].describe(), " may still be loading it; s_waitcnt ",
                  load.queue == Queue::Memory ? "vmcnt(" : "lgkmcnt(",
                  load.queue == Queue::Scalar ? 0 : issued(load.queue) - load.number,
                  ") would cover it");
  };
  if (landing == Landing::Unknown)
    fail(describe());
  nearMisses.add(inst, [&] {
    return concat(describe(), "; the result depends on when the load lands, taken here to be ",
                  landing == Landing::Before ? "before" : "after", " this instruction");
  });
}

void WaitCounters::step(const Instruction &inst, const Program &program, Warnings *nearMisses) {
  tick(inst);
  unchanged.clear();
  for (const RegisterUse &use : inst.uses) {
    for (unsigned id = use.first; id < use.first + use.count; ++id) {
      Load &load = lastLoad[id];
      if (use.role == Role::Result && returnsInOrder(inst, load.queue))
        continue;
      Landing landing = Landing::Before;
      if (load.number > completed(load.queue)) {
        landing = predict(inst, use, id, program);
        if (nearMisses != nullptr)
          report(inst, use, id, landing, program, *nearMisses);
      }
      if (landing != Landing::After)
        load.isUnused = false;
      else if (std::ranges::count(unchanged, id - numScalarRegisters) == 0)
        unchanged.push_back(id - numScalarRegisters);
    }
  }
}

} // namespace mla::sim
