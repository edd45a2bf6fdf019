// The two sets of dots in a loop that makes an operand of one product from the result of another.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_DOTSETS_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_DOTSETS_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {

using OpSet = DenseSet<Operation *>;

/// The dots directly in a loop. A dot of the same iteration makes the lhs of each `chained` one.
struct DotSets {
  SmallVector<Operation *> first, chained;

  static DotSets of(scf::ForOp loop);
  /// Whether there are both kinds, and all the first come first.
  bool areInOrder() const;
};

/// The ops directly in `loop` that are `sources` or follow from them, in any later iteration too.
OpSet dependentsOf(scf::ForOp loop, ArrayRef<Operation *> sources);

} // namespace mlac::tile

#endif
