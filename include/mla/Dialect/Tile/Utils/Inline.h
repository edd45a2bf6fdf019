#ifndef MLA_DIALECT_TILE_UTILS_INLINE_H
#define MLA_DIALECT_TILE_UTILS_INLINE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlac::tile {

/// Replaces every `func.call` by the body of its function, and erases the private functions that
/// were called. Unlike MLIR's `inline` pass, it leaves no call behind without an error.
mlir::LogicalResult inlineHelpers(mlir::ModuleOp module);

} // namespace mlac::tile

#endif
