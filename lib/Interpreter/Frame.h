#ifndef MLA_LIB_INTERPRETER_FRAME_H
#define MLA_LIB_INTERPRETER_FRAME_H

#include "mla/Interpreter/Interpreter.h"

#include "Buffer.h"
#include "Semantics.h"
#include "Tile/SharedTiles.h"

#include <deque>

namespace mlac::eval {

struct Wave;

/// One bit for each lane of a wave.
using LaneMask = uint64_t;

/// The lanes of a mask, lowest first.
SmallVector<unsigned, 64> lanesIn(LaneMask mask);

/// What all frames of a run share.
struct Machine {
  const Options &options;
  /// A memref or a pointer is an index into these.
  std::deque<Buffer> buffers;
};

/// The values of one function. An entry point has one lane, and a kernel those of one wave, which
/// run in lockstep. A value is a flat array in which element e of lane l is number e * lanes + l.
/// Inactive lanes compute too, on whatever they hold, but touch no memory.
class Frame {
public:
  /// Fails if the function has an op or a type that cannot be run. `wave` is null for an entry
  /// point.
  static std::unique_ptr<Frame> create(func::FuncOp function, Machine &machine, Wave *wave);

  LogicalResult execute(Operation *op) { return semantics.find(op)(op, *this); }

  ArrayRef<Bits> get(Value value) const { return values.find(value)->second; }
  /// A scalar integer.
  int64_t getInt(Value value, unsigned lane = 0) const {
    return llvm::SignExtend64(get(value)[lane], widthOf(value.getType()));
  }
  std::vector<double> getReals(Value value) const {
    return FloatCodec::of(value.getType()).decode(get(value));
  }
  Buffer &getBuffer(Value value, unsigned lane = 0) const {
    return machine.buffers[get(value)[lane]];
  }

  /// The storage of a value, to be filled in.
  MutableArrayRef<Bits> define(Value value);
  void set(Value value, ArrayRef<Bits> elements);
  /// Rounds to the value's type.
  void setReals(Value value, ArrayRef<double> elements);
  /// Sets every element of every lane.
  void fill(Value value, Bits bits) { llvm::fill(define(value), bits); }
  /// Sets the active lanes only.
  void merge(Value value, ArrayRef<Bits> elements);

  /// Between one lane's elements of `value` and a little-endian string of them.
  void pack(Value value, unsigned lane, uint8_t *bytes) const;
  void unpack(Value value, unsigned lane, const uint8_t *bytes);

  bool allActive() const { return active == ones(lanes); }
  /// The scalar integer that all active lanes hold. It is an error of `op` if they differ.
  FailureOr<int64_t> getUniform(Operation *op, StringRef name, Value value) const;

  Machine &machine;
  Wave *const wave;
  const unsigned lanes;
  LaneMask active;
  /// The buffers of the running `tile.grid` workgroup.
  SharedTiles tiles;

private:
  Frame(Machine &machine, Wave *wave);
  LogicalResult admit(Operation *op);

  const Semantics &semantics;
  /// Has every value from the start, so that references into it stay valid.
  DenseMap<Value, std::vector<Bits>> values;
};

/// A place in a block and in the loops and branches within it, from which execution can go on.
class Cursor {
public:
  Cursor(Frame &frame, Block &block);

  /// Runs through the next `lane.barrier` and gives it, or to the block's terminator and gives
  /// null.
  FailureOr<Operation *> resume();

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

  Frame &frame;
  SmallVector<Level> levels;
};

/// Runs a block that has no barrier, up to its terminator.
inline LogicalResult runBlock(Frame &frame, Block &block) { return Cursor(frame, block).resume(); }

} // namespace mlac::eval

#endif
