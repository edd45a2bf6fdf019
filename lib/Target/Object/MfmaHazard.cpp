// The result of a 64-cycle MFMA may be touched only after 20 wait states. LLVM 22 looks back over
// 19, so it pads every shorter gap, but not one of exactly 19 (fixed by llvm-project PR 222040).

#include "MfmaHazard.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

namespace {
constexpr unsigned kOverlookedGap = 19;

/// AMDGPU's opcodes are not in LLVM's public headers.
StringRef nameOf(const MachineInstr &instruction) {
  return instruction.getMF()->getSubtarget().getInstrInfo()->getName(instruction.getOpcode());
}

/// As LLVM counts them.
unsigned waitStatesOf(const MachineInstr &instruction) {
  if (instruction.isBundle() || instruction.isMetaInstruction() || instruction.isInlineAsm())
    return 0;
  return nameOf(instruction) == "S_NOP" ? instruction.getOperand(0).getImm() + 1 : 1;
}

/// Whether some path from `next` touches `result` after exactly `gap` wait states.
bool touchesAfter(const MachineBasicBlock &block, MachineBasicBlock::const_instr_iterator next,
                  Register result, unsigned gap) {
  const TargetRegisterInfo *registers = block.getParent()->getSubtarget().getRegisterInfo();
  for (const MachineInstr &instruction : make_range(next, block.instr_end())) {
    unsigned states = waitStatesOf(instruction);
    if (states > gap)
      return gap == 0 && (instruction.readsRegister(result, registers) ||
                          instruction.modifiesRegister(result, registers));
    gap -= states;
  }
  return any_of(block.successors(), [&](const MachineBasicBlock *successor) {
    return touchesAfter(*successor, successor->instr_begin(), result, gap);
  });
}

struct MfmaHazardRepair : MachineFunctionPass {
  static inline char id = 0;
  MfmaHazardRepair() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Repair MFMA hazards"; }

  bool runOnMachineFunction(MachineFunction &function) override {
    SmallVector<MachineInstr *> exposed;
    for (MachineBasicBlock &block : function)
      for (MachineInstr &mfma : block.instrs())
        if (nameOf(mfma).contains("32X32X64_F8F6F4") &&
            touchesAfter(block, std::next(mfma.getIterator()), mfma.getOperand(0).getReg(),
                         kOverlookedGap))
          exposed.push_back(&mfma);
    for (MachineInstr *mfma : exposed)
      function.getSubtarget().getInstrInfo()->insertNoop(
          *mfma->getParent(), std::next(MachineBasicBlock::iterator(mfma)));
    return !exposed.empty();
  }
};
} // namespace

void mlac::registerMfmaHazardRepair() {
  static const RegisterTargetPassConfigCallback callback(
      [](TargetMachine &machine, PassManagerBase &, TargetPassConfig *passes) {
        if (machine.getTargetTriple().isAMDGCN())
          passes->insertPass(&PostRAHazardRecognizerID, new MfmaHazardRepair);
      });
}
