// Planning on the device. Items of work lie end to end on a line, and each worker finds its own
// stretch of that line, so no launch decision depends on a length.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_PLAN_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_PLAN_H

#include "mla/Support/Emitter.h"

namespace mlac::mla {

/// Emits the lengths, each at least 1, of a tile of items. Those outside `mask` must not be touched.
using EmitLengths = function_ref<Value(Value items, Value mask)>;

/// One worker's part of the line.
struct Stretch {
  /// From here up to there on the line.
  Value from, to;
  /// The items that it touches, and where the first of them starts on the line.
  Value firstItem, endItem, position;
};

/// Emits the stretch of worker number `worker` of `workers`, on the line of items [begin, end). The
/// stretches differ in length by at most 1, and any empty ones come last.
Stretch emitStretch(Emitter &e, Value begin, Value end, Value worker, Value workers, EmitLengths emitLengths);

} // namespace mlac::mla

#endif
