// The masks of code that has no registers to spare.

#ifndef MLA_CONVERSION_LANECOMMON_MASKS_H
#define MLA_CONVERSION_LANECOMMON_MASKS_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

namespace mlac::lane {

/// A mask compares each element's place, which is the thread's plus a constant, with a bound. LLVM
/// would hold all those sums in registers, so the thread's place moves to the bound's side. With
/// `skips`, a wave whose places are all below an upper bound branches over the comparisons.
void simplifyMasks(Operation *root, bool skips);

} // namespace mlac::lane

#endif
