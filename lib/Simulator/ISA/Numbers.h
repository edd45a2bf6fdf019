//===- Numbers.h - Value types and arithmetic shared by opcodes -----------===//

#ifndef MLA_SIMULATOR_ISA_NUMBERS_H
#define MLA_SIMULATOR_ISA_NUMBERS_H

#include "Decode/Instruction.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mla::sim {

using Half = _Float16;

inline float bf16ToFloat(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

inline uint32_t floatToBf16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

inline float halfToFloat(uint32_t bits) { return std::bit_cast<Half>(static_cast<uint16_t>(bits)); }

/// Two 16-bit floats in one register.
struct PairF16 {
  uint32_t bits;

  static PairF16 of(float low, float high) {
    return {std::bit_cast<uint32_t>(std::array{static_cast<Half>(low), static_cast<Half>(high)})};
  }
  float low() const { return halfToFloat(bits); }
  float high() const { return halfToFloat(bits >> 16); }
};

struct PairBF16 {
  uint32_t bits;

  static PairBF16 of(float low, float high) { return {floatToBf16(low) | floatToBf16(high) << 16}; }
  float low() const { return bf16ToFloat(bits); }
  float high() const { return bf16ToFloat(bits >> 16); }
};

/// Two floats in a pair of registers.
struct PairF32 {
  std::array<float, 2> values;

  static PairF32 of(float low, float high) { return {{low, high}}; }
};

template <size_t Bytes>
using Unsigned = std::conditional_t<
    Bytes == 1, uint8_t,
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;

template <typename T>
auto toBits(T value) {
  return std::bit_cast<Unsigned<sizeof(T)>>(value);
}
template <typename T>
T fromBits(uint64_t bits) {
  return std::bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(bits));
}

/// The operand type that a C++ type stands for.
template <typename T>
inline constexpr Type typeOf = sizeof(T) == 1   ? Type::B8
                               : sizeof(T) == 2 ? Type::B16
                               : sizeof(T) == 4 ? Type::B32
                                                : Type::B64;
template <>
inline constexpr Type typeOf<int64_t> = Type::I64;
template <>
inline constexpr Type typeOf<Half> = Type::F16;
template <>
inline constexpr Type typeOf<float> = Type::F32;
template <>
inline constexpr Type typeOf<double> = Type::F64;
template <>
inline constexpr Type typeOf<PairF16> = Type::PairF16;
template <>
inline constexpr Type typeOf<PairBF16> = Type::PairBF16;

template <typename T>
T saturate(int64_t value) {
  return static_cast<T>(
      std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

/// Rounds toward zero and saturates; NaN gives zero.
template <typename T>
T floatToInteger(double value) {
  return std::isnan(value) ? 0
                           : saturate<T>(static_cast<int64_t>(std::clamp(value, -0x1p40, 0x1p40)));
}

/// The `width` bits of `value` from bit `offset` up, extended as T is.
template <typename T>
T extractBits(T value, unsigned offset, unsigned width) {
  constexpr unsigned size = 8 * sizeof(T);
  T shifted = value >> (offset % size);
  if (width == 0 || width >= size)
    return width == 0 ? 0 : shifted;
  return static_cast<T>(shifted << (size - width)) >> (size - width);
}

template <typename T>
T reverseBits(T value) {
  T reversed = 0;
  for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit)
    reversed = reversed << 1 | ((value >> bit) & 1);
  return reversed;
}

/// These searches give -1 if they find nothing.
template <typename T>
int32_t firstOneFromBottom(T value) {
  return value == 0 ? -1 : std::countr_zero(value);
}
template <typename T>
int32_t firstOneFromTop(T value) {
  return value == 0 ? -1 : std::countl_zero(value);
}
template <typename T>
int32_t firstChangeFromTop(T value) {
  return firstOneFromTop(toBits<T>(value < 0 ? ~value : value));
}

/// The larger of two floats, ignoring a NaN. +0 is larger than -0.
template <typename T>
T maxNumber(T a, T b) {
  if (a == b)
    return fromBits<T>(toBits(a) & toBits(b));
  return a > b || __builtin_isnan(b) ? a : b;
}
template <typename T>
T minNumber(T a, T b) {
  return -maxNumber<T>(-a, -b);
}

/// The same, but a NaN wins.
template <typename T>
T maximum(T a, T b) {
  return __builtin_isunordered(a, b) ? a + b : maxNumber(a, b);
}
template <typename T>
T minimum(T a, T b) {
  return -maximum<T>(-a, -b);
}

/// The product of two halves is exact in a double, and the sum as good as exact.
inline Half fusedMultiplyAdd(Half a, Half b, Half c) {
  return static_cast<Half>(static_cast<double>(a) * static_cast<double>(b) +
                           static_cast<double>(c));
}

/// Gives the plain function type of a lambda.
template <typename Method>
struct MethodSignature;
template <typename Class, typename Result, typename... Arguments>
struct MethodSignature<Result (Class::*)(Arguments...) const> {
  using Function = Result(Arguments...);
};
template <typename Fn>
using SignatureOf = typename MethodSignature<decltype(&Fn::operator())>::Function;

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_NUMBERS_H
