// The online softmax on tiles. Scores are in base 2 throughout.

#ifndef MLA_LIB_CONVERSION_MLATOTILE_SOFTMAX_H
#define MLA_LIB_CONVERSION_MLATOTILE_SOFTMAX_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// An `!mla.state`: the tiles m [rows] and l [rows], and a tile of acc for each run that `cutHead`
/// makes of its width.
struct State {
  Value m, l;
  SmallVector<Value, 3> acc;

  static State of(ValueRange values) { return {values[0], values[1], values.drop_front(2)}; }
  SmallVector<Value> values() const {
    return llvm::to_vector(llvm::concat<const Value>(ArrayRef(m), ArrayRef(l), acc));
  }
};

State emitEmptyState(Emitter &e, StateType type);
/// The state whose normalized output is `out` and whose natural log-sum-exp is `lse`. Its m is
/// not yet an integer, which a narrow step needs and `emitMerge` gives.
State emitStateFrom(Emitter &e, ValueRange out, Value lse);
State emitMerge(Emitter &e, ArrayRef<State> states);
State emitFold(Emitter &e, const State &state);

// Each adds one tile: `scores` is [rows, tokens], -inf where masked, and each of `values` is
// [tokens, width].

/// For 16-bit values. The scores are still to be multiplied by `scale`, a positive scalar, unless
/// that is null. With `integral`, m stays an integer, which a narrow step needs. Without, a score
/// that raises m has a power of two as its weight, so a key that dominates its row is not rounded.
State emitStep(Emitter &e, const State &state, Value scores, Value scale, ValueRange values,
               bool inF16, bool integral);
/// For narrow values, whose weights may be rounded to fp8.
State emitNarrowStep(Emitter &e, const State &state, Value scores, ValueRange values,
                     tile::Precision precision);

/// What `mla.finalize` writes. `rowScales` is null unless asked for.
struct Results {
  SmallVector<Value, 3> out;
  Value lse, rowScales;
};
Results emitResults(Emitter &e, const State &state, Value scale, bool scalesRows);

/// The state after `attend`, which has a limit.
State emitAttend(Emitter &e, AttendOp attend, const State &state);

} // namespace mlac::mla

#endif
