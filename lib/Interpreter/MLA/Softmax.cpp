#include "MLA/Softmax.h"

#include "mla/Dialect/MLA/IR/MLADialect.h"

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
  double factor = std::exp(score - peak);
  l += factor * weight;
  for (auto [sum, x] : llvm::zip(acc, value))
    sum += factor * x;
}

double product(ArrayRef<double> query, ArrayRef<double> key) {
  return std::inner_product(query.begin(), query.end(), key.begin(), 0.0);
}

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

LogicalResult Results::write(Frame &frame, int64_t token, int64_t head, Softmax row,
                             double scale) const {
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
    if (failed(values.storeReal(op, {token, head, static_cast<int64_t>(channel)},
                                row.l ? sum * factor : 0)))
      return failure();
  return frame.getBuffer(lse).storeReal(op, {token, head}, row.peak + std::log(row.l));
}

LogicalResult Results::pad(Frame &frame, Value offsets) const {
  Buffer &list = frame.getBuffer(offsets);
  FailureOr<int64_t> first = list.loadInt(op, list.getShape().front() - 1);
  if (failed(first) || failed(frame.getBuffer(out).requireAllocated(op)))
    return failure();
  ArrayRef<int64_t> shape = frame.getBuffer(out).getShape();
  Results plain = {op, out, lse, {}, {}};
  for (int64_t token = *first; token < shape[0]; ++token)
    for (int64_t head = 0; head < shape[1]; ++head)
      if (failed(plain.write(frame, token, head, Softmax(shape[2]))))
        return failure();
  return success();
}

} // namespace mlac::eval
