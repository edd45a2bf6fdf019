// Rewrites of a kernel's loops that keep LLVM from wasting gfx950's instructions and registers.

#ifndef MLA_LIB_CONVERSION_LANETOAMDGPU_GFX950LOOPS_H
#define MLA_LIB_CONVERSION_LANETOAMDGPU_GFX950LOOPS_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::lane {

/// A use of `value` that LLVM respects, but that becomes no instruction and no wait.
void pretendToUse(ImplicitLocOpBuilder &b, Value value);

/// A load clears the rest of a byte's register, but LLVM forgets that from one iteration to the
/// next, and masks the byte at each use. So the loop carries such bytes as words.
void widenCarriedBytes(scf::ForOp loop);

/// LLVM hoists all that follows from the thread's number out of the loop around a main loop, and
/// holds it in registers throughout. Where the main loop needs those, each iteration computes it
/// again.
void recomputeAddresses(scf::ForOp outer);

} // namespace mlac::lane

#endif
