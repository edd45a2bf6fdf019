// The ops around attention as grids. Each workgroup owns one block of rows.

#include "Encode.h"
#include "Expand.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::mla;
using host::Relation;
using tile::Combiner;

namespace {
/// Small blocks, so that the few rows of a decode step spread over many compute units. The
/// narrowest part of a row, 32 channels of fp4, still gives each thread a whole byte.
constexpr int64_t kRows = 8, kWaves = 2;
/// The most workgroups that search for a tensor's largest magnitude.
constexpr int64_t kSearchers = 1024;

void emitGrid(Emitter &e, Value count, function_ref<void(Value workgroup)> emitBody) {
  auto schedule = tile::ScheduleAttr::forRows(e.b.getContext(), kRows, kWaves);
  auto grid = tile::GridOp::createEmpty(e.b, count, schedule);
  OpBuilder::InsertionGuard guard(e.b);
  e.b.setInsertionPointToStart(grid.getBody());
  emitBody(grid.getWorkgroup());
}

void requireLength(ImplicitLocOpBuilder &b, ArrayRef<Value> tensors, Value length) {
  for (Value tensor : tensors)
    if (tensor)
      host::RequireSizeOp::create(b, tensor, 0, Relation::eq, length);
}

/// Block number `block` of a matrix that has `length` rows.
Rows rowsOfBlock(Emitter &e, Value block, Value length) {
  Value numbers = e.add(e.iota(kRows), e.mul(block, kRows));
  return {{numbers}, e.lt(numbers, length), {}};
}

/// Some channels of `rows` of a tensor.
Value loadChannels(Emitter &e, TypedValue<MemRefType> tensor, const Rows &rows, Channels channels) {
  SmallVector<Value> indices = rows.indices;
  indices.push_back(e.i32(channels.first));
  auto type = RankedTensorType::get({kRows, channels.width}, tensor.getType().getElementType());
  return tile::LoadOp::create(e.b, type, tensor, indices, rows.mask, Value());
}

/// Some rows of a matrix, as tiles that lie side by side.
SmallVector<Value> loadParts(Emitter &e, TypedValue<MemRefType> matrix, const Rows &rows) {
  SmallVector<Value> parts;
  for (int64_t first = 0, all = matrix.getType().getDimSize(1); first < all;) {
    int64_t width = llvm::bit_floor<uint32_t>(all - first);
    parts.push_back(loadChannels(e, matrix, rows, {first, width}));
    first += width;
  }
  return parts;
}

Value loadTensorScale(Emitter &e, CacheOp cache) {
  return cache.getFormat() == Format::fp8 ? loadScale(e.b, cache.getScale()) : Value();
}

//===- The dynamic scale ------------------------------------------------------------------------===

/// A list in the workspace, with the largest magnitude that each of `count` workgroups found.
struct Maxima {
  Value list, count;
};

Maxima emitSearch(Emitter &e, TypedValue<MemRefType> matrix, Value length) {
  Value blocks = e.ceilDiv(length, kRows), count = e.min(blocks, kSearchers);
  Type f32 = e.b.getF32Type();
  Value list =
      host::ScratchOp::create(e.b, MemRefType::get({ShapedType::kDynamic}, f32), count, false);
  emitGrid(e, count, [&](Value workgroup) {
    Value none = e.constant(RankedTensorType::get({kRows}, f32), 0);
    auto loop = scf::ForOp::create(e.b, workgroup, blocks, count, none);
    e.store(e.reduce(Combiner::max, loop.getResult(0)), list, workgroup);
    e.b.setInsertionPointToStart(loop.getBody());
    Value amax = loop.getRegionIterArg(0);
    for (Value part : loadParts(e, matrix, rowsOfBlock(e, loop.getInductionVar(), length))) {
      Value magnitudes = emitFiniteMagnitudes(e, e.convert(part, f32));
      amax = e.max(amax, e.reduce(Combiner::max, magnitudes, kRows, 0));
    }
    scf::YieldOp::create(e.b, amax);
  });
  return {list, count};
}

/// One workgroup, which runs even if there are no rows.
void emitScaleFrom(Emitter &e, const Maxima &maxima, Value scale) {
  emitGrid(e, e.i32(1), [&](Value) {
    Value numbers = e.iota(kSearchers);
    Value found = tile::LoadOp::create(e.b, withElement(numbers.getType(), e.b.getF32Type()),
                                       maxima.list, numbers, e.lt(numbers, maxima.count), Value());
    e.store(emitFp8Scale(e, e.reduce(Combiner::max, found)), scale, {});
  });
}

//===- Slots ------------------------------------------------------------------------------------===

/// Names a cache that an op writes into and otherwise leaves as it is.
void requireInPlace(ImplicitLocOpBuilder &b, CacheOp cache, StringRef role) {
  host::setDefaultAttr(cache.getPool(), host::kAccessAttr, b.getStringAttr("inout"));
  if (cache.getFormat() == Format::mxfp4)
    host::setDefaultAttr(cache.getScale(), host::kAccessAttr, b.getStringAttr("inout"));
  emitPreconditions(b, cache, role);
}

/// Where an op's new tokens go in a cache, or in any other of the same shape.
class SlotMapping {
public:
  SlotMapping(Emitter &e, Value list, std::optional<uint32_t> padding, CacheOp cache)
      : e(e), list(list), padding(padding), cache(cache), pages(emitPoolLength(e.b, cache)),
        tokens(host::DimOp::create(e.b, list, 0)) {}

  Value getPages() const { return pages; }
  Value getTokens() const { return tokens; }

  /// Engines pad the `rows` of a step, and not always its slots.
  void emitPreconditions(Value rows) {
    host::nameByRole({{list, "slot_mapping"}});
    host::RequireSizeOp::create(e.b, list, 0, Relation::le, rows);
    Value lastSlot = e.sub(e.mul(pages, cache.getPageSize()), 1);
    host::RequireEntriesOp::create(e.b, list, e.i32(INT32_MIN), lastSlot, host::Selection::all,
                                   Value());
  }

  /// The first index of `from` numbers the tokens. A launch does not check slots, so one past the
  /// pool is skipped here too.
  Rows find(const Rows &from) {
    Value numbers = from.indices.front();
    Type type = withElement(numbers.getType(), cast<MemRefType>(list.getType()).getElementType());
    Value slots = tile::LoadOp::create(e.b, type, list, numbers, from.mask, Value());
    Rows rows = rowsOfSlots(e.b, cache, slots, pages);
    rows.mask = e.both(from.mask, rows.mask);
    if (padding)
      rows.mask = e.both(rows.mask, e.ne(slots, *padding));
    return rows;
  }

private:
  Emitter &e;
  Value list;
  std::optional<uint32_t> padding;
  CacheOp cache;
  Value pages, tokens;
};
} // namespace

void mla::expandQuantize(QuantizeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Emitter e(b);
  auto cache = op.getCache().getDefiningOp<CacheOp>();
  host::nameByRole(
      {{op.getSource(), "x"}, {cache.getPool(), "kv"}, {cache.getScale(), "kv_scale"}});
  Value length = host::DimOp::create(b, op.getSource(), 0);
  requireLength(b, {cache.getPool()}, length);
  if (cache.getFormat() == Format::mxfp4) {
    requireLength(b, {cache.getScale()}, length);
    if (cache.getScale().getType().isDynamicDim(1))
      host::RequireSizeOp::create(b, cache.getScale(), 1, Relation::eq,
                                  e.i32(cache.getWidth() / tile::DotOp::kScaleBlock));
  }
  if (op.getDynamic()) {
    host::setDefaultAttr(cache.getScale(), host::kAccessAttr, b.getStringAttr("out"));
    emitScaleFrom(e, emitSearch(e, op.getSource(), length), cache.getScale());
  }
  emitGrid(e, e.ceilDiv(length, kRows), [&](Value block) {
    Rows rows = rowsOfBlock(e, block, length);
    SmallVector<Value> parts = loadParts(e, op.getSource(), rows);
    emitEncode(e, cache, rows, parts, loadTensorScale(e, cache));
  });
}

void mla::expandAppend(AppendOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Emitter e(b);
  auto cache = op.getCache().getDefiningOp<CacheOp>();
  SlotMapping mapping(e, op.getSlots(), op.getPadding(), cache);
  Value rows = host::DimOp::create(b, op.getLatent(), 0), length = mapping.getTokens();
  host::nameByRole({{op.getLatent(), "kv_c"}, {op.getRope(), "k_pe"}});
  requireInPlace(b, cache, "kv");
  requireLength(b, {op.getRope()}, rows);
  mapping.emitPreconditions(rows);
  emitGrid(e, e.ceilDiv(length, kRows), [&](Value block) {
    Rows tokens = rowsOfBlock(e, block, length);
    Rows slots = mapping.find(tokens);
    SmallVector<Value> parts = loadParts(e, op.getLatent(), tokens);
    if (op.getRope())
      parts.append(loadParts(e, op.getRope(), tokens));
    emitEncode(e, cache, slots, parts, loadTensorScale(e, cache));
  });
}

void mla::expandAppendKV(AppendKVOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Emitter e(b);
  auto keys = op.getKeyCache().getDefiningOp<CacheOp>();
  auto values = op.getValueCache().getDefiningOp<CacheOp>();
  Value tokens = host::DimOp::create(b, op.getKey(), 0);
  SlotMapping mapping(e, op.getSlots(), op.getPadding(), keys);
  host::nameByRole({{op.getKey(), "key"}, {op.getValue(), "value"}});
  requireInPlace(b, keys, "k");
  requireInPlace(b, values, "v");
  requireLength(b, {op.getValue()}, tokens);
  requireLength(b, {values.getPool()}, mapping.getPages());
  mapping.emitPreconditions(tokens);

  // A row is one head of one token.
  int64_t heads = keys.getHeadCount();
  Value length = e.mul(mapping.getTokens(), heads);
  emitGrid(e, e.ceilDiv(length, kRows), [&](Value block) {
    Rows from = rowsOfBlock(e, block, length);
    from.indices = {e.div(from.indices.front(), heads), e.rem(from.indices.front(), heads)};
    Rows to = mapping.find(from);
    to.indices.push_back(from.indices.back());
    // A load could not move above a store, so all are in flight before the first.
    SmallVector<std::tuple<Value, Value, int64_t>> runs;
    for (auto [source, cache] : {std::pair(op.getKey(), keys), std::pair(op.getValue(), values)})
      for (Channels channels : cutHead(cache.getWidth()))
        runs.emplace_back(loadChannels(e, source, from, channels), cache.getPool(), channels.first);
    for (auto [run, pool, first] : runs)
      emitStore(e, run, pool, to, first);
  });
}

void mla::expandMergeResults(MergeResultsOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Emitter e(b);
  host::nameByRole({{op.getOutA(), "out_a"},
                    {op.getLseA(), "lse_a"},
                    {op.getOutB(), "out_b"},
                    {op.getLseB(), "lse_b"},
                    {op.getOut(), "out"},
                    {op.getLse(), "lse"}});
  Value tokens = host::DimOp::create(b, op.getOutA(), 0);
  requireLength(b, {op.getLseA(), op.getOutB(), op.getLseB(), op.getOut(), op.getLse()}, tokens);
  MemRefType out = op.getOut().getType();
  Value length = e.mul(tokens, out.getDimSize(1));
  emitGrid(e, e.ceilDiv(length, kRows), [&](Value block) {
    Value first = e.mul(block, kRows), count = e.min(e.sub(length, first), kRows);
    auto type = b.getType<StateType>(kRows, out.getDimSize(2));
    Value sideA = ReloadOp::create(b, type, op.getOutA(), op.getLseA(), first, count, Value());
    Value sideB = ReloadOp::create(b, type, op.getOutB(), op.getLseB(), first, count, Value());
    FinalizeOp::create(b, MergeOp::create(b, sideA, sideB), op.getOut(), op.getLse(), first, count,
                       Value(), Value(), Value());
  });
}
