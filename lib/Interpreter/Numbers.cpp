#include "mla/Interpreter/Numbers.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APFloat.h"

#include <cmath>
#include <cstring>

namespace mlac::eval {

bool isNumber(Type type) {
  type = getElementTypeOrSelf(type);
  if (type.isSignlessInteger() || type.isSignedInteger(8))
    return widthOf(type) >= 1 && widthOf(type) <= 64;
  return isa<IndexType, Float64Type, Float32Type, Float16Type, BFloat16Type, Float8E4M3FNType,
             Float8E4M3FNUZType, Float8E8M0FNUType, Float4E2M1FNType>(type);
}

unsigned widthOf(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

template <typename Word>
static Bits readWord(const uint8_t *bytes, size_t index) {
  Word word;
  std::memcpy(&word, bytes + index * sizeof word, sizeof word);
  return word;
}

template <typename Word>
static void writeWord(uint8_t *bytes, size_t index, Word word) {
  std::memcpy(bytes + index * sizeof word, &word, sizeof word);
}

Bits readBits(const uint8_t *bytes, size_t index, unsigned width) {
  switch (width) {
  case 4:
    return bytes[index / 2] >> (index % 2 * 4) & 0xF;
  case 8:
    return bytes[index];
  case 16:
    return readWord<uint16_t>(bytes, index);
  case 32:
    return readWord<uint32_t>(bytes, index);
  default:
    Bits value = 0;
    for (size_t bit = 0, at = index * width; bit < width; ++bit, ++at)
      value |= static_cast<Bits>(bytes[at / 8] >> (at % 8) & 1) << bit;
    return value;
  }
}

void writeBits(uint8_t *bytes, size_t index, unsigned width, Bits value) {
  switch (width) {
  case 4: {
    unsigned shift = index % 2 * 4;
    bytes[index / 2] = (bytes[index / 2] & ~(0xF << shift)) | (value & 0xF) << shift;
    return;
  }
  case 8:
    return writeWord<uint8_t>(bytes, index, value);
  case 16:
    return writeWord<uint16_t>(bytes, index, value);
  case 32:
    return writeWord<uint32_t>(bytes, index, value);
  default:
    for (size_t bit = 0, at = index * width; bit < width; ++bit, ++at)
      bytes[at / 8] = (bytes[at / 8] & ~(1 << (at % 8))) | (value >> bit & 1) << (at % 8);
  }
}

NumberCodec::NumberCodec(const llvm::fltSemantics &semantics)
    : width(APFloat::getSizeInBits(semantics)),
      fractionBits(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
      minExponent(APFloat::semanticsMinExponent(semantics)) {
  if (width >= 32)
    return;
  for (Bits bits = 0; bits <= ones(width); ++bits)
    values.push_back(APFloat(semantics, APInt(width, bits)).convertToFloat());
  largest = APFloat::getLargest(semantics).bitcastToAPInt().getZExtValue();
  // Infinity, or failing that NaN, follows the largest value.
  overflow = std::isfinite(values[largest + 1]) ? largest : largest + 1;
}

const NumberCodec &NumberCodec::of(Type type) {
  static const NumberCodec bytes(8), words(32);
  if (getElementTypeOrSelf(type).isInteger())
    return widthOf(type) == 8 ? bytes : words;
  static std::unique_ptr<NumberCodec> codecs[APFloat::S_MaxSemantics + 1];
  const auto &semantics = cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics();
  std::unique_ptr<NumberCodec> &codec = codecs[APFloat::SemanticsToEnum(semantics)];
  if (!codec)
    codec.reset(new NumberCodec(semantics));
  return *codec;
}

Bits NumberCodec::encodeInteger(double value) const {
  double limit = std::ldexp(1.0, static_cast<int>(width) - 1);
  return std::isnan(value) ? 0 : std::llrint(std::clamp(value, -limit, limit - 1)) & ones(width);
}

Bits NumberCodec::encodeNarrow(double value) const {
  // A type without a fraction has no sign and no zero either, and so no subnormals.
  bool exponentOnly = fractionBits == 0;
  // Where a NaN has the place of -0, it follows the largest value.
  Bits sign = Bits{1} << (width - 1);
  bool hasOneZero = overflow == sign;
  if (std::isnan(value) || (exponentOnly && value < 0))
    return hasOneZero ? sign : ones(width);

  constexpr int kFractionBits = 52, kExponentBits = 11, kBias = 1023;
  Bits raw = llvm::bit_cast<Bits>(value);
  int exponent = static_cast<int>(raw >> kFractionBits & ones(kExponentBits)) - kBias;
  Bits significand = (raw & ones(kFractionBits)) | Bits{1} << kFractionBits;
  int kept = std::max(exponent, minExponent);
  int shift = std::min(kFractionBits - fractionBits + kept - exponent, 63);
  Bits rounded = (significand + ones(shift - 1) + (significand >> shift & 1)) >> shift;
  // The leading one of `rounded` carries into the exponent's field.
  Bits code = (static_cast<Bits>(kept - minExponent) << fractionBits) + rounded;
  if (exponentOnly)
    return std::min(std::max<Bits>(code, 1) - 1, overflow);
  return std::min(code, overflow) | (std::signbit(value) && (code || !hasOneZero) ? sign : 0);
}

std::vector<double> NumberCodec::decode(ArrayRef<Bits> elements) const {
  std::vector<double> reals(elements.size());
  llvm::transform(elements, reals.begin(), [&](Bits bits) { return decode(bits); });
  return reals;
}

} // namespace mlac::eval
