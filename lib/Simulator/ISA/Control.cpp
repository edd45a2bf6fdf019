//===- Control.cpp - Branches, waits, barriers and modes ------------------===//

#include "ISA/Opcodes.h"

#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/Numbers.h"
#include "Machine/Workgroup.h"

namespace mla::sim {
namespace {

using enum InstructionClass;

void bindNothing(Instruction &, Syntax &) {}
void doNothing(Wave &, const Instruction &) {}

void bindImmediate(Instruction &inst, Syntax &syntax) {
  inst.immediate = syntax.takeOperand().value;
}

void bindBranch(Instruction &inst, Syntax &syntax) {
  inst.target = static_cast<uint16_t>(syntax.takeOperand().value);
}

void defineBranch(OpcodeTable &table, const char *name, bool (*taken)(const Wave &),
                  unsigned traits = 0) {
  table[name] = {.bind = bindBranch,
                 .execute =
                     [taken](Wave &wave, const Instruction &inst) {
                       if (taken(wave))
                         wave.pc = inst.target;
                     },
                 .traits = traits};
}

uint64_t addressAfter(const Wave &wave, const Instruction &inst) {
  return wave.group->dispatch.module.object.base() + inst.address + inst.bytes;
}

void jump(Wave &wave, uint64_t address) {
  const Dispatch &dispatch = wave.group->dispatch;
  std::optional<uint32_t> index = dispatch.program.indexAt(address - dispatch.module.object.base());
  if (!index)
    fail("out of range: no instruction starts at the target ", hex(address));
  wave.pc = *index;
}

void defineJumps(OpcodeTable &table) {
  defineBranch(table, "s_branch", [](const Wave &) { return true; }, Jumps);
  defineBranch(table, "s_cbranch_scc0", [](const Wave &wave) { return !wave.scc; });
  defineBranch(table, "s_cbranch_scc1", [](const Wave &wave) { return wave.scc; });
  defineBranch(
      table, "s_cbranch_vccz", [](const Wave &wave) { return wave.pair(vccRegister) == 0; },
      ReadsVcc);
  defineBranch(
      table, "s_cbranch_vccnz", [](const Wave &wave) { return wave.pair(vccRegister) != 0; },
      ReadsVcc);
  defineBranch(table, "s_cbranch_execz", [](const Wave &wave) { return wave.exec() == 0; });
  defineBranch(table, "s_cbranch_execnz", [](const Wave &wave) { return wave.exec() != 0; });

  table["s_getpc_b64"] = {
      .bind = [](Instruction &inst, Syntax &syntax) { inst.results[0] = syntax.takeOperand(); },
      .execute =
          [](Wave &wave, const Instruction &inst) {
            wave.write(inst.results[0], addressAfter(wave, inst));
          }};
  table["s_setpc_b64"] = {
      .bind = [](Instruction &inst, Syntax &syntax) { inst.sources[0] = syntax.takeOperand(); },
      .execute = [](Wave &wave,
                    const Instruction &inst) { jump(wave, wave.read(inst.sources[0])); },
      .traits = Jumps};
  table["s_swappc_b64"] = {.bind =
                               [](Instruction &inst, Syntax &syntax) {
                                 inst.results[0] = syntax.takeOperand();
                                 inst.sources[0] = syntax.takeOperand();
                               },
                           .execute =
                               [](Wave &wave, const Instruction &inst) {
                                 jump(wave, wave.read(inst.sources[0]));
                                 wave.write(inst.results[0], addressAfter(wave, inst));
                               }};
  table["s_endpgm"] = {.bind = bindNothing,
                       .execute =
                           [](Wave &wave, const Instruction &) {
                             wave.waits.wait(WaitCounts(0));
                             wave.state = Wave::State::Ended;
                           },
                       .traits = Jumps};
  table["s_trap"] = {.bind = bindImmediate,
                     .execute =
                         [](Wave &, const Instruction &inst) {
                           fail("trap: the kernel raised trap ", inst.immediate);
                         },
                     .traits = Jumps};
}

void waitForCounts(Wave &wave, const Instruction &inst) {
  uint64_t before = wave.waits.bytesInFlight();
  wave.waits.wait(WaitCounts(inst.immediate));
  wave.group->counters[inst.index].countWait(before, wave.waits);
  wave.group->lds.settle(wave);
  wave.group->coherence.settle(wave);
}

void defineWaits(OpcodeTable &table) {
  table["s_waitcnt"] = {.bind =
                            [](Instruction &inst, Syntax &syntax) {
                              inst.immediate = syntax.encoding() & 0xffff;
                              for (const char *counter : {"vmcnt", "expcnt", "lgkmcnt"})
                                syntax.take(counter);
                            },
                        .execute = waitForCounts,
                        .kind = Wait};
  table["s_barrier"] = {
      .bind = bindNothing,
      .execute = [](Wave &wave, const Instruction &) { wave.state = Wave::State::AtBarrier; },
      .kind = Barrier};
  table["s_nop"] = {
      .bind = [](Instruction &inst,
                 Syntax &syntax) { inst.waitStates = (syntax.takeOperand().value & 0xf) + 1; },
      .execute = doNothing,
      .kind = Nop};
  table["v_nop"] = {.bind = bindNothing, .execute = doNothing, .kind = Nop};
  // These change only the timing.
  table["s_setprio"] = {.bind = bindImmediate, .execute = doNothing, .traits = SetsPriority};
  table["s_sleep"] = {.bind = bindImmediate, .execute = doNothing};
  for (const char *name : {"s_wakeup", "s_icache_inv"})
    table[name] = {.bind = bindNothing, .execute = doNothing};
}

/// The bits of MODE that a hwreg() operand names.
BitField modeField(uint32_t encoding) {
  unsigned shift = (encoding >> 6) & 31;
  unsigned bits = std::min(((encoding >> 11) & 31) + 1, 32 - shift);
  return {.shift = static_cast<uint8_t>(shift), .bits = static_cast<uint8_t>(bits)};
}

Operand bindModeAccess(Instruction &inst, Syntax &syntax) {
  constexpr uint32_t modeRegister = 1;
  inst.immediate = syntax.encoding() & 0xffff;
  if ((inst.immediate & 63) != modeRegister)
    fail("of the hardware registers, only MODE is implemented");
  syntax.take("hwreg");
  return syntax.takeOperand();
}

void setMode(Wave &wave, const Instruction &inst) {
  BitField field = modeField(inst.immediate);
  auto value = static_cast<uint32_t>(wave.read(inst.sources[0]));
  wave.mode.bits = (wave.mode.bits & ~field.mask()) | ((value << field.shift) & field.mask());
  if (!wave.mode.roundsToNearest())
    fail("unknown instruction: rounding modes other than to nearest even are not implemented");
}

void setVectorSkip(Wave &wave, const Instruction &inst) {
  bool skips = ((wave.read(inst.sources[0]) >> (wave.read(inst.sources[1]) % 32)) & 1) != 0;
  wave.mode.bits = (wave.mode.bits & ~Mode::vectorSkip) | (skips ? Mode::vectorSkip : 0);
}

void defineModes(OpcodeTable &table) {
  for (const char *name : {"s_setreg_b32", "s_setreg_imm32_b32"})
    table[name] = {.bind = [](Instruction &inst,
                              Syntax &syntax) { inst.sources[0] = bindModeAccess(inst, syntax); },
                   .execute = setMode};
  table["s_getreg_b32"] = {
      .bind = [](Instruction &inst,
                 Syntax &syntax) { inst.results[0] = bindModeAccess(inst, syntax); },
      .execute =
          [](Wave &wave, const Instruction &inst) {
            BitField field = modeField(inst.immediate);
            wave.write(inst.results[0], extractBits(wave.mode.bits, field.shift, field.bits));
          }};

  table["s_setvskip"] = {.bind =
                             [](Instruction &inst, Syntax &syntax) {
                               inst.sources[0] = syntax.takeOperand();
                               inst.sources[1] = syntax.takeOperand();
                             },
                         .execute = setVectorSkip};

  table["s_set_gpr_idx_on"] = {.bind =
                                   [](Instruction &inst, Syntax &syntax) {
                                     inst.sources[0] = syntax.takeOperand();
                                     inst.immediate = (syntax.encoding() >> 8) & 0xf;
                                     syntax.take("gpr_idx");
                                   },
                               .execute =
                                   [](Wave &wave, const Instruction &inst) {
                                     uint32_t &m0 = wave.sgprs[m0Register];
                                     m0 = (m0 & ~0xf0ffU) | inst.immediate << 12 |
                                          (wave.read(inst.sources[0]) & 0xff);
                                     wave.indexesVgprs = true;
                                   }};
  table["s_set_gpr_idx_off"] = {
      .bind = bindNothing,
      .execute = [](Wave &wave, const Instruction &) { wave.indexesVgprs = false; }};
}

} // namespace

void defineControl(OpcodeTable &table) {
  defineJumps(table);
  defineWaits(table);
  defineModes(table);
}

} // namespace mla::sim
