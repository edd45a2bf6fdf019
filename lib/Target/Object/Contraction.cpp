#include "Contraction.h"

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

static bool usesEachElementOnce(const Instruction &value) {
  SmallPtrSet<const Value *, 4> taken;
  return value.hasOneUse() || all_of(value.users(), [&](const User *user) {
           return isa<ExtractElementInst>(user) && isa<ConstantInt>(user->getOperand(1)) &&
                  taken.insert(user->getOperand(1)).second;
         });
}

/// Whether each element of `value` has one use, as a term of a sum. Packing and negating it on the
/// way cost no instruction, so they are looked through.
static bool findSums(Instruction &value, SmallVectorImpl<Instruction *> &sums) {
  return usesEachElementOnce(value) && all_of(value.users(), [&](User *user) {
           auto *next = cast<Instruction>(user);
           if (next->getOpcode() != Instruction::FAdd && next->getOpcode() != Instruction::FSub)
             return isa<ExtractElementInst, InsertElementInst, UnaryOperator>(next) &&
                    findSums(*next, sums);
           sums.push_back(next);
           return true;
         });
}

void mlac::allowContraction(Module &module) {
  for (Function &function : module) {
    for (Instruction &product : instructions(function)) {
      SmallVector<Instruction *> sums;
      if (product.getOpcode() != Instruction::FMul || !findSums(product, sums))
        continue;
      product.setHasAllowContract(true);
      for (Instruction *sum : sums)
        sum->setHasAllowContract(true);
    }
  }
}
