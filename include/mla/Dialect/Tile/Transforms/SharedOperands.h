// What an instruction that reads its operands from shared memory asks of a dot and of its buffers.

#ifndef MLA_DIALECT_TILE_TRANSFORMS_SHAREDOPERANDS_H
#define MLA_DIALECT_TILE_TRANSFORMS_SHAREDOPERANDS_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac::tile {

/// The atom `name` for the types of `dot`, if there is one and it reads shared memory.
const Atom *findSharedAtom(DotLike dot, StringRef name, const Target &target);
/// The instruction that `dot` names, or else the schedule's. Null if the target has none.
const Atom *findAtomFor(DotOp dot, const Target &target);
/// That one, if it reads shared memory.
const Atom *willReadShared(DotOp dot, const Target &target);

/// Whether the schedule's instruction for 16-bit operands reads shared memory.
bool schedulesSharedAtom(Operation *op, const Target &target);
/// Whether narrow operands are widened on their way to shared memory, once for all their dots. A
/// producer does so for an instruction that reads them there, and so does a copy through registers.
bool widensOnce(Operation *op, const Target &target);
/// Whether the schedule gives the first of such dots to a role of their own.
bool hasLeadRole(Operation *op);
/// The bytes of shared memory that a workgroup with roles has beside its barriers and its sums
/// across waves.
int64_t roomForBuffers(Operation *op, const Target &target);

/// Whether the rhs is [k, n], and must be transposed as it is written to its buffer. The bits of k
/// are then relabelled too, so that the sum of another dot is an lhs as it lies in registers.
bool transposesRhs(DotLike dot, const Atom &atom);
/// Whether the tile that `op` gives is written to a buffer that holds it transposed.
bool isTransposedByWrite(Operation *op);
/// One instruction's lhs in registers.
Layout lhsFragmentOf(DotLike dot, const Atom &atom);
/// The layout in which the atom takes the lhs from registers, beside a sum in `acc`. None if the
/// sum has parts.
std::optional<Layout> lhsLayoutFor(DotLike dot, const Atom &atom, Type acc);

/// Whether `op` gives up a slot of `buffer`, or may overwrite it.
bool mayReplace(Operation *op, Value buffer);
/// Whether the buffer of `read` still holds what was read when `later` runs.
bool lastsUntil(ReadOp read, Operation *later);

/// Whether the dot has no groups, and is at least as large as the atom.
bool fillsAtom(DotLike dot, const Atom &atom);
/// Reports a dot that is too small for the atom, or whose grid has too few waves.
LogicalResult checkSharedFit(DotLike dot, const Atom &atom);

/// For a buffer that holds `tile` with runs along `minor`: the bytes from one row to the next, and
/// the swizzle.
unsigned operandPitch(const OperandRule &rule, RankedTensorType tile, unsigned minor = 1);
SwizzleAttr operandSwizzle(const OperandRule &rule, RankedTensorType tile, unsigned minor = 1);
/// That of a buffer for the lhs or the rhs.
SwizzleAttr operandSwizzle(DotLike dot, const Atom &atom, bool isRhs);
/// The bytes that the place of such a buffer must be a multiple of.
unsigned operandAlignment(const OperandRule &rule, SharedType buffer);

/// Whether `user` is in a loop that `value` is defined outside of.
bool isLoopInvariant(Value value, Operation *user);

} // namespace mlac::tile

#endif
