// The masks of code that has no registers to spare.

#ifndef MLA_CONVERSION_LANECOMMON_MASKS_H
#define MLA_CONVERSION_LANECOMMON_MASKS_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

namespace mlac::lane {

/// Gives an i32 of which every bit is that one of `word`.
using SpreadBit =
    llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::Value word, int64_t bit)>;

/// A mask compares each element's place, which is the thread's plus a constant, with a bound. LLVM
/// would hold all those sums in registers, so the thread's place moves to the bound's side. With
/// `spreadBit`, a wave whose places are all below an upper bound branches over that mask, and the
/// others apply it bit by bit.
void simplifyMasks(Operation *root, SpreadBit spreadBit = {});

} // namespace mlac::lane

#endif
