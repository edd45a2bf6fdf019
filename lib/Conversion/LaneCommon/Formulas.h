// The `math` ops that neither LLVM nor MLIR's own patterns compute well enough.

#ifndef MLA_LIB_CONVERSION_LANECOMMON_FORMULAS_H
#define MLA_LIB_CONVERSION_LANECOMMON_FORMULAS_H

#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::lane {

// Each emits simpler ops for a scalar `op` and gives their result, or null if it has no formula.

/// For the ops that no target should leave to a library.
Value emitCommonFormula(Emitter &e, Operation *op);
/// For the f32 functions of a device library. A `math.log2` among the ops that it emits must be
/// accurate near 1, and is never given a subnormal.
Value emitLibraryFormula(Emitter &e, Operation *op);

} // namespace mlac::lane

#endif
