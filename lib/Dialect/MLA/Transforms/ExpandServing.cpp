// The ops that append to a cache or merge results, as grids.

#include "Encode.h"
#include "Expand.h"

using namespace mlac;
using namespace mlac::mla;
using host::Relation;

namespace {
/// Names a cache that an op writes into and otherwise leaves as it is.
void requireInPlace(ImplicitLocOpBuilder &b, CacheOp cache, StringRef role) {
  host::setDefaultAttr(cache.getPool(), host::kAccessAttr, b.getStringAttr("inout"));
  if (cache.hasScalesApart())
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
    if (cache.getHeads())
      rows.indices.push_back(from.indices.back());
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
  emitGrid(e, countBlocks(e, length, cache), [&](Value block) {
    Rows from = rowsOfBlock(e, block, length, cache), to = mapping.find(from);
    emitEncode(e, cache, to, loadRuns(e, {op.getLatent(), op.getRope()}, from, cache));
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
  emitGrid(e, countBlocks(e, mapping.getTokens(), keys), [&](Value block) {
    Rows from = rowsOfBlock(e, block, mapping.getTokens(), keys), to = mapping.find(from);
    // A load could not move above a store, so all are in flight before the first.
    SmallVector<LoadedRun> key = loadRuns(e, {op.getKey()}, from, keys),
                           value = loadRuns(e, {op.getValue()}, from, values);
    emitEncode(e, keys, to, key);
    emitEncode(e, values, to, value);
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
  emitGrid(e, e.ceilDiv(length, kBlockRows), [&](Value block) {
    Value first = e.mul(block, kBlockRows), count = e.min(e.sub(length, first), kBlockRows);
    auto type = b.getType<StateType>(kBlockRows, out.getDimSize(2));
    Value sideA = ReloadOp::create(b, type, op.getOutA(), op.getLseA(), first, count, Value());
    Value sideB = ReloadOp::create(b, type, op.getOutB(), op.getLseB(), first, count, Value());
    FinalizeOp::create(b, MergeOp::create(b, sideA, sideB), op.getOut(), op.getLse(), first, count,
                       Value(), Value(), Value());
  });
}
