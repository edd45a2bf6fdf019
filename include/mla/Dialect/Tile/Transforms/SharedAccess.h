// How threads reach a shared buffer: which instruction, at which addresses, for how many cycles.

#ifndef MLA_DIALECT_TILE_TRANSFORMS_SHAREDACCESS_H
#define MLA_DIALECT_TILE_TRANSFORMS_SHAREDACCESS_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// A tile's worth of reads or writes of one kind.
struct AccessPlan {
  /// Null for a plain access.
  const TransposingRead *instruction = nullptr;
  bool write = false;
  /// The bits that one instruction gives a thread, in order.
  Bases elements;
  /// Where each thread's run starts, and as `registers` the bits that repeat the instruction.
  Layout addresses;
  unsigned runBits = 0;
};

/// The plain accesses with the longest runs along `minor`, of at most `longestRun` elements.
AccessPlan planPlainAccess(const Layout &layout, unsigned minor, unsigned longestRun,
                           unsigned elementBits);

/// The accesses that move a tile in the fewest instructions.
AccessPlan planAccess(const Target &target, const Layout &layout, const SharedLayout &shared,
                      unsigned elementBits, bool write);

/// The cycles that one wave's accesses take if no banks conflict.
unsigned countLeastCycles(const Target &target, const AccessPlan &plan);

/// The cycles that one wave's accesses take, bank conflicts included.
unsigned countCycles(const Target &target, const AccessPlan &plan, const SharedLayout &shared,
                     unsigned elementBits);

/// Whether a buffer for `tile` fits beside those of `grid`, once the copied ones have become rings.
bool fitsBesideRings(RankedTensorType tile, GridOp grid, const Target &target);

/// The unswizzled layout of a buffer that copies fill.
SharedLayout copyDestination(const Target &target, RankedTensorType tile);

/// Which thread copies which place of the buffer. An instruction fills consecutive bytes in lane
/// order, so a swizzle must be undone on the side of the source. With `byHalf`, half of the waves
/// copy it all, as they did beside the lead waves of release 0.1.0.
Layout copyLayout(CopyAsyncOp copy, const Target &target, bool byHalf = false);

} // namespace mlac::tile

#endif
