// From real values to the bytes of a cache, by the rules that `mla.quantize` states.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_ENCODE_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_ENCODE_H

#include "RowBlocks.h"

namespace mlac::mla {

/// The magnitudes of f32 values, with 0 for a NaN or an infinity.
Value emitFiniteMagnitudes(Emitter &e, Value values);

/// The f32 scale that brings `amax` to the largest value of `element`.
Value emitFloatScale(Emitter &e, Value amax, Type element);

/// Writes the runs of whole rows to `rows` of the cache. The runs respect the cache's seams.
void emitEncode(Emitter &e, CacheOp cache, const Rows &rows, ArrayRef<LoadedRun> runs);

} // namespace mlac::mla

#endif
