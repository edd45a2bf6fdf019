// `mla.attention` and `mla.decode`, in float64.

#include "MLA/Cache.h"
#include "MLA/Softmax.h"

#include <unordered_map>

namespace mlac::eval {
namespace {

/// What `mla.attention` can say, and `mla.decode` fixes.
struct Variant {
  Value values;
  std::optional<uint32_t> windowRight;
  bool padsOut = false, padsLse = false, keysOnly = false, base2 = false;
};

/// The request's query tokens are the `count` of q from `first` on.
struct Request {
  int64_t number, first, count;
  ViewReader::Request cached;
};

/// The tokens of one request and KV head. Each is read once, and only if a query sees it.
class Tokens {
public:
  Tokens(const ViewReader &view, int64_t origin) : view(view), origin(origin) {}

  /// Null after an error, and empty if the view skips the token.
  const std::vector<double> *read(int64_t position) {
    auto found = rows.find(position);
    if (found != rows.end())
      return &found->second;
    FailureOr<std::vector<double>> row = view.readToken(origin, position);
    return failed(row) ? nullptr : &(rows[position] = std::move(*row));
  }

private:
  ViewReader view;
  int64_t origin;
  std::unordered_map<int64_t, std::vector<double>> rows;
};

template <typename Op>
class Reference {
public:
  Reference(Op op, Frame &frame, Variant variant)
      : op(op), frame(frame), variant(variant),
        results{op, op.getOut(), op.getLse(), op.getSinks(), {}, variant.keysOnly, variant.base2} {}

  LogicalResult run() {
    int64_t tokens = frame.getBuffer(op.getQ()).getShape().front();
    for (Value tensor : {Value(op.getOut()), Value(op.getLse()), Value(op.getQRope())})
      if (tensor && failed(frame.getBuffer(tensor).requireSize(op.getLoc(), 0, tokens)))
        return failure();
    ViewReader view(op, frame, op.getKeys());
    valueScale = view.readTensorScale();
    scoreScale = valueScale * readScalar(op.getSmScale()) * readScalar(op.getQScale());

    Value offsets = op.getIndptr();
    int64_t requests = offsets ? frame.getBuffer(offsets).getShape().front() - 1 : tokens;
    for (int64_t number = 0; number < requests; ++number) {
      FailureOr<ViewReader::Request> queries =
          offsets ? view.findSpan(offsets, number) : ViewReader::Request{number, 1};
      if (failed(queries))
        return failure();
      if (!queries->length)
        continue;
      FailureOr<ViewReader::Request> cached = view.findRequest(number);
      if (failed(cached) || failed(runRequest({number, queries->origin, queries->length, *cached})))
        return failure();
    }
    auto pad = [&](bool asked, Value tensor) {
      return !offsets || !asked || succeeded(writePadding(op, frame, tensor, offsets));
    };
    return success(pad(variant.padsOut, op.getOut()) && pad(variant.padsLse, op.getLse()));
  }

private:
  double readScalar(Value scalar) { return scalar ? *frame.getBuffer(scalar).loadReal(op, {}) : 1; }

  /// The keys that a query at `position` sees: from the first up to the second.
  std::pair<int64_t, int64_t> visibleKeys(int64_t position, int64_t length) {
    int64_t begin = 0, end = op.getCausal() ? position + 1 : length;
    if (op.getWindow())
      begin = std::max(begin, position - *op.getWindow() + 1);
    if (op.getChunk() && position > 0)
      begin = std::max(begin, position - position % *op.getChunk());
    if (variant.windowRight)
      end = std::min(end, position + *variant.windowRight + 1);
    return {begin, end};
  }

  LogicalResult runRequest(const Request &request) {
    int64_t kvHeads = mla::getCacheOf(op.getKeys()).getHeadCount(), group = op.getHeads() / kvHeads;
    for (int64_t kvHead = 0; kvHead < kvHeads; ++kvHead) {
      Tokens keys({op, frame, op.getKeys(), kvHead}, request.cached.origin);
      Tokens values({op, frame, variant.values, kvHead}, request.cached.origin);
      for (int64_t i = 0; i < request.count; ++i)
        for (int64_t head = kvHead * group; head < (kvHead + 1) * group; ++head)
          if (failed(runRow(request, i, head, keys, values)))
            return failure();
    }
    return success();
  }

  LogicalResult runRow(const Request &request, int64_t i, int64_t head, Tokens &keys,
                       Tokens &values) {
    std::vector<double> query;
    for (Value part : {Value(op.getQ()), Value(op.getQRope())})
      if (part && failed(readRow(op, frame.getBuffer(part), request.first + i, head, query)))
        return failure();

    Softmax row(op.getOut().getType().getDimSize(2));
    int64_t position = request.cached.length - request.count + i;
    auto [begin, end] = visibleKeys(position, request.cached.length);
    for (int64_t j = begin; j < end; ++j) {
      const std::vector<double> *key = keys.read(j), *value = key ? values.read(j) : nullptr;
      if (!value)
        return failure();
      if (key->empty())
        continue;
      FailureOr<double> score = modifyScore(frame, op.getScore(), scoreScale * product(query, *key),
                                            {request.number, head, i, position, j});
      if (failed(score))
        return failure();
      row.add(*score, *value);
    }
    return results.write(frame, request.first + i, head, std::move(row), valueScale);
  }

  Op op;
  Frame &frame;
  Variant variant;
  Results results;
  double scoreScale = 1, valueScale = 1;
};

LogicalResult attention(mla::AttentionOp op, Frame &frame) {
  return Reference(op, frame,
                   {op.getValues(), op.getWindowRight(), op.padsOut(), op.padsLse(),
                    op.getKeysOnly(), op.getBase2()})
      .run();
}

LogicalResult decode(mla::DecodeOp op, Frame &frame) {
  return Reference(op, frame, {op.getKeys(), std::nullopt}).run();
}

/// Caches, views and yields are read by the ops that use or hold them.
void nothing(Operation *, Frame &) {}

} // namespace

void addAttentionOps(Semantics &semantics) {
  semantics.add<attention, decode>();
  semantics.share<nothing, mla::CacheOp, mla::ConcatOp, mla::RaggedOp, mla::PagedOp,
                  mla::BlockTableOp, mla::SparseOp, mla::HeadOp, mla::YieldOp>();
}

} // namespace mlac::eval
