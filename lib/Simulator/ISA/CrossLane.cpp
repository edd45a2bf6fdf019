//===- CrossLane.cpp - Moves between lanes --------------------------------===//

#include "ISA/VectorAlu.h"

#include "Decode/Syntax.h"
#include "Error.h"

namespace mla::sim {
namespace {

using enum InstructionClass;

void bindLaneAccess(Instruction &inst, Syntax &syntax) {
  inst.results[0] = syntax.takeOperand();
  inst.sources[0] = syntax.takeOperand();
  if (syntax.operandsLeft() == 0)
    return;
  inst.sources[1] = syntax.takeOperand();
  inst.sources[1].role = Role::LaneSelect;
}

unsigned selectedLane(const Wave &wave, const Instruction &inst) {
  return wave.read(inst.sources[1]) % waveSize;
}

void readLane(Wave &wave, const Instruction &inst) {
  wave.write(inst.results[0], wave.vgprs[inst.sources[0].reg][selectedLane(wave, inst)]);
}

void readFirstLane(Wave &wave, const Instruction &inst) {
  wave.write(inst.results[0],
             wave.vgprs[inst.sources[0].reg][std::countr_zero(wave.exec()) % waveSize]);
}

void writeLane(Wave &wave, const Instruction &inst) {
  wave.vgprs[inst.results[0].reg][selectedLane(wave, inst)] = wave.read(inst.sources[0]);
}

/// Both registers are read and written.
void bindSwap(Instruction &inst, Syntax &syntax) {
  for (unsigned i = 0; i < 2; ++i) {
    inst.sources[i] = inst.results[i] = syntax.takeOperand();
    inst.sources[i].role = inst.has(LaneSwap) ? Role::Permuted : Role::Source;
  }
}

/// The odd runs of `Run` lanes of the first register trade places with the even runs of the second.
template <unsigned Run>
void swapRuns(Wave &wave, const Instruction &inst) {
  if (wave.exec() != allLanes && wave.exec() != 0)
    fail("partial EXEC: what a lane swap does under the mask ", hex(wave.exec()),
         " is not documented");
  Lanes &first = wave.vgprs[inst.results[0].reg];
  Lanes &second = wave.vgprs[inst.results[1].reg];
  for (unsigned start = 0; start < waveSize && wave.exec() != 0; start += 2 * Run)
    std::swap_ranges(&second[start], &second[start + Run], &first[start + Run]);
}

void swapRegisters(Wave &wave, const Instruction &inst) {
  forEachLane(wave.exec(), [&](unsigned lane) {
    std::swap(wave.vgprs[inst.results[0].reg][lane], wave.vgprs[inst.results[1].reg][lane]);
  });
}

uint32_t countBelow(LaneMask mask, unsigned lane) {
  return std::popcount(mask & ((LaneMask{1} << lane) - 1));
}

/// These go through the LDS crossbar without touching its memory.
void finishShuffle(Wave &wave, const Instruction &inst, const Lanes &result) {
  constexpr unsigned crossbarCycles = 2;
  wave.waits.issue(Queue::Lds, inst);
  wave.traffic.ldsCycles = crossbarCycles;
  wave.writeLanes(inst.results[0].reg, result, wave.exec());
}

template <typename Fn>
void gather(Wave &wave, const Instruction &inst, const Operand &data, Fn sourceOf) {
  Lanes result;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    unsigned source = sourceOf(lane);
    result[lane] = hasLane(wave.exec(), source) ? wave.vgprs[data.reg][source] : 0;
  }
  finishShuffle(wave, inst, result);
}

void bindPermute(Instruction &inst, Syntax &syntax) {
  inst.results[0] = syntax.takeOperand();
  inst.sources[0] = syntax.takeOperand();
  inst.sources[1] = syntax.takeOperand();
  inst.immediate = syntax.takeInteger("offset").value_or(0);
}

unsigned addressedLane(const Wave &wave, const Instruction &inst, unsigned lane) {
  return (wave.vgprs[inst.sources[0].reg][lane] + inst.immediate) / 4 % waveSize;
}

void permuteBackward(Wave &wave, const Instruction &inst) {
  gather(wave, inst, inst.sources[1],
         [&](unsigned lane) { return addressedLane(wave, inst, lane); });
}

void permuteForward(Wave &wave, const Instruction &inst) {
  Lanes result{};
  forEachLane(wave.exec(), [&](unsigned lane) {
    result[addressedLane(wave, inst, lane)] = wave.vgprs[inst.sources[1].reg][lane];
  });
  finishShuffle(wave, inst, result);
}

void bindSwizzle(Instruction &inst, Syntax &syntax) {
  inst.results[0] = syntax.takeOperand();
  inst.sources[0] = syntax.takeOperand();
  inst.immediate = syntax.encoding() & 0xffff;
  syntax.take("offset");
  if (inst.immediate >= 0xc000)
    fail("the rotate and FFT swizzles are not implemented");
}

void swizzle(Wave &wave, const Instruction &inst) {
  uint32_t pattern = inst.immediate;
  gather(wave, inst, inst.sources[0], [&](unsigned lane) {
    if ((pattern & 0x8000) != 0)
      return lane / 4 * 4 + ((pattern >> (lane % 4 * 2)) & 3);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  });
}

} // namespace

void defineCrossLane(OpcodeTable &table) {
  table["v_readlane_b32"] = {bindLaneAccess, readLane, Valu, LaneAccess};
  table["v_readfirstlane_b32"] = {bindLaneAccess, readFirstLane, Valu, LaneAccess};
  table["v_writelane_b32"] = {bindLaneAccess, writeLane, Valu, LaneAccess};
  table["v_permlane16_swap_b32"] = {bindSwap, swapRuns<16>, Valu, LaneSwap};
  table["v_permlane32_swap_b32"] = {bindSwap, swapRuns<32>, Valu, LaneSwap};
  table["v_swap_b32"] = {bindSwap, swapRegisters, Valu};
  table["ds_bpermute_b32"] = {bindPermute, permuteBackward, Lds};
  table["ds_permute_b32"] = {bindPermute, permuteForward, Lds};
  table["ds_swizzle_b32"] = {bindSwizzle, swizzle, Lds};
  defineVector(table, "v_mbcnt_lo_u32_b32", [](uint32_t mask, uint32_t base, LaneContext context) {
    return base + countBelow(mask, context.lane);
  });
  defineVector(table, "v_mbcnt_hi_u32_b32", [](uint32_t mask, uint32_t base, LaneContext context) {
    return base + countBelow(LaneMask{mask} << 32, context.lane);
  });
}

} // namespace mla::sim
