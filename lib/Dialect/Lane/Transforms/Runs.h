// Runs: the stretches of a block within which ops may be put in any order that their operands
// allow.

#ifndef MLA_LIB_DIALECT_LANE_TRANSFORMS_RUNS_H
#define MLA_LIB_DIALECT_LANE_TRANSFORMS_RUNS_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

namespace mlac::lane {

using Run = SmallVector<Operation *>;

/// Whether `op` is a read, or has no effects and no regions.
bool isMovable(Operation *op);

/// The ops of `run`, each as late as it can be while `leaders` keep their order.
Run orderBy(ArrayRef<Operation *> leaders, ArrayRef<Operation *> run);

/// Puts the ops of `run` in that order, and returns it.
Run reorder(ArrayRef<Operation *> leaders, ArrayRef<Operation *> run);

/// Puts each read of `block` `ahead` matrix instructions before its use.
void weave(Block *block, unsigned ahead, const Target &target);

} // namespace mlac::lane

#endif
