#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_ACCUMULATOR_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_ACCUMULATOR_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {

/// A value that a loop carries from zero as `x = rescale(x) + term`, and uses for nothing else. The
/// loop's result is linear in the terms, so a linear map of each can be applied to it instead.
struct Accumulator {
  scf::ForOp loop;
  unsigned index;
  SmallVector<RescaleOp> rescales;

  /// Matches the recurrence whose one step leads from `before` to `after`.
  static std::optional<Accumulator> match(Value before, Value after);
  /// Replaces the uses of the loop's result with `finish(result)`, built after the loop.
  void finishWith(ImplicitLocOpBuilder &b, function_ref<Value(Value)> finish);
};

/// Whether every element is the constant 0.
bool isZero(Value value);

/// The dots that follow from `first`, each being the only use of the one before, as its
/// accumulator.
SmallVector<DotOp> chainFrom(DotOp first);

} // namespace mlac::tile

#endif
