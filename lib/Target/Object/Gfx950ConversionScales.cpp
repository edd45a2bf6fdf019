// The scale of v_cvt_scalef32_* is a VGPR or a constant (CDNA4 ISA manual, section 7.3). LLVM 22
// also takes an SGPR, and nothing says what the chip does with one there.

#include "Gfx950Fixes.h"

#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;
using namespace mlac::gfx950;

namespace {
/// The values that conversions take from SGPRs, whether scales or not.
SmallVector<MachineOperand *> findScalarSources(MachineFunction &function) {
  const MachineRegisterInfo &values = function.getRegInfo();
  SmallVector<MachineOperand *> found;
  for (MachineBasicBlock &block : function)
    for (MachineInstr &conversion : block)
      if (nameOf(conversion).starts_with("V_CVT_SCALEF32_"))
        for (MachineOperand &source : conversion.explicit_uses())
          if (source.isReg() && source.getReg().isVirtual() &&
              !values.getTargetRegisterInfo()->isDivergentRegClass(
                  values.getRegClass(source.getReg())))
            found.push_back(&source);
  return found;
}

/// The block before the outermost loop around `use` in which its value is the same, if any. All the
/// lanes that reach the use are active at its end, as they need not be where the value is defined.
MachineBasicBlock *findPreheader(const MachineOperand &use, const MachineLoopInfo &loops) {
  const MachineBasicBlock *block = use.getParent()->getParent();
  const MachineInstr *definition = block->getParent()->getRegInfo().getVRegDef(use.getReg());
  MachineBasicBlock *preheader = nullptr;
  for (MachineLoop *loop = loops.getLoopFor(block);
       loop && definition && !loop->contains(definition) && loop->getLoopPreheader();
       loop = loop->getParentLoop())
    preheader = loop->getLoopPreheader();
  return preheader;
}
} // namespace

void mlac::gfx950::moveScalesToVgprs(MachineFunction &function) {
  SmallVector<MachineOperand *> sources = findScalarSources(function);
  if (sources.empty())
    return;
  MachineDominatorTree dominators(function);
  MachineLoopInfo loops(dominators);
  MachineRegisterInfo &values = function.getRegInfo();
  const MCInstrDesc &opcode = function.getSubtarget().getInstrInfo()->get(TargetOpcode::COPY);
  // By value, its part, the block of the copy, and whether the copy is at the end of that.
  DenseMap<std::tuple<Register, unsigned, MachineBasicBlock *, unsigned>, Register> copies;
  for (MachineOperand *source : sources) {
    MachineInstr *user = source->getParent();
    MachineBasicBlock *preheader = findPreheader(*source, loops);
    MachineBasicBlock *block = preheader ? preheader : user->getParent();
    Register &copy = copies[{source->getReg(), source->getSubReg(), block, preheader != nullptr}];
    if (!copy) {
      copy = values.createVirtualRegister(getVgprClass(function));
      BuildMI(*block, preheader ? block->getFirstTerminator() : MachineBasicBlock::iterator(user),
              user->getDebugLoc(), opcode, copy)
          .addReg(source->getReg(), getUndefRegState(source->isUndef()), source->getSubReg());
      values.clearKillFlags(source->getReg());
    }
    source->ChangeToRegister(copy, /*isDef=*/false);
    source->setSubReg(0);
  }
}
