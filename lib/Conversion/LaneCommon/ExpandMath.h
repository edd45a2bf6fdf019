#ifndef MLA_LIB_CONVERSION_LANECOMMON_EXPANDMATH_H
#define MLA_LIB_CONVERSION_LANECOMMON_EXPANDMATH_H

#include "mla/Target/Target.h"

#include "mlir/IR/Operation.h"

namespace mlac::lane {

/// Whether `op` is a function that LLVM does not select by itself. After `expandMath` it is on one
/// f32, and is `exp`, `exp2`, `log`, `log2` or a function of the target's device library.
bool isTranscendental(Operation *op);

/// Refuses the `arith` and `math` ops of a kernel that the target cannot compute, and rewrites
/// those that it has no instruction or library function for.
LogicalResult expandMath(Operation *kernel, const Target &target);

} // namespace mlac::lane

#endif
