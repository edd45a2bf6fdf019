// Changes of layout that the lanes of a wave make among themselves, without shared memory.

#ifndef MLA_DIALECT_TILE_TRANSFORMS_LANEEXCHANGE_H
#define MLA_DIALECT_TILE_TRANSFORMS_LANEEXCHANGE_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// A bit of the register number trades its meaning with the bit `distance` of the lane number.
struct LaneExchange {
  unsigned distance;
  /// `toLanes` is zero if the lanes end up with copies.
  Coord toLanes, toRegisters;
};

/// Exchanges move words, so an element must fit one, and masks are not held in any.
bool canExchange(RankedTensorType tile);

/// The layout that an exchange at `distance` turns into `result`, by bringing `bit` to the
/// registers.
Layout beforeExchange(Layout result, Coord bit, unsigned distance);

/// The exchange that carries out `convert`, if the target has one.
std::optional<LaneExchange> findExchange(ConvertLayoutOp convert, const Target &target);

/// The layouts through which exchanges take a tile from `layout` until each thread holds runs of
/// `kAccessBytes` along its last axis. Empty if they cannot, or if it does already.
SmallVector<Layout> exchangeIntoRuns(RankedTensorType tile, Layout layout, const Target &target);

} // namespace mlac::tile

#endif
