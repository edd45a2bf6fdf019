#include "DotSets.h"

#include "mla/Dialect/Tile/Utils/Slice.h"

using namespace mlac;
using namespace mlac::tile;

DotSets DotSets::of(scf::ForOp loop) {
  DotSets dots;
  for (DotOp dot : loop.getOps<DotOp>()) {
    bool isChained = llvm::any_of(sliceOf(dot.getLhs(), loop.getBody()), llvm::IsaPred<DotOp>);
    (isChained ? dots.chained : dots.first).push_back(dot);
  }
  return dots;
}

bool DotSets::areInOrder() const {
  return !first.empty() && !chained.empty() && first.back()->isBeforeInBlock(chained.front());
}

OpSet tile::dependentsOf(scf::ForOp loop, ArrayRef<Operation *> sources) {
  OpSet found(sources.begin(), sources.end());
  SmallVector<Value> pending;
  for (Operation *source : sources)
    llvm::append_range(pending, source->getResults());
  DenseSet<Value> carried;
  while (!pending.empty()) {
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = loop.getBody()->findAncestorOpInBlock(*use.getOwner());
      if (user != loop.getBody()->getTerminator()) {
        if (found.insert(user).second)
          llvm::append_range(pending, user->getResults());
      } else if (Value next = loop.getRegionIterArg(use.getOperandNumber());
                 carried.insert(next).second) {
        pending.push_back(next);
      }
    }
  }
  return found;
}
