// The ops around attention. Stored bytes are defined by f32 arithmetic, so the quantizers use
// `float`.

#include "MLA/Cache.h"

#include <cmath>

namespace mlac::eval {
namespace {

using Row = std::vector<float>;

constexpr float kFp8Max = 448;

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

//===- Formats ----------------------------------------------------------------------------------===

float largestFinite(ArrayRef<float> values) {
  float amax = 0;
  for (float value : values)
    if (std::isfinite(value))
      amax = std::max(amax, std::abs(value));
  return amax;
}

float fp8ScaleFor(float amax) { return amax > 0 ? amax / kFp8Max : 1; }

void writeRun(uint8_t *bytes, ArrayRef<float> values, Type element) {
  for (auto [index, value] : llvm::enumerate(values))
    writeBits(bytes, index, widthOf(element), FloatCodec::of(element).encode(value));
}

void writeFp8(uint8_t *bytes, Row values, float scale, Builder types) {
  for (float &value : values)
    value = std::clamp(value / scale, -kFp8Max, kFp8Max);
  writeRun(bytes, values, types.getType<Float8E4M3FNType>());
}

void writeBlockRow(uint8_t *bytes, ArrayRef<float> values, Builder types) {
  Row scales;
  for (int64_t first = 0; first < BlockRow::kLatent; first += BlockRow::kBlock) {
    ArrayRef<float> block = values.slice(first, BlockRow::kBlock);
    writeFp8(bytes + first, block, scales.emplace_back(fp8ScaleFor(largestFinite(block))), types);
  }
  writeRun(bytes + BlockRow::kScaleOffset, scales, types.getF32Type());
  writeRun(bytes + BlockRow::kRopeOffset, values.take_back(BlockRow::kRope), types.getBF16Type());
}

/// Returns the byte of the block's scale.
uint8_t writeMXBlock(uint8_t *bytes, Row block, Builder types) {
  constexpr int kBias = 127;
  bool finite = llvm::all_of(block, [](float value) { return std::isfinite(value); });
  // The largest magnitude goes to [3.5, 7).
  int exponent = std::max(std::ilogb(largestFinite(block) / 3.5), -kBias);
  for (float &value : block)
    value = finite ? std::ldexp(value, -exponent) : 0;
  writeRun(bytes, block, types.getType<Float4E2M1FNType>());
  return finite ? exponent + kBias : UINT8_MAX;
}

LogicalResult writeRow(Operation *op, Frame &frame, mla::CacheOp cache, Shape indices,
                       ArrayRef<float> values) {
  indices.push_back(0);
  Buffer &pool = frame.getBuffer(cache.getPool());
  uint8_t *row =
      pool.locateRun(op, Access::Write, indices, pool.getShape().back() * pool.getElementBytes());
  if (!row)
    return failure();
  Builder types(op);
  if (cache.getFormat() == mla::Format::mxfp4) {
    int64_t blocks = cache.getWidth() / kMXBlock;
    uint8_t *scales =
        frame.getBuffer(cache.getScale()).locateRun(op, Access::Write, indices, blocks);
    if (!scales)
      return failure();
    for (int64_t first = 0; first < cache.getWidth(); first += kMXBlock)
      scales[first / kMXBlock] =
          writeMXBlock(row + first / 2, values.slice(first, kMXBlock), types);
  } else if (cache.getFormat() == mla::Format::fp8) {
    double scale = *frame.getBuffer(cache.getScale()).loadReal(op, {});
    writeFp8(row, values, static_cast<float>(scale), types);
  } else if (cache.getFormat() == mla::Format::fp8_block) {
    writeBlockRow(row, values, types);
  } else {
    writeRun(row, values, cache.getPool().getType().getElementType());
  }
  return success();
}

//===- The ops ----------------------------------------------------------------------------------===

LogicalResult sizeCache(mla::QuantizeOp op, Frame &frame, mla::CacheOp cache, int64_t length) {
  Value scales = cache.getFormat() == mla::Format::mxfp4 ? cache.getScale() : Value();
  if (failed(requireLength(op, frame, {cache.getPool(), scales}, length)))
    return failure();
  return scales ? frame.getBuffer(scales).offerSize(op.getLoc(), 1, cache.getWidth() / kMXBlock)
                : success();
}

LogicalResult quantize(mla::QuantizeOp op, Frame &frame) {
  auto cache = op.getCache().getDefiningOp<mla::CacheOp>();
  int64_t length = frame.getBuffer(op.getSource()).getShape().front();
  if (failed(sizeCache(op, frame, cache, length)))
    return failure();
  std::vector<Row> rows;
  float amax = 0;
  for (int64_t number = 0; number < length; ++number) {
    FailureOr<Row> row = readRow(op, frame, {op.getSource()}, {number});
    if (failed(row))
      return failure();
    amax = std::max(amax, largestFinite(rows.emplace_back(*row)));
  }
  if (op.getDynamic() &&
      failed(frame.getBuffer(cache.getScale()).storeReal(op, {}, fp8ScaleFor(amax))))
    return failure();
  for (int64_t number = 0; number < length; ++number)
    if (failed(writeRow(op, frame, cache, {number}, rows[number])))
      return failure();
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
    if (slot < 0 || slot == op.getPadding())
      continue;
    for (int64_t head = 0; head < cache.getHeadCount(); ++head) {
      Shape from = {token}, to = {slot / cache.getPageSize()};
      if (cache.isPaged())
        to.push_back(slot % cache.getPageSize());
      if (cache.getHeads()) {
        from.push_back(head);
        to.push_back(head);
      }
      FailureOr<Row> row = readRow(op, frame, sources, from);
      if (failed(row) || failed(writeRow(op, frame, cache, to, *row)))
        return failure();
    }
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
  semantics.add<quantize, append, appendKV, mergeResults>();
}

} // namespace mlac::eval
