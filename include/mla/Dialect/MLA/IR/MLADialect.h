#ifndef MLA_DIALECT_MLA_IR_MLADIALECT_H
#define MLA_DIALECT_MLA_IR_MLADIALECT_H

#include "mla/Dialect/MLA/IR/Limits.h"
#include "mla/Dialect/MLA/IR/Segment.h"
#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlac::mla {

bool isList(Type type);
/// Entry `index` of a list, as an i32.
Value loadEntry(ImplicitLocOpBuilder &b, Value list, Value index);
/// As an f32, the one value of a memref of floats, or the entry `head` of a list of them.
Value loadScale(ImplicitLocOpBuilder &b, Value scales, Value head = {});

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

/// Covers a head with runs whose widths are powers of two, and that cross no seam. If the width is
/// no multiple of 32, there are at most three, and the last ends with the head and overlaps the one
/// before. Runs wider than a `piece` are cut again.
SmallVector<Channels> cutHead(int64_t width, int64_t piece = 0, ArrayRef<int64_t> seams = {});

/// Numbers that lie side by side in each row of `memref`, from its element `offset` on.
struct Slice {
  Value memref;
  int64_t offset = 0;
  Type element;
  int64_t count = 0;
};

/// Where a cache has a run of channels. `scales` has no memref unless there are block scales.
struct StoredRun {
  Slice values, scales;
};

/// The byte after the last that `segments` have in a place.
int64_t findEnd(ArrayRef<Segment> segments, Place place);
/// A tile holds `si8` as `i8`.
Type tileElementOf(Type stored);

/// On a pool whose format has no name, so that `mla-eval` can fill it at any stage.
constexpr StringLiteral kFormatAttr = "mla.format";

} // namespace mlac::mla

#include "mla/Dialect/MLA/IR/dialect.h.inc"
#include "mla/Dialect/MLA/IR/enum.h.inc"

#define GET_ATTRDEF_CLASSES
#include "mla/Dialect/MLA/IR/attrdef.h.inc"
#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/MLA/IR/typedef.h.inc"

#include "mla/Dialect/MLA/IR/op-interface.h.inc"

#define GET_OP_CLASSES
#include "mla/Dialect/MLA/IR/op.h.inc"

namespace mlac::mla {

/// The `given` channels, and those at which a run must end so that each of the caches
/// `storesAlike`.
SmallVector<int64_t> findSeams(ArrayRef<CacheOp> caches, ArrayRef<int64_t> given = {});
/// Whether a run lies in one tensor and segment, and in one block or in whole ones.
bool storesAlike(CacheOp cache, Channels run);
/// For such a run of a cache, or of the cache that a view reads.
StoredRun emitRun(ImplicitLocOpBuilder &b, CacheOp cache, Channels run);
StoredRun emitRun(ImplicitLocOpBuilder &b, Value view, Channels run);
/// A memref whose rows are the bytes that the tokens of a cache have in a place.
Value emitPlace(ImplicitLocOpBuilder &b, CacheOp cache, Place place);

/// From scales of [requests, heads, blocks], the f32 of each of a tile of `blocks`. It is 0 where
/// `mask` does not hold, and NaN past the last block. `head` may be a tile.
Value loadBlockScales(ImplicitLocOpBuilder &b, Value scales, Value request, Value head,
                      Value blocks, Value mask);

/// The largest magnitude of a row of a partial result, once it is divided by the row's scale.
constexpr double kScaledPeak = 1 << 14;

/// The size of the first axis of a cache's pool, on the host.
Value emitPoolLength(ImplicitLocOpBuilder &b, CacheOp cache);

/// A tile of slots of a cache, of i32 or i64, as rows. Those that are negative or past the `pages`
/// of the pool are masked off.
Rows rowsOfSlots(ImplicitLocOpBuilder &b, CacheOp cache, Value slots, Value pages);

/// The cache behind a view; of an `mla.either`, the first.
CacheOp getCacheOf(Value view);

/// Finds the rows of a run of tokens in a view, or in one head of it.
Rows emitRows(ImplicitLocOpBuilder &b, Value view, const TokenRun &run);

/// Names the cache's tensors after `role`, and requires that its scales match its pool.
void emitPreconditions(ImplicitLocOpBuilder &b, CacheOp cache, StringRef role = "kv");

} // namespace mlac::mla

#endif
