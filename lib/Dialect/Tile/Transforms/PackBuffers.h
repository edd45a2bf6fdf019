#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_PACKBUFFERS_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_PACKBUFFERS_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// Gives each buffer of `grid` an offset. Reports a grid that needs more than the target has.
LogicalResult packBuffers(GridOp grid, const Target &target);

} // namespace mlac::tile

#endif
