#ifndef MLA_DIALECT_LANE_TRANSFORMS_PASSES_H
#define MLA_DIALECT_LANE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlac::lane {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mla/Dialect/Lane/Transforms/Passes.h.inc"
} // namespace mlac::lane

#endif
