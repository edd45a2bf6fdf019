// LLVM 22 leaves out wait states in two ways.
//
// - It looks back over 19, but the result of a 64-cycle MFMA needs 20. So it pads every shorter
//   gap, but not one of exactly 19 (fixed by llvm-project PR 222040).
// - It looks back through each block once. Where two paths lead there, it may count the longer.

#include "Gfx950Fixes.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/ScheduleHazardRecognizer.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"

using namespace llvm;
using namespace mlac::gfx950;

namespace {
/// What the result of an MFMA needs beyond its passes (CDNA4 ISA manual, section 7.6).
constexpr unsigned kStatesAfterPasses = 4;

/// On each path from `next`, makes `needed` wait states pass before the result of `mfma` is
/// touched.
void padPaths(const MachineInstr &mfma, MachineBasicBlock &block,
              MachineBasicBlock::instr_iterator next, unsigned needed) {
  const TargetSubtargetInfo &chip = block.getParent()->getSubtarget();
  Register result = mfma.getOperand(0).getReg();
  for (MachineInstr &instruction : make_range(next, block.instr_end())) {
    unsigned states = waitStatesOf(instruction);
    bool touches = states && (instruction.readsRegister(result, chip.getRegisterInfo()) ||
                              instruction.modifiesRegister(result, chip.getRegisterInfo()));
    // Another MFMA needs less, and LLVM has that right within a block.
    bool accumulates = isMfma(instruction) && instruction.getOperand(0).getReg() == result;
    if (touches && accumulates)
      return;
    if (touches && (!isMfma(instruction) || &block != mfma.getParent()))
      return chip.getInstrInfo()->insertNoops(block, &*getBundleStart(instruction.getIterator()),
                                              needed);
    if (states >= needed)
      return;
    needed -= states;
  }
  for (MachineBasicBlock *successor : block.successors())
    padPaths(mfma, *successor, successor->instr_begin(), needed);
}

/// The other hazards are too short to span more than one branch and its join. For them, LLVM looks
/// back from the start of each block once more, along the other path first.
void padOtherPath(MachineFunction &function) {
  constexpr unsigned kLongestOtherHazard = 5;
  const TargetInstrInfo *instructions = function.getSubtarget().getInstrInfo();
  std::unique_ptr<ScheduleHazardRecognizer> recognizer(
      instructions->CreateTargetPostRAHazardRecognizer(function));
  for (MachineBasicBlock &block : function)
    std::reverse(block.pred_begin(), block.pred_end());
  for (MachineBasicBlock &block : function) {
    unsigned passed = 0;
    for (auto next = block.begin(); next != block.end() && passed < kLongestOtherHazard; ++next) {
      instructions->insertNoops(block, next, recognizer->PreEmitNoops(&*next));
      passed += waitStatesOf(*next);
    }
  }
}
} // namespace

void mlac::gfx950::padMfmaResults(MachineFunction &function) {
  TargetSchedModel model;
  model.init(&function.getSubtarget());
  for (MachineBasicBlock &block : function)
    for (MachineInstr &mfma : make_filter_range(block.instrs(), isMfma))
      padPaths(mfma, block, std::next(mfma.getIterator()),
               model.computeInstrLatency(&mfma) + kStatesAfterPasses);
  padOtherPath(function);
}
