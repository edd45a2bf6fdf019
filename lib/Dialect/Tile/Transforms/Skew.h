// A loop in two stages, of which the *late* one runs an iteration behind the other.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_SKEW_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_SKEW_H

#include "DotSets.h"

namespace mlac::tile {

/// Replaces `loop` by a prologue, a loop and an epilogue. The new body has all the old ops in the
/// given `order`. No other op may depend on a `late` one.
void skew(scf::ForOp loop, ArrayRef<Operation *> order, const OpSet &late);

} // namespace mlac::tile

#endif
