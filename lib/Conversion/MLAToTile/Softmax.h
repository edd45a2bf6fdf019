// The online softmax on tiles. Scores are in base 2 throughout.

#ifndef MLA_LIB_CONVERSION_MLATOTILE_SOFTMAX_H
#define MLA_LIB_CONVERSION_MLATOTILE_SOFTMAX_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// An `!mla.state`: the tiles m [rows], l [rows] and acc [rows, width].
struct State {
  Value m, l, acc;

  static State of(ValueRange values) { return {values[0], values[1], values[2]}; }
  SmallVector<Value> values() const { return {m, l, acc}; }
};

State emitEmptyState(Emitter &e, StateType type);
/// The state whose normalized output is `out` and whose natural log-sum-exp is `lse`. Its m is
/// not yet an integer, which `emitStep` needs and `emitMerge` gives.
State emitStateFrom(Emitter &e, Value out, Value lse);
State emitMerge(Emitter &e, ArrayRef<State> states);
State emitFold(Emitter &e, const State &state);
/// Adds one tile: `scores` is [rows, tokens], -inf where masked, and `values` is [tokens, width].
State emitStep(Emitter &e, const State &state, Value scores, Value values,
               tile::Precision precision);

/// What `mla.finalize` writes. `units` is null unless asked for.
struct Results {
  Value out, lse, units;
};
Results emitResults(Emitter &e, const State &state, Value scale, bool inUnits);

/// The state after `attend`, which has a limit.
State emitAttend(Emitter &e, AttendOp attend, const State &state);

} // namespace mlac::mla

#endif
