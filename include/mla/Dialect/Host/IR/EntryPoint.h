// What a manifest can say of an entry point, and so what the runtime can do.

#ifndef MLA_DIALECT_HOST_IR_ENTRYPOINT_H
#define MLA_DIALECT_HOST_IR_ENTRYPOINT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlac::host {

/// The manifest's name for the element type of a tensor. Empty if the runtime has no such type.
mlir::StringRef nameOfElement(mlir::Type type);

/// Whether an entry point can take a value of `type` as it is, rather than in a tensor.
bool isScalarArgument(mlir::Type type);

/// Refuses the first argument or op of a lowered entry point that the runtime could not handle.
mlir::LogicalResult checkEntryPoint(mlir::func::FuncOp entry);

} // namespace mlac::host

#endif
