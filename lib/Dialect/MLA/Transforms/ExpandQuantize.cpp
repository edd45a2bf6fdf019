// The quantizers as grids. Those that find their own scales read their source twice.

#include "Encode.h"
#include "Expand.h"

using namespace mlac;
using namespace mlac::mla;
using host::Relation;
using tile::Combiner;
using Values = SmallVector<Value>;

namespace {
Value allocateFloats(Emitter &e, Value length, SmallVector<int64_t> shape = {}) {
  shape.insert(shape.begin(), ShapedType::kDynamic);
  return host::ScratchOp::create(e.b, MemRefType::get(shape, e.b.getF32Type()), length, false);
}

Value zeros(Emitter &e, ArrayRef<int64_t> shape) {
  return e.constant(RankedTensorType::get(shape, e.b.getF32Type()), 0);
}

/// For each row, the larger of `amax` and its largest finite magnitude in a tile of f32.
Value raise(Emitter &e, Value amax, Value values) {
  return e.max(amax,
               e.reduce(Combiner::max, emitFiniteMagnitudes(e, values), tile::shapeOf(amax), 0));
}

/// Many workgroups search for each scale's amax, and then one sets the scale, even without rows.
void emitDynamicScales(Emitter &e, Value source, Value tokens, CacheOp cache) {
  constexpr int64_t kMostSearchers = 1024;
  bool byHead = cache.getScaling() == Scaling::head;
  int64_t scales = byHead ? cache.getHeadCount() : 1,
          most = llvm::PowerOf2Ceil(llvm::divideCeil(kMostSearchers, scales));
  Value blocks = byHead ? e.ceilDiv(tokens, kBlockRows) : countBlocks(e, tokens, cache);
  Value searchers = e.min(blocks, most), all = e.mul(searchers, scales),
        maxima = allocateFloats(e, all);
  emitGrid(e, all, [&](Value workgroup) {
    auto search = [&](Value block, ValueRange carried) {
      Rows rows = rowsOfBlock(e, block, tokens, cache);
      if (byHead) {
        Value numbers = e.add(e.iota(kBlockRows), e.mul(block, kBlockRows));
        rows = {{numbers, e.rem(workgroup, scales)}, e.lt(numbers, tokens), {}};
      }
      Value amax = carried[0];
      for (const LoadedRun &run : loadRuns(e, source, rows, cache))
        amax = raise(e, amax, e.convert(run.tile, e.b.getF32Type()));
      return Values{amax};
    };
    Value amax =
        e.emitFor(e.div(workgroup, scales), blocks, searchers, zeros(e, kBlockRows), search)
            .front();
    e.store(e.reduce(Combiner::max, amax), maxima, workgroup);
  });
  emitGrid(e, e.i32(scales), [&](Value scale) {
    Value numbers = e.iota(most);
    Value found = tile::LoadOp::create(e.b, withElement(numbers.getType(), e.b.getF32Type()),
                                       maxima, e.add(e.mul(numbers, scales), scale),
                                       e.lt(numbers, searchers), Value());
    e.store(emitFloatScale(e, e.reduce(Combiner::max, found), cache.getRowFormat().getPlainType()),
            cache.getScale(), byHead ? Values{scale} : Values());
  });
}

class BlockQuantizer {
public:
  explicit BlockQuantizer(QuantizeBlocksOp op)
      : op(op), cache(op.getCache().getDefiningOp<CacheOp>()), b(op.getLoc(), op), e(b),
        heads(cache.getHeadCount()) {}

  void emit() {
    Value pairs = e.mul(emitRequests(), heads),
          blocks = host::DimOp::create(b, cache.getScale(), 2);
    if (op.getMean()) {
      sums = allocateFloats(e, e.mul(pairs, kSummers), {cache.getWidth()});
      emitGrid(e, e.mul(pairs, kSummers), [&](Value workgroup) { emitSum(workgroup); }, kRows);
    }
    emitGrid(
        e, e.mul(pairs, blocks),
        [&](Value workgroup) { emitBlock(e.div(workgroup, blocks), e.rem(workgroup, blocks)); },
        kRows);
  }

private:
  /// The rows that a workgroup takes at a time, and the workgroups that share the sum of a head.
  static constexpr int64_t kRows = 16, kSummers = 16;

  /// One head of one request.
  struct Sequence {
    Value request, head, first, length;
  };

  Value emitRequests() {
    host::nameByRole(
        {{op.getSource(), "x"}, {op.getIndptr(), "kv_indptr"}, {op.getMean(), "mean"}});
    host::setDefaultAttr(cache.getScale(), host::kAccessAttr, b.getStringAttr("inout"));
    emitPreconditions(b, cache);
    Value tokens = host::DimOp::create(b, op.getSource(), 0);
    host::RequireSizeOp::create(b, op.getIndptr(), 0, Relation::ge, e.i32(1));
    host::RequireOffsetsOp::create(b, op.getIndptr(), tokens, IntegerAttr());
    host::RequireSizeOp::create(b, cache.getScale(), 2, Relation::ge, e.i32(1));
    Value requests = e.sub(host::DimOp::create(b, op.getIndptr(), 0), 1);
    requireLength(b, {cache.getPool()}, tokens);
    requireLength(b, {cache.getScale(), op.getMean()}, requests);
    return requests;
  }

  Sequence find(Value pair) {
    Value request = e.div(pair, heads), first = loadEntry(b, op.getIndptr(), request);
    return {request, e.rem(pair, heads), first,
            e.sub(loadEntry(b, op.getIndptr(), e.add(request, 1)), first)};
  }

  Rows rowsFrom(const Sequence &sequence, Value begin, Value end) {
    Value tokens = e.add(e.iota(kRows), begin);
    return {{e.add(tokens, sequence.first), sequence.head}, e.lt(tokens, end), {}};
  }

  void emitSum(Value workgroup) {
    Sequence sequence = find(e.div(workgroup, kSummers));
    SmallVector<Channels> runs = cutHead(cache.getWidth());
    Values none =
        llvm::map_to_vector(runs, [&](Channels run) { return zeros(e, {kRows, run.width}); });
    auto add = [&](Value begin, ValueRange before) {
      Values after;
      for (auto [sum, run] :
           llvm::zip_equal(before, loadRuns(e, {op.getSource()},
                                            rowsFrom(sequence, begin, sequence.length), cache)))
        after.push_back(e.add(sum, e.convert(run.tile, b.getF32Type())));
      return after;
    };
    Values totals = e.emitFor(e.mul(e.rem(workgroup, kSummers), kRows), sequence.length,
                              e.i32(kSummers * kRows), none, add);
    for (auto [total, run] : llvm::zip_equal(totals, runs))
      storeRun(e, e.reduce(Combiner::add, total, run.width, 1), sums, {{workgroup}, {}, {}},
               run.first);
  }

  /// One tile for each run. The first block writes them out.
  Values emitMeans(Value pair, const Sequence &sequence, Value block) {
    Value count = e.convert(e.max(sequence.length, 1), b.getF32Type());
    return llvm::map_to_vector(cutHead(cache.getWidth()), [&](Channels run) {
      Value parts = tile::LoadOp::create(
          b, RankedTensorType::get({kSummers, run.width}, b.getF32Type()), sums,
          ValueRange{e.mul(pair, kSummers), e.i32(run.first)}, Value(), Value());
      Value mean = e.div(e.reduce(Combiner::add, parts, run.width, 1), count);
      storeRun(e, mean, op.getMean(), {{sequence.request, sequence.head}, e.eq(block, 0), {}},
               run.first);
      return mean;
    });
  }

  void emitBlock(Value pair, Value block) {
    Sequence sequence = find(pair);
    Values means = sums ? emitMeans(pair, sequence, block) : Values();
    int64_t size = cache.getRowFormat().getTokens();
    Value begin = e.mul(e.min(block, e.ceilDiv(sequence.length, size)), size),
          end = e.min(e.add(begin, size), sequence.length);
    auto loadReals = [&](const Rows &rows) {
      SmallVector<LoadedRun> runs = loadRuns(e, {op.getSource()}, rows, cache);
      for (LoadedRun &run : runs)
        run.tile = e.convert(run.tile, b.getF32Type());
      for (auto [run, mean] : llvm::zip(runs, means))
        run.tile = e.sub(run.tile, e.broadcast(mean, tile::shapeOf(run.tile), 1));
      return runs;
    };
    auto search = [&](Value first, ValueRange carried) {
      Rows rows = rowsFrom(sequence, first, end);
      Value amax = carried[0];
      for (const LoadedRun &run : loadReals(rows))
        amax = raise(e, amax, run.tile);
      return Values{e.select(rows.mask, amax, carried[0])};
    };
    Value amax = e.emitFor(begin, end, e.i32(kRows), zeros(e, kRows), search).front();
    Type element = tileElementOf(cache.getRowFormat().getPlainType());
    Value scale = emitFloatScale(e, e.reduce(Combiner::max, amax), element);
    e.store(scale, cache.getScale(), {sequence.request, sequence.head, block});
    e.emitFor(begin, end, e.i32(kRows), [&](Value first) {
      Rows rows = rowsFrom(sequence, first, end);
      for (const LoadedRun &run : loadReals(rows))
        storeRun(e, e.saturate(e.div(run.tile, scale), element), cache.getPool(), rows,
                 run.channels.first);
    });
  }

  QuantizeBlocksOp op;
  CacheOp cache;
  ImplicitLocOpBuilder b;
  Emitter e;
  int64_t heads;
  /// What each summer found; null without smoothing.
  Value sums;
};
} // namespace

void mla::expandQuantize(QuantizeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Emitter e(b);
  auto cache = op.getCache().getDefiningOp<CacheOp>();
  host::nameByRole(
      {{op.getSource(), "x"}, {cache.getPool(), "kv"}, {cache.getScale(), "kv_scale"}});
  Value tokens = host::DimOp::create(b, op.getSource(), 0),
        pages = e.div(tokens, cache.getPageSize());
  if (cache.isPaged())
    requireLength(b, {op.getSource()}, e.mul(pages, cache.getPageSize()));
  requireLength(b, {cache.getPool()}, pages);
  if (cache.hasScalesApart()) {
    requireLength(b, {cache.getScale()}, pages);
    if (MemRefType type = cache.getScale().getType(); type.isDynamicDim(type.getRank() - 1))
      host::RequireSizeOp::create(b, cache.getScale(), type.getRank() - 1, Relation::eq,
                                  e.i32(cache.getRowFormat().getBytes(Place::scale)));
  }
  if (op.getDynamic()) {
    host::setDefaultAttr(cache.getScale(), host::kAccessAttr, b.getStringAttr("out"));
    emitDynamicScales(e, op.getSource(), tokens, cache);
  }
  emitGrid(e, countBlocks(e, tokens, cache), [&](Value block) {
    Rows from = rowsOfBlock(e, block, tokens, cache), to = from;
    if (Value slots = from.indices.front(); cache.isPaged()) {
      to.indices.front() = e.rem(slots, cache.getPageSize());
      to.indices.insert(to.indices.begin(), e.div(slots, cache.getPageSize()));
    }
    emitEncode(e, cache, to, loadRuns(e, {op.getSource()}, from, cache));
  });
}

void mla::expandQuantizeBlocks(QuantizeBlocksOp op) { BlockQuantizer(op).emit(); }
