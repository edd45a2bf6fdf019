// LLVM 22 never waits between an MFMA and one that takes its result as the accumulator. The chip
// forwards that only between MFMAs of as many passes (CDNA4 ISA manual, table 38), and by
// llvm-project PR 218363 only between those of one opcode.

#include "Gfx950Fixes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"

using namespace llvm;
using namespace mlac::gfx950;

namespace {
/// What an accumulator that is not forwarded needs beyond the passes of its MFMA.
constexpr unsigned kStatesAfterPasses = 2;

/// LLVM's name goes on in lower case, with the operands' formats and registers.
StringRef opcodeOf(const MachineInstr &mfma) {
  return nameOf(mfma).take_until([](char c) { return isLower(c); });
}

/// On each path from `next`, makes `needed` wait states pass before an MFMA of another kind
/// accumulates onto the result of `mfma`.
void padPaths(const MachineInstr &mfma, MachineBasicBlock &block,
              MachineBasicBlock::instr_iterator next, unsigned needed,
              const TargetSchedModel &model) {
  for (MachineInstr &instruction : make_range(next, block.instr_end())) {
    if (isMfma(instruction) && instruction.getOperand(kAccumulator).isReg() &&
        instruction.getOperand(kAccumulator).getReg() == mfma.getOperand(0).getReg()) {
      if (opcodeOf(instruction) != opcodeOf(mfma) ||
          model.computeInstrLatency(&instruction) != model.computeInstrLatency(&mfma))
        return model.getInstrInfo()->insertNoops(block, &*getBundleStart(instruction.getIterator()),
                                                 needed);
      if (instruction.getOperand(0).getReg() == mfma.getOperand(0).getReg())
        return;
    }
    unsigned states = waitStatesOf(instruction);
    if (states >= needed)
      return;
    needed -= states;
  }
  for (MachineBasicBlock *successor : block.successors())
    padPaths(mfma, *successor, successor->instr_begin(), needed, model);
}
} // namespace

void mlac::gfx950::padMfmaChains(MachineFunction &function) {
  TargetSchedModel model;
  model.init(&function.getSubtarget());
  for (MachineBasicBlock &block : function)
    for (MachineInstr &mfma : make_filter_range(block.instrs(), isMfma))
      padPaths(mfma, block, std::next(mfma.getIterator()),
               model.computeInstrLatency(&mfma) + kStatesAfterPasses, model);
}
