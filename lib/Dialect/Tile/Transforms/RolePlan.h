// Who does what in a specialized grid, and what passes between them.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_ROLEPLAN_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_ROLEPLAN_H

#include "DotSets.h"
#include "ProgramSlice.h"

namespace mlac::tile {

/// In the order of their waves.
enum Role : unsigned { kMain, kLead, kProducer, kRoles };

/// The buffers of one ring.
struct Channel {
  Role filler;
  /// One bit for each role that reads them.
  unsigned readers;
  /// The copy or write that fills each buffer. All are in one block.
  SmallVector<Operation *> fills;
  bool isInLoop, copiesTensors;
  unsigned slots = 1;
};

struct RolePlan {
  GridOp grid;
  /// The one loop with dots.
  scf::ForOp loop;
  /// Each role's part of the program, which may be empty.
  SmallVector<ProgramSlice, kRoles> slices = {};
  std::array<unsigned, kRoles> waves = {};
  /// For each thread; all zero if the roles have equal shares.
  std::array<unsigned, kRoles> registers = {};
  SmallVector<Channel> channels = {};
};

/// The buffer of a copy or a write.
TypedValue<SharedType> bufferOf(Operation *fill);

/// Why the grid cannot be specialized; empty if it can.
StringRef whyNoRoles(GridOp grid, const Target &target);
/// Why the copy engine cannot do a copy; empty if it can.
StringRef whyNoTensorCopy(CopyAsyncOp copy, const Target &target);
/// Adds a buffer for each tile that one role makes for another. The grid still means the same.
RolePlan planRoles(GridOp grid, const Target &target);

/// Gives the rings as many slots as are asked for and fit.
void chooseSlots(RolePlan &plan, const Target &target);
void chooseRegisters(RolePlan &plan, const Target &target);

} // namespace mlac::tile

#endif
