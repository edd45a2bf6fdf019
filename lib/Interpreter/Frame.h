#ifndef MLA_LIB_INTERPRETER_FRAME_H
#define MLA_LIB_INTERPRETER_FRAME_H

#include "mla/Interpreter/Interpreter.h"

#include "Buffer.h"
#include "Semantics.h"
#include "Tile/SharedTiles.h"

#include <deque>
#include <functional>

namespace mlac {
struct Target;
} // namespace mlac

namespace mlac::eval {

struct Wave;

/// One bit for each lane of a wave.
using LaneMask = uint64_t;

/// The lanes of a mask, lowest first.
SmallVector<unsigned, 64> lanesIn(LaneMask mask);

/// What a `host.tensor_map` describes.
struct TensorMap {
  Buffer &tensor;
  unsigned along, height, bytes;
};

/// What all frames of a run share.
struct Machine {
  const Options &options;
  /// A memref or a pointer to global memory is an index into these.
  std::deque<Buffer> buffers = {};
  /// The buffer that each `tile.view` has made of another.
  DenseMap<std::pair<Operation *, Bits>, Bits> views =
      DenseMap<std::pair<Operation *, Bits>, Bits>();
  /// A tensor map or a pointer to one is an index into these.
  std::vector<TensorMap> tensorMaps = {};
};

/// What holds a wave or a role up after an op.
struct Wait {
  /// Is asked until it says so, and may then finish the op.
  std::function<FailureOr<bool>()> isOver;
  /// Goes on from "waits for".
  std::function<void(Diagnostic &)> describe;
};

/// The values of one function. An entry point has one lane, and a kernel those of one wave, which
/// run in lockstep. A value is a flat array in which element e of lane l is number e * lanes + l.
/// Inactive lanes compute too, on whatever they hold, but touch no memory.
class Frame {
public:
  /// Fails if the function has an op or a type that cannot be run. `target` is null for an entry
  /// point.
  static std::unique_ptr<Frame> create(func::FuncOp function, Machine &machine,
                                       const Target *target);

  LogicalResult execute(Operation *op) { return semantics.find(op)(op, *this); }

  ArrayRef<Bits> get(Value value) const { return values.find(value)->second; }
  /// A scalar integer.
  int64_t getInt(Value value, unsigned lane = 0) const {
    return llvm::SignExtend64(get(value)[lane], widthOf(value.getType()));
  }
  std::vector<double> getReals(Value value) const {
    return NumberCodec::of(value.getType()).decode(get(value));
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
  /// Of the running workgroup; null in an entry point.
  Wave *wave = nullptr;
  const unsigned lanes;
  LaneMask active;
  /// The buffers of the running `tile.grid` workgroup.
  SharedTiles tiles;
  /// An op that waits sets this, and the cursor takes it.
  std::optional<Wait> wait;

private:
  Frame(Machine &machine, const Target *target);
  LogicalResult admit(Operation *op);

  const Semantics &semantics;
  /// Has every value from the start, so that references into it stay valid.
  DenseMap<Value, std::vector<Bits>> values;
};

/// Runs a block up to its terminator, with nothing beside it.
LogicalResult runBlock(Frame &frame, Block &block);

} // namespace mlac::eval

#endif
