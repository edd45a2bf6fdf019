// Takes f32 scales off the operands of dots, where that leaves narrow operands as they are stored.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_OUTERSCALES_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_OUTERSCALES_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// If `first` starts from zero, the scales along m or n that its whole chain shares go to the sum.
void moveScalesToSum(DotOp first);

/// A scale along k of an rhs [k, n] goes to the lhs, if that may be rounded.
void moveScaleToLhs(DotOp dot);

} // namespace mlac::tile

#endif
