#include "Accumulator.h"

#include "mlir/IR/Matchers.h"

using namespace mlac;
using namespace mlac::tile;

bool tile::isZero(Value value) {
  while (auto broadcast = value.getDefiningOp<BroadcastOp>())
    value = broadcast.getSource();
  return matchPattern(value, m_AnyZeroFloat()) || matchPattern(value, m_Zero());
}

SmallVector<DotOp> tile::chainFrom(DotOp first) {
  SmallVector<DotOp> chain = {first};
  while (chain.back()->hasOneUse()) {
    auto next = dyn_cast<DotOp>(*chain.back()->user_begin());
    if (!next || next.getAcc() != chain.back() || next->getBlock() != first->getBlock())
      break;
    chain.push_back(next);
  }
  return chain;
}

std::optional<Accumulator> Accumulator::match(Value before, Value after) {
  auto loop = dyn_cast<scf::ForOp>(after.getParentBlock()->getParentOp());
  if (!loop || !after.hasOneUse() || *after.user_begin() != loop.getBody()->getTerminator())
    return std::nullopt;
  Accumulator found{loop, after.use_begin()->getOperandNumber(), {}};
  while (before.hasOneUse() && before.getDefiningOp<RescaleOp>()) {
    found.rescales.push_back(before.getDefiningOp<RescaleOp>());
    before = found.rescales.back().getSource();
  }
  if (before != loop.getRegionIterArg(found.index) || !before.hasOneUse() ||
      !isZero(loop.getInitArgs()[found.index]))
    return std::nullopt;
  return found;
}

void Accumulator::finishWith(ImplicitLocOpBuilder &b, function_ref<Value(Value)> finish) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(loop);
  Value result = loop.getResult(index);
  SmallVector<OpOperand *> uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  Value finished = finish(result);
  for (OpOperand *use : uses)
    use->set(finished);
}
