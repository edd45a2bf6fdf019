// Planning on the device. Items of work lie end to end on a line, and each worker finds its own
// stretch of that line, so no launch decision depends on a length.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_PLAN_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_PLAN_H

#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// Emits the lengths, each at least 1, of a tile of items.
using EmitLengths = function_ref<Value(Value items)>;

/// The workers that share one line, and its number of items.
struct Team {
  Value workers, items;
  /// Moving on to another item costs a worker a refill of its pipeline. So equally long items go in
  /// runs, each to some workers of its own; one of the two counts is 1.
  Value itemsPerRun, workersPerRun;
  /// Whether that keeps enough workers busy.
  Value cutsAtItems;
};

/// Emits host code.
Team formTeam(Emitter &e, Value workers, Value items);

/// One worker's part of the line.
struct Stretch {
  /// From here up to there on the line.
  Value from, to;
  /// The items that it touches, and where the first of them starts on the line.
  Value firstItem, endItem, position;
};

/// Emits the stretch of one worker of a team, whose items start with number `begin`. The workers of
/// an item are consecutive, and their stretches equally long.
Stretch emitStretch(Emitter &e, const Team &team, Value worker, Value begin,
                    EmitLengths emitLengths);

} // namespace mlac::mla

#endif
