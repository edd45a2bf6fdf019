//===- Convert.cpp - Conversions between number formats -------------------===//

#include "ISA/VectorAlu.h"

#include "Error.h"
#include "ISA/SmallFloat.h"

namespace mla::sim {
namespace {

/// Of the f32 scale operand, only the exponent counts.
double scaleOf(uint32_t bits) { return decodeScale(bits >> 23); }

Half toHalf(float value, Mode mode) {
  return fromBits<Half>(e5m10.encode(value, mode.saturatesOverflow() && std::isfinite(value)));
}

uint32_t toHalfTowardZero(float value) {
  uint32_t nearest = e5m10.encode(value, false);
  return std::abs(e5m10.decode(nearest)) > std::abs(value) ? nearest - 1 : nearest;
}

template <unsigned Byte>
void defineByteToFloat(OpcodeTable &table) {
  defineVector(table, concat("v_cvt_f32_ubyte", Byte),
               [](uint32_t a) { return static_cast<float>((a >> (8 * Byte)) & 0xff); });
}

template <typename Float, typename Integer>
void defineIntegerConversions(OpcodeTable &table, const char *real, const char *integer) {
  defineVector(table, concat("v_cvt_", real, "_", integer),
               [](Integer a) { return static_cast<Float>(a); });
  defineVector(table, concat("v_cvt_", integer, "_", real),
               [](Float a) { return floatToInteger<Integer>(a); });
}

void defineOrdinary(OpcodeTable &table) {
  defineIntegerConversions<Half, int16_t>(table, "f16", "i16");
  defineIntegerConversions<Half, uint16_t>(table, "f16", "u16");
  defineIntegerConversions<float, int32_t>(table, "f32", "i32");
  defineIntegerConversions<float, uint32_t>(table, "f32", "u32");
  defineIntegerConversions<double, int32_t>(table, "f64", "i32");
  defineIntegerConversions<double, uint32_t>(table, "f64", "u32");
  defineByteToFloat<0>(table);
  defineByteToFloat<1>(table);
  defineByteToFloat<2>(table);
  defineByteToFloat<3>(table);
  defineVector(table, "v_cvt_off_f32_i4",
               [](int32_t a) { return static_cast<float>(extractBits(a, 0, 4)) / 16; });
  defineVector(table, "v_cvt_flr_i32_f32",
               [](float a) { return floatToInteger<int32_t>(std::floor(a)); });
  defineVector(table, "v_cvt_rpi_i32_f32",
               [](float a) { return floatToInteger<int32_t>(std::floor(a + 0.5)); });
  defineVector(table, "v_cvt_pk_u8_f32", [](float a, uint32_t byte, uint32_t old) {
    uint32_t shift = byte % 4 * 8;
    return (old & ~(0xffU << shift)) | uint32_t{floatToInteger<uint8_t>(std::nearbyint(a))}
                                           << shift;
  });
  defineVector(table, "v_cvt_pk_u16_u32", [](uint32_t a, uint32_t b) {
    return std::min(a, 0xffffU) | std::min(b, 0xffffU) << 16;
  });
  defineVector(table, "v_cvt_pk_i16_i32", [](int32_t a, int32_t b) {
    return toBits(std::array{saturate<int16_t>(a), saturate<int16_t>(b)});
  });

  defineVector(table, "v_cvt_f32_f64", [](double a) { return static_cast<float>(a); });
  defineVector(table, "v_cvt_f64_f32", [](float a) { return double{a}; });
  defineVector(table, "v_cvt_f32_f16", [](Half a) { return e5m10.decode(toBits(a)); });
  defineVector(table, "v_cvt_f32_bf16", [](uint16_t a) { return bf16ToFloat(a); });
  defineVector(table, "v_cvt_f16_f32",
               [](float a, LaneContext context) { return toHalf(a, context.mode); });
  defineVector(table, "v_cvt_pk_f16_f32", [](float a, float b, LaneContext context) {
    return toBits(std::array{toHalf(a, context.mode), toHalf(b, context.mode)});
  });
  defineVector(table, "v_cvt_pkrtz_f16_f32",
               [](float a, float b) { return toHalfTowardZero(a) | toHalfTowardZero(b) << 16; });
  defineVector(table, "v_cvt_pk_bf16_f32", [](float a, float b) { return PairBF16::of(a, b); });
  defineVector(table, "v_pack_b32_f16", [](Half a, Half b) { return toBits(std::array{a, b}); });
}

/// Two values of a small format, side by side.
template <const SmallFloat &Format>
using Packed = Unsigned<Format.bits() / 4>;

template <const SmallFloat &Format>
Packed<Format> narrow(double low, double high, double scale, Mode mode) {
  bool saturates = mode.saturatesOverflow();
  return Format.encode(low / scale, saturates) | Format.encode(high / scale, saturates)
                                                     << Format.bits();
}

template <const SmallFloat &Format, typename Pair>
Pair widen(uint32_t packed, double scale) {
  return Pair::of(static_cast<float>(Format.decode(packed) * scale),
                  static_cast<float>(Format.decode(packed >> Format.bits()) * scale));
}

template <const SmallFloat &Format, typename Pair>
void defineScaledPairs(OpcodeTable &table, const char *small, const char *wide) {
  defineVector(
      table, concat("v_cvt_scalef32_pk_", wide, "_", small),
      [](Packed<Format> a, uint32_t scale) { return widen<Format, Pair>(a, scaleOf(scale)); },
      ScaledConversion);
  std::string narrowing = concat("v_cvt_scalef32_pk_", small, "_", wide);
  if constexpr (std::is_same_v<Pair, PairF32>)
    defineVector(
        table, narrowing,
        [](float a, float b, uint32_t scale, LaneContext context) {
          return narrow<Format>(a, b, scaleOf(scale), context.mode);
        },
        KeepsOtherBits | Narrowing | ScaledConversion);
  else
    defineVector(
        table, narrowing,
        [](Pair a, uint32_t scale, LaneContext context) {
          return narrow<Format>(a.low(), a.high(), scaleOf(scale), context.mode);
        },
        KeepsOtherBits | Narrowing | ScaledConversion);
}

template <const SmallFloat &Format>
void defineScaled(OpcodeTable &table, const char *small) {
  defineScaledPairs<Format, PairF32>(table, small, "f32");
  defineScaledPairs<Format, PairF16>(table, small, "f16");
  defineScaledPairs<Format, PairBF16>(table, small, "bf16");
}

template <const SmallFloat &Format>
void defineEightBit(OpcodeTable &table, const char *small) {
  defineVector(table, concat("v_cvt_f32_", small), [](uint8_t a) { return Format.decode(a); });
  defineVector(table, concat("v_cvt_pk_f32_", small),
               [](uint16_t a) { return widen<Format, PairF32>(a, 1); });
  defineVector(
      table, concat("v_cvt_pk_", small, "_f32"),
      [](float a, float b, LaneContext context) { return narrow<Format>(a, b, 1, context.mode); },
      KeepsOtherBits | Narrowing);
}

template <const SmallFloat &Format>
void defineScaledEightBit(OpcodeTable &table, const char *small) {
  defineScaled<Format>(table, small);
  defineVector(
      table, concat("v_cvt_scalef32_f32_", small),
      [](uint8_t a, uint32_t scale) {
        return static_cast<float>(Format.decode(a) * scaleOf(scale));
      },
      ScaledConversion);
  defineVector(
      table, concat("v_cvt_scalef32_f16_", small),
      [](uint8_t a, uint32_t scale) {
        return static_cast<Half>(Format.decode(a) * scaleOf(scale));
      },
      KeepsOtherBits | ScaledConversion);
}

} // namespace

void defineConversions(OpcodeTable &table, const Chip &chip) {
  defineOrdinary(table);
  if (chip.fp8 == Fp8Encoding::Fnuz) {
    defineEightBit<e4m3fnuz>(table, "fp8");
    defineEightBit<e5m2fnuz>(table, "bf8");
    return;
  }
  defineEightBit<e4m3>(table, "fp8");
  defineEightBit<e5m2>(table, "bf8");
  defineScaledEightBit<e4m3>(table, "fp8");
  defineScaledEightBit<e5m2>(table, "bf8");
  defineScaled<e2m1>(table, "fp4");
}

} // namespace mla::sim
