//===- SmallFloat.h - The floats of 4 to 16 bits, and scales --------------===//

#ifndef MLA_SIMULATOR_ISA_SMALLFLOAT_H
#define MLA_SIMULATOR_ISA_SMALLFLOAT_H

#include "ISA/Numbers.h"

namespace mla::sim {

struct SmallFloat {
  unsigned exponentBits;
  unsigned mantissaBits;
  /// The largest finite magnitude's code.
  uint32_t largest;
  /// What larger magnitudes become unless they saturate.
  uint32_t overflow;
  bool hasInfinity;
  /// The bias is one more, and the code of -0 is the only NaN.
  bool isFnuz = false;

  constexpr unsigned bits() const { return 1 + exponentBits + mantissaBits; }
  constexpr int bias() const { return (1 << (exponentBits - 1)) - (isFnuz ? 0 : 1); }
  constexpr uint32_t signBit() const { return 1U << (bits() - 1); }

  /// Reads the low bits of `code`. Written without branches, so that loops over it vectorise.
  [[gnu::always_inline]] float decode(uint32_t code) const {
    auto magnitude = static_cast<int32_t>(code & (signBit() - 1));
    auto subnormalStep = std::bit_cast<float>((127 + 1 - bias() - mantissaBits) << 23);
    uint32_t subnormal = toBits(static_cast<float>(magnitude) * subnormalStep);
    uint32_t normal = (magnitude << (23 - mantissaBits)) + ((127 - bias()) << 23);
    uint32_t special =
        hasInfinity && magnitude == static_cast<int32_t>(overflow) ? 0x7f800000 : 0x7fc00000;
    uint32_t result = magnitude < (1 << mantissaBits) ? subnormal : normal;
    result = magnitude > static_cast<int32_t>(largest) ? special : result;
    result = isFnuz && magnitude == 0 && (code & signBit()) != 0 ? special : result;
    return std::bit_cast<float>(result | (code & signBit()) << (32 - bits()));
  }

  /// Rounds to nearest even.
  uint32_t encode(double value, bool saturates) const {
    uint32_t sign = std::signbit(value) ? signBit() : 0;
    if (std::isnan(value))
      return isFnuz ? signBit() : sign | (signBit() - 1);
    // Adding a power of two that is 2^52 steps large rounds to whole steps, and counts them.
    double magnitude = std::min(std::abs(value), 0x1p100);
    int exponent = std::max(static_cast<int>(toBits(magnitude) >> 52) - 1023, 1 - bias());
    auto rounder = std::bit_cast<double>(
        static_cast<uint64_t>(exponent - static_cast<int>(mantissaBits) + 52 + 1023) << 52);
    auto steps = static_cast<uint32_t>(toBits(magnitude + rounder));
    uint32_t code = (static_cast<uint32_t>(exponent + bias() - 1) << mantissaBits) + steps;
    if (code > largest)
      code = saturates ? largest : overflow;
    return isFnuz && code == 0 ? 0 : sign | code;
  }
};

constexpr SmallFloat e4m3{
    .exponentBits = 4, .mantissaBits = 3, .largest = 0x7e, .overflow = 0x7f, .hasInfinity = false};
constexpr SmallFloat e5m2{
    .exponentBits = 5, .mantissaBits = 2, .largest = 0x7b, .overflow = 0x7c, .hasInfinity = true};
constexpr SmallFloat e4m3fnuz{.exponentBits = 4,
                              .mantissaBits = 3,
                              .largest = 0x7f,
                              .overflow = 0x80,
                              .hasInfinity = false,
                              .isFnuz = true};
constexpr SmallFloat e5m2fnuz{.exponentBits = 5,
                              .mantissaBits = 2,
                              .largest = 0x7f,
                              .overflow = 0x80,
                              .hasInfinity = false,
                              .isFnuz = true};
constexpr SmallFloat e2m3{
    .exponentBits = 2, .mantissaBits = 3, .largest = 31, .overflow = 31, .hasInfinity = false};
constexpr SmallFloat e3m2{
    .exponentBits = 3, .mantissaBits = 2, .largest = 31, .overflow = 31, .hasInfinity = false};
constexpr SmallFloat e2m1{
    .exponentBits = 2, .mantissaBits = 1, .largest = 7, .overflow = 7, .hasInfinity = false};
constexpr SmallFloat e5m10{.exponentBits = 5,
                           .mantissaBits = 10,
                           .largest = 0x7bff,
                           .overflow = 0x7c00,
                           .hasInfinity = true};

/// The E8M0 scale in the low byte of `code`: 2^(code - 127), or NaN for 0xff.
inline double decodeScale(uint32_t code) {
  code &= 0xff;
  return code == 0xff ? std::numeric_limits<double>::quiet_NaN()
                      : std::bit_cast<double>(uint64_t{code + 1023 - 127} << 52);
}

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_SMALLFLOAT_H
