// What release 0.1.0 wrote, and the passes no longer do.

#ifndef MLA_DIALECT_TILE_TRANSFORMS_UPGRADE_H
#define MLA_DIALECT_TILE_TRANSFORMS_UPGRADE_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// Outside any role, a layout may be for just the schedule's `lead_waves`. All waves then get a
/// copy of such a tile.
void upgradeLeadLayouts(GridOp grid);

} // namespace mlac::tile

#endif
