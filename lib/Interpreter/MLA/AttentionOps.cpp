// `mla.attention` and `mla.decode`, in float64.

#include "MLA/BlockMask.h"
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
  Value extra = {}, outScale = {};
  std::optional<uint32_t> qBlock = std::nullopt;
  Value dealtLengths = {}, rank = {};
  int64_t ranks = 1, interleave = 1;
  Value blockMask = {};
};

/// The request's query tokens are the `count` of q from `first` on.
struct Request {
  int64_t number, first, count;
  ViewReader::Request cached, extra;
  /// The keys of all ranks, and the rank of this cache.
  int64_t length, rank;
};

/// The real values of the tokens of one request and KV head. Each is read once, and only if a query
/// sees it.
class Tokens {
public:
  Tokens(const ViewReader &view, int64_t origin) : view(view), origin(origin) {}

  /// Null after an error, and empty if the view skips the token.
  const std::vector<double> *read(int64_t position) {
    auto found = rows.find(position);
    if (found != rows.end())
      return &found->second;
    FailureOr<std::vector<double>> row = view.readToken(origin, position);
    FailureOr<double> scale = view.readScale();
    if (failed(row) || failed(scale))
      return nullptr;
    for (double &value : *row)
      value *= *scale;
    return &(rows[position] = std::move(*row));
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
    ArrayRef<int64_t> shape = frame.getBuffer(op.getQ()).getShape();
    int64_t tokens = ShapedType::getNumElements(shape.drop_back(2));
    for (Value tensor : {Value(op.getOut()), Value(op.getLse()), Value(op.getQRope())})
      if (tensor && failed(frame.getBuffer(tensor).requireSize(op.getLoc(), 0, tokens)))
        return failure();
    ViewReader view(op, frame, op.getKeys());

    Value offsets = op.getIndptr();
    requests = offsets ? frame.getBuffer(offsets).getShape().front() - 1 : tokens;
    for (int64_t number = 0; number < requests; ++number) {
      FailureOr<ViewReader::Request> queries =
          offsets ? findSpan(op, frame.getBuffer(offsets), number) : ViewReader::Request{number, 1};
      if (failed(queries))
        return failure();
      if (!queries->length)
        continue;
      FailureOr<ViewReader::Request> cached = view.findRequest(number);
      FailureOr<ViewReader::Request> extra =
          variant.extra ? ViewReader(op, frame, variant.extra).findRequest(number)
                        : ViewReader::Request{};
      if (failed(cached) || failed(extra))
        return failure();
      FailureOr<int64_t> length = readEntry(variant.dealtLengths, number, cached->length),
                         rank = readEntry(variant.rank, 0, 0);
      if (failed(length) || failed(rank) ||
          failed(runRequest(
              {number, queries->origin, queries->length, *cached, *extra, *length, *rank})))
        return failure();
    }
    auto pad = [&](bool asked, Value tensor) {
      return !offsets || !asked || succeeded(writePadding(op, frame, tensor, offsets));
    };
    return success(pad(variant.padsOut, op.getOut()) && pad(variant.padsLse, op.getLse()));
  }

private:
  double readScalar(Value scalar) { return scalar ? *frame.getBuffer(scalar).loadReal(op, {}) : 1; }

  FailureOr<int64_t> readEntry(Value list, int64_t index, int64_t otherwise) {
    return list ? frame.getBuffer(list).loadInt(op, {index}) : FailureOr<int64_t>(otherwise);
  }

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
      Tokens keys({op, frame, op.getKeys(), kvHead, request.number}, request.cached.origin);
      Tokens values({op, frame, variant.values, kvHead, request.number}, request.cached.origin);
      Tokens extra({op, frame, variant.extra ? variant.extra : op.getKeys()}, request.extra.origin);
      for (int64_t i = 0; i < request.count; ++i)
        for (int64_t head = kvHead * group; head < (kvHead + 1) * group; ++head)
          if ((request.first + i) % frame.machine.options.sample == 0 &&
              failed(runRow(request, i, head, kvHead, keys, values, extra)))
            return failure();
    }
    return success();
  }

  FailureOr<double> readQueryScale(const Request &request, int64_t i, int64_t head,
                                   int64_t kvHead) {
    if (!op.getQScale())
      return 1.0;
    Buffer &scales = frame.getBuffer(op.getQScale());
    if (variant.qBlock)
      return readBlockScale(op, scales, request.number, head, i / *variant.qBlock);
    return scales.loadReal(op, Shape(scales.getShape().size(), kvHead));
  }

  FailureOr<std::vector<Candidate>> findCandidates(const Request &request, int64_t i,
                                                   int64_t head) {
    if (Value mask = variant.blockMask)
      return listTokens(frame, mask.getDefiningOp<mla::BlockMaskOp>(), request.number, requests,
                        head, i, request.cached.length);
    std::vector<Candidate> all;
    all.reserve(std::max<int64_t>(request.cached.length, 0));
    for (int64_t place = 0; place < request.cached.length; ++place)
      all.push_back({place});
    return all;
  }

  LogicalResult runRow(const Request &request, int64_t i, int64_t head, int64_t kvHead,
                       Tokens &keys, Tokens &values, Tokens &extra) {
    std::vector<double> query;
    for (Value part : {Value(op.getQ()), Value(op.getQRope())})
      if (part && failed(readRow(op, frame.getBuffer(part), request.first + i, head, query)))
        return failure();
    FailureOr<double> queryScale = readQueryScale(request, i, head, kvHead);
    if (failed(queryScale))
      return failure();

    Softmax row(op.getOut().getType().getDimSize(2));
    double scale = readScalar(op.getSmScale()) * *queryScale;
    int64_t position = request.length - request.count + i;
    auto attend = [&](int64_t j, int64_t place, const std::vector<double> *key, Tokens &from,
                      bool isKept = false) {
      const std::vector<double> *value = key ? from.read(place) : nullptr;
      if (!value || key->empty())
        return value != nullptr;
      FailureOr<double> score = modifyScore(frame, op.getScore(), scale * product(query, *key),
                                            {request.number, head, i, position, j}, isKept);
      if (succeeded(score))
        row.add(*score, *value);
      return succeeded(score);
    };
    auto [begin, end] = visibleKeys(position, request.length);
    FailureOr<std::vector<Candidate>> candidates = findCandidates(request, i, head);
    if (failed(candidates))
      return failure();
    for (int64_t run = variant.interleave; auto [place, isKept] : *candidates) {
      int64_t j = (place / run * variant.ranks + request.rank) * run + place % run;
      if (begin <= j && j < end && !attend(j, place, keys.read(place), values, isKept))
        return failure();
    }
    for (int64_t j = 0; j < request.extra.length; ++j)
      if (!attend(j, j, extra.read(j), extra))
        return failure();
    return results.write(frame, request.first + i, head, std::move(row),
                         1 / readScalar(variant.outScale));
  }

  Op op;
  Frame &frame;
  Variant variant;
  Results results;
  int64_t requests = 0;
};

LogicalResult attention(mla::AttentionOp op, Frame &frame) {
  return Reference(op, frame,
                   {op.getValues(), op.getWindowRight(), op.padsOut(), op.padsLse(),
                    op.getKeysOnly(), op.getBase2(), op.getExtra(), op.getOutScale(),
                    op.getQBlock(), op.getDealtLengths(), op.getRank(), op.getRanks().value_or(1),
                    op.getInterleave().value_or(1), op.getBlockMask()})
      .run();
}

LogicalResult decode(mla::DecodeOp op, Frame &frame) {
  return Reference(op, frame, {op.getKeys(), std::nullopt}).run();
}

LogicalResult gather(mla::GatherOp op, Frame &frame) {
  Buffer &tensor = frame.getBuffer(op.getTensor());
  Shape at;
  for (auto [index, size] : llvm::zip_equal(op.getIndices(), tensor.getShape())) {
    int64_t given = frame.getInt(index), wrapped = given < 0 ? given + size : given;
    at.push_back(wrapped >= 0 && wrapped < size ? wrapped : size - 1);
  }
  FailureOr<Bits> element = tensor.load(op, at);
  if (succeeded(element))
    frame.fill(op, *element);
  return element;
}

/// Caches, views, block masks and yields are read by the ops that use or hold them.
void nothing(Operation *, Frame &) {}

} // namespace

void addAttentionOps(Semantics &semantics) {
  semantics.add<attention, decode, gather>();
  semantics.share<nothing, mla::CacheOp, mla::ConcatOp, mla::RaggedOp, mla::PagedOp,
                  mla::BlockTableOp, mla::SparseOp, mla::HeadOp, mla::EitherOp, mla::BlockMaskOp,
                  mla::ListedOp, mla::YieldOp>();
}

} // namespace mlac::eval
