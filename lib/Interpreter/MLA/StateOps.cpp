// The algebra of softmax states, in float64, and the ops that hold work on it.

#include "MLA/BlockMask.h"
#include "MLA/Cache.h"
#include "MLA/Softmax.h"

namespace mlac::eval {
namespace {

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

/// What one row of an `mla.attend` brings.
struct QueryRow {
  std::vector<double> query;
  int64_t begin = INT64_MIN, end = INT64_MAX;
  /// The arguments of the score region, with a place for the token's position first.
  SmallVector<int64_t> facts = {0};
};

std::vector<QueryRow> queryRowsOf(mla::AttendOp op, Frame &frame) {
  std::vector<QueryRow> rows(op.getType().getRows());
  size_t channels = mla::getCacheOf(op.getKeys()).getWidth();
  for (Value part : op.getQueries()) {
    std::vector<double> values = frame.getReals(part);
    size_t width = values.size() / rows.size(), left = channels - rows.front().query.size();
    for (auto [number, row] : llvm::enumerate(rows))
      llvm::append_range(row.query, ArrayRef(values).slice(number * width, width).take_back(left));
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

/// Checks the promise of an enclosing `mla.work` that its stream has every token that a row sees.
LogicalResult checkStream(mla::AttendOp op, Frame &frame, int64_t position) {
  auto work = op->getParentOfType<mla::WorkOp>();
  if (!work || work.getStream().empty())
    return success();
  int64_t begin = frame.getInt(work.getStream()[0]), end = frame.getInt(work.getStream()[1]);
  if (auto earlier = op.getState().getDefiningOp<mla::AttendOp>())
    position += frame.getInt(earlier.getEnd());
  if (position < begin || position >= end)
    return op.emitOpError() << "sees token " << position << ", but the stream of its 'mla.work' is "
                            << begin << " up to " << end;
  return success();
}

LogicalResult attend(mla::AttendOp op, Frame &frame) {
  ViewReader keys(op, frame, op.getKeys()), values(op, frame, op.getValues());
  State state = getState(frame, op.getState());
  std::vector<QueryRow> rows = queryRowsOf(op, frame);
  double scale = frame.getReals(op.getScale()).front();
  FailureOr<double> valueScale = op.getScaled() ? values.readScale() : 1.0;
  if (failed(valueScale))
    return failure();
  int64_t origin = frame.getInt(op.getOrigin()), begin = frame.getInt(op.getBegin());
  int64_t end = std::min(frame.getInt(op.getEnd()), begin + op.getLimit().value_or(UINT32_MAX));
  auto listed = op.getKeys().getDefiningOp<mla::ListedOp>();
  for (int64_t place = begin; place < end; ++place) {
    FailureOr<Candidate> token = listed ? findListed(frame, listed, place) : Candidate{place};
    if (failed(token))
      return failure();
    int64_t position = token->position;
    if (listed && position < 0)
      continue;
    FailureOr<std::vector<double>> key = keys.readToken(origin, position);
    FailureOr<std::vector<double>> value =
        op.getValues() == op.getKeys() ? key : values.readToken(origin, position);
    if (failed(key) || failed(value))
      return failure();
    for (double &channel : *value)
      channel *= *valueScale;
    for (auto [row, softmax] : llvm::zip(rows, state)) {
      if (key->empty() || position < row.begin || position >= row.end)
        continue;
      row.facts.front() = position;
      FailureOr<double> score = modifyScore(frame, op.getScore(), scale * product(row.query, *key),
                                            row.facts, token->isKept);
      if (failed(score) || failed(checkStream(op, frame, place)))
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
  int64_t heads = op.getOut().getType().getDimSize(1), first = frame.getInt(op.getFirst());
  int64_t group = op.getGroup() ? op.getGroup() : heads;
  int64_t token = first / heads, head = first % heads;
  Results results = {
      op, op.getOut(), op.getLse(), op.getSinks(), op.getUnits(), op.getKeysOnly(), op.getBase2()};
  for (int64_t row = 0; row < count; ++row) {
    if (failed(results.write(frame, token, head, state[row], scale)))
      return failure();
    if (++head % group == 0) {
      head -= group;
      ++token;
    }
  }
  return success();
}

LogicalResult reload(mla::ReloadOp op, Frame &frame) {
  State state = emptyState(op);
  Buffer &out = frame.getBuffer(op.getOut());
  int64_t count = std::min<int64_t>(frame.getInt(op.getCount()), state.size());
  for (int64_t row = 0; row < count; ++row) {
    int64_t number = frame.getInt(op.getFirst()) + row * op.getStep();
    int64_t token = number / out.getShape()[1], head = number % out.getShape()[1];
    Buffer &sums = frame.getBuffer(op.getLse());
    bool pairs = sums.getShape().size() == 3;
    FailureOr<double> m =
        pairs ? sums.loadReal(op, {token, head, 0}) : sums.loadReal(op, {token, head});
    FailureOr<double> l = pairs ? sums.loadReal(op, {token, head, 1}) : 1.0;
    std::vector<double> mean;
    FailureOr<double> rowScale =
        op.getUnits() ? frame.getBuffer(op.getUnits()).loadReal(op, {token, head}) : 1.0;
    if (failed(m) || failed(l) || failed(rowScale) || failed(readRow(op, out, token, head, mean)))
      return failure();
    for (double &value : mean)
      value *= *rowScale * *l;
    if (!std::isinf(*m))
      state[row].add(*m, mean, *l);
  }
  setState(frame, op, state);
  return success();
}

LogicalResult work(mla::WorkOp op, Frame &frame) {
  if (op.getGang() && frame.getInt(op.getGang()) < 1)
    return op.emitOpError() << "gang is " << frame.getInt(op.getGang())
                            << ", but must be 1 or more";
  int64_t blocks = frame.getInt(op.getBlocks()), items = op.getHeads() * blocks;
  for (int64_t turn = 0; turn < items; ++turn) {
    int64_t item = frame.machine.options.reversed ? items - 1 - turn : turn;
    frame.fill(op.getHead(), item / blocks);
    frame.fill(op.getBlockNumber(), item % blocks);
    if (failed(runBlock(frame, *op.getBody()))) {
      emitRemark(op.getLoc()) << "in head " << item / blocks << ", block " << item % blocks;
      return failure();
    }
  }
  return success();
}

LogicalResult pad(mla::PadOp op, Frame &frame) {
  if (op.getCondition() && !frame.getInt(op.getCondition()))
    return success();
  return success(llvm::all_of(op.getTensors(), [&](Value tensor) {
    return succeeded(writePadding(op, frame, tensor, op.getIndptr()));
  }));
}

} // namespace

void addStateOps(Semantics &semantics) {
  semantics.add<init, attend, merge, fold, finalize, reload, work, pad>();
}

} // namespace mlac::eval
