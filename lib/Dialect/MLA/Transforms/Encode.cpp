#include "Encode.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <limits>

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;
using tile::shapeOf;

namespace {
constexpr double kFp8Max = 448;

/// What a segment of a cache holds. `scales` is null if it has no block scales.
struct Encoded {
  Value stored, scales;
};

Value maxOfBlocks(Emitter &e, Value values, int64_t block) {
  ArrayRef<int64_t> shape = shapeOf(values);
  return e.reduce(Combiner::max, values, {shape[0], shape[1] / block}, {0, 1});
}

Value overBlocks(Emitter &e, Value perBlock, Value values) {
  return e.broadcast(perBlock, shapeOf(values), {0, 1});
}

/// A conversion that overflows gives NaN on some targets, so the limit comes first. It is made of
/// selects because `min` and `max` would turn a NaN into a number.
Value toFp8(Emitter &e, Value values, Value scale) {
  Value scaled = e.div(values, scale);
  scaled = e.select(e.lt(kFp8Max, scaled), kFp8Max, scaled);
  scaled = e.select(e.lt(scaled, -kFp8Max), -kFp8Max, scaled);
  return e.convert(scaled, e.b.getType<Float8E4M3FNType>());
}

Encoded toFp8Blocks(Emitter &e, Value values, int64_t block) {
  Value scales = emitFp8Scale(e, maxOfBlocks(e, emitFiniteMagnitudes(e, values), block));
  return {toFp8(e, values, overBlocks(e, scales, values)), scales};
}

/// Works on the bits of the magnitudes, which have the same order and put NaN above infinity.
Encoded toMxfp4(Emitter &e, Value values, int64_t block) {
  constexpr int kBias = 127, kFraction = 23, kNaN = 0xFF, kLargestFp4Exponent = 2;
  Value magnitudes = e.bitAnd(e.bitcast(values, e.b.getI32Type()), INT32_MAX);
  Value amax = maxOfBlocks(e, magnitudes, block);
  // A quarter of the fraction's range carries into the exponent from 1.75 up.
  Value exponent = e.shr(e.add(amax, 1 << (kFraction - 2)), kFraction);
  Value scales = e.max(e.sub(exponent, kLargestFp4Exponent), 0);
  // The smallest scale is no normal f32, but its reciprocal is.
  Value inverse = e.bitcast(e.shl(e.sub(2 * kBias, scales), kFraction), e.b.getF32Type());
  Value finite = e.lt(amax, kNaN << kFraction);
  Value scaled =
      e.select(overBlocks(e, finite, values), e.mul(values, overBlocks(e, inverse, values)), 0);
  return {e.convert(scaled, e.b.getType<Float4E2M1FNType>()),
          e.convert(e.select(finite, scales, kNaN), e.b.getI8Type())};
}

Encoded encode(Emitter &e, const Segment &segment, Value part, Value tensorScale) {
  if (cast<ShapedType>(part.getType()).getElementType() == segment.element)
    return {part, {}};
  Value values = e.convert(part, e.b.getF32Type());
  if (segment.scales)
    return segment.scaleType.isF32() ? toFp8Blocks(e, values, segment.block)
                                     : toMxfp4(e, values, segment.block);
  return {tensorScale ? toFp8(e, values, tensorScale) : e.convert(values, segment.element), {}};
}

} // namespace

Value mla::emitFiniteMagnitudes(Emitter &e, Value values) {
  Value magnitudes = math::AbsFOp::create(e.b, values);
  return e.select(e.lt(magnitudes, std::numeric_limits<double>::infinity()), magnitudes, 0);
}

Value mla::emitFp8Scale(Emitter &e, Value amax) {
  return e.select(e.lt(0, amax), e.div(amax, kFp8Max), 1);
}

void mla::emitStore(Emitter &e, Value runs, Value memref, const Rows &rows, int64_t offset) {
  SmallVector<Value> indices = rows.indices;
  indices.push_back(e.i32(offset));
  tile::StoreOp::create(e.b, runs, memref, indices, rows.mask, rows.count);
}

void mla::emitEncode(Emitter &e, CacheOp cache, const Rows &rows, ValueRange parts,
                     Value tensorScale) {
  int64_t channel = 0;
  for (Value part : parts) {
    Segment segment = getSegment(cache, channel, shapeOf(part).back());
    Encoded encoded = encode(e, segment, part, tensorScale);
    emitStore(e, encoded.stored, segment.pool, rows, segment.offset);
    if (encoded.scales)
      emitStore(e, encoded.scales, segment.scales, rows, segment.scaleOffset);
    channel += segment.width;
  }
}
