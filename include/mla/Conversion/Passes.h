#ifndef MLA_CONVERSION_PASSES_H
#define MLA_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlac {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mla/Conversion/Passes.h.inc"
} // namespace mlac

#endif
