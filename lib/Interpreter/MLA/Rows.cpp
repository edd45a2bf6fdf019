#include "MLA/Rows.h"

#include "mla/Dialect/Tile/Utils/Emitter.h"

#include <cmath>

namespace mlac::eval {

TokenBytes TokenBytes::inPage(mla::FormatAttr format, uint8_t *page, int64_t pageSize,
                              int64_t offset) {
  return {page + offset * format.getRowBytes(),
          page + pageSize * format.getRowBytes() + offset * format.getTailBytes()};
}

uint8_t *TokenBytes::of(const mla::Field &field) const {
  return (field.place == mla::Place::row    ? row
          : field.place == mla::Place::tail ? tail
                                            : scale) +
         field.offset;
}

FailureOr<TokenBytes> locateToken(Operation *op, Frame &frame, Access access, mla::CacheOp cache,
                                  Value pool, Shape indices) {
  mla::FormatAttr format = cache.getRowFormat();
  Buffer &rows = frame.getBuffer(pool);
  indices.push_back(0);
  int64_t length = rows.getShape().back() * rows.getElementBytes();
  TokenBytes bytes{rows.locateRun(op, access, indices, length)};
  if (bytes.row && format.getTailBytes())
    bytes = TokenBytes::inPage(format, bytes.row - indices[1] * length, cache.getPageSize(),
                               indices[1]);
  if (bytes.row && cache.hasScalesApart())
    bytes.scale = frame.getBuffer(cache.getScale())
                      .locateRun(op, access, indices, format.getBytes(mla::Place::scale));
  if (!bytes.row || (cache.hasScalesApart() && !bytes.scale))
    return failure();
  return bytes;
}

static std::vector<double> decodeField(const mla::Field &field, TokenBytes bytes) {
  const NumberCodec &codec = NumberCodec::of(field.type);
  unsigned width = widthOf(field.type);
  std::vector<double> numbers(field.count);
  for (auto [index, number] : llvm::enumerate(numbers))
    number = codec.decode(readBits(bytes.of(field), index, width));
  return numbers;
}

std::vector<double> decodeToken(mla::FormatAttr format, TokenBytes bytes) {
  std::vector<double> all;
  for (const mla::Segment &segment : format.getSegments()) {
    std::vector<double> values = decodeField(segment.values, bytes);
    if (segment.scales.type) {
      std::vector<double> scales = decodeField(segment.scales, bytes);
      for (auto [index, value] : llvm::enumerate(values))
        value *= scales[index / segment.getBlock()];
    }
    llvm::append_range(all, values);
  }
  return all;
}

float largestFinite(ArrayRef<float> values) {
  float amax = 0;
  for (float value : values)
    if (std::isfinite(value))
      amax = std::max(amax, std::abs(value));
  return amax;
}

float floatScaleFor(float amax, Type element) {
  return amax > 0 ? amax / static_cast<float>(largestOf(element)) : 1;
}

Bits saturate(double value, Type element) {
  if (isa<FloatType>(element) && widthOf(element) <= 8)
    value = std::isnan(value) && !hasNaN(element)
                ? 0
                : std::clamp(value, -largestOf(element), largestOf(element));
  return NumberCodec::of(element).encode(value);
}

/// Before it is rounded to its type.
static double chooseScale(const mla::Segment &segment, ArrayRef<float> block) {
  Type element = segment.values.type;
  auto type = cast<FloatType>(segment.scales.type);
  bool isPower = isa<Float8E8M0FNUType>(type);
  if ((isPower || !hasNaN(element)) &&
      !llvm::all_of(block, [](float value) { return std::isfinite(value); }))
    return NAN;
  float amax = largestFinite(block);
  if (type.isF32())
    return floatScaleFor(amax, element);
  if (!isPower)
    return std::clamp<double>(
        floatScaleFor(amax, element),
        APFloat::getSmallestNormalized(type.getFloatSemantics()).convertToDouble(),
        largestOf(type));
  double scale = 0x1p-127;
  while (widthOf(element) == 4 ? amax / scale >= 7 : amax / scale > largestOf(element))
    scale *= 2;
  return scale;
}

void encodeToken(mla::FormatAttr format, TokenBytes bytes, ArrayRef<float> values) {
  std::fill_n(bytes.row, format.getRowBytes(), 0);
  std::fill_n(bytes.tail, format.getTailBytes(), 0);
  std::fill_n(bytes.scale, format.getBytes(mla::Place::scale), 0);
  for (const mla::Segment &segment : format.getSegments()) {
    Type element = segment.values.type;
    for (int64_t first = 0, length = segment.getBlock(); first < segment.values.count;
         first += length) {
      ArrayRef<float> block = values.slice(first, length);
      float scale = 1;
      if (Type type = segment.scales.type) {
        double chosen = chooseScale(segment, block);
        Bits bits = NumberCodec::of(type).encode(chosen);
        writeBits(bytes.of(segment.scales), first / length, widthOf(type), bits);
        scale = static_cast<float>(NumberCodec::of(type).decode(bits));
      }
      for (auto [index, value] : llvm::enumerate(block))
        writeBits(bytes.of(segment.values), first + index, widthOf(element),
                  std::isnan(scale) ? 0 : saturate(value / scale, element));
    }
    values = values.drop_front(segment.values.count);
  }
}

} // namespace mlac::eval
