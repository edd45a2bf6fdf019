#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_FENCES_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_FENCES_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// Puts a fenced barrier between each `tile.dot_shared` and the writes and copies that it reads.
/// The grid must have its ordinary barriers already.
void addFences(GridOp grid);

} // namespace mlac::tile

#endif
