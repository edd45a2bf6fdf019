#include "Runs.h"

using namespace mlac;
using namespace mlac::lane;

bool lane::isMovable(Operation *op) {
  return isa<ReadOp>(op) ||
         (isMemoryEffectFree(op) && !op->getNumRegions() && !op->hasTrait<OpTrait::IsTerminator>());
}

/// Appends to `order` those ops of `waiting` that `op` needs, and then `op`.
static void place(Operation *op, DenseSet<Operation *> &waiting, Run &order) {
  if (!waiting.erase(op))
    return;
  for (Value operand : op->getOperands())
    place(operand.getDefiningOp(), waiting, order);
  order.push_back(op);
}

Run lane::orderBy(ArrayRef<Operation *> leaders, ArrayRef<Operation *> run) {
  DenseSet<Operation *> waiting(run.begin(), run.end());
  Run order;
  for (Operation *op : llvm::concat<Operation *const>(leaders, run))
    place(op, waiting, order);
  return order;
}

Run lane::reorder(ArrayRef<Operation *> leaders, ArrayRef<Operation *> run) {
  Operation *end = run.back()->getNextNode();
  Run order = orderBy(leaders, run);
  for (Operation *op : order)
    op->moveBefore(end);
  return order;
}
