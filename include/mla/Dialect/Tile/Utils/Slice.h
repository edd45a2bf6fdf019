// Computing a value again, somewhere else or for other inputs.

#ifndef MLA_DIALECT_TILE_UTILS_SLICE_H
#define MLA_DIALECT_TILE_UTILS_SLICE_H

#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/IR/IRMapping.h"

namespace mlac {

/// The ops of `block` that `values` depend on, in the block's order.
SmallVector<Operation *> sliceOf(ValueRange values, Block *block);

/// Clones those of `sliceOf(values, block)` that `mapping` lacks, and returns the new values.
SmallVector<Value> cloneSlice(OpBuilder &b, ValueRange values, Block *block, IRMapping &mapping);

/// Like `cloneSlice`, for scalar `arith`, `math` and `memref.load` whose inputs `mapping` may map
/// to tiles. What depends on a tile becomes one, and such loads are done only where `mask` holds.
SmallVector<Value> liftSlice(Emitter &e, ValueRange values, Block *block, IRMapping &mapping,
                             Value mask);

/// One such op, for tiles of `shape` among its new `operands`.
Value liftOp(Emitter &e, Operation *op, SmallVector<Value> operands, ArrayRef<int64_t> shape,
             Value mask);

/// Whether `op` gives the memory of its memref operands: a view, a cast or a select.
bool isAlias(Operation *op);
/// The arguments and the scratch that `memref` may stand for.
SmallVector<Value, 2> rootsOf(Value memref);
/// The users of those, and of all their aliases.
SmallVector<Operation *> usersOfMemory(Value memref);

/// Whether some op stores to `memref`, so that loading from it elsewhere may give something else.
bool mayChange(Value memref);

bool isInnermost(scf::ForOp loop);

/// Erases the unused ops without effects in `root`.
void eraseDeadOps(Operation *root);

} // namespace mlac

#endif
