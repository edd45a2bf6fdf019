// What an instruction that reads its operands from shared memory asks of a dot and of its buffers.

#ifndef MLA_DIALECT_TILE_TRANSFORMS_SHAREDOPERANDS_H
#define MLA_DIALECT_TILE_TRANSFORMS_SHAREDOPERANDS_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// The atom `name` for the types of `dot`, if there is one and it reads shared memory.
const Atom *findSharedAtom(DotLike dot, StringRef name, const Target &target);
/// Whether the instruction that `dot` names, or else the schedule's, reads shared memory.
bool willReadShared(DotOp dot, const Target &target);

/// Whether the schedule's instruction for 16-bit operands reads shared memory.
bool schedulesSharedAtom(Operation *op, const Target &target);
/// Whether the schedule gives the first of such dots to a role of their own.
bool hasLeadRole(Operation *op);

/// The layout in which the atom takes an lhs of this shape from registers, beside a sum in `acc`.
/// None if the sum has parts.
std::optional<Layout> lhsLayoutFor(const Atom &atom, ArrayRef<int64_t> shape, Type acc);

/// Whether `op` gives up a slot of `buffer`, or may overwrite it.
bool mayReplace(Operation *op, Value buffer);
/// Whether the buffer of `read` still holds what was read when `later` runs.
bool lastsUntil(ReadOp read, Operation *later);

/// Reports a dot that is too small for the atom, or whose grid has too few waves.
LogicalResult checkSharedFit(DotLike dot, const Atom &atom);

/// For a buffer that holds the operand `tile`: the bytes from one row to the next, the swizzle, and
/// the bytes that its place must be a multiple of.
unsigned operandPitch(const OperandRule &rule, RankedTensorType tile);
SwizzleAttr operandSwizzle(const OperandRule &rule, RankedTensorType tile);
unsigned operandAlignment(const OperandRule &rule, RankedTensorType tile);

/// Whether `user` is in a loop that `value` is defined outside of.
bool isLoopInvariant(Value value, Operation *user);

} // namespace mlac::tile

#endif
