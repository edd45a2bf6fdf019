// The cheapest layout of a shared buffer, in the target's model of the banks.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_SWIZZLESEARCH_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_SWIZZLESEARCH_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

struct BufferPlan {
  SharedLayout shared;
  /// Reads that should take another layout, from which a lane exchange leads to their own.
  SmallVector<std::pair<ReadOp, Layout>> exchanged;
};

BufferPlan planBuffer(AllocOp alloc, const Target &target);

} // namespace mlac::tile

#endif
