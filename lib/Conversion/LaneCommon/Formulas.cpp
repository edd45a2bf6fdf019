// MLIR 22 has expansions of most of these too. Its hyperbolic functions lose all digits near 0 and
// overflow early, its sine drifts as the angle grows, its powers are NaN for a negative base, its
// cbrt and atan2 are wrong at zeros or infinities, and its clamp exchanges the bounds.

#include "Formulas.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlac;

namespace {
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <typename Op, typename... Operands>
Value apply(Emitter &e, Operands... operands) {
  return Op::create(e.b, operands...);
}

Value magnitude(Emitter &e, Value x) { return apply<math::AbsFOp>(e, x); }
Value withSignOf(Emitter &e, Value size, Value x) { return apply<math::CopySignOp>(e, size, x); }

/// The coefficients start with that of the highest power.
Value polynomial(Emitter &e, Value x, ArrayRef<double> coefficients) {
  Value sum = e.constant(x.getType(), coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = apply<math::FmaOp>(e, sum, x, e.constant(x.getType(), coefficient));
  return sum;
}

/// A soft cap takes this for every score, and multiplies its error by the cap. The closed form is
/// off by about 1e-7, so small values need the series; both are within 1e-6 of the value where they
/// meet.
Value emitTanh(Emitter &e, Value x) {
  constexpr double kSeriesLimit = 0.16;
  Value growth = apply<math::Exp2Op>(e, e.mul(x, 2 * std::numbers::log2e));
  Value far =
      e.sub(1, arith::DivFOp::create(e.b, e.f32(2), e.add(growth, 1), arith::FastMathFlags::afn));
  Value near = e.mul(x, polynomial(e, e.mul(x, x), {2.0 / 15, -1.0 / 3, 1}));
  return e.select(e.lt(magnitude(e, x), kSeriesLimit), near, far);
}

Value emitIsNormal(Emitter &e, Value x) {
  const llvm::fltSemantics &format = cast<FloatType>(x.getType()).getFloatSemantics();
  Value size = magnitude(e, x);
  return e.bitAnd(e.le(APFloat::getSmallestNormalized(format).convertToDouble(), size),
                  e.lt(size, kInfinity));
}

Value isOdd(Emitter &e, Value integer) { return e.convert(integer, e.b.getI1Type()); }

/// By squaring. A negative power rounds toward zero.
Value emitIntegerPower(Emitter &e, Value base, Value exponent) {
  Value one = e.constant(base.getType(), 1), product = one, square = base;
  for (unsigned bit = 0; bit + 1 < tile::bitsPerElement(exponent.getType()); ++bit) {
    product = e.select(isOdd(e, e.shr(exponent, bit)), e.mul(product, square), product);
    square = e.mul(square, square);
  }
  return e.select(e.bitAnd(e.lt(exponent, 0), e.ne(apply<math::AbsIOp>(e, base), one)), 0, product);
}

/// The exponent's parity is taken before a float rounds it away.
Value emitPowerOfInteger(Emitter &e, Value base, Value exponent) {
  Value size = apply<math::PowFOp>(e, magnitude(e, base),
                                   apply<arith::SIToFPOp>(e, base.getType(), exponent));
  return e.select(isOdd(e, exponent), withSignOf(e, size, base), size);
}

Value emitLog2(Emitter &e, Value x) {
  constexpr int kShift = 24;
  Value isTiny = e.lt(x, std::numeric_limits<float>::min());
  return e.sub(apply<math::Log2Op>(e, e.select(isTiny, e.mul(x, 1 << kShift), x)),
               e.select(isTiny, e.f32(kShift), 0));
}

Value emitPower(Emitter &e, Value x, Value y) {
  auto isWhole = [&](Value any) { return e.eq(apply<math::TruncOp>(e, any), any); };
  Value size = magnitude(e, x), whole = isWhole(y);
  Value result = apply<math::Exp2Op>(e, e.mul(y, emitLog2(e, size)));
  result = e.select(e.bitAnd(e.eq(size, 1), whole), 1, result);
  Value odd = e.bitAnd(whole, e.eq(isWhole(e.mul(y, 0.5)), 0));
  result = e.select(odd, withSignOf(e, result, x), result);
  Value isComplex = e.bitAnd(e.bitAnd(e.lt(x, 0), e.lt(-kInfinity, x)), e.eq(whole, 0));
  return e.select(e.bitOr(e.eq(x, 1), e.eq(y, 0)), 1, e.select(isComplex, kNaN, result));
}

/// LLVM's remainder for PTX is that of a rounded quotient. This is long division in f64, with
/// digits short enough for every step to be exact.
Value emitRemainder(Emitter &e, Value x, Value y) {
  constexpr int kDigitBits = 26, kDigits = 11;
  Type f64 = e.b.getF64Type();
  Value rest = e.convert(magnitude(e, x), f64), divisor = e.convert(magnitude(e, y), f64);
  for (int digit = kDigits - 1; digit >= 0; --digit) {
    Value unit = e.mul(divisor, std::ldexp(1.0, digit * kDigitBits));
    rest = e.sub(rest, e.mul(apply<math::TruncOp>(e, e.div(rest, unit)), unit));
  }
  return e.select(e.lt(magnitude(e, x), magnitude(e, y)), x,
                  withSignOf(e, e.convert(rest, x.getType()), x));
}

Value emitCubeRoot(Emitter &e, Value x) {
  return withSignOf(e, apply<math::Exp2Op>(e, e.div(emitLog2(e, magnitude(e, x)), 3)), x);
}

/// The angle within the first octant, and then its reflections.
Value emitAtan2(Emitter &e, Value y, Value x) {
  Value rise = magnitude(e, y), run = magnitude(e, x), isSteep = e.lt(run, rise);
  Value slope = e.div(e.select(isSteep, run, rise), e.select(isSteep, rise, run));
  slope = e.select(e.eq(rise, run), e.select(e.eq(rise, 0), e.f32(0), 1), slope);
  Value angle = apply<math::AtanOp>(e, slope);
  angle = e.select(isSteep, e.sub(std::numbers::pi / 2, angle), angle);
  Value isLeft = e.lt(e.bitcast(x, e.b.getI32Type()), 0);
  return withSignOf(e, e.select(isLeft, e.sub(std::numbers::pi, angle), angle), y);
}

/// The angle in turns, from -1/2 to 1/2, as an f64. Each part of 1 / (2 pi) has 29 bits, so its
/// product with an f32 is exact, and whole turns drop out however large the angle is.
Value emitTurns(Emitter &e, Value x) {
  constexpr double kParts[] = {0x145F306Dp-31,  0x19391054p-60,  0x14FE13ABp-89, 0x1D1F534Dp-118,
                               0x1B81B6C5p-147, 0x05664F10p-176, 0x1C820FF2p-205};
  auto fraction = [&](Value any) { return e.sub(any, apply<math::RoundEvenOp>(e, any)); };
  Value wide = e.convert(x, e.b.getF64Type()), turns = fraction(e.mul(wide, kParts[0]));
  for (double part : ArrayRef(kParts).drop_front())
    turns = fraction(e.add(turns, fraction(e.mul(wide, part))));
  return turns;
}

/// For at most a quarter of a turn.
Value emitSineSeries(Emitter &e, Value turns) {
  Value angle = e.convert(e.mul(turns, 2 * std::numbers::pi), e.b.getF32Type());
  return e.mul(angle,
               polynomial(e, e.mul(angle, angle),
                          {-1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1}));
}

Value emitSine(Emitter &e, Value x) {
  Value turns = emitTurns(e, x), size = magnitude(e, turns);
  Value folded = withSignOf(e, e.select(e.lt(0.25, size), e.sub(0.5, size), size), turns);
  return e.select(e.eq(x, 0), x, emitSineSeries(e, folded));
}

Value emitCosine(Emitter &e, Value x) {
  return emitSineSeries(e, e.sub(0.25, magnitude(e, emitTurns(e, x))));
}

/// Half of exp(|x|), which is finite a little longer than the whole.
Value emitHalfGrowth(Emitter &e, Value x) {
  return apply<math::Exp2Op>(e, e.sub(e.mul(magnitude(e, x), std::numbers::log2e), 1));
}

Value emitCosh(Emitter &e, Value x) {
  Value half = emitHalfGrowth(e, x);
  return e.add(half, e.div(0.25, half));
}

Value emitSinh(Emitter &e, Value x) {
  Value half = emitHalfGrowth(e, x);
  Value near = e.mul(x, polynomial(e, e.mul(x, x), {1.0 / 5040, 1.0 / 120, 1.0 / 6, 1}));
  return e.select(e.lt(magnitude(e, x), 0.5), near,
                  withSignOf(e, e.sub(half, e.div(0.25, half)), x));
}

/// `near`, or log(2 x) where 1 no longer counts beside the square of x.
Value emitInverseHyperbolic(Emitter &e, Value x, Value near) {
  constexpr double kLarge = 1 << 12;
  return e.select(e.lt(kLarge, x), e.mul(e.add(emitLog2(e, x), 1), std::numbers::ln2),
                  apply<math::Log1pOp>(e, near));
}

Value emitAsinh(Emitter &e, Value x) {
  Value size = magnitude(e, x), square = e.mul(x, x);
  Value near = e.add(size, e.div(square, e.add(apply<math::SqrtOp>(e, e.add(square, 1)), 1)));
  return withSignOf(e, emitInverseHyperbolic(e, size, near), x);
}

Value emitAcosh(Emitter &e, Value x) {
  Value excess = e.sub(x, 1);
  Value near = e.add(excess, apply<math::SqrtOp>(e, e.mul(excess, e.add(x, 1))));
  return e.select(e.lt(x, 1), kNaN, emitInverseHyperbolic(e, x, near));
}

Value emitAtanh(Emitter &e, Value x) {
  Value size = magnitude(e, x), ratio = e.div(e.add(size, size), e.sub(1, size));
  return withSignOf(e, e.mul(apply<math::Log1pOp>(e, ratio), 0.5), x);
}
} // namespace

Value lane::emitCommonFormula(Emitter &e, Operation *op) {
  Value x = op->getOperand(0), y = op->getOperands().back();
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](math::TanhOp) { return emitTanh(e, x); })
      .Case([&](math::IsInfOp) { return e.eq(magnitude(e, x), kInfinity); })
      .Case([&](math::IsNormalOp) { return emitIsNormal(e, x); })
      .Case([&](math::IPowIOp) { return emitIntegerPower(e, x, y); })
      .Case([&](math::FPowIOp) { return emitPowerOfInteger(e, x, y); })
      .Case([&](math::ClampFOp clamp) {
        return apply<arith::MaximumFOp>(e, apply<arith::MinimumFOp>(e, x, clamp.getMax()),
                                        clamp.getMin());
      })
      .Default(Value());
}

Value lane::emitLibraryFormula(Emitter &e, Operation *op) {
  Value x = op->getOperand(0), y = op->getOperands().back();
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](math::Log10Op) { return e.mul(emitLog2(e, x), std::log10(2.0)); })
      .Case([&](math::PowFOp) { return emitPower(e, x, y); })
      .Case([&](math::CbrtOp) { return emitCubeRoot(e, x); })
      .Case([&](math::Atan2Op) { return emitAtan2(e, x, y); })
      .Case([&](arith::RemFOp) { return emitRemainder(e, x, y); })
      .Case([&](math::SinOp) { return emitSine(e, x); })
      .Case([&](math::CosOp) { return emitCosine(e, x); })
      .Case([&](math::TanOp) { return e.div(emitSine(e, x), emitCosine(e, x)); })
      .Case([&](math::SinhOp) { return emitSinh(e, x); })
      .Case([&](math::CoshOp) { return emitCosh(e, x); })
      .Case([&](math::AsinhOp) { return emitAsinh(e, x); })
      .Case([&](math::AcoshOp) { return emitAcosh(e, x); })
      .Case([&](math::AtanhOp) { return emitAtanh(e, x); })
      .Default(Value());
}
