#ifndef MLA_DIALECT_TILE_TRANSFORMS_PASSES_H
#define MLA_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlac::tile {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlac::tile

#endif
