// `mla.decode` and the algebra of softmax states, in float64.

#include "MLA/Cache.h"

#include <cmath>
#include <numeric>

namespace mlac::eval {
namespace {

/// One row of a state: its sums l and acc, both divided by exp(peak).
struct Softmax {
  explicit Softmax(int64_t width) : acc(width) {}

  /// Adds exp(score) * weight to l, and exp(score) * value to acc.
  void add(double score, ArrayRef<double> value, double weight = 1) {
    if (score == -INFINITY)
      return;
    if (score > peak) {
      double shrink = std::exp(peak - score);
      l *= shrink;
      for (double &sum : acc)
        sum *= shrink;
      peak = score;
    }
    double factor = std::exp(score - peak);
    l += factor * weight;
    for (auto [sum, x] : llvm::zip(acc, value))
      sum += factor * x;
  }

  double peak = -INFINITY, l = 0;
  std::vector<double> acc;
};

using State = std::vector<Softmax>;

State emptyState(Value value) {
  auto type = cast<mla::StateType>(value.getType());
  return State(type.getRows(), Softmax(type.getWidth()));
}

void setState(Frame &frame, Value value, const State &state) {
  std::vector<Bits> elements;
  for (const Softmax &row : state)
    for (double x : llvm::concat<const double>(std::array{row.peak, row.l}, row.acc))
      elements.push_back(llvm::bit_cast<Bits>(x));
  frame.set(value, elements);
}

State getState(Frame &frame, Value value) {
  State state = emptyState(value);
  const Bits *next = frame.get(value).data();
  auto take = [&] { return llvm::bit_cast<double>(*next++); };
  for (Softmax &row : state) {
    row.peak = take();
    row.l = take();
    std::generate(row.acc.begin(), row.acc.end(), take);
  }
  return state;
}

/// The score after a score region, if there is one: -inf where the region drops the key.
FailureOr<double> modifyScore(Frame &frame, Region &region, double score, ArrayRef<int64_t> facts) {
  if (region.empty())
    return score;
  frame.setReals(region.getArgument(0), score);
  for (auto [argument, fact] : llvm::zip_equal(region.getArguments().drop_front(), facts))
    frame.fill(argument, static_cast<uint32_t>(fact));
  if (failed(runBlock(frame, region.front())))
    return failure();
  auto yield = cast<mla::YieldOp>(region.front().back());
  return frame.get(yield.getKeep()).front() ? frame.getReals(yield.getScore()).front() : -INFINITY;
}

double product(ArrayRef<double> query, ArrayRef<double> key) {
  return std::inner_product(query.begin(), query.end(), key.begin(), 0.0);
}

/// Writes `row` as number token * heads + head of the results of a decode or a finalize.
template <typename Op>
LogicalResult writeResult(Op op, Frame &frame, int64_t number, Softmax row, double scale,
                          Value units = {}) {
  Buffer &out = frame.getBuffer(op.getOut());
  int64_t token = number / out.getShape()[1], head = number % out.getShape()[1];
  if (op.getSinks()) {
    FailureOr<double> sink = frame.getBuffer(op.getSinks()).loadReal(op, head);
    if (failed(sink))
      return failure();
    row.add(*sink, {});
  }
  double factor = row.l ? scale / row.l : 0;
  if (units) {
    double unit = std::numeric_limits<float>::min();
    for (double sum : row.acc)
      unit = std::max(unit, std::abs(sum) / mla::kUnitsInPeak);
    if (failed(frame.getBuffer(units).storeReal(op, {token, head}, unit * factor)))
      return failure();
    factor = 1 / unit;
  }
  for (auto [channel, sum] : llvm::enumerate(row.acc))
    if (failed(out.storeReal(op, {token, head, static_cast<int64_t>(channel)},
                             row.l ? sum * factor : 0)))
      return failure();
  return frame.getBuffer(op.getLse()).storeReal(op, {token, head}, row.peak + std::log(row.l));
}

/// Appends the row `tensor[token, head]` to `values`.
LogicalResult readRow(Operation *op, Buffer &tensor, int64_t token, int64_t head,
                      std::vector<double> &values) {
  for (int64_t channel = 0; channel < tensor.getShape().back(); ++channel) {
    FailureOr<double> value = tensor.loadReal(op, {token, head, channel});
    if (failed(value))
      return failure();
    values.push_back(*value);
  }
  return success();
}

//===- The front end ----------------------------------------------------------------------------===

/// The query token `token` of q is number `number` of the `count` that its request has.
struct QueryToken {
  int64_t request, token, number, count;
};

/// The keys that a query at `position` sees: from the first up to the second.
std::pair<int64_t, int64_t> visibleKeys(mla::DecodeOp op, int64_t position, int64_t length) {
  int64_t begin = 0;
  if (op.getWindow())
    begin = std::max(begin, position - *op.getWindow() + 1);
  if (op.getChunk() && position > 0)
    begin = std::max(begin, position - position % *op.getChunk());
  return {begin, op.getCausal() ? position + 1 : length};
}

LogicalResult decodeToken(mla::DecodeOp op, Frame &frame, QueryToken query) {
  ViewReader view(op, frame, op.getKeys());
  FailureOr<ViewReader::Request> request = view.findRequest(query.request);
  FailureOr<double> cacheScale = view.readTensorScale();
  if (failed(request) || failed(cacheScale))
    return failure();
  double scale = *cacheScale * *frame.getBuffer(op.getSmScale()).loadReal(op, {});
  if (op.getQScale())
    scale *= *frame.getBuffer(op.getQScale()).loadReal(op, {});

  int64_t heads = op.getHeads(), position = request->length - query.count + query.number;
  std::vector<std::vector<double>> queries(heads);
  for (int64_t head = 0; head < heads; ++head)
    for (Value part : {Value(op.getQ()), Value(op.getQRope())})
      if (part && failed(readRow(op, frame.getBuffer(part), query.token, head, queries[head])))
        return failure();

  State state(heads, Softmax(op.getLatent()));
  auto [begin, end] = visibleKeys(op, position, request->length);
  for (int64_t j = begin; j < end; ++j) {
    FailureOr<std::vector<double>> key = view.readToken(request->origin, j);
    if (failed(key))
      return failure();
    for (int64_t head = 0; head < heads && !key->empty(); ++head) {
      FailureOr<double> score =
          modifyScore(frame, op.getScore(), scale * product(queries[head], *key),
                      {query.request, head, query.number, position, j});
      if (failed(score))
        return failure();
      state[head].add(*score, *key);
    }
  }
  for (int64_t head = 0; head < heads; ++head)
    if (failed(writeResult(op, frame, query.token * heads + head, state[head], *cacheScale)))
      return failure();
  return success();
}

LogicalResult decode(mla::DecodeOp op, Frame &frame) {
  int64_t tokens = frame.getBuffer(op.getQ()).getShape().front();
  for (Value tensor : {Value(op.getOut()), Value(op.getLse()), Value(op.getQRope())})
    if (tensor && failed(frame.getBuffer(tensor).requireSize(op.getLoc(), 0, tokens)))
      return failure();

  Buffer *offsets = op.getIndptr() ? &frame.getBuffer(op.getIndptr()) : nullptr;
  int64_t requests = offsets ? offsets->getShape().front() - 1 : tokens;
  for (int64_t request = 0; request < requests; ++request) {
    int64_t first = offsets ? *offsets->loadInt(op, request) : request;
    int64_t count = offsets ? *offsets->loadInt(op, request + 1) - first : 1;
    if (count < 0 || count > op.getMaxQLen())
      return op.emitOpError() << offsets->getName() << " gives request " << request << " " << count
                              << " query tokens, but must give 0 to " << op.getMaxQLen();
    for (int64_t number = 0; number < count; ++number)
      if (failed(decodeToken(op, frame, {request, first + number, number, count})))
        return failure();
  }
  return success();
}

//===- The algebra ------------------------------------------------------------------------------===

/// What one row of an `mla.attend` brings.
struct QueryRow {
  std::vector<double> query;
  int64_t begin = INT64_MIN, end = INT64_MAX;
  /// The arguments of the score region, with a place for the token's position first.
  SmallVector<int64_t> facts = {0};
};

std::vector<QueryRow> queryRowsOf(mla::AttendOp op, Frame &frame) {
  std::vector<QueryRow> rows(op.getType().getRows());
  for (Value part : op.getQueries()) {
    std::vector<double> values = frame.getReals(part);
    size_t width = values.size() / rows.size();
    for (auto [number, row] : llvm::enumerate(rows))
      llvm::append_range(row.query, ArrayRef(values).slice(number * width, width));
  }
  for (auto [number, row] : llvm::enumerate(rows)) {
    if (!op.getVisible().empty()) {
      row.begin = static_cast<int32_t>(frame.get(op.getVisible()[0])[number]);
      row.end = static_cast<int32_t>(frame.get(op.getVisible()[1])[number]);
    }
    for (Value fact : op.getFacts())
      row.facts.push_back(static_cast<int32_t>(frame.get(fact)[number]));
  }
  return rows;
}

LogicalResult attend(mla::AttendOp op, Frame &frame) {
  ViewReader keys(op, frame, op.getKeys()), values(op, frame, op.getValues());
  State state = getState(frame, op.getState());
  std::vector<QueryRow> rows = queryRowsOf(op, frame);
  double scale = frame.getReals(op.getScale()).front();
  int64_t origin = frame.getInt(op.getOrigin()), begin = frame.getInt(op.getBegin());
  int64_t end = std::min(frame.getInt(op.getEnd()), begin + op.getLimit().value_or(UINT32_MAX));
  for (int64_t position = begin; position < end; ++position) {
    FailureOr<std::vector<double>> key = keys.readToken(origin, position);
    FailureOr<std::vector<double>> value =
        op.getValues() == op.getKeys() ? key : values.readToken(origin, position);
    if (failed(key) || failed(value))
      return failure();
    for (auto [row, softmax] : llvm::zip(rows, state)) {
      if (key->empty() || position < row.begin || position >= row.end)
        continue;
      row.facts.front() = position;
      FailureOr<double> score =
          modifyScore(frame, op.getScore(), scale * product(row.query, *key), row.facts);
      if (failed(score))
        return failure();
      softmax.add(*score, *value);
    }
  }
  setState(frame, op, state);
  return success();
}

void init(mla::InitOp op, Frame &frame) { setState(frame, op, emptyState(op)); }

void merge(mla::MergeOp op, Frame &frame) {
  State state = getState(frame, op.getFirst());
  for (Value part : op.getOthers())
    for (auto [row, other] : llvm::zip(state, getState(frame, part)))
      row.add(other.peak, other.acc, other.l);
  setState(frame, op, state);
}

void fold(mla::FoldOp op, Frame &frame) {
  State state = emptyState(op);
  for (const Softmax &row : getState(frame, op.getState()))
    state.front().add(row.peak, row.acc, row.l);
  setState(frame, op, state);
}

LogicalResult finalize(mla::FinalizeOp op, Frame &frame) {
  State state = getState(frame, op.getState());
  double scale = op.getScale() ? frame.getReals(op.getScale()).front() : 1;
  int64_t count = std::min<int64_t>(frame.getInt(op.getCount()), state.size());
  for (int64_t row = 0; row < count; ++row)
    if (failed(writeResult(op, frame, frame.getInt(op.getFirst()) + row, state[row], scale,
                           op.getUnits())))
      return failure();
  return success();
}

LogicalResult reload(mla::ReloadOp op, Frame &frame) {
  State state = emptyState(op);
  Buffer &out = frame.getBuffer(op.getOut());
  int64_t count = std::min<int64_t>(frame.getInt(op.getCount()), state.size());
  for (int64_t row = 0; row < count; ++row) {
    int64_t number = frame.getInt(op.getFirst()) + row * op.getStep();
    int64_t token = number / out.getShape()[1], head = number % out.getShape()[1];
    FailureOr<double> lse = frame.getBuffer(op.getLse()).loadReal(op, {token, head});
    std::vector<double> mean;
    FailureOr<double> unit =
        op.getUnits() ? frame.getBuffer(op.getUnits()).loadReal(op, {token, head}) : 1.0;
    if (failed(lse) || failed(unit) || failed(readRow(op, out, token, head, mean)))
      return failure();
    for (double &value : mean)
      value *= *unit;
    state[row].add(*lse, mean);
  }
  setState(frame, op, state);
  return success();
}

/// Caches, views and yields are read by the ops that use or hold them.
void nothing(Operation *, Frame &) {}

} // namespace

void addAttentionOps(Semantics &semantics) {
  semantics.add<decode, init, attend, merge, fold, finalize, reload>();
  semantics.share<nothing, mla::CacheOp, mla::RaggedOp, mla::PagedOp, mla::BlockTableOp,
                  mla::SparseOp, mla::YieldOp>();
}

} // namespace mlac::eval
