// The online softmax on tiles. m is a natural logarithm, as scores are. Only differences are
// brought into base 2, so that every finite score has room and equal scores have equal weights.

#ifndef MLA_LIB_CONVERSION_MLATOTILE_SOFTMAX_H
#define MLA_LIB_CONVERSION_MLATOTILE_SOFTMAX_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// An `!mla.state`: the tiles m [rows] and l [rows], and a tile of acc for each run of `cutState`.
struct State {
  Value m, l;
  SmallVector<Value, 3> acc;

  static State of(ValueRange values) { return {values[0], values[1], values.drop_front(2)}; }
  SmallVector<Value> values() const {
    return llvm::to_vector(llvm::concat<const Value>(ArrayRef(m), ArrayRef(l), acc));
  }
};

/// The channels of each tile of acc, for a state that is made or used at `op`.
SmallVector<Channels> cutState(StateType type, Operation *op);

State emitEmptyState(Emitter &e, InitOp op);
/// The state whose normalized output is `out`. Its m may be -inf, which only `emitMerge` takes.
State emitStateFrom(Emitter &e, ArrayRef<Value> out, Value m, Value l);
State emitMerge(Emitter &e, ArrayRef<State> states);
State emitFold(Emitter &e, const State &state);

/// The state with one more key for each row, whose score is in `sinks` and whose value is 0.
State emitSinks(Emitter &e, const State &state, Value sinks);

/// One tile's scores: `products`, which is [rows, tokens] and -inf where masked, times `scale`, a
/// scalar for which `isUsualScale` holds.
struct Scores {
  Value products, scale;
  /// The scores of a row that lie this far apart are in one thread, if a matrix instruction made
  /// them.
  int64_t parts;
};
Value isUsualScale(Emitter &e, Value scale);

// Each adds one tile, and each of `values` is [tokens, width]. A score that raises m has a power of
// two as its weight, so a key that dominates its row is not rounded.

/// The type that weights are rounded to as they are.
enum class Weights : uint8_t { bf16, f16, fp8, fp8Fnuz };
inline bool isFp8(Weights type) { return type >= Weights::fp8; }

/// A sum `inParts` lets a loop put off the shuffles that finish it.
State emitStep(Emitter &e, const State &state, Scores scores, ValueRange values, Weights type,
               bool inParts);
/// The same for 16 bits, and waves that are too few to hide the search for a maximum. It takes the
/// weights under the old m, and only looks for a new one, and takes them again, if their sum is too
/// large.
State emitSpeculativeStep(Emitter &e, const State &state, Scores scores, ValueRange values,
                          Weights type);
/// Between those two: each thread holds its own highest scores against the old m, and a wave
/// exchanges them only if one is too high. It needs no more registers than `emitStep`.
State emitLazyStep(Emitter &e, const State &state, Scores scores, ValueRange values, Weights type);
/// For narrow values, whose weights may be rounded to fp8.
State emitNarrowStep(Emitter &e, const State &state, Scores scores, ValueRange values,
                     tile::Precision precision);
/// The same with one 8-bit term and one instruction less a score. `sumsByDot` saves another, by
/// adding up the rounded weights in a product.
State emitFastStep(Emitter &e, const State &state, Scores scores, ValueRange values,
                   bool sumsByDot);

/// The `out` of `mla.finalize`. `rowScales` is null unless asked for.
struct Output {
  SmallVector<Value, 3> parts;
  Value rowScales;
};
Output emitOutput(Emitter &e, const State &state, Value scale, bool scalesRows);
Value emitLse(Emitter &e, const State &state);

/// The state after `attend`, which has a limit.
State emitAttend(Emitter &e, AttendOp attend, const State &state);

} // namespace mlac::mla

#endif
