//===- Workgroup.cpp - Runs workgroups, one at a time ---------------------===//

#include "Machine/Workgroup.h"

#include "Error.h"
#include "Machine/Transfer.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace mla::sim {
namespace {

/// Bounds the timer's backlog between barriers.
constexpr unsigned roundsPerReplay = 256;

/// Applies s_set_gpr_idx_on: M0 holds an index and the operands that it is added to.
Instruction withIndexedVgprs(Instruction inst, uint32_t m0) {
  auto index = [&](Operand &operand, unsigned enableBit) {
    if (!operand.isVector() || ((m0 >> enableBit) & 1) == 0)
      return;
    unsigned number = operand.reg - (operand.isAgpr ? inst.firstAgpr : 0);
    if (number + operand.count + (m0 & 0xff) > numNamedRegisters)
      fail("out of range: the register index ", m0 & 0xff, " passes the last register");
    operand.reg += m0 & 0xff;
  };
  for (unsigned i = 0; i < inst.sources.size(); ++i)
    index(inst.sources[i], 12 + i % 3);
  index(inst.results[0], 15);
  inst.findUses();
  return inst;
}

} // namespace

Workgroup::Workgroup(const Dispatch &dispatch, SharedWrites &shared)
    : dispatch(dispatch), nearMisses(dispatch.options.strict != 0),
      errata(dispatch.options.strictErrata), lds(dispatch, barriers, nearMisses),
      coherence(dispatch, shared, barriers), counters(dispatch.program.size()),
      timer(dispatch.chip, dispatch.model, dispatch.waves(), dispatch.program.size()),
      waves(dispatch.waves()) {
  for (unsigned i = 0; i < waves.size(); ++i) {
    waves[i].group = this;
    waves[i].index = i;
    waves[i].scratch.resize(size_t{dispatch.kernel.scratchBytesPerLane} * waveSize);
  }
}

void Workgroup::start(Wave &wave) const {
  const Kernel &kernel = dispatch.kernel;
  std::memset(wave.vgprs.data(), poisonByte, (kernel.vgprs + kernel.agprs) * sizeof(Lanes));
  std::memset(wave.sgprs.data(), poisonByte, sizeof wave.sgprs);
  std::ranges::fill(wave.scratch, poisonByte);

  uint32_t *sgpr = std::ranges::copy(dispatch.userSgprs, wave.sgprs.data()).out;
  for (unsigned axis = 0; axis < 3; ++axis)
    if (kernel.wantsWorkgroupId[axis])
      *sgpr++ = coordinates[axis];
  if (kernel.wantsWorkgroupInfo)
    *sgpr = (wave.index == 0 ? 1U << 31 : 0) | wave.index << 20 | dispatch.waves();

  unsigned lanes = std::min(waveSize, dispatch.threads() - wave.index * waveSize);
  wave.setPair(execRegister, allLanes >> (waveSize - lanes));
  for (unsigned lane = 0; lane < lanes; ++lane) {
    unsigned thread = wave.index * waveSize + lane;
    unsigned row = thread / dispatch.block[0];
    wave.vgprs[0][lane] = thread % dispatch.block[0] | (row % dispatch.block[1]) << 10 |
                          (row / dispatch.block[1]) << 20;
  }

  wave.scc = false;
  wave.indexesVgprs = false;
  wave.mode = {kernel.mode};
  wave.state = Wave::State::Running;
  wave.pc = dispatch.program.indexAt(kernel.entry).value_or(0);
  wave.executed = wave.executedAtBarrier = 0;
  wave.waits.reset();
  wave.hazards.reset();
  wave.errata.reset();
}

WorkgroupProfile Workgroup::run(uint32_t id) {
  coordinates = dispatch.coordinates(id);
  barriers = {};
  lds.reset();
  coherence.reset(id);
  timer.reset(id);
  for (Wave &wave : waves)
    start(wave);

  std::vector<unsigned> order(waves.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random(dispatch.options.shuffleSeed * 1'000'003 + id);
  auto any = [&](Wave::State state) {
    return std::ranges::find(waves, state, &Wave::state) != waves.end();
  };
  for (unsigned round = 1; any(Wave::State::Running); ++round) {
    if (dispatch.options.isInterrupted())
      throw Interruption();
    if (dispatch.options.shuffleSeed != 0)
      std::ranges::shuffle(order, random);
    for (unsigned index : order)
      takeTurn(waves[index]);
    if (round % roundsPerReplay == 0)
      timer.advance();
    if (!any(Wave::State::Running) && any(Wave::State::AtBarrier))
      releaseBarrier();
  }
  return {.phases = timer.finish(), .fetches = cache.finish()};
}

void Workgroup::takeTurn(Wave &wave) {
  const Program &program = dispatch.program;
  for (unsigned i = 0; i < instructionsPerTurn && wave.state == Wave::State::Running; ++i) {
    const Instruction &inst = program[wave.pc++];
    if (wave.mode.skipsVectors() && inst.isVector()) {
      ++counters[inst.index].skipped;
      continue;
    }
    try {
      if (wave.indexesVgprs && inst.kind() == InstructionClass::Valu)
        step(wave, withIndexedVgprs(inst, wave.sgprs[m0Register]));
      else
        step(wave, inst);
    } catch (const Error &error) {
      diagnose(wave, inst, error.what());
    }
    counters[inst.index].count(wave.traffic, wave.pc != inst.index + 1);
    timer.record(wave.index, inst, wave.traffic);
  }
}

void Workgroup::checkAllocation(const Instruction &inst) {
  const Kernel &kernel = dispatch.kernel;
  auto describe = [&] {
    return concat("out of range: the kernel's descriptor allocates only ", kernel.vgprs,
                  " VGPRs and ", kernel.agprs, " AGPRs");
  };
  if (inst.registersNeeded > kernel.vgprs + kernel.agprs)
    fail(describe());
  if (inst.vgprsNeeded > kernel.vgprs)
    nearMisses.add(
        inst, [&] { return concat(describe(), ", so v", kernel.vgprs, " is the same as a0"); });
}

void Workgroup::step(Wave &wave, const Instruction &inst) {
  if (++wave.executed > dispatch.options.instructionLimit)
    fail("endless run: the wave is still going after ", dispatch.options.instructionLimit,
         " instructions");
  checkAllocation(inst);
  wave.waits.step(inst, dispatch.program,
                  dispatch.checks(MLA_SIM_CHECK_WAITS) ? &nearMisses : nullptr);
  if (dispatch.checks(MLA_SIM_CHECK_HAZARDS))
    wave.hazards.step(inst, dispatch.program, nearMisses);
  if (dispatch.checks(MLA_SIM_CHECK_ERRATA))
    wave.errata.step(dispatch.chip, inst, wave.exec(), errata);
  wave.traffic = {};
  wave.lateLoads.keep(inst, wave.waits, wave.vgprs);
  wave.lateLoads.exchange(wave.waits, wave.vgprs);
  inst.opcode->execute(wave, inst);
  wave.lateLoads.exchange(wave.waits, wave.vgprs);
}

void Workgroup::releaseBarrier() {
  const Program &program = dispatch.program;
  auto ended = std::ranges::find(waves, Wave::State::Ended, &Wave::state);
  if (ended != waves.end() && dispatch.checks(MLA_SIM_CHECK_BARRIERS)) {
    const Wave &waiting = *std::ranges::find(waves, Wave::State::AtBarrier, &Wave::state);
    diagnose(waiting, program[waiting.pc - 1],
             concat("unreached barrier: wave ", ended->index, " ended with ",
                    program[ended->pc - 1].describe(), " instead of arriving"));
  }
  for (Wave &wave : waves) {
    barriers.arrive(wave.index, wave.waits);
    wave.executedAtBarrier = wave.executed;
    if (wave.state == Wave::State::AtBarrier)
      wave.state = Wave::State::Running;
  }
  lds.passBarrier(waves);
  coherence.passBarrier();
  timer.passBarrier();
}

void Workgroup::diagnose(const Wave &wave, const Instruction &inst,
                         std::string_view problem) const {
  fail("kernel '", dispatch.kernel.name, "', workgroup (", coordinates[0], ", ", coordinates[1],
       ", ", coordinates[2], "), wave ", wave.index, ", ", inst.describe(), ": ", problem);
}

} // namespace mla::sim
