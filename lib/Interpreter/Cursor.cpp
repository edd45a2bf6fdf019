// Control flow. The nest of loops and branches is kept as data rather than on the call stack, so
// that a wave or a role can wait anywhere.

#include "Cursor.h"

#include "Lane/Wave.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::eval {

Cursor::Cursor(Frame &frame, Block &block) : frame(frame) {
  enter(block, frame.active, frame.active);
}

void Cursor::enter(Block &block, LaneMask lanes, LaneMask outer, LaneMask waiting) {
  frame.active = lanes;
  levels.push_back({&block, block.begin(), block.without_terminator().end(), outer, waiting});
}

/// Passes a value into or out of a loop or a branch. That is no use of it, so a sum that is in
/// flight stays so.
void Cursor::carry(Value to, Value from, bool activeOnly) {
  if (activeOnly)
    frame.merge(to, frame.get(from));
  else
    frame.set(to, frame.get(from));
  if (!frame.wave)
    return;
  DenseMap<Value, Epoch> &handedOver = frame.wave->handedOver;
  if (auto found = handedOver.find(from); found != handedOver.end())
    handedOver.insert_or_assign(to, Epoch(found->second));
  else if (!activeOnly || frame.allActive())
    handedOver.erase(to);
}

// A loop's results hold the carried values between iterations.
LogicalResult Cursor::startLoop(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  for (unsigned lane : lanesIn(frame.active))
    if (int64_t step = frame.getInt(loop.getStep(), lane); step <= 0)
      return loop.emitOpError() << "step is " << step << ", but must be positive";
  for (auto [result, initial] : llvm::zip(loop.getResults(), loop.getInitArgs()))
    carry(result, initial, /*activeOnly=*/false);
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
    carry(argument, result, /*activeOnly=*/false);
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
    carry(result, yielded, /*activeOnly=*/true);
  if (isa<scf::ForOp>(parent))
    iterate(parent, level.outer, /*first=*/false);
  else if (level.waiting)
    enter(*cast<scf::IfOp>(parent).elseBlock(), level.waiting, level.outer);
  else
    frame.active = level.outer;
}

LogicalResult Cursor::step(Operation *op) {
  if (isa<scf::ForOp>(op))
    return startLoop(op);
  if (isa<scf::IfOp>(op)) {
    startBranch(op);
    return success();
  }
  if (frame.wave && frame.wave->startedProducts && failed(checkSumsReady(op, *frame.wave)))
    return failure();
  return frame.execute(op);
}

FailureOr<bool> Cursor::resume() {
  if (levels.empty())
    return false;
  if (stop) {
    if (FailureOr<bool> over = wait.isOver(); !over.value_or(false))
      return over;
    stop = nullptr;
  }
  while (true) {
    Level &level = levels.back();
    if (level.next == level.end) {
      if (levels.size() == 1) {
        levels.clear();
        return true;
      }
      leave();
      continue;
    }
    Operation *op = &*level.next++;
    if (failed(step(op)))
      return failure();
    if (frame.wait) {
      wait = *std::exchange(frame.wait, std::nullopt);
      stop = op;
      return true;
    }
  }
}

LogicalResult runUntilBlocked(MutableArrayRef<Cursor> cursors, bool reversed) {
  for (bool moved = true; std::exchange(moved, false);) {
    for (size_t turn = 0; turn < cursors.size(); ++turn) {
      FailureOr<bool> resumed = cursors[reversed ? cursors.size() - 1 - turn : turn].resume();
      if (failed(resumed))
        return failure();
      moved |= *resumed;
    }
  }
  return success();
}

LogicalResult reportDeadlock(ArrayRef<Cursor> cursors, StringRef noun) {
  const Cursor *first = llvm::find_if(cursors, [](const Cursor &other) { return other.getStop(); });
  if (first == cursors.end())
    return success();
  InFlightDiagnostic error = emitError(first->getStop()->getLoc());
  error << "deadlock: no " << noun << " can go on";
  for (auto [number, cursor] : llvm::enumerate(cursors)) {
    if (!cursor.getStop()) {
      error.attachNote() << noun << " " << number << " has ended";
      continue;
    }
    Diagnostic &note = error.attachNote(cursor.getStop()->getLoc());
    note << noun << " " << number << " waits at '" << cursor.getStop()->getName() << "' for ";
    cursor.describeWait(note);
  }
  return error;
}

LogicalResult runBlock(Frame &frame, Block &block) {
  Cursor cursor(frame, block);
  return failed(runUntilBlocked(cursor, /*reversed=*/false)) ? failure()
                                                             : reportDeadlock(cursor, "role");
}

} // namespace mlac::eval
