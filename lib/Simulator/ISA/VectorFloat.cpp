//===- VectorFloat.cpp - Floating-point VALU opcodes ----------------------===//

#include "ISA/VectorAlu.h"

#include "Decode/Syntax.h"
#include "Error.h"

#include <numbers>

namespace mla::sim {
namespace {

/// The host type that the C library computes T in.
template <typename T>
using Host = std::conditional_t<std::is_same_v<T, Half>, float, T>;

template <typename T>
T median(T a, T b, T c) {
  if (__builtin_isnan(a) || __builtin_isunordered(b, c))
    return minNumber(minNumber(a, b), c);
  return maxNumber(minNumber(a, b), minNumber(maxNumber(a, b), c));
}

/// The f32 transcendentals flush denormals whatever MODE says.
template <typename T>
Host<T> flushed(Host<T> value) {
  if constexpr (std::is_same_v<T, float>)
    return std::abs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0F, value) : value;
  else
    return value;
}

template <typename T, typename Fn>
void defineTranscendental(OpcodeTable &table, const std::string &name, Fn) {
  defineVector(
      table, name, [](T a) { return static_cast<T>(flushed<T>(Fn{}(flushed<T>(a)))); },
      Transcendental);
}

template <typename T>
T fractionalPart(T value) {
  T fraction = value - static_cast<T>(std::floor(Host<T>{value}));
  return fraction == 1 ? fromBits<T>(toBits(fraction) - 1) : fraction;
}

template <typename T>
T mantissaOf(T value) {
  int exponent = 0;
  return static_cast<T>(std::frexp(Host<T>{value}, &exponent));
}

template <typename T>
int exponentOf(T value) {
  int exponent = 0;
  std::frexp(Host<T>{value}, &exponent);
  return std::isfinite(Host<T>{value}) ? exponent : 0;
}

/// The last step of a division: the cases that Newton-Raphson iteration gets wrong.
template <typename T>
T fixUpQuotient(Host<T> quotient, Host<T> denominator, Host<T> numerator) {
  auto isOrdinary = [](Host<T> value) { return std::isfinite(value) && value != 0; };
  Host<T> exact = numerator / denominator;
  if (!isOrdinary(denominator) || !isOrdinary(numerator) || !isOrdinary(exact))
    return static_cast<T>(exact);
  return static_cast<T>(std::copysign(quotient, exact));
}

template <typename T>
void defineCommon(OpcodeTable &table) {
  using Exponent = std::conditional_t<sizeof(T) == 2, int16_t, int32_t>;
  auto name = [](const char *stem) { return concat("v_", stem, "_f", 8 * sizeof(T)); };
  defineVector(table, name("add"), [](T a, T b) -> T { return a + b; });
  defineVector(table, name("mul"), [](T a, T b) -> T { return a * b; });
  defineVector(table, name("min"), [](T a, T b) { return minNumber(a, b); });
  defineVector(table, name("max"), [](T a, T b) { return maxNumber(a, b); });
  defineVector(table, name("trunc"), [](T a) { return static_cast<T>(std::trunc(Host<T>{a})); });
  defineVector(table, name("floor"), [](T a) { return static_cast<T>(std::floor(Host<T>{a})); });
  defineVector(table, name("ceil"), [](T a) { return static_cast<T>(std::ceil(Host<T>{a})); });
  defineVector(table, name("rndne"),
               [](T a) { return static_cast<T>(std::nearbyint(Host<T>{a})); });
  defineVector(table, name("fract"), [](T a) { return fractionalPart(a); });
  defineVector(table, name("ldexp"),
               [](T a, Exponent b) { return static_cast<T>(std::ldexp(Host<T>{a}, b)); });
  defineVector(table, name("frexp_mant"), [](T a) { return mantissaOf(a); });
  defineVector(table, name(sizeof(T) == 2 ? "frexp_exp_i16" : "frexp_exp_i32"),
               [](T a) { return static_cast<Exponent>(exponentOf(a)); });
  defineVector(
      table, name("div_fixup"), [](T a, T b, T c) { return fixUpQuotient<T>(a, b, c); },
      sizeof(T) == 2 ? unsigned{KeepsOtherBits} : 0);
  defineTranscendental<T>(table, name("rcp"), [](Host<T> a) { return 1 / a; });
  defineTranscendental<T>(table, name("sqrt"), [](Host<T> a) { return std::sqrt(a); });
  defineTranscendental<T>(table, name("rsq"),
                          [](double a) { return static_cast<Host<T>>(1 / std::sqrt(a)); });
}

/// Opcodes that have no f64 form.
template <typename T>
void defineNarrow(OpcodeTable &table) {
  auto name = [](const char *stem) { return concat("v_", stem, "_f", 8 * sizeof(T)); };
  unsigned traits = sizeof(T) == 2 ? unsigned{KeepsOtherBits} : 0;
  defineVector(table, name("sub"), [](T a, T b) -> T { return a - b; });
  defineVector(table, name("subrev"), [](T a, T b) -> T { return b - a; });
  defineVector(
      table, name("min3"), [](T a, T b, T c) { return minNumber(minNumber(a, b), c); }, traits);
  defineVector(
      table, name("max3"), [](T a, T b, T c) { return maxNumber(maxNumber(a, b), c); }, traits);
  defineVector(table, name("med3"), [](T a, T b, T c) { return median(a, b, c); }, traits);
  defineTranscendental<T>(table, name("exp"), [](float a) { return std::exp2(a); });
  defineTranscendental<T>(table, name("log"), [](float a) { return std::log2(a); });
  // Angles are in turns.
  defineTranscendental<T>(table, name("sin"), [](double a) {
    return static_cast<float>(std::sin(2 * std::numbers::pi * std::remainder(a, 1)));
  });
  defineTranscendental<T>(table, name("cos"), [](double a) {
    return static_cast<float>(std::cos(2 * std::numbers::pi * std::remainder(a, 1)));
  });
}

void defineMultiplyAdds(OpcodeTable &table) {
  std::vector<Type> threeFloats(3, Type::F32);
  for (const char *name : {"v_fma_f32", "v_fmaak_f32", "v_fmamk_f32"})
    defineVector(table, name, {Type::F32, threeFloats}, fusedMultiplyAddKernel);
  defineVector(table, "v_fmac_f32", {Type::F32, threeFloats, Accumulates}, fusedMultiplyAddKernel);
  auto fmaF64 = [](double a, double b, double c) { return std::fma(a, b, c); };
  defineVector(table, "v_fma_f64", fmaF64);
  defineVector(table, "v_fmac_f64", fmaF64, Accumulates);
  defineVector(
      table, "v_fma_f16", [](Half a, Half b, Half c) { return fusedMultiplyAdd(a, b, c); },
      KeepsOtherBits);
}

/// Division scales its operands by 2^divisionScale, one way or the other, to stay clear of
/// denormals. The manual's pseudo-code for this disagrees with itself on exponents and signs; what
/// follows is the reading under which the compiler's sequence rounds correctly.
template <typename T>
constexpr int divisionScale = sizeof(T) == 4 ? 64 : 128;

/// Scales `value`, which is one of the other two, and says whether the quotient needs rescaling.
template <typename T>
std::pair<T, bool> scaleForDivision(T value, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  constexpr int scale = divisionScale<T>;
  if (numerator == 0 || denominator == 0)
    return {Limits::quiet_NaN(), false};
  auto scaledIf = [&](T target, int exponent) {
    return value == target ? std::ldexp(value, exponent) : value;
  };
  bool tinyReciprocal = std::abs(1 / denominator) < Limits::min();
  bool tinyQuotient = std::abs(numerator / denominator) < Limits::min();
  if (exponentOf(numerator) - exponentOf(denominator) >= Limits::max_exponent * 3 / 4)
    return {scaledIf(denominator, scale), true};
  if (std::abs(denominator) < Limits::min())
    return {std::ldexp(value, scale), false};
  if (tinyQuotient)
    return {tinyReciprocal ? scaledIf(denominator, -scale) : scaledIf(numerator, scale), true};
  if (tinyReciprocal)
    return {std::ldexp(value, -scale), false};
  return {exponentOf(numerator) < Limits::min_exponent + Limits::digits ? std::ldexp(value, scale)
                                                                        : value,
          false};
}

template <typename T>
void executeDivScale(Wave &wave, const Instruction &inst) {
  VectorOperation operation(wave, inst);
  std::array<LaneValues, 3> sources{operation.source(0), operation.source(1), operation.source(2)};
  LaneResults results;
  LaneMask rescale = 0;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    auto [value, needed] =
        scaleForDivision(sources[0].get<T>(lane), sources[1].get<T>(lane), sources[2].get<T>(lane));
    results.set(lane, value);
    rescale |= static_cast<LaneMask>(needed) << lane;
  }
  operation.write(results);
  operation.writeMask(inst.results[1], rescale);
}

template <typename T>
void computeDivFmas(VectorOperation &operation, unsigned, LaneResults &results) {
  std::array<LaneValues, 3> sources{operation.source(0), operation.source(1), operation.source(2)};
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    T a = sources[0].get<T>(lane);
    T b = sources[1].get<T>(lane);
    T c = sources[2].get<T>(lane);
    if (!hasLane(operation.wave.pair(vccRegister), lane)) {
      results.set(lane, std::fma(a, b, c));
      continue;
    }
    int exponent = std::abs(c) >= 2 ? divisionScale<T> : -divisionScale<T>;
    results.set(lane, static_cast<T>(std::ldexp(static_cast<long double>(a) * b + c, exponent)));
  }
}

template <typename T>
void defineDivision(OpcodeTable &table) {
  table[concat("v_div_scale_f", 8 * sizeof(T))] = {.bind =
                                                       [](Instruction &inst, Syntax &syntax) {
                                                         inst.results[0] =
                                                             syntax.takeOperand(typeOf<T>);
                                                         inst.results[1] = syntax.takeOperand();
                                                         for (unsigned i = 0; i < 3; ++i)
                                                           inst.sources[i] =
                                                               syntax.takeOperand(typeOf<T>);
                                                       },
                                                   .execute = executeDivScale<T>,
                                                   .kind = InstructionClass::Valu};
  defineVector(table, concat("v_div_fmas_f", 8 * sizeof(T)),
               {typeOf<T>, std::vector(3, typeOf<T>), ReadsVcc}, computeDivFmas<T>);
}

} // namespace

void defineVectorFloat(OpcodeTable &table) {
  defineCommon<Half>(table);
  defineCommon<float>(table);
  defineCommon<double>(table);
  defineNarrow<Half>(table);
  defineNarrow<float>(table);
  defineMultiplyAdds(table);
  defineDivision<float>(table);
  defineDivision<double>(table);
  table["v_rcp_iflag_f32"] = table["v_rcp_f32"];
  defineVector(table, "v_minimum3_f32",
               [](float a, float b, float c) { return minimum(minimum(a, b), c); });
  defineVector(table, "v_maximum3_f32",
               [](float a, float b, float c) { return maximum(maximum(a, b), c); });
  defineVector(table, "v_mul_legacy_f32",
               [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
}

} // namespace mla::sim
