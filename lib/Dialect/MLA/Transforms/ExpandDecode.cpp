// `mla.decode` as a grid. A request's rows are its (query token, head) pairs, and a workgroup owns
// one block of them.

#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "Expand.h"

#include "mlir/IR/IRMapping.h"

using namespace mlac;
using namespace mlac::mla;
using host::Relation;

namespace {
class DecodeExpander {
public:
  DecodeExpander(DecodeOp op, tile::ScheduleAttr schedule)
      : op(op), schedule(schedule), b(op.getLoc(), op), e(b), rows(schedule.getRows()),
        heads(op.getHeads()), blocks(llvm::divideCeil(heads * op.getMaxQLen(), rows)) {}

  void expand() {
    nameTensors();
    Value requests = emitPreconditions();
    auto grid = tile::GridOp::createEmpty(b, e.mul(requests, blocks), schedule);
    b.setInsertionPointToStart(grid.getBody());
    // Block-major, so that evenly spaced workgroups read the same tokens at about the same time.
    Value item = grid.getWorkgroup();
    if (blocks == 1)
      emitBlock(item, e.i32(0));
    else
      emitBlock(e.rem(item, requests), e.mul(e.div(item, requests), rows));
  }

private:
  void nameTensors() {
    host::nameByRole({{op.getQ(), "q"},
                      {op.getQRope(), "q_rope"},
                      {op.getQScale(), "q_scale"},
                      {op.getIndptr(), "qo_indptr"},
                      {op.getSmScale(), "sm_scale"},
                      {op.getSinks(), "sinks"},
                      {op.getOut(), "out"},
                      {op.getLse(), "lse"}});
  }

  /// Returns the number of requests.
  Value emitPreconditions() {
    Value tokens = host::DimOp::create(b, op.getQ(), 0);
    for (Value tensor : {op.getOut(), op.getLse(), op.getQRope()})
      if (tensor)
        host::RequireSizeOp::create(b, tensor, 0, Relation::eq, tokens);
    Value requests = tokens;
    if (Value indptr = op.getIndptr()) {
      host::RequireSizeOp::create(b, indptr, 0, Relation::ge, e.i32(1));
      host::RequireOffsetsOp::create(b, indptr, tokens, b.getI32IntegerAttr(op.getMaxQLen()));
      requests = e.sub(host::DimOp::create(b, indptr, 0), 1);
    }
    mla::emitPreconditions(b, getCacheOf(op.getKeys()));
    op.getView().emitPreconditions(b, requests);
    return requests;
  }

  /// The first key that a query at `position` sees.
  Value firstSeen(Value position) {
    Value first = e.constant(position.getType(), 0);
    if (op.getWindow())
      first = e.max(first, e.sub(position, *op.getWindow() - 1));
    if (op.getChunk())
      first = e.max(first, e.mul(e.div(e.max(position, 0), *op.getChunk()), *op.getChunk()));
    return first;
  }

  /// One past the last key that a query at `position` sees.
  Value lastSeen(Value position, Value length) {
    return op.getCausal() ? e.add(position, 1) : e.add(e.constant(position.getType(), 0), length);
  }

  SmallVector<Value> loadQueries(Value token, Value head, Value mask) {
    auto load = [&](Value q, int64_t first, int64_t width) -> Value {
      auto type = RankedTensorType::get({rows, width}, op.getQ().getType().getElementType());
      return tile::LoadOp::create(b, type, q, ValueRange{token, head, e.i32(first)}, mask, Value());
    };
    SmallVector<Value> queries = {load(op.getQ(), 0, op.getLatent())};
    if (op.getQRope())
      queries.push_back(load(op.getQRope(), 0, op.getRope()));
    else if (op.getRope())
      queries.push_back(load(op.getQ(), op.getLatent(), op.getRope()));
    return queries;
  }

  /// Moves the score region to `attend`, whose facts are the head, the query's number and its
  /// position.
  void moveScoreRegion(AttendOp attend, Value request) {
    attend.getScore().takeBody(op.getScore());
    Block &body = attend.getScore().front();
    Value key = body.insertArgument(1U, b.getI32Type(), b.getLoc());
    body.getArgument(2).replaceAllUsesWith(request);
    body.getArguments().back().replaceAllUsesWith(key);
    body.eraseArgument(body.getNumArguments() - 1);
    body.eraseArgument(2);
  }

  void emitBlock(Value request, Value firstRow) {
    Value firstToken = request, queryCount = e.i32(1);
    if (op.getIndptr()) {
      firstToken = e.load(op.getIndptr(), request);
      queryCount = e.sub(e.load(op.getIndptr(), e.add(request, 1)), firstToken);
    }
    Value count = e.min(e.max(e.sub(e.mul(queryCount, heads), firstRow), 0), rows);
    Value lastRow = e.add(firstRow, e.max(e.sub(count, 1), 0));
    auto [origin, length] = op.getView().emitExtent(b, request);
    Value firstPosition = e.sub(length, queryCount);
    auto queryOf = [&](Value row) {
      return op.getMaxQLen() == 1 ? e.constant(row.getType(), 0) : e.div(row, heads);
    };
    Value begin = firstSeen(e.add(firstPosition, queryOf(firstRow)));
    Value end =
        e.select(e.lt(0, count), lastSeen(e.add(firstPosition, queryOf(lastRow)), length), 0);

    // Rows past the last repeat it, so that they widen no range and index nothing out of bounds.
    Value row = e.min(e.add(e.iota(rows), firstRow), lastRow);
    Value query = queryOf(row), head = e.rem(row, heads), position = e.add(query, firstPosition);
    SmallVector<Value> queries =
        loadQueries(e.add(query, firstToken), head, e.lt(e.iota(rows), count));
    SmallVector<Value> visible, facts;
    if (op.getMaxQLen() > 1 && (op.getCausal() || op.getWindow() || op.getChunk()))
      visible = {firstSeen(position), lastSeen(position, length)};
    if (!op.getScore().empty())
      facts = {head, query, position};

    Value scale = e.load(op.getSmScale()), cacheScale;
    if (op.getQScale())
      scale = e.mul(scale, e.load(op.getQScale()));
    if (CacheOp cache = getCacheOf(op.getKeys()); cache.getFormat() == Format::fp8) {
      cacheScale = e.load(cache.getScale());
      scale = e.mul(scale, cacheScale);
    }

    Value state = InitOp::create(b, b.getType<StateType>(rows, op.getLatent()));
    auto attend = AttendOp::create(b, state, queries, op.getKeys(), op.getKeys(), origin, begin,
                                   end, scale, visible, facts, op.getPrecision(), IntegerAttr());
    if (!op.getScore().empty())
      moveScoreRegion(attend, request);
    FinalizeOp::create(b, attend, op.getOut(), op.getLse(),
                       e.add(e.mul(firstToken, heads), firstRow), count, cacheScale, op.getSinks(),
                       Value());
  }

  DecodeOp op;
  tile::ScheduleAttr schedule;
  ImplicitLocOpBuilder b;
  Emitter e;
  int64_t rows, heads, blocks;
};
} // namespace

void mla::expandDecode(DecodeOp op, tile::ScheduleAttr schedule) {
  DecodeExpander(op, schedule).expand();
}
