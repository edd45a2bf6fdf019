// Conversions of narrow numbers that need no instruction of their own.

#include "mla/Conversion/LaneCommon/Selector.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlac;
using namespace mlac::lane;

namespace {
constexpr unsigned kBothHalves = 0x10001;

/// The fields of a narrow float.
struct Encoding {
  explicit Encoding(FloatType type)
      : width(type.getWidth()), fraction(type.getFPMantissaWidth() - 1), sign(1U << (width - 1)),
        leastExponent(APFloat::semanticsMinExponent(type.getFloatSemantics())) {
    if (hasNaN(type))
      nan = APFloat::getNaN(type.getFloatSemantics()).bitcastToAPInt().getZExtValue();
  }

  unsigned width, fraction, sign;
  int leastExponent;
  /// Either all but the sign, or only the sign, which leaves one zero. 0 if there is none.
  unsigned nan = 0;
};
} // namespace

/// In f16, the bits 0x6400 + u stand for 1024 + u. A bf16 has room for 7 bits, as 0x4300 + u or
/// 128 + u; the sign bit there makes 256 of 128.
Value Selector::widenInt8(ConvertOp op) {
  Type element = op.getType().getElementType();
  bool inBF16 = element.isBF16() && target.multipliesBF16;
  auto pairType = VectorType::get(2, inBF16 ? element : b.getF16Type());
  SmallVector<Value> elements(4);
  for (unsigned byte : {0, 1}) {
    Value word = e.shr(reinterpret(op.getSource(), b.getI32Type()), 8 * byte);
    auto place = [&](unsigned mask, unsigned bits) {
      return reinterpret(e.bitXor(e.bitAnd(word, mask * kBothHalves), bits * kBothHalves),
                         pairType);
    };
    Value pair = inBF16 ? e.sub(place(0x7F, 0x4300), place(0x80, 0x4300))
                        : e.sub(place(0xFF, 0x6480), 1024 + 128);
    elements[byte] = elementOf(pair, 0);
    elements[byte + 2] = elementOf(pair, 1);
  }
  return applyScale(op, vectorOf(elements));
}

/// A magnitude at the bottom of an f16's exponent is the value times a power of two, be it normal
/// or not. Each half of the word gives one such number at a time.
Value Selector::widenByBits(ConvertOp op) {
  constexpr int kHalf = 16, kFraction = 10, kLeastExponent = -14, kQuietNaN = 0x7E00;
  Encoding from(cast<FloatType>(op.getSource().getType().getElementType()));
  unsigned perHalf = kHalf / from.width;
  auto bitsAt = [&](Value word, unsigned mask) { return e.bitAnd(word, mask * kBothHalves); };
  SmallVector<Value> elements(2UL * perHalf);
  for (unsigned index = 0; index < perHalf; ++index) {
    Value word = e.shr(reinterpret(op.getSource(), b.getI32Type()), index * from.width);
    Value magnitudes = bitsAt(word, from.sign - 1), signs = bitsAt(word, from.sign);
    Value bits =
        e.bitOr(e.shl(magnitudes, kFraction - from.fraction), e.shl(signs, kHalf - from.width));
    if (from.nan) {
      // These sums carry into the sign's place, or borrow from it, for one magnitude only.
      Value isNaN = from.nan == from.sign
                        ? e.bitAnd(e.sub(from.sign * kBothHalves, magnitudes), signs)
                        : bitsAt(e.add(magnitudes, kBothHalves), from.sign);
      bits = e.bitOr(bits, e.mul(isNaN, kQuietNaN / from.sign));
    }
    Value pair = e.mul(reinterpret(bits, VectorType::get(2, b.getF16Type())),
                       std::ldexp(1.0, from.leastExponent - kLeastExponent));
    elements[index] = elementOf(pair, 0);
    elements[index + perHalf] = elementOf(pair, 1);
  }
  return applyScale(op, vectorOf(elements));
}

/// A sum with a number whose last place is that of the result rounds to nearest even, and its low
/// bits then count the steps.
Value Selector::narrowByBits(Value x, FloatType type) {
  constexpr int kBias = 127, kFraction = 23;
  Encoding to(type);
  Value magnitude = arith::MinNumFOp::create(b, math::AbsFOp::create(b, x), e.f32(largestOf(type)));
  Value exponent =
      e.max(e.shr(e.bitcast(magnitude, b.getI32Type()), kFraction), kBias + to.leastExponent);
  Value large = e.shl(e.add(exponent, kFraction - to.fraction), kFraction);
  Value sum = e.add(magnitude, e.bitcast(large, b.getF32Type()));
  Value code = e.add(e.sub(e.bitcast(sum, b.getI32Type()), large),
                     e.shl(e.sub(exponent, kBias + to.leastExponent), to.fraction));
  Value isNegative = e.lt(e.bitcast(x, b.getI32Type()), 0);
  if (to.nan == to.sign)
    isNegative = e.both(isNegative, e.ne(code, 0));
  return e.select(e.eq(x, x), e.select(isNegative, e.bitOr(code, to.sign), code), to.nan);
}

Value Selector::convertByBits(ConvertOp op) {
  VectorType type = op.getType();
  if (bitsOfValue(op.getSource().getType()) < bitsOfValue(type))
    return widenByBits(op);
  Value real = removeScale(op), word = e.i32(0);
  for (int64_t index = 0; index < type.getNumElements(); ++index)
    word = e.bitOr(
        word, e.shl(narrowByBits(elementOf(real, index), cast<FloatType>(type.getElementType())),
                    index * type.getElementTypeBitWidth()));
  return reinterpret(word, type);
}

Value Selector::applyScale(ConvertOp op, Value values) {
  VectorType type = op.getType();
  bool scales = !matchPattern(op.getScale(), m_OneFloat());
  if (values.getType() == type && !scales)
    return values;
  values = e.convert(values, b.getF32Type());
  if (scales)
    values = e.mul(values, op.getScale());
  if (!type.getElementType().isBF16() || target.roundsToBF16)
    return e.convert(values, type.getElementType());
  // The upper half of each f32 holds all of it, unless it is subnormal.
  Value halves = reinterpret(values, VectorType::get(2 * type.getNumElements(), b.getBF16Type()));
  return vectorOf(llvm::map_to_vector(llvm::seq(type.getNumElements()), [&](int64_t index) {
    return elementOf(halves, 2 * index + 1);
  }));
}

Value Selector::removeScale(ConvertOp op) {
  return e.mul(e.convert(op.getSource(), b.getF32Type()), e.div(1, op.getScale()));
}
