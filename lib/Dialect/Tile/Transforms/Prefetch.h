#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_PREFETCH_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_PREFETCH_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {

/// A producer that loads rows has no registers for those of its next iteration, so it has L2 hold
/// them, the list of slots for the rows after those, and the rows of its first iteration while it
/// waits to begin. Any other loop stays as it is.
void prefetchForProducer(mlir::scf::ForOp loop);

} // namespace mlac::tile

#endif
