// From real values to the bytes of a cache, by the rules that `mla.quantize` states.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_ENCODE_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_ENCODE_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// The magnitudes of f32 values, with 0 for a NaN or an infinity.
Value emitFiniteMagnitudes(Emitter &e, Value values);

/// The fp8 scale for values whose largest finite magnitude is `amax`.
Value emitFp8Scale(Emitter &e, Value amax);

/// Writes a tile as it is to `rows` of a tensor, from element `offset` of each on.
void emitStore(Emitter &e, Value runs, Value memref, const Rows &rows, int64_t offset);

/// Writes tiles of [rows, channels] that lie side by side in a row to `rows` of the cache.
/// `tensorScale` is that of an `fp8` cache, and null for the others.
void emitEncode(Emitter &e, CacheOp cache, const Rows &rows, ValueRange parts, Value tensorScale);

} // namespace mlac::mla

#endif
