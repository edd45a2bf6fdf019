// gfx950 can get the low result of v_pk_add_f32, v_pk_mul_f32 and v_pk_fma_f32 wrong if that takes
// the high half of a source after the first (rocMLIR PR 2459). An MFMA of another wave sets the
// fault off, so no wait avoids it. Such an instruction has its first two sources swapped, or else
// becomes one for each half. Doing without packed f32 would cost far more instructions.

#include "Gfx950Fixes.h"

#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;
using namespace mlac::gfx950;

namespace {
/// Each source follows its modifiers, which have these bits. `clamp` follows the sources.
constexpr unsigned kNegate[] = {1, 2}, kTakeHigh[] = {4, 8};

unsigned placeOf(unsigned source) { return 2 + 2 * source; }

bool hasModifier(const MachineInstr &packed, unsigned source, unsigned bit) {
  return packed.getOperand(placeOf(source) - 1).getImm() & bit;
}

/// The first number that `nameOf` gives `name`, which must exist.
template <typename Fn>
unsigned findNumber(StringRef name, Fn nameOf) {
  unsigned number = 1;
  while (nameOf(number) != name)
    ++number;
  return number;
}

/// `operation` is ADD, MUL or FMA.
void split(MachineInstr &packed, StringRef operation, unsigned sources) {
  MachineFunction &function = *packed.getMF();
  MachineRegisterInfo &values = function.getRegInfo();
  const TargetInstrInfo *instructions = function.getSubtarget().getInstrInfo();
  const TargetRegisterInfo *registers = values.getTargetRegisterInfo();
  unsigned single = findNumber(("V_" + operation + "_F32_e64").str(),
                               [&](unsigned opcode) { return instructions->getName(opcode); });
  auto partName = [&](unsigned part) { return registers->getSubRegIndexName(part); };
  const unsigned parts[] = {findNumber("sub0", partName), findNumber("sub1", partName)};
  auto build = [&](unsigned opcode, Register result) {
    return BuildMI(*packed.getParent(), packed, packed.getDebugLoc(), instructions->get(opcode),
                   result);
  };
  auto newVgpr = [&] { return values.createVirtualRegister(getVgprClass(function)); };
  // Going through a VGPR keeps an instruction from reading two SGPRs. Other copies will vanish.
  auto partOf = [&](const MachineOperand &pair, unsigned part) {
    if (!pair.isReg())
      return pair;
    Register copy = newVgpr();
    build(TargetOpcode::COPY, copy)
        .addReg(pair.getReg(), getUndefRegState(pair.isUndef()),
                registers->composeSubRegIndices(pair.getSubReg(), part));
    return MachineOperand::CreateReg(copy, /*isDef=*/false);
  };

  Register results[] = {newVgpr(), newVgpr()};
  for (unsigned half : {0, 1}) {
    SmallVector<MachineOperand> operands;
    for (unsigned source = 0; source < sources; ++source)
      operands.append({MachineOperand::CreateImm(hasModifier(packed, source, kNegate[half])),
                       partOf(packed.getOperand(placeOf(source)),
                              parts[hasModifier(packed, source, kTakeHigh[half])])});
    build(single, results[half])
        .add(operands)
        .add(packed.getOperand(placeOf(sources) - 1))
        .addImm(/*omod=*/0)
        .setMIFlags(packed.getFlags());
  }
  build(TargetOpcode::REG_SEQUENCE, packed.getOperand(0).getReg())
      .addReg(results[0])
      .addImm(parts[0])
      .addReg(results[1])
      .addImm(parts[1]);
  packed.eraseFromParent();
}
} // namespace

void mlac::gfx950::avoidPackedF32Fault(MachineFunction &function) {
  const TargetInstrInfo *instructions = function.getSubtarget().getInstrInfo();
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &packed : make_early_inc_range(block)) {
      StringRef operation = nameOf(packed);
      if (!operation.consume_front("V_PK_") || !operation.consume_back("_F32"))
        continue;
      unsigned sources = operation == "FMA" ? 3 : 2;
      auto takesHigh = [&](unsigned source) {
        return source < sources && hasModifier(packed, source, kTakeHigh[0]);
      };
      if (takesHigh(1) && !takesHigh(0))
        instructions->commuteInstruction(packed, /*NewMI=*/false, placeOf(0), placeOf(1));
      if (takesHigh(1) || takesHigh(2))
        split(packed, operation, sources);
    }
  }
}
