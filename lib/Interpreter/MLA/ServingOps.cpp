// The ops around attention.

#include "MLA/Cache.h"

#include <cmath>

namespace mlac::eval {
namespace {

/// The rows at `indices` of each tensor that is present, end to end.
FailureOr<Row> readRow(Operation *op, Frame &frame, ArrayRef<Value> tensors, Shape indices) {
  Row row;
  indices.push_back(0);
  for (Value tensor : tensors) {
    if (!tensor)
      continue;
    Buffer &buffer = frame.getBuffer(tensor);
    for (indices.back() = 0; indices.back() < buffer.getShape().back(); ++indices.back()) {
      FailureOr<double> value = buffer.loadReal(op, indices);
      if (failed(value))
        return failure();
      row.push_back(static_cast<float>(*value));
    }
  }
  return row;
}

LogicalResult requireLength(Operation *op, Frame &frame, ArrayRef<Value> tensors, int64_t length) {
  return success(llvm::all_of(tensors, [&](Value tensor) {
    return !tensor || succeeded(frame.getBuffer(tensor).requireSize(op->getLoc(), 0, length));
  }));
}

/// The indices of a token and a head in an op's source.
Shape indicesIn(mla::CacheOp cache, int64_t token, int64_t head) {
  return cache.getHeads() ? Shape{token, head} : Shape{token};
}

LogicalResult writeRow(Operation *op, Frame &frame, mla::CacheOp cache, int64_t slot, int64_t head,
                       Row values, float scale) {
  Shape indices = indicesIn(cache, slot / cache.getPageSize(), head);
  if (cache.isPaged())
    indices.insert(indices.begin() + 1, slot % cache.getPageSize());
  FailureOr<TokenBytes> bytes =
      locateToken(op, frame, Access::Write, cache, cache.getPool(), indices);
  for (float &value : values)
    value /= scale;
  if (succeeded(bytes))
    encodeToken(cache.getRowFormat(), *bytes, values);
  return bytes;
}

/// Copies a token's rows of `sources`, end to end, to a slot.
LogicalResult copyToken(Operation *op, Frame &frame, ArrayRef<Value> sources, int64_t token,
                        mla::CacheOp cache, int64_t slot) {
  for (int64_t head = 0; head < cache.getHeadCount(); ++head) {
    FailureOr<Row> row = readRow(op, frame, sources, indicesIn(cache, token, head));
    FailureOr<double> scale = readOneScale(op, frame, cache, head);
    if (failed(row) || failed(scale) ||
        failed(writeRow(op, frame, cache, slot, head, *row, static_cast<float>(*scale))))
      return failure();
  }
  return success();
}

LogicalResult sizeCache(mla::QuantizeOp op, Frame &frame, mla::CacheOp cache, int64_t tokens) {
  Value scales = cache.hasScalesApart() ? cache.getScale() : Value();
  int64_t pages = tokens / cache.getPageSize();
  if (failed(requireLength(op, frame, {op.getSource()}, pages * cache.getPageSize())) ||
      failed(requireLength(op, frame, {cache.getPool(), scales}, pages)))
    return failure();
  return scales
             ? frame.getBuffer(scales).offerSize(op.getLoc(),
                                                 cache.getScale().getType().getRank() - 1,
                                                 cache.getRowFormat().getBytes(mla::Place::scale))
             : success();
}

LogicalResult setDynamicScales(mla::QuantizeOp op, Frame &frame, mla::CacheOp cache,
                               int64_t tokens) {
  bool byHead = cache.getScaling() == mla::Scaling::head;
  Row maxima(byHead ? cache.getHeadCount() : 1);
  for (int64_t token = 0; token < tokens; ++token) {
    for (int64_t head = 0; head < cache.getHeadCount(); ++head) {
      float &amax = maxima[byHead ? head : 0];
      amax = std::max(amax, largestFinite(*readRow(op, frame, {op.getSource()},
                                                   indicesIn(cache, token, head))));
    }
  }
  for (auto [head, amax] : llvm::enumerate(maxima))
    if (failed(frame.getBuffer(cache.getScale())
                   .storeReal(op, Shape(byHead, head),
                              floatScaleFor(amax, cache.getRowFormat().getPlainType()))))
      return failure();
  return success();
}

LogicalResult quantize(mla::QuantizeOp op, Frame &frame) {
  auto cache = op.getCache().getDefiningOp<mla::CacheOp>();
  int64_t tokens = frame.getBuffer(op.getSource()).getShape().front();
  if (failed(sizeCache(op, frame, cache, tokens)) ||
      (op.getDynamic() && failed(setDynamicScales(op, frame, cache, tokens))))
    return failure();
  return success(llvm::all_of(llvm::seq(tokens), [&](int64_t token) {
    return succeeded(copyToken(op, frame, {op.getSource()}, token, cache, token));
  }));
}

LogicalResult subtractMean(mla::QuantizeBlocksOp op, Frame &frame, MutableArrayRef<Row> rows,
                           int64_t request, int64_t head) {
  Buffer &means = frame.getBuffer(op.getMean());
  for (int64_t channel = 0; channel < means.getShape().back(); ++channel) {
    double sum = 0;
    for (const Row &row : rows)
      sum += row[channel];
    auto mean = static_cast<float>(sum / std::max<double>(rows.size(), 1));
    for (Row &row : rows)
      row[channel] -= mean;
    if (failed(means.storeReal(op, {request, head, channel}, mean)))
      return failure();
  }
  return success();
}

LogicalResult quantizeSequence(mla::QuantizeBlocksOp op, Frame &frame, int64_t request,
                               int64_t head, ViewReader::Request span) {
  auto cache = op.getCache().getDefiningOp<mla::CacheOp>();
  std::vector<Row> rows;
  for (int64_t token = 0; token < span.length; ++token) {
    FailureOr<Row> row = readRow(op, frame, {op.getSource()}, {span.origin + token, head});
    if (failed(row))
      return failure();
    rows.push_back(*row);
  }
  if (op.getMean() && failed(subtractMean(op, frame, rows, request, head)))
    return failure();
  Buffer &scales = frame.getBuffer(cache.getScale());
  int64_t size = cache.getRowFormat().getTokens();
  for (int64_t block = 0; block < scales.getShape().back(); ++block) {
    auto tokens =
        llvm::seq(std::min(block * size, span.length), std::min((block + 1) * size, span.length));
    float amax = 0;
    for (int64_t token : tokens)
      amax = std::max(amax, largestFinite(rows[token]));
    float scale = floatScaleFor(amax, cache.getRowFormat().getPlainType());
    if (failed(scales.storeReal(op, {request, head, block}, scale)))
      return failure();
    for (int64_t token : tokens)
      if (failed(writeRow(op, frame, cache, span.origin + token, head, rows[token], scale)))
        return failure();
  }
  return success();
}

LogicalResult quantizeBlocks(mla::QuantizeBlocksOp op, Frame &frame) {
  auto cache = op.getCache().getDefiningOp<mla::CacheOp>();
  Buffer &offsets = frame.getBuffer(op.getIndptr());
  int64_t requests = offsets.getShape().front() - 1;
  if (failed(requireLength(op, frame, {cache.getPool()},
                           frame.getBuffer(op.getSource()).getShape().front())) ||
      failed(requireLength(op, frame, {cache.getScale(), op.getMean()}, requests)))
    return failure();
  for (int64_t request = 0; request < requests; ++request) {
    FailureOr<ViewReader::Request> span = findSpan(op, offsets, request);
    for (int64_t head = 0; head < cache.getHeadCount(); ++head)
      if (failed(span) || failed(quantizeSequence(op, frame, request, head, *span)))
        return failure();
  }
  return success();
}

/// Writes each token's rows of `sources`, end to end, to its slot.
template <typename Op>
LogicalResult appendRows(Op op, Frame &frame, ArrayRef<Value> sources, Value destination) {
  auto cache = destination.getDefiningOp<mla::CacheOp>();
  Buffer &slots = frame.getBuffer(op.getSlots());
  int64_t tokens = slots.getShape().front(), rows = frame.getBuffer(sources[0]).getShape().front();
  if (tokens > rows)
    return op.emitOpError() << slots.getName() << " has " << tokens << " slots for " << rows
                            << " tokens";
  for (int64_t token = 0; token < tokens; ++token) {
    int64_t slot = *slots.loadInt(op, token);
    if (slot >= 0 && slot != op.getPadding() &&
        failed(copyToken(op, frame, sources, token, cache, slot)))
      return failure();
  }
  return success();
}

LogicalResult append(mla::AppendOp op, Frame &frame) {
  int64_t tokens = frame.getBuffer(op.getLatent()).getShape().front();
  if (failed(requireLength(op, frame, {op.getRope()}, tokens)))
    return failure();
  return appendRows(op, frame, {op.getLatent(), op.getRope()}, op.getCache());
}

LogicalResult appendKV(mla::AppendKVOp op, Frame &frame) {
  auto poolOf = [](Value cache) -> Value { return cache.getDefiningOp<mla::CacheOp>().getPool(); };
  int64_t tokens = frame.getBuffer(op.getKey()).getShape().front();
  int64_t poolLength = frame.getBuffer(poolOf(op.getKeyCache())).getShape().front();
  return failure(failed(requireLength(op, frame, {op.getValue()}, tokens)) ||
                 failed(requireLength(op, frame, poolOf(op.getValueCache()), poolLength)) ||
                 failed(appendRows(op, frame, {op.getKey()}, op.getKeyCache())) ||
                 failed(appendRows(op, frame, {op.getValue()}, op.getValueCache())));
}

LogicalResult mergeRow(mla::MergeResultsOp op, Frame &frame, int64_t token, int64_t head) {
  auto read = [&](Value tensor, ArrayRef<int64_t> indices) {
    return *frame.getBuffer(tensor).loadReal(op, indices);
  };
  auto readLse = [&](Value tensor) {
    double lse = read(tensor, {token, head});
    return std::isinf(lse) ? -INFINITY : lse;
  };
  double lseA = readLse(op.getLseA()), lseB = readLse(op.getLseB()), peak = std::max(lseA, lseB);
  auto weightOf = [&](double lse) { return lse == -INFINITY ? 0 : std::exp(lse - peak); };
  double sum = weightOf(lseA) + weightOf(lseB);
  Buffer &out = frame.getBuffer(op.getOut());
  for (int64_t channel = 0; channel < out.getShape().back(); ++channel) {
    auto share = [&](Value side, double sideLse) {
      return sideLse == -INFINITY ? 0
                                  : weightOf(sideLse) / sum * read(side, {token, head, channel});
    };
    if (failed(out.storeReal(op, {token, head, channel},
                             share(op.getOutA(), lseA) + share(op.getOutB(), lseB))))
      return failure();
  }
  return frame.getBuffer(op.getLse()).storeReal(op, {token, head}, peak + std::log(sum));
}

LogicalResult mergeResults(mla::MergeResultsOp op, Frame &frame) {
  ArrayRef<int64_t> shape = frame.getBuffer(op.getOutA()).getShape();
  if (failed(requireLength(op, frame, llvm::to_vector(op->getOperands()), shape[0])))
    return failure();
  for (int64_t token = 0; token < shape[0]; ++token)
    for (int64_t head = 0; head < shape[1]; ++head)
      if (failed(mergeRow(op, frame, token, head)))
        return failure();
  return success();
}

} // namespace

void addServingOps(Semantics &semantics) {
  semantics.add<quantize, quantizeBlocks, append, appendKV, mergeResults>();
}

} // namespace mlac::eval
