#ifndef MLA_DIALECT_MLA_IR_MLADIALECT_H
#define MLA_DIALECT_MLA_IR_MLADIALECT_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlac::mla {

bool isList(Type type);

/// Where a request starts, in its view's own terms, and its number of tokens.
struct Extent {
  Value origin, length;
};

/// `size` consecutive tokens of the request at `origin`, of which those from `end` on do not count.
struct TokenRun {
  Value origin, begin, end;
  int64_t size;
};

/// The rows of a cache that hold a run of tokens, as `tile.load` takes them.
struct Rows {
  /// One index for each axis of the pool but its last.
  SmallVector<Value> indices;
  /// Which of them to read: a tile for scattered rows, a count for consecutive ones.
  Value mask, count;
  /// Whether the mask may drop tokens before the run's end.
  bool hasHoles = false;
};

/// A run of channels that a cache stores in one way. Offsets are in elements of the pool.
struct Segment {
  int64_t width;
  FloatType element;
  int64_t offset;
  /// If there are block scales: their tensor, their type, and where the segment's start.
  Value scales;
  Type scaleType;
  int64_t scaleOffset = 0, block = 0;
};

} // namespace mlac::mla

#include "mla/Dialect/MLA/IR/dialect.h.inc"
#include "mla/Dialect/MLA/IR/enum.h.inc"

#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/MLA/IR/typedef.h.inc"

#include "mla/Dialect/MLA/IR/op-interface.h.inc"

#define GET_OP_CLASSES
#include "mla/Dialect/MLA/IR/op.h.inc"

namespace mlac::mla {

/// How `cache` stores `width` channels from `first` on, which lie within its latent or its rope
/// part.
Segment getSegment(CacheOp cache, int64_t first, int64_t width);

/// How many of its `units` the largest magnitude of a row has.
constexpr double kUnitsInPeak = 1 << 14;

/// The cache behind a view.
CacheOp getCacheOf(Value view);

/// Names the cache's tensors, and requires that its scales match its pool.
void emitPreconditions(ImplicitLocOpBuilder &b, CacheOp cache);

} // namespace mlac::mla

#endif
