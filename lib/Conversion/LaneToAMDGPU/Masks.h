// The masks of a staggered loop, which has no registers to spare, and in which each half of the
// workgroup waits while the other masks.

#ifndef MLA_LIB_CONVERSION_LANETOAMDGPU_MASKS_H
#define MLA_LIB_CONVERSION_LANETOAMDGPU_MASKS_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::lane {

/// A mask compares each element's place, which is the thread's plus a constant, with a bound. LLVM
/// would hold all those sums in registers, so the thread's place moves to the bound's side. A wave
/// whose places are all below an upper bound then skips the comparisons.
void simplifyMasks(scf::ForOp loop);

} // namespace mlac::lane

#endif
