#include "mla/Dialect/Tile/IR/TileDialect.h"
#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Inline.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEINLINE
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
struct TileInline : impl::TileInlineBase<TileInline> {
  void runOnOperation() override {
    if (failed(inlineHelpers(getOperation())))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac::tile
