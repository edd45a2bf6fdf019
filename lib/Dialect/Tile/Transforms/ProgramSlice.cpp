#include "ProgramSlice.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::tile;

void ProgramSlice::add(Operation *op) {
  include(op);
  while (!pending.empty())
    include(pending.pop_back_val());
}

void ProgramSlice::include(Operation *op) {
  for (; program->findAncestorOpInBlock(*op) && ops.insert(op).second; op = op->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    llvm::append_range(pending, op->getOperands().drop_back(loop ? loop.getNumResults() : 0));
  }
}

void ProgramSlice::include(Value value) {
  // A carried value is known by the loop's result.
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    value = loop ? loop.getTiedLoopResult(argument) : Value();
  }
  if (!value || !values.insert(value).second)
    return;
  Operation *op = value.getDefiningOp();
  unsigned number = cast<OpResult>(value).getResultNumber();
  include(op);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    pending.push_back(loop.getInitArgs()[number]);
  for (Region &region : op->getRegions())
    pending.push_back(region.front().getTerminator()->getOperand(number));
}

/// Those that go with a result in the slice, or with a `mapping` their clones.
SmallVector<Value> ProgramSlice::pick(Operation *op, ValueRange oneForEachResult,
                                      IRMapping *mapping) const {
  SmallVector<Value> picked;
  for (auto [result, value] : llvm::zip_equal(op->getResults(), oneForEachResult))
    if (values.contains(result))
      picked.push_back(mapping ? mapping->lookupOrDefault(value) : value);
  return picked;
}

void ProgramSlice::cloneControl(OpBuilder &b, Operation *op, IRMapping &mapping) const {
  SmallVector<Value> results = pick(op, op->getResults(), nullptr);
  auto operand = [&](unsigned number) { return mapping.lookupOrDefault(op->getOperand(number)); };
  Operation *clone = nullptr;
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    auto copy = scf::ForOp::create(
        b, op->getLoc(), operand(0), operand(1), operand(2), pick(op, loop.getInitArgs(), &mapping),
        [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());
    mapping.map(loop.getInductionVar(), copy.getInductionVar());
    mapping.map(pick(op, loop.getRegionIterArgs(), nullptr), copy.getRegionIterArgs());
    clone = copy;
  } else {
    clone = scf::IfOp::create(b, op->getLoc(), ValueRange(results).getTypes(), operand(0), true,
                              !op->getRegion(1).empty());
  }
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), clone->getRegions())) {
    if (from.empty())
      continue;
    mapping.map(&from.front(), &to.front());
    auto inside = OpBuilder::atBlockEnd(&to.front());
    cloneBlock(inside, from.front(), mapping);
    scf::YieldOp::create(inside, op->getLoc(),
                         pick(op, from.front().getTerminator()->getOperands(), &mapping));
  }
  mapping.map(results, clone->getResults());
}

void ProgramSlice::cloneBlock(OpBuilder &b, Block &block, IRMapping &mapping) const {
  for (Operation &op : block) {
    if (!ops.contains(&op) || (op.getNumResults() && mapping.contains(op.getResult(0))))
      continue;
    if (op.getNumRegions())
      cloneControl(b, &op, mapping);
    else
      b.clone(op, mapping);
  }
}
