#include "MLA/Softmax.h"

#include "MLA/Rows.h"

#include "mlir/IR/TypeUtilities.h"

#include <numbers>
#include <numeric>

namespace mlac::eval {

void Softmax::add(double score, ArrayRef<double> value, double weight) {
  if (score == -INFINITY)
    return;
  if (score > peak) {
    double shrink = std::exp(peak - score);
    l *= shrink;
    for (double &sum : acc)
      sum *= shrink;
    peak = score;
  }
  double factor = score == peak ? 1 : std::exp(score - peak);
  l += factor * weight;
  for (auto [sum, x] : llvm::zip(acc, value))
    sum += factor * x;
}

double product(ArrayRef<double> query, ArrayRef<double> key) {
  return std::inner_product(query.begin(), query.end(), key.begin(), 0.0);
}

FailureOr<double> modifyScore(Frame &frame, Region &region, double score, ArrayRef<int64_t> facts,
                              bool isKept) {
  if (region.empty())
    return score;
  frame.setReals(region.getArgument(0), score);
  for (auto [argument, fact] : llvm::zip_equal(region.getArguments().drop_front(), facts))
    frame.fill(argument, static_cast<uint32_t>(fact));
  if (failed(runBlock(frame, region.front())))
    return failure();
  auto yield = cast<mla::YieldOp>(region.front().back());
  return isKept || frame.get(yield.getKeep()).front() ? frame.getReals(yield.getScore()).front()
                                                      : -INFINITY;
}

LogicalResult readRow(Operation *op, Buffer &tensor, int64_t token, int64_t head,
                      std::vector<double> &values) {
  Shape at = {token, head, 0};
  if (ArrayRef<int64_t> shape = tensor.getShape(); shape.size() == 4 && shape[1])
    at = {token / shape[1], token % shape[1], head, 0};
  for (int64_t channel = 0; channel < tensor.getShape().back(); ++channel) {
    at.back() = channel;
    FailureOr<double> value = tensor.loadReal(op, at);
    if (failed(value))
      return failure();
    values.push_back(*value);
  }
  return success();
}

LogicalResult Results::write(Frame &frame, int64_t token, int64_t head, Softmax row,
                             double scale) const {
  double ofKeys = row.peak + std::log(row.l);
  if (sinks) {
    FailureOr<double> sink = frame.getBuffer(sinks).loadReal(op, head);
    if (failed(sink))
      return failure();
    row.add(*sink, {});
  }
  double factor = row.l ? scale / row.l : 0;
  if (rowScales) {
    double rowScale = std::numeric_limits<float>::min();
    for (double sum : row.acc)
      rowScale = std::max(rowScale, std::abs(sum) / mla::kScaledPeak);
    if (failed(frame.getBuffer(rowScales).storeReal(op, {token, head}, rowScale * factor)))
      return failure();
    factor = 1 / rowScale;
  }
  Buffer &values = frame.getBuffer(out);
  for (auto [channel, sum] : llvm::enumerate(row.acc))
    if (failed(values.store(op, {token, head, static_cast<int64_t>(channel)},
                            saturate(row.l ? sum * factor : 0, getElementTypeOrSelf(out)))))
      return failure();

  Buffer &sums = frame.getBuffer(lse);
  if (sums.getShape().size() == 3) {
    // What rounding takes from m goes to l, while f32 can tell scores that far apart.
    double m = static_cast<float>(row.peak), lost = std::abs(row.peak - m) < 1 ? row.peak - m : 0;
    return failure(failed(sums.storeReal(op, {token, head, 0}, m)) ||
                   failed(sums.storeReal(op, {token, head, 1}, row.l * std::exp(lost))));
  }
  double natural = keysOnly ? ofKeys : row.peak + std::log(row.l);
  return sums.storeReal(op, {token, head}, base2 ? natural * std::numbers::log2e : natural);
}

LogicalResult writePadding(Operation *op, Frame &frame, Value tensor, Value offsets) {
  Buffer &list = frame.getBuffer(offsets), &results = frame.getBuffer(tensor);
  FailureOr<int64_t> end = list.loadInt(op, list.getShape().front() - 1);
  if (failed(end) || failed(results.requireAllocated(op)))
    return failure();
  int64_t begin = *list.loadInt(op, {0});
  ArrayRef<int64_t> shape = results.getShape();
  auto fill = [&](int64_t token, int64_t head) {
    if (shape.size() == 2)
      return succeeded(results.storeReal(op, {token, head}, -INFINITY));
    return llvm::all_of(llvm::seq(shape[2]), [&](int64_t channel) {
      return succeeded(results.storeReal(op, {token, head, channel}, 0));
    });
  };
  for (int64_t token = 0; token < shape[0]; ++token)
    for (int64_t head = 0; head < shape[1] && (token < begin || token >= *end); ++head)
      if (!fill(token, head))
        return failure();
  return success();
}

} // namespace mlac::eval
