// How a `tile.dot` is laid over an instruction and over the waves.

#ifndef MLA_DIALECT_TILE_TRANSFORMS_DOTLAYOUT_H
#define MLA_DIALECT_TILE_TRANSFORMS_DOTLAYOUT_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// The axes of a dot's iteration space.
enum DotAxis : unsigned { M, N, K };

/// One operand of a dot, seen from the iteration space.
struct DotOperand {
  OpOperand *operand;
  RankedTensorType tile;
  /// The atom's layout for it, in the atom's own (m, n, k).
  Layout atomLayout;
  /// From the dot's (m, n, k) to the operand's coordinates.
  std::function<Coord(Coord)> place;
};

/// In the op's order: lhs, rhs, acc, and the two scales if there are any.
std::vector<DotOperand> getDotOperands(DotLike dot, const Atom &atom);

/// Which bit of the dot's iteration space each bit of the atom and of the wave number stands for.
struct DotMapping {
  const Atom *atom;
  /// Zero for the bits of k that are padding.
  DenseMap<Coord, Coord> ofAtom;
  Bases waves;

  Layout layoutFor(const DotOperand &operand) const;
  /// The bits of the iteration space that repeat the instruction. Those of k come last, so that
  /// consecutive instructions are independent.
  Bases findRepeats(DotLike dot) const;
  /// For a swapped atom, that of the buffer of the lhs.
  SwizzleAttr lhsSwizzle(DotLike dot) const;
};

/// Picks the instruction and the mapping. Reports a dot that the target cannot do. If the
/// lhs comes in a layout of its own, the mapping takes it as it is where it can.
FailureOr<DotMapping> chooseDotMapping(DotOp dot, const Target &target,
                                       const std::optional<Layout> &lhsLayout = std::nullopt);

/// Reads the mapping back from the dot's atom and layouts. Reports layouts that follow none.
FailureOr<DotMapping> recoverDotMapping(DotLike dot, const Atom &atom);
/// Likewise, for a dot whose atom must take both operands from registers.
FailureOr<DotMapping> recoverDotMapping(DotOp dot, const Target &target);

/// The mapping of a swapped atom that will be chosen for `dot`, if it fits.
DotMapping mapSwappedAtom(DotOp dot, const Atom &atom, const Target &target);

} // namespace mlac::tile

#endif
