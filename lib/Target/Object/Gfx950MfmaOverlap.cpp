// A result of more than four registers must be the MFMA's accumulator or lie apart from it. LLVM 22
// tells its register allocator so for every MFMA but the scaled ones.

#include "Gfx950Fixes.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

/// By now LLVM has chosen, for each MFMA, whether to accumulate in place.
void mlac::gfx950::separateMfmaResults(MachineFunction &function) {
  constexpr unsigned kMostBitsThatMayOverlap = 4 * 32;
  const MachineRegisterInfo &values = function.getRegInfo();
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &mfma : make_filter_range(block, isMfma)) {
      MachineOperand &result = mfma.getOperand(0);
      if (!result.isTied() && mfma.getOperand(kAccumulator).isReg() &&
          values.getTargetRegisterInfo()->getRegSizeInBits(result.getReg(), values) >
              kMostBitsThatMayOverlap)
        result.setIsEarlyClobber();
    }
  }
}
