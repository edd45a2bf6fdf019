// Planning on the device. Weights lie end to end, and each worker finds which of them holds a given
// position. So no launch decision depends on a length.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_PREFIXSUMS_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_PREFIXSUMS_H

#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// Each wave keeps the sums of 64 equal chunks of the weights. A search reads one chunk again.
class PrefixSums {
public:
  /// Emits the weights of a tile of indices. It may read only where `mask` holds.
  using EmitWeights = std::function<Value(Value indices, Value mask)>;

  /// Reads the `count` weights from index `begin` on, in a workgroup of so many `waves`.
  PrefixSums(Emitter &e, int64_t waves, Value begin, Value count, EmitWeights emitWeights);

  Value emitTotal();
  Value emitLargest();

  /// A weight, and the sum of those before it.
  struct Place {
    Value index, start;
  };
  /// Finds the first weight that ends after `position`. Past the total, the index is past the last.
  Place emitSearch(Value position);

  /// A weight, one of its layers, and a place within that.
  struct Layer {
    Value index, number, offset;
  };
  /// Finds `position`, which is below the total, in another order. The weights are cut into layers
  /// of `thickness`. Of each 64 weights, all layers of one number come before any of a lower one.
  /// `largest` is what `emitLargest` gave, so that a loop of searches finds it once.
  Layer emitSearchByLayers(Value position, int64_t thickness, Value largest);

private:
  Value read(Value indices, Value mask);
  SmallVector<Value> sumChunks(int64_t waves);
  /// Moves `from` over those of the `weights` after it that end by `position`.
  Place pass(Place from, Value weights, Value ends, Value mask, Value position, Term indicesEach);

  Emitter &e;
  Value begin, end, chunkSize;
  EmitWeights emitWeights;
  /// For each chunk.
  Value sums, maxima;
};

} // namespace mlac::mla

#endif
