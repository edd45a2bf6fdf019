#ifndef MLA_DIALECT_MLA_IR_MLADIALECT_H
#define MLA_DIALECT_MLA_IR_MLADIALECT_H

#include "mla/Dialect/MLA/IR/Limits.h"
#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlac::mla {

bool isList(Type type);
/// Entry `index` of a list, as an i32.
Value loadEntry(ImplicitLocOpBuilder &b, Value list, Value index);
/// The one value of a memref of floats, as an f32.
Value loadScale(ImplicitLocOpBuilder &b, Value scalar);

/// Where a request starts, in its view's own terms, and its number of tokens.
struct Extent {
  Value origin, length;
};

/// `size` consecutive tokens of the request at `origin`, of which those from `end` on do not count.
struct TokenRun {
  Value origin, begin, end;
  int64_t size;
  /// Whether `begin` is a multiple of `size`, and a run within one page is wanted as a block.
  bool prefersBlock = false;
};

/// The rows of a cache that hold a run of tokens, as `tile.load` takes them.
struct Rows {
  /// One index for each axis of the pool but its last.
  SmallVector<Value> indices;
  /// Which of them to read: a tile for scattered rows, a count for consecutive ones.
  Value mask, count;
  /// Whether the mask may drop tokens before the run's end.
  bool hasHoles = false;
  int32_t along = -1;
};

/// Consecutive channels of a head, as many as a tile can hold.
struct Channels {
  int64_t first, width;
};

/// Covers a head with at most three runs whose widths are powers of two. The last ends with the
/// head, and so may overlap the one before. Runs wider than a `piece` are cut again.
SmallVector<Channels> cutHead(int64_t width, int64_t piece = 0);

/// A run of channels that a cache stores in one way. Offsets are in elements of `pool`.
struct Segment {
  Value pool;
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
/// The channel at which the rope part starts, if that is stored otherwise than the latent part.
std::optional<int64_t> getSeam(CacheOp cache);

/// The largest magnitude of a row of a partial result, once it is divided by the row's scale.
constexpr double kScaledPeak = 1 << 14;

/// The size of the first axis of a cache's pool, on the host.
Value emitPoolLength(ImplicitLocOpBuilder &b, CacheOp cache);

/// A tile of slots of a cache, of i32 or i64, as rows. Those that are negative or past the `pages`
/// of the pool are masked off.
Rows rowsOfSlots(ImplicitLocOpBuilder &b, CacheOp cache, Value slots, Value pages);

/// The cache behind a view.
CacheOp getCacheOf(Value view);

/// Finds the rows of a run of tokens in a view, or in one head of it.
Rows emitRows(ImplicitLocOpBuilder &b, Value view, const TokenRun &run);

/// Names the cache's tensors after `role`, and requires that its scales match its pool.
void emitPreconditions(ImplicitLocOpBuilder &b, CacheOp cache, StringRef role = "kv");

} // namespace mlac::mla

#endif
