//===- Errata.cpp - Code that assembles, but that the chip may get wrong --===//

#include "Checks/Errata.h"

#include <algorithm>

namespace mla::sim {
namespace {

using enum InstructionClass;

/// No wait helps: what sets the fault off is an MFMA of another wave on the same SIMD.
void checkPackedF32(const Instruction &inst, Warnings &errata) {
  unsigned opSel = inst.immediate;
  bool isFma = inst.sources[2].isPresent();
  if (isFma ? (opSel & 0b110) != 0 : opSel == 0b10)
    errata.add(inst, [] {
      return "erratum: the low result can be wrong when op_sel takes the high half of a source "
             "after the first";
    });
}

void checkScaledConversion(const Instruction &inst, Warnings &errata) {
  // The scale is the last source.
  const auto *end = std::ranges::find(inst.sources, false, &Operand::isPresent);
  if (end[-1].isScalar())
    errata.add(inst, [] { return "erratum: the scale must be a VGPR or a constant"; });
}

void checkNarrowingSources(const Instruction &inst, Warnings &errata) {
  if (!inst.sources[0].isVector() || !inst.sources[1].isVector())
    errata.add(inst,
               [] { return "erratum: a conversion to fp8 must take its sources from VGPRs"; });
}

void checkOverlap(const Instruction &mfma, Warnings &errata) {
  constexpr unsigned mostThatMayOverlap = 4;
  const Operand &result = mfma.results[0];
  const Operand &accumulator = mfma.sources[2];
  int distance = std::abs(result.reg - accumulator.reg);
  if (result.count > mostThatMayOverlap && accumulator.isVector() && distance != 0 &&
      distance < result.count)
    errata.add(mfma, [] { return "erratum: the result partly overlaps the accumulator"; });
}

/// The instruction is defined, but a compiler that put it there has taken it for a lane's own.
void checkAllLanesActive(const Instruction &mfma, LaneMask exec, Warnings &errata) {
  if (exec != allLanes)
    errata.add(mfma, [&] {
      return concat("erratum: an MFMA reads and writes all lanes, but EXEC is ", hex(exec));
    });
}

/// A scale is only a prefix to the f8f6f4 opcode.
bool areAlike(const Instruction &first, const Instruction &second) {
  return first.matrix.cycles == second.matrix.cycles &&
         (first.opcode == second.opcode || (first.has(MixedMatrix) && second.has(MixedMatrix)));
}

} // namespace

void ErrataCheck::checkForwarding(const Chip &chip, const Instruction &mfma,
                                  Warnings &errata) const {
  const Operand &accumulator = mfma.sources[2];
  const Product &last = products[accumulator.reg];
  if (!accumulator.isVector() || last.mfma == nullptr || last.mfma->has(SinglePrecisionMatrix) ||
      areAlike(*last.mfma, mfma))
    return;
  unsigned needed = last.mfma->matrix.cycles / 4 + chip.matrixResultDelay - 2;
  if (uint64_t passed = now - last.time; passed < needed)
    errata.add(mfma, [&] {
      return concat("erratum: the accumulator is not forwarded from an MFMA of another kind; it "
                    "needs ",
                    needed, " wait states after ", last.mfma->describe(), ", but has ", passed);
    });
}

void ErrataCheck::checkNarrowing(const Instruction &inst, Warnings &errata) {
  auto readsResult = [&](const RegisterUse &use) {
    unsigned id = numScalarRegisters + narrowed.reg;
    return use.role != Role::Result && use.first <= id && id < use.first + use.count;
  };
  // One that writes the other part reads the register too.
  bool isTooSoon = inst.has(Narrowing) || (inst.kind() == Valu && now == narrowed.time);
  if (isTooSoon && std::ranges::any_of(inst.uses, readsResult))
    errata.add(inst, [&] {
      return concat("erratum: a conversion has just written part of ",
                    inst.nameOf(numScalarRegisters + narrowed.reg),
                    "; a no-op or a write of another VGPR must come between");
    });
  narrowed.pending = inst.kind() != Nop && !inst.results[0].isVector();
}

void ErrataCheck::step(const Chip &chip, const Instruction &inst, LaneMask exec, Warnings &errata) {
  if (inst.has(PackedF32) && chip.has(PackedF32OpSel))
    checkPackedF32(inst, errata);
  if (narrowed.pending)
    checkNarrowing(inst, errata);
  if (inst.has(Narrowing) && chip.has(NarrowingSources))
    checkNarrowingSources(inst, errata);
  if (inst.has(ScaledConversion))
    checkScaledConversion(inst, errata);
  if (inst.kind() == Mfma) {
    checkOverlap(inst, errata);
    checkAllLanesActive(inst, exec, errata);
    checkForwarding(chip, inst, errata);
  }

  now += inst.waitStates;
  if (inst.kind() == Mfma)
    products[inst.results[0].reg] = {.mfma = &inst, .time = now};
  if (inst.has(Narrowing))
    narrowed = {.pending = true, .reg = inst.results[0].reg, .time = now};
}

} // namespace mla::sim
