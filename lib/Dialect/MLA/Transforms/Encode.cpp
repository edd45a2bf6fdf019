#include "Encode.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/BitVector.h"

#include <limits>

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;
using tile::shapeOf;

namespace {
constexpr int kBias = 127, kFraction = 23, kNaN = 0xFF;

/// A segment's values for one run, and the scales that go with them.
struct Encoded {
  Value values, scales;
};

/// The bits of magnitudes have the order of their values, and put NaN above infinity.
Value isFinite(Emitter &e, Value magnitudeBits) { return e.lt(magnitudeBits, kNaN << kFraction); }

/// Whether a block keeps its other values beside one that is not finite.
bool outlivesNaN(const Segment &segment) {
  return hasNaN(segment.values.type) && !isa<Float8E8M0FNUType>(segment.scales.type);
}

/// The bits of the largest magnitude in each block, or in the part of one that `values` has.
Value findLargest(Emitter &e, const Segment &segment, Value values) {
  if (outlivesNaN(segment))
    values = emitFiniteMagnitudes(e, values);
  ArrayRef<int64_t> shape = shapeOf(values);
  return e.reduce(Combiner::max, e.bitAnd(e.bitcast(values, e.b.getI32Type()), INT32_MAX),
                  {shape[0], llvm::divideCeilSigned(shape[1], segment.getBlock())}, {0, 1});
}

Value overBlocks(Emitter &e, Value perBlock, Value values) {
  return e.broadcast(perBlock, shapeOf(values), {0, 1});
}

Encoded scaleByPowerOfTwo(Emitter &e, Type element, Value values, Value amax) {
  // The least magnitude that takes the next scale. Adding the rest of its binade carries into the
  // exponent. fp4 is better off clipping a little.
  constexpr float kFp4Limit = 7;
  int32_t limit = tile::bitsPerElement(element) == 4
                      ? llvm::bit_cast<int32_t>(kFp4Limit)
                      : llvm::bit_cast<int32_t>(static_cast<float>(largestOf(element))) + 1;
  int32_t binade = 1 << kFraction;
  Value exponent = e.shr(e.add(amax, binade - limit % binade), kFraction);
  Value scales = e.max(e.sub(exponent, limit / binade - kBias), 0);
  // The smallest scale is no normal f32, but its reciprocal is.
  Value inverse = e.bitcast(e.shl(e.sub(2 * kBias, scales), kFraction), e.b.getF32Type());
  return {e.mul(values, overBlocks(e, inverse, values)),
          e.convert(e.select(isFinite(e, amax), scales, kNaN), e.b.getI8Type())};
}

Encoded scaleByFloat(Emitter &e, const Segment &segment, Value values, Value amax) {
  auto type = cast<FloatType>(segment.scales.type);
  Value scales = emitFloatScale(e, e.bitcast(amax, e.b.getF32Type()), segment.values.type);
  if (!type.isF32())
    scales = e.min(
        e.max(scales, APFloat::getSmallestNormalized(type.getFloatSemantics()).convertToDouble()),
        largestOf(type));
  if (!outlivesNaN(segment))
    scales = e.select(isFinite(e, amax), scales, std::numeric_limits<double>::quiet_NaN());
  scales = e.convert(scales, type);
  return {e.div(values, overBlocks(e, e.convert(scales, e.b.getF32Type()), values)), scales};
}

class Encoder {
public:
  Encoder(Emitter &e, CacheOp cache, const Rows &rows)
      : e(e), cache(cache), format(cache.getRowFormat()), rows(rows) {}

  void emit(ArrayRef<LoadedRun> runs) {
    SmallVector<Value> reals;
    for (auto [channels, loaded] : runs) {
      reals.push_back(divideByRowScale(e.convert(loaded, e.b.getF32Type())));
      if (Segment segment = format.findSegment(channels.first).first; segment.scales.type) {
        Value own = findLargest(e, segment, reals.back()), &known = largest[blockOf(channels)];
        known = known ? e.max(known, own) : own;
      }
    }
    for (auto [run, real] : llvm::zip_equal(runs, reals))
      emitOneRun(run, real);
    for (Place place : {Place::row, Place::tail, Place::scale})
      clearGaps(place);
  }

private:
  /// The first channel of the block in which a run starts.
  int64_t blockOf(Channels run) const {
    auto [segment, start] = format.findSegment(run.first);
    return run.first - (run.first - start) % segment.getBlock();
  }

  Value divideByRowScale(Value values) {
    if (format.getScaling() == Scaling::none)
      return values;
    Value scale = loadScale(e.b, cache.getScale(), rows.indices.back());
    return e.div(values, e.broadcast(scale, shapeOf(values), 0));
  }

  void emitOneRun(const LoadedRun &run, Value real) {
    Segment segment = format.findSegment(run.channels.first).first;
    auto [values, scales] = emitRun(e.b, cache, run.channels);
    if (scales.memref) {
      Value amax = largest.at(blockOf(run.channels));
      Encoded encoded = isa<Float8E8M0FNUType>(scales.element)
                            ? scaleByPowerOfTwo(e, values.element, real, amax)
                            : scaleByFloat(e, segment, real, amax);
      real = encoded.values;
      if (!outlivesNaN(segment))
        real = e.select(overBlocks(e, isFinite(e, amax), real), real, 0);
      if (blockOf(run.channels) == run.channels.first)
        storeRun(e, encoded.scales, scales.memref, rows, scales.offset);
    }
    bool asItIs =
        getElementTypeOrSelf(run.tile) == values.element && format.getScaling() == Scaling::none;
    storeRun(e, asItIs ? run.tile : e.saturate(real, values.element), values.memref, rows,
             values.offset);
  }

  void clearGaps(Place place) {
    llvm::BitVector gaps(format.getBytes(place), true);
    for (const Field &field : format.getFields())
      if (field.place == place)
        gaps.reset(field.offset, field.getEnd());
    for (int first = gaps.find_first(); first >= 0; first = gaps.find_first()) {
      int used = gaps.find_next_unset(first);
      int64_t length = llvm::bit_floor<uint32_t>((used < 0 ? gaps.size() : used) - first);
      auto type = RankedTensorType::get({shapeOf(rows.mask).front(), length}, e.b.getI8Type());
      storeRun(e, e.constant(type, 0), emitPlace(e.b, cache, place), rows, first);
      gaps.reset(first, first + length);
    }
  }

  Emitter &e;
  CacheOp cache;
  FormatAttr format;
  const Rows &rows;
  DenseMap<int64_t, Value> largest;
};
} // namespace

Value mla::emitFiniteMagnitudes(Emitter &e, Value values) {
  Value magnitudes = math::AbsFOp::create(e.b, values);
  return e.select(e.lt(magnitudes, std::numeric_limits<double>::infinity()), magnitudes, 0);
}

Value mla::emitFloatScale(Emitter &e, Value amax, Type element) {
  return e.select(e.lt(0, amax), e.div(amax, largestOf(element)), 1);
}

void mla::emitEncode(Emitter &e, CacheOp cache, const Rows &rows, ArrayRef<LoadedRun> runs) {
  Encoder(e, cache, rows).emit(runs);
}
