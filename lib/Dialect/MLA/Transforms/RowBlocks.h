// What the grids of the ops around attention share: each workgroup owns one block of rows.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_ROWBLOCKS_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_ROWBLOCKS_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// Small blocks, so that the few rows of a decode step spread over many compute units. The
/// narrowest part of a row, 32 channels of fp4, still gives each thread a whole byte.
constexpr int64_t kBlockRows = 8;

/// A wave takes four rows.
void emitGrid(Emitter &e, Value count, function_ref<void(Value workgroup)> emitBody,
              int64_t rows = kBlockRows);

/// Of the first axis of each tensor that is present.
void requireLength(ImplicitLocOpBuilder &b, ArrayRef<Value> tensors, Value length);

/// Block number `block` of the rows of `tokens` tokens. Where `cache` has heads, each is a row.
Rows rowsOfBlock(Emitter &e, Value block, Value tokens, CacheOp cache);
Value countBlocks(Emitter &e, Value tokens, CacheOp cache);

struct LoadedRun {
  Channels channels;
  Value tile;
};

/// Some `rows` of the tensors that are present, end to end, in runs that `cache` stores alike.
SmallVector<LoadedRun> loadRuns(Emitter &e, ArrayRef<Value> tensors, const Rows &rows,
                                CacheOp cache);
/// Writes a tile to `rows` of a tensor, from element `offset` of each on.
void storeRun(Emitter &e, Value tile, Value memref, const Rows &rows, int64_t offset);

} // namespace mlac::mla

#endif
