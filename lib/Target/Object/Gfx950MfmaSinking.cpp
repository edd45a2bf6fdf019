// LLVM 22 does not mark the scaled MFMAs as convergent (fixed by llvm-project PR 178627). It then
// sinks one, and what computes its operands, into a branch that only some lanes take, although an
// MFMA reads and writes all lanes.

#include "Gfx950Fixes.h"

#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

/// An opcode's properties cannot be changed. But LLVM moves a vector instruction to another block
/// only because it overlooks its use of EXEC, and it does not overlook a use of half of EXEC.
void mlac::gfx950::pinScaledMfmas(MachineFunction &function) {
  const TargetRegisterInfo *registers = function.getSubtarget().getRegisterInfo();
  for (MachineBasicBlock &block : function)
    for (MachineInstr &mfma : make_filter_range(block, isMfma))
      for (MCPhysReg used : mfma.getDesc().implicit_uses())
        if (!mfma.isConvergent() && StringRef(registers->getName(used)) == "EXEC")
          MachineInstrBuilder(function, mfma)
              .addReg(*registers->subregs(used).begin(), RegState::Implicit);
}
