// What an instruction that reads its operands from shared memory asks of a dot and of its buffers.

#ifndef MLA_DIALECT_TILE_TRANSFORMS_SHAREDOPERANDS_H
#define MLA_DIALECT_TILE_TRANSFORMS_SHAREDOPERANDS_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// The atom `name` for the types of `dot`, if there is one and it reads shared memory.
const Atom *findSharedAtom(DotLike dot, StringRef name, const Target &target);
/// Whether the instruction that `dot` names, or else the schedule's, reads shared memory.
bool willReadShared(DotOp dot, const Target &target);

/// The waves that work on such a dot: the schedule's lead waves if it is transposed, else all.
unsigned countWaves(DotLike dot);
/// Whether the schedule's instruction for 16-bit operands reads shared memory.
bool schedulesSharedAtom(Operation *op, const Target &target);
/// Whether the schedule keeps such dots from some of the waves. The second half of the waves, which
/// would be idle meanwhile, then does all the copies.
bool hasLeadWaves(Operation *op);

/// Reports a dot that is too small for the atom, or whose grid has too few waves.
LogicalResult checkSharedFit(DotLike dot, const Atom &atom);

/// For a buffer that holds the operand `tile`: the bytes from one row to the next, the swizzle, and
/// the bytes that its place must be a multiple of.
unsigned operandPitch(const Atom &atom, RankedTensorType tile);
SwizzleAttr operandSwizzle(const Atom &atom, RankedTensorType tile);
unsigned operandAlignment(const Atom &atom, RankedTensorType tile);

} // namespace mlac::tile

#endif
