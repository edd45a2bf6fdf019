// `mla.attention` as work. For each KV head, a request's rows are its pairs of a query token and a
// head of that group, and an item is one block of them.

#include "Blocking.h"
#include "Describe.h"
#include "Expand.h"
#include "Share.h"
#include "Work.h"

using namespace mlac;
using namespace mlac::mla;
using host::Relation;

namespace {
/// A request's query tokens and cached tokens.
struct Request {
  Value number, firstToken, queries;
  Extent keys, extra;
  /// The keys of all ranks.
  Value length = {};
};

class AttentionExpander {
public:
  explicit AttentionExpander(AttentionOp op)
      : op(op), b(op.getLoc(), op), e(b), group(op.getPackedHeads()),
        keys(getCacheOf(op.getKeys())), values(getCacheOf(op.getValues())),
        tokens(host::DimOp::create(b, op.getQ(), 0)), requests(tokens) {
    if (op.hasSequences()) {
      sequenceLength = host::DimOp::create(b, op.getQ(), 1);
      requests = tokens = e.mul(tokens, sequenceLength);
      sequenceLength = e.max(sequenceLength, 1);
    }
    if (op.getExtra())
      extra = op.getExtra().getDefiningOp<SparseOp>();
    if (op.getBlockMask())
      blockMask = op.getBlockMask().getDefiningOp<BlockMaskOp>();
    nameTensors();
    emitPreconditions();
  }

  void expandShaped(tile::ScheduleAttr schedule, int64_t hint) {
    Blocking blocking(group, schedule.getRows(), hint);
    Value gang = blocking.count(e, e.i32(hint));
    Value usual = e.min(e.max(e.ceilDiv(tokens, e.max(requests, 1)), 1), hint);
    if (hint == 1 || group * hint <= blocking.rows)
      gang = limitGang(gang);
    else
      gang = e.select(LaunchOptions(e).apart, gang, limitGang(blocking.count(e, usual)));
    emitPad({});
    emitGrid(requests, schedule, blocking, gang, {});
  }

  /// One grid that deals out the items of all requests, shaped for `hint` query tokens.
  void expandDealt(tile::ScheduleAttr schedule, int64_t hint) {
    if (blockMask) {
      int64_t tile = schedule.withDefaults(tile::getSchedule(op)).getTile();
      pitch = static_cast<int64_t>(llvm::alignTo(blockMask.getKeys(), tile));
      blockMask.emitPreconditions(b, requests, pitch);
    }
    emitPad({});
    emitGrid(requests, schedule,
             Blocking(group, schedule.getRows(), hint, blockMask ? blockMask.getQueries() : 0),
             Value(), {});
  }

  void expandMixed(tile::ScheduleAttr schedule, tile::ScheduleAttr longSchedule) {
    int64_t few = mostShortQueries(op, schedule);
    Blocking blocking(group, schedule.getRows(), few);
    // With no more tokens than requests this is a step of decode, which is spared two launches. A
    // prefill is spared the other two.
    Value invariant = LaunchOptions(e).invariant;
    Value mayBeLong = e.bitOr(e.lt(requests, tokens), invariant),
          allLong = emitIsPrefill(invariant);
    Value mostShort = e.select(mayBeLong, few, INT32_MAX), tooFew = e.i32(few),
          shortCount = requests;
    if (allLong) {
      tooFew = e.select(allLong, 0, few);
      shortCount = e.select(allLong, 0, requests);
    }
    emitPad(allLong ? e.eq(allLong, 0) : Value());
    emitGrid(shortCount, schedule, blocking, limitGang(blocking.count(e, e.i32(few))),
             [&](Value queries) { return e.le(queries, mostShort); });
    if (allLong)
      emitPad(allLong);
    emitGrid(e.select(mayBeLong, requests, 0), longSchedule,
             Blocking(group, longSchedule.getRows(), INT32_MAX), Value(),
             [&](Value queries) { return e.lt(tooFew, queries); });
  }

private:
  /// With no more keys than query tokens nothing is cached, so the few short requests among long
  /// ones are cheap wherever they go. Null for pages, whose pool says nothing of that.
  Value emitIsPrefill(Value invariant) {
    constexpr int64_t kLongOnAverage = 64;
    if (!isa<RaggedOp>(op.getView()))
      return {};
    Value areLong = e.both(e.lt(0, requests), e.le(requests, e.div(tokens, kLongOnAverage)));
    return e.both(e.both(e.le(emitPoolLength(b, keys), tokens), areLong), e.eq(invariant, 0));
  }

  void emitPad(Value condition) {
    SmallVector<Value> padded;
    if (op.padsOut())
      padded.push_back(op.getOut());
    if (op.padsLse())
      padded.push_back(op.getLse());
    if (op.getIndptr() && !padded.empty())
      PadOp::create(b, padded, op.getIndptr(), condition);
  }

  void nameTensors() {
    host::nameByRole({{op.getQ(), "q"},
                      {op.getQRope(), "q_rope"},
                      {op.getQScale(), "q_scale"},
                      {op.getIndptr(), "qo_indptr"},
                      {op.getSmScale(), "sm_scale"},
                      {op.getSinks(), "sinks"},
                      {op.getOutScale(), "out_scale"},
                      {op.getDealtLengths(), "cp_kv_len"},
                      {op.getRank(), "cp_rank"},
                      {op.getOut(), "out"},
                      {op.getLse(), "lse"}});
  }

  void emitPreconditions() {
    // Rows are numbered in i32, with room for blocks that reach past the last.
    Value most = e.i32((1 << 30) / op.getHeads());
    host::RequireSizeOp::create(b, op.getQ(), 0, Relation::le,
                                sequenceLength ? e.div(most, sequenceLength) : most);
    for (Value tensor : {op.getOut(), op.getLse(), op.getQRope()})
      if (tensor)
        host::RequireSizeOp::create(b, tensor, 0, Relation::eq, tokens);
    if (Value indptr = op.getIndptr()) {
      host::RequireSizeOp::create(b, indptr, 0, Relation::ge, e.i32(1));
      host::RequireOffsetsOp::create(b, indptr, tokens, IntegerAttr());
      requests = e.sub(host::DimOp::create(b, indptr, 0), 1);
    }
    for (GatherOp gather : op.getScore().getOps<GatherOp>())
      for (int64_t axis = 0; axis < gather.getTensor().getType().getRank(); ++axis)
        host::RequireSizeOp::create(b, gather.getTensor(), axis, Relation::ge, e.i32(1));
    bool separate = keys.getPool() != values.getPool();
    mla::emitPreconditions(b, keys, separate ? "k" : "kv");
    if (separate) {
      mla::emitPreconditions(b, values, "v");
      host::RequireSizeOp::create(b, values.getPool(), 0, Relation::eq, emitPoolLength(b, keys));
    }
    op.getView().emitPreconditions(b, requests);
    for (CacheOp cache : {keys, values})
      if (cache.getScaling() == Scaling::tokens)
        host::RequireSizeOp::create(b, cache.getScale(), 0, Relation::eq, requests);
    if (op.getQBlock())
      host::RequireSizeOp::create(b, op.getQScale(), 0, Relation::eq, requests);
    if (op.getRank()) {
      host::RequireSizeOp::create(b, op.getDealtLengths(), 0, Relation::eq, requests);
      host::RequireSizeOp::create(b, op.getRank(), 0, Relation::eq, e.i32(1));
      for (auto [list, most] : {std::pair<Value, int64_t>(op.getRank(), *op.getRanks() - 1),
                                {op.getDealtLengths(), INT32_MAX}})
        host::RequireEntriesOp::create(b, list, e.i32(0), e.i32(most), host::Selection::all,
                                       Value());
    }
    if (extra) {
      host::nameByRole(
          {{extra.getIndices(), "extra_indices"}, {extra.getLengths(), "extra_kv_len"}});
      mla::emitPreconditions(b, getCacheOf(extra), "extra_kv");
      extra.emitPreconditions(b, requests);
    }
  }

  /// Many blocks go in several rounds of equal size.
  Value limitGang(Value blocks) { return e.ceilDiv(blocks, e.ceilDiv(blocks, kMostInGang)); }

  /// The work of the requests whose count of query tokens `takes` accepts; of all, if it is null.
  /// With a `gang`, the work is streamed.
  void emitGrid(Value count, tile::ScheduleAttr schedule, const Blocking &blocking, Value gang,
                function_ref<Value(Value)> takes) {
    auto grid = tile::GridOp::createEmpty(b, count, schedule);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(grid.getBody());
    Value number = grid.getWorkgroup();
    Request request{number, number, e.i32(1), op.getView().emitExtent(b, number),
                    extra ? extra.emitExtent(b, number) : Extent()};
    if (op.getIndptr()) {
      request.firstToken = loadEntry(b, op.getIndptr(), number);
      request.queries = e.sub(loadEntry(b, op.getIndptr(), e.add(number, 1)), request.firstToken);
    }
    request.length =
        op.getRank() ? loadEntry(b, op.getDealtLengths(), number) : request.keys.length;
    Share share(e, op);
    Value blocks = blocking.count(e, request.queries);
    if (takes)
      blocks = e.select(takes(request.queries), blocks, 0);
    SmallVector<Value> stream;
    if (gang)
      stream = {firstSeen(request, share, e.sub(request.length, request.queries)),
                request.keys.length};
    if (extra)
      stream.back() = e.add(stream.back(), request.extra.length);
    int64_t groups = op.getHeads() / group;
    auto work = WorkOp::createEmpty(b, groups, blocks, stream, gang);
    b.setInsertionPointToStart(work.getBody());
    emitItem(request, share, blocking, groups == 1 ? e.i32(0) : work.getHead(),
             op.getIndptr() || blocking.blocksPerToken() > 1 ? work.getBlockNumber() : e.i32(0));
  }

  /// The first key that a query at `position` sees.
  Value firstSeen(const Request &request, const Share &share, Value position) {
    Value first = e.constant(position.getType(), 0);
    if (op.getWindow())
      first = e.max(first, e.sub(position, *op.getWindow() - 1));
    if (op.getChunk())
      first = e.max(first, e.mul(e.div(e.max(position, 0), *op.getChunk()), *op.getChunk()));
    return op.getWindow() || op.getChunk() ? share.countBefore(first, request.keys.length) : first;
  }

  /// One past the last key that a query at `position` sees.
  Value lastSeen(const Request &request, const Share &share, Value position) {
    Value last;
    if (op.getCausal())
      last = e.add(position, 1);
    else if (op.getWindowRight())
      last = e.add(position, e.min(e.sub(request.length, position), *op.getWindowRight() + 1));
    else
      last = e.add(e.constant(position.getType(), 0), request.length);
    return share.countBefore(last, request.keys.length);
  }

  /// Where the runs of the keys, and of the values, must end.
  SmallVector<int64_t> findSeamsOf(CacheOp cache) {
    SmallVector<CacheOp> caches = {cache};
    if (extra)
      caches.push_back(getCacheOf(extra));
    return findSeams(caches, op.isLatent() ? op.getOut().getType().getDimSize(2) : 0);
  }

  /// `query` is each row's number among its request's query tokens.
  SmallVector<Value> loadQueries(const Request &request, Value query, Value head, Value mask) {
    Value token = e.add(query, request.firstToken), scales;
    SmallVector<Value> row = {token, head};
    if (sequenceLength)
      row = {e.div(token, sequenceLength), e.rem(token, sequenceLength), head};
    if (op.getQBlock())
      scales = loadBlockScales(b, op.getQScale(), request.number, head,
                               e.div(query, *op.getQBlock()), mask);
    unsigned piece = tile::getSchedule(mask.getDefiningOp()).getPiece();
    MemRefType q = op.getQ().getType();
    int64_t width = q.getShape().back();
    return llvm::map_to_vector(
        cutHead(keys.getWidth(), piece, findSeamsOf(keys)), [&](Channels run) -> Value {
          auto type = RankedTensorType::get({tile::shapeOf(mask).front(), run.width},
                                            tileElementOf(q.getElementType()));
          SmallVector<Value> indices = row;
          indices.push_back(e.i32(run.first % width));
          Value stored = tile::LoadOp::create(
              b, type, run.first < width ? op.getQ() : op.getQRope(), indices, mask, Value());
          return scales ? tile::DequantOp::create(b, type.clone(b.getF32Type()), stored, scales,
                                                  ArrayRef<int64_t>{0})
                        : stored;
        });
  }

  /// `factor`, which may be null for 1, times a cache's scale by tensor or by head.
  Value timesScaleOf(CacheOp cache, Value kvHead, Value factor) {
    if (!cache.hasOneScale())
      return factor;
    Value own = loadScale(b, cache.getScale(), kvHead);
    return factor ? e.mul(factor, own) : own;
  }

  /// Copies the score region to `attend`, whose facts are the head, the query's number and its
  /// position.
  void copyScoreRegion(AttendOp attend, Value request, const Share &share) {
    IRMapping mapping;
    op.getScore().cloneInto(&attend.getScore(), mapping);
    Block &body = attend.getScore().front();
    Value key = body.insertArgument(1U, b.getI32Type(), b.getLoc());
    body.getArgument(2).replaceAllUsesWith(request);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&body);
    body.getArguments().back().replaceAllUsesWith(share.positionOf(key));
    body.eraseArgument(body.getNumArguments() - 1);
    body.eraseArgument(2);
  }

  /// The lists of the block mask that serve a query token, and how much of them counts.
  struct Listing {
    SmallVector<Value> at;
    Value count, places;
    bool wholeFirst;
  };
  Listing emitListing(const Request &request, Value head, Value query) {
    SmallVector<Value> at = {blockMask.emitEntry(b, request.number, requests),
                             blockMask.getHeads() > 1 ? head : e.i32(0),
                             e.div(query, blockMask.getQueries())};
    Value partial = blockMask.emitCount(b, blockMask.getPartial(), at);
    Value whole = blockMask.emitCount(b, blockMask.getWhole(), at);
    // Even a tile without tokens may look up the request's first page.
    Value places = e.select(e.lt(0, request.keys.length), e.mul(e.add(partial, whole), pitch), 0);
    // The first tile should come near each row's highest score. Under a bias, that mostly lies by
    // the diagonal, in a partial block. Else it is likelier where there are more keys.
    bool wholeFirst = !blockMask.getWhole().empty() && !op.changesScores();
    return {at, wholeFirst ? whole : partial, places, wholeFirst};
  }

  void emitItem(const Request &request, const Share &share, const Blocking &blocking,
                Value groupNumber, Value number) {
    Value kvHead = group == op.getGroup() ? groupNumber : e.div(groupNumber, op.getGroup());
    auto [origin, length] = request.keys;
    auto rows = static_cast<int64_t>(llvm::PowerOf2Ceil(blocking.rows));
    Blocking::Block block = blocking.find(e, number, request.queries);
    Value firstPosition = e.sub(request.length, request.queries),
          firstHead = e.mul(groupNumber, group);
    auto queryOf = [&](Value row) {
      return e.add(blocking.packs ? e.div(row, group) : e.constant(row.getType(), 0), block.query);
    };
    Value lastRow = e.add(block.head, e.sub(block.rows, 1));
    Value begin = firstSeen(request, share, e.add(firstPosition, block.query));
    Value end = lastSeen(request, share, e.add(firstPosition, queryOf(lastRow)));

    // Rows past the last repeat it, so that they widen no range and index nothing out of bounds.
    Value row = e.min(e.add(e.iota(rows), block.head), lastRow);
    Value query = queryOf(row), position = e.add(query, firstPosition);
    Value head = e.add(blocking.packs ? e.rem(row, group) : row, firstHead);
    SmallVector<Value> queries = loadQueries(request, query, head, e.lt(e.iota(rows), block.rows));
    SmallVector<Value> visible, facts;
    if ((blocking.packs || blockMask) &&
        (op.getCausal() || op.getWindow() || op.getWindowRight() || op.getChunk()))
      visible = {firstSeen(request, share, position), lastSeen(request, share, position)};
    if (!op.getScore().empty())
      facts = {head, query, position};

    Value scale = loadScale(b, op.getSmScale());
    if (op.getQScale() && !op.getQBlock())
      scale = e.mul(scale, loadScale(b, op.getQScale(), kvHead));
    Value outScale = extra ? Value() : timesScaleOf(values, kvHead, Value());
    if (op.getOutScale())
      outScale = e.div(outScale ? outScale : e.f32(1), loadScale(b, op.getOutScale()));

    int64_t width = op.getOut().getType().getDimSize(2);
    SmallVector<int64_t> seams = findSeamsOf(values);
    llvm::erase_if(seams, [&](int64_t seam) { return seam >= width; });
    Value state = InitOp::create(b, b.getType<StateType>(rows, width, seams));
    Listing listing = blockMask ? emitListing(request, firstHead, block.query) : Listing();
    auto ofHead = [&](Value view) -> Value {
      CacheOp cache = getCacheOf(view);
      Value number = cache.getScaling() == Scaling::tokens ? request.number : Value();
      if (cache.getHeads())
        view = HeadOp::create(b, view, kvHead, number);
      if (!blockMask)
        return view;
      return ListedOp::create(b, view, blockMask, listing.at, listing.count, pitch, end,
                              listing.wholeFirst);
    };
    auto attendTo = [&](Value keyView, Value valueView, Value stop) {
      CacheOp cache = getCacheOf(keyView);
      Value own = timesScaleOf(cache, kvHead, scale), ownKeys = ofHead(keyView),
            ownValues = ofHead(valueView);
      auto attend = AttendOp::create(
          b, state, queries, ownKeys, ownValues, origin, blockMask ? e.i32(0) : begin, stop, own,
          visible, facts, op.getPrecision(), IntegerAttr(), extra && cache.hasOneScale());
      if (!op.getScore().empty())
        copyScoreRegion(attend, request.number, share);
      state = attend;
    };
    attendTo(op.getKeys(), op.getValues(), blockMask ? listing.places : extra ? length : end);
    if (extra)
      attendTo(extra, extra, request.extra.length);
    Value first = e.add(e.mul(e.add(request.firstToken, block.query), op.getHeads()),
                        e.add(firstHead, block.head));
    bool skipsHeads = blocking.packs && group < op.getHeads();
    FinalizeOp::create(b, state, op.getOut(), op.getLse(), first, block.rows, outScale,
                       op.getSinks(), Value(), skipsHeads ? static_cast<int32_t>(group) : 0,
                       op.getKeysOnly(), op.getBase2());
  }

  AttentionOp op;
  ImplicitLocOpBuilder b;
  Emitter e;
  int64_t group;
  CacheOp keys, values;
  Value tokens, requests, sequenceLength;
  SparseOp extra;
  BlockMaskOp blockMask;
  /// The places that each of its blocks of keys takes: a whole number of tiles.
  int64_t pitch = 0;
};
} // namespace

void mla::expandAttention(AttentionOp op, tile::ScheduleAttr schedule,
                          tile::ScheduleAttr longSchedule) {
  AttentionExpander expander(op);
  if (!schedule)
    expander.expandDealt(longSchedule, INT32_MAX);
  else if (op.getBlockMask())
    expander.expandDealt(schedule, op.getMaxQLen().value_or(1));
  else if (longSchedule)
    expander.expandMixed(schedule, longSchedule);
  else
    expander.expandShaped(schedule, op.getMaxQLen().value_or(1));
}
