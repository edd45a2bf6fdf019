// Control flow. The nest of loops and branches is kept as data rather than on the call stack, so
// that a wave can stop at a barrier anywhere.

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Frame.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::eval {

Cursor::Cursor(Frame &frame, Block &block) : frame(frame) {
  enter(block, frame.active, frame.active);
}

void Cursor::enter(Block &block, LaneMask lanes, LaneMask outer, LaneMask waiting) {
  frame.active = lanes;
  levels.push_back({&block, block.begin(), block.without_terminator().end(), outer, waiting});
}

// A loop's results hold the carried values between iterations.
LogicalResult Cursor::startLoop(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  for (unsigned lane : lanesIn(frame.active))
    if (int64_t step = frame.getInt(loop.getStep(), lane); step <= 0)
      return loop.emitOpError() << "step is " << step << ", but must be positive";
  for (auto [result, initial] : llvm::zip(loop.getResults(), loop.getInitArgs()))
    frame.set(result, frame.get(initial));
  frame.set(loop.getInductionVar(), frame.get(loop.getLowerBound()));
  iterate(loop, frame.active, /*first=*/true);
  return success();
}

/// Enters the body with those of the active lanes that have an iteration left.
void Cursor::iterate(Operation *op, LaneMask outer, bool first) {
  auto loop = cast<scf::ForOp>(op);
  unsigned width = widthOf(loop.getStep().getType());
  // Flipping the sign bit turns a signed order into an unsigned one.
  Bits flip = loop.getUnsignedCmp() ? 0 : Bits{1} << (width - 1);
  MutableArrayRef<Bits> counters = frame.define(loop.getInductionVar());
  ArrayRef<Bits> bounds = frame.get(loop.getUpperBound()), steps = frame.get(loop.getStep());
  LaneMask going = 0;
  for (unsigned lane : lanesIn(frame.active)) {
    Bits counter = counters[lane] ^ flip, bound = bounds[lane] ^ flip;
    Bits step = first ? 0 : steps[lane];
    going |= static_cast<LaneMask>(counter < bound && step < bound - counter) << lane;
    counters[lane] = (counters[lane] + step) & ones(width);
  }
  frame.active = outer;
  if (!going)
    return;
  for (auto [argument, result] : llvm::zip(loop.getRegionIterArgs(), loop.getResults()))
    frame.set(argument, frame.get(result));
  enter(*loop.getBody(), going, outer);
}

void Cursor::startBranch(Operation *op) {
  auto branch = cast<scf::IfOp>(op);
  LaneMask taken = 0;
  for (auto [lane, condition] : llvm::enumerate(frame.get(branch.getCondition())))
    taken |= condition << lane;
  taken &= frame.active;
  LaneMask rest = branch.elseBlock() ? frame.active & ~taken : 0;
  if (taken)
    enter(*branch.thenBlock(), taken, frame.active, rest);
  else if (rest)
    enter(*branch.elseBlock(), rest, frame.active);
}

void Cursor::leave() {
  Level level = levels.pop_back_val();
  Operation *parent = level.block->getParentOp();
  for (auto [result, yielded] : llvm::zip(parent->getResults(), level.end->getOperands()))
    frame.merge(result, frame.get(yielded));
  if (isa<scf::ForOp>(parent))
    iterate(parent, level.outer, /*first=*/false);
  else if (level.waiting)
    enter(*cast<scf::IfOp>(parent).elseBlock(), level.waiting, level.outer);
  else
    frame.active = level.outer;
}

FailureOr<Operation *> Cursor::resume() {
  while (true) {
    Level &level = levels.back();
    if (level.next == level.end) {
      if (levels.size() == 1)
        return static_cast<Operation *>(nullptr);
      leave();
      continue;
    }
    Operation *op = &*level.next++;
    if (isa<scf::IfOp>(op))
      startBranch(op);
    else if (failed(isa<scf::ForOp>(op) ? startLoop(op) : frame.execute(op)))
      return failure();
    else if (isa<lane::BarrierOp, lane::PhaseOp>(op))
      return op;
  }
}

} // namespace mlac::eval
