// Waves and roles as coroutines.

#ifndef MLA_LIB_INTERPRETER_CURSOR_H
#define MLA_LIB_INTERPRETER_CURSOR_H

#include "Frame.h"

namespace mlac::eval {

/// A place in a block and in the loops and branches within it, from which execution can go on.
class Cursor {
public:
  Cursor(Frame &frame, Block &block);

  /// Runs through the next op that waits, or to the block's end. False if it has ended already, or
  /// its last wait is not over.
  FailureOr<bool> resume();

  /// The op whose wait holds it up, or null.
  Operation *getStop() const { return stop; }
  void describeWait(Diagnostic &out) const { wait.describe(out); }

private:
  struct Level {
    Block *block;
    Block::iterator next, end;
    /// The lanes that were active outside, and those that have yet to take an `else`.
    LaneMask outer, waiting;
  };

  void enter(Block &block, LaneMask lanes, LaneMask outer, LaneMask waiting = 0);
  LogicalResult startLoop(Operation *op);
  void iterate(Operation *op, LaneMask outer, bool first);
  void startBranch(Operation *op);
  void leave();
  void carry(Value to, Value from, bool activeOnly);
  LogicalResult step(Operation *op);

  Frame &frame;
  SmallVector<Level> levels;
  Operation *stop = nullptr;
  Wait wait;
};

/// Resumes each cursor in turn, until all have ended or wait for what no other will do.
LogicalResult runUntilBlocked(MutableArrayRef<Cursor> cursors, bool reversed);

/// Fails, and says what each waits for, unless all have ended. `noun` is what one of them runs.
LogicalResult reportDeadlock(ArrayRef<Cursor> cursors, StringRef noun);

} // namespace mlac::eval

#endif
