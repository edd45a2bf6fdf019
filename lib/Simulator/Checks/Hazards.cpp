//===- Hazards.cpp - Wait states that software must provide ---------------===//

#include "Checks/Hazards.h"

#include "Error.h"

#include <algorithm>
#include <utility>

namespace mla::sim {
namespace {

using enum InstructionClass;

bool isVectorAlu(const Instruction &inst) { return inst.kind() == Valu || inst.kind() == Mfma; }

unsigned passes(const Instruction &mfma) { return mfma.matrix.cycles / 4; }

/// Until an MFMA's result is in the register file.
unsigned matrixLatency(const Chip &chip, const Instruction &mfma) {
  return passes(mfma) + (mfma.has(SinglePrecisionMatrix) ? 2 : chip.matrixResultDelay);
}

unsigned afterMatrixWrite(const Chip &chip, const Instruction &writer, const RegisterUse &use) {
  if (use.role != Role::Accumulator)
    return matrixLatency(chip, writer);
  const Operand &result = writer.results[0];
  bool forwarded = use.first == numScalarRegisters + result.reg && use.count == result.count;
  return forwarded ? 0 : matrixLatency(chip, writer) - 2;
}

unsigned afterVectorWrite(const Chip &chip, const Instruction &writer, const Instruction &reader,
                          const RegisterUse &use) {
  if (writer.kind() == Mfma)
    return afterMatrixWrite(chip, writer, use);
  if (writer.kind() != Valu)
    return 0;
  if (writer.has(DotProduct))
    return reader.opcode == writer.opcode && use.role == Role::Accumulator ? 0 : 3;
  if (reader.kind() == Mfma || use.role == Role::Permuted)
    return 2;
  if (reader.kind() != Valu)
    return 0;
  bool movedBits = writer.results[0].field.shift != 0;
  bool slowResult = writer.has(Transcendental) && !reader.has(Transcendental);
  return movedBits || slowResult || reader.has(LaneAccess) ? 1 : 0;
}

unsigned afterScalarWrite(const Instruction &writer, const Instruction &reader,
                          const RegisterUse &use) {
  if (writer.kind() == Salu)
    return use.first == m0Register && reader.memory.toLds ? 1 : 0;
  if (writer.kind() != Valu || use.role == Role::CarryIn)
    return 0;
  if (reader.kind() == Vmem)
    return 5;
  if (!isVectorAlu(reader))
    return 0;
  return use.role == Role::LaneSelect || (reader.has(ReadsVcc) && use.first == vccRegister) ? 4 : 2;
}

/// For the implicit use of EXEC.
unsigned afterExecWrite(const Instruction &writer, const Instruction &reader) {
  if (writer.kind() != Valu)
    return 0;
  if (reader.usesDpp())
    return 5;
  return reader.kind() == Mfma || reader.has(LaneAccess | LaneSwap) ? 4 : 0;
}

/// Before a VALU instruction overwrites what `writer` wrote.
unsigned beforeOverwritingResult(const Chip &chip, const Instruction &writer,
                                 const Instruction &inst) {
  if (writer.kind() == Mfma)
    return matrixLatency(chip, writer);
  return writer.has(DotProduct) && writer.opcode != inst.opcode ? 3 : 0;
}

/// Before a VALU instruction overwrites what `reader` is still reading.
unsigned beforeOverwritingSource(const Instruction &reader) {
  if (reader.kind() == Mfma)
    return reader.has(SinglePrecisionMatrix) ? 0 : passes(reader) - 1;
  // The manual exempts buffer stores with an SGPR offset, but the chip has been seen to need one.
  return reader.sources[3].isScalar() ? 1 : 2;
}

/// If an MFMA's passes write the registers of its result in order: those after the one for `id`.
unsigned passesAfter(const Instruction &mfma, unsigned id) {
  const Operand &result = mfma.results[0];
  unsigned place = id - numScalarRegisters - result.reg;
  return place < result.count ? passes(mfma) - 1 - place * passes(mfma) / result.count : 0;
}

bool isSlowRead(const Instruction &inst, const RegisterUse &use) {
  return (use.role == Role::Accumulator && inst.kind() == Mfma) ||
         (use.role == Role::StoreData && use.count > 2);
}

} // namespace

/// Whether shipped kernels leave out the same wait states. `event` is the earlier instruction's.
bool HazardCheck::isNearMiss(const Chip &chip, const Instruction &inst, const Instruction &earlier,
                             const Event &event, unsigned id, unsigned missing) const {
  constexpr unsigned mostThatStallsHide = 4;
  if (earlier.kind() == Salu)
    return id == m0Register;
  if (earlier.kind() == Mfma)
    return (missing <= mostThatStallsHide && stalls - event.stalls >= 2) ||
           (chip.has(EarlyResultRegister) && missing <= passesAfter(earlier, id));
  bool isPermuted = (inst.usesDpp() && id == numScalarRegisters + inst.sources[0].reg) ||
                    (inst.has(LaneSwap) && id == numScalarRegisters + inst.sources[1].reg);
  return isPermuted && earlier.kind() == Valu && !earlier.has(DotProduct) && missing == 1;
}

void HazardCheck::step(const Instruction &inst, const Program &program, Warnings &nearMisses) {
  const Chip &chip = program.chip();
  stalls += std::exchange(nextInLine, inst.index + 1) != inst.index ? 1 : 0;
  auto require = [&](const Event &event, unsigned id, auto rule) {
    uint64_t passed = now - event.time;
    unsigned needed = passed < longestHazard ? rule(program[event.instruction]) : 0;
    if (passed >= needed)
      return;
    auto describe = [&] {
      return concat("missing wait states: the use of ", inst.nameOf(id), " needs ", needed,
                    " after ", program[event.instruction].describe(), ", but has ", passed);
    };
    if (!isNearMiss(chip, inst, program[event.instruction], event, id, needed - passed))
      fail(describe());
    nearMisses.add(inst, describe);
  };

  require(lastWrite[execRegister], execRegister,
          [&](const Instruction &writer) { return afterExecWrite(writer, inst); });
  for (const RegisterUse &use : inst.uses) {
    for (unsigned id = use.first; id < use.first + use.count; ++id) {
      if (use.role != Role::Result) {
        require(lastWrite[id], id, [&](const Instruction &writer) {
          return id < numScalarRegisters ? afterScalarWrite(writer, inst, use)
                                         : afterVectorWrite(chip, writer, inst, use);
        });
      } else if (inst.kind() == Valu) {
        require(lastWrite[id], id, [&](const Instruction &writer) {
          return beforeOverwritingResult(chip, writer, inst);
        });
        require(lastSlowRead[id], id, beforeOverwritingSource);
      }
    }
  }

  now += inst.waitStates;
  stalls += inst.kind() == Mfma || inst.kind() == Barrier ? 1 : 0;
  Event event{.time = now, .instruction = inst.index, .stalls = stalls};
  for (const RegisterUse &use : inst.uses) {
    if (use.role == Role::Result)
      std::fill_n(&lastWrite[use.first], use.count, event);
    else if (isSlowRead(inst, use))
      std::fill_n(&lastSlowRead[use.first], use.count, event);
  }
}

} // namespace mla::sim
