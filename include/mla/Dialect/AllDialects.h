#ifndef MLA_DIALECT_ALLDIALECTS_H
#define MLA_DIALECT_ALLDIALECTS_H

#include "mlir/IR/DialectRegistry.h"

namespace mlac {

/// Registers this project's dialects, and the upstream ones that any stage of its IR uses.
void registerDialects(mlir::DialectRegistry &registry);

} // namespace mlac

#endif
