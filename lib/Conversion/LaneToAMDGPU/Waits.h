// A `lane.wait` counts groups of copies, but AMD's wait counts instructions, loads among them.

#ifndef MLA_LIB_CONVERSION_LANETOAMDGPU_WAITS_H
#define MLA_LIB_CONVERSION_LANETOAMDGPU_WAITS_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

namespace mlac::lane {

/// If `load` reads through a window for a later iteration of a loop, the result in which that loop
/// carries its value; else null.
Value carriedResultOf(LoadOp load);

/// The fewest instructions that any path to `wait` issues after the newest group that it waits for.
/// Carried loads are among them, so the caller must keep LLVM from dropping any.
unsigned countYoungerLoads(WaitOp wait);

/// Whether a read or write of shared memory may have come since the barrier or phase before.
bool mayFollowAccess(PhaseOp phase);

} // namespace mlac::lane

#endif
