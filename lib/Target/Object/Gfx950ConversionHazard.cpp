// A conversion to 8 bits or fewer writes part of a register. Before a second one writes another
// part, there must be a no-op or a write of some other VGPR (CDNA4 ISA manual, section 7.3), and
// any other reader needs a wait state (llvm-project PR 140218). LLVM 22 leaves both out after the
// low half of an fp8 word.

#include "Gfx950Fixes.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;
using namespace mlac::gfx950;

namespace {
using Place = MachineBasicBlock::iterator;

bool isNarrowing(const MachineInstr &instruction) {
  StringRef name = nameOf(instruction);
  if (!name.consume_front("V_CVT_"))
    return false;
  for (StringRef variant : {"SCALEF32_", "SR_", "PK_"})
    name.consume_front(variant);
  return name.starts_with("FP8_") || name.starts_with("BF8_") || name.starts_with("FP4_");
}

const TargetRegisterInfo *registersOf(const MachineInstr &instruction) {
  return instruction.getMF()->getSubtarget().getRegisterInfo();
}

bool isVectorAlu(const MachineInstr &instruction) { return nameOf(instruction).starts_with("V_"); }

bool writesVgpr(const MachineInstr &instruction) {
  const TargetRegisterInfo *registers = registersOf(instruction);
  return waitStatesOf(instruction) && any_of(instruction.defs(), [&](const MachineOperand &result) {
           return StringRef(registers->getName(result.getReg())).starts_with("VGPR");
         });
}

/// What uses the result of `conversion` too soon, on any path. May be null.
MachineInstr *findEarlyUse(MachineInstr &conversion) {
  if (!isNarrowing(conversion))
    return nullptr;
  struct Path {
    MachineBasicBlock *block;
    Place next;
    bool isAdjacent;
  };
  SmallVector<Path> paths = {{conversion.getParent(), std::next(Place(conversion)), true}};
  SmallDenseSet<std::pair<MachineBasicBlock *, unsigned>> entered;
  while (!paths.empty()) {
    auto [block, next, isAdjacent] = paths.pop_back_val();
    for (; next != block->end(); ++next) {
      if ((isNarrowing(*next) || (isAdjacent && isVectorAlu(*next))) &&
          next->readsRegister(conversion.getOperand(0).getReg(), registersOf(conversion)))
        return &*next;
      if (writesVgpr(*next) || nameOf(*next) == "S_NOP")
        break;
      isAdjacent &= waitStatesOf(*next) == 0;
    }
    if (next == block->end())
      for (MachineBasicBlock *successor : block->successors())
        if (entered.insert({successor, isAdjacent}).second)
          paths.push_back({successor, successor->begin(), isAdjacent});
  }
  return nullptr;
}

/// Whether two neighbours can trade places, and then keep a pair of conversions apart.
bool canSwap(const MachineInstr &conversion, const MachineInstr &other) {
  auto changesOperandOf = [](const MachineInstr &writer, const MachineInstr &user) {
    return any_of(user.operands(), [&](const MachineOperand &operand) {
      return operand.isReg() && writer.modifiesRegister(operand.getReg(), registersOf(writer));
    });
  };
  return isVectorAlu(other) && writesVgpr(other) && !other.hasUnmodeledSideEffects() &&
         !changesOperandOf(conversion, other) && !changesOperandOf(other, conversion);
}

void moveBefore(MachineInstr &moved, MachineInstr &place) {
  moved.clearKillInfo();
  moved.moveBefore(&place);
}
} // namespace

/// Spares most no-ops, by putting a neighbour between the two conversions.
void mlac::gfx950::interleaveConversions(MachineFunction &function) {
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &first : block) {
      MachineInstr *second = findEarlyUse(first);
      if (!second || second->getParent() != &block || !isNarrowing(*second))
        continue;
      if (Place after = std::next(Place(second)); after != block.end() && canSwap(*second, *after))
        moveBefore(*after, *second);
      else if (Place(first) != block.begin() && canSwap(first, *std::prev(Place(first))))
        moveBefore(first, *std::prev(Place(first)));
    }
  }
}

void mlac::gfx950::padConversions(MachineFunction &function) {
  for (MachineBasicBlock &block : function)
    for (MachineInstr &conversion : block)
      if (findEarlyUse(conversion))
        function.getSubtarget().getInstrInfo()->insertNoops(block, std::next(Place(conversion)), 1);
}
