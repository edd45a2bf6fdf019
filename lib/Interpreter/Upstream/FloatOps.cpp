// The float ops of `arith` and `math`. Each computes in double and rounds to its result's type.

#include "Frame.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlac::eval {
namespace {

using Unary = double (*)(double);
using Binary = double (*)(double, double);
using Ternary = double (*)(double, double, double);

/// A result that is no float is a truth value.
template <typename Function>
void mapElements(Operation *op, Frame &frame, Function function) {
  auto operand = [&](unsigned number) {
    return frame.get(op->getOperand(std::min(number, op->getNumOperands() - 1)));
  };
  ArrayRef<Bits> x = operand(0), y = operand(1), z = operand(2);
  Value result = op->getResult(0);
  const NumberCodec &from = NumberCodec::of(op->getOperand(0).getType());
  const NumberCodec *to =
      widthOf(result.getType()) > 1 ? &NumberCodec::of(result.getType()) : nullptr;
  MutableArrayRef<Bits> elements = frame.define(result);
  for (size_t i = 0; i < elements.size(); ++i) {
    double value = 0;
    if constexpr (std::is_invocable_v<Function, double>)
      value = function(from.decode(x[i]));
    else if constexpr (std::is_invocable_v<Function, double, double>)
      value = function(from.decode(x[i]), from.decode(y[i]));
    else
      value = function(from.decode(x[i]), from.decode(y[i]), from.decode(z[i]));
    elements[i] = to ? to->encode(value) : value != 0;
  }
}

template <typename Op, Unary Function>
void unary(Op op, Frame &frame) {
  mapElements(op, frame, Function);
}

template <typename Op, Binary Function>
void binary(Op op, Frame &frame) {
  mapElements(op, frame, Function);
}

template <typename Op, Ternary Function>
void ternary(Op op, Frame &frame) {
  mapElements(op, frame, Function);
}

double same(double x) { return x; }
double negate(double x) { return -x; }
double rsqrt(double x) { return 1 / std::sqrt(x); }
double isNaN(double x) { return std::isnan(x); }
double isInf(double x) { return std::isinf(x); }
double isFinite(double x) { return std::isfinite(x); }
double add(double x, double y) { return x + y; }
double subtract(double x, double y) { return x - y; }
double multiply(double x, double y) { return x * y; }
double divide(double x, double y) { return x / y; }
double minimum(double x, double y) {
  return llvm::minimum(APFloat(x), APFloat(y)).convertToDouble();
}
double maximum(double x, double y) {
  return llvm::maximum(APFloat(x), APFloat(y)).convertToDouble();
}
double clamp(double x, double low, double high) { return maximum(minimum(x, high), low); }

LogicalResult truncate(arith::TruncFOp op, Frame &frame) {
  constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
  if (arith::RoundingMode mode = op.getRoundingmode().value_or(kNearest); mode != kNearest)
    return op.emitOpError() << "rounds " << stringifyRoundingMode(mode)
                            << ", but mla-eval rounds only to_nearest_even";
  mapElements(op, frame, same);
  return success();
}

void isNormal(math::IsNormalOp op, Frame &frame) {
  auto type = cast<FloatType>(getElementTypeOrSelf(op.getOperand()));
  double least = APFloat::getSmallestNormalized(type.getFloatSemantics()).convertToDouble();
  mapElements(op, frame, [&](double x) { return std::isfinite(x) && std::fabs(x) >= least; });
}

void powerOfInteger(math::FPowIOp op, Frame &frame) {
  const NumberCodec &codec = NumberCodec::of(op.getType());
  unsigned width = widthOf(op.getRhs().getType());
  for (auto [result, base, bits] :
       llvm::zip_equal(frame.define(op), frame.get(op.getLhs()), frame.get(op.getRhs()))) {
    double x = codec.decode(base);
    double size = std::pow(std::fabs(x), static_cast<double>(llvm::SignExtend64(bits, width)));
    result = codec.encode(bits % 2 ? std::copysign(size, x) : size);
  }
}

void compareFloats(arith::CmpFOp op, Frame &frame) {
  auto holds = [&](double x, double y) {
    return arith::applyCmpPredicate(op.getPredicate(), APFloat(x), APFloat(y));
  };
  bool less = holds(0, 1), equal = holds(0, 0), greater = holds(1, 0), unordered = holds(0, NAN);
  mapElements(op, frame, [&](double x, double y) {
    return x < y ? less : x == y ? equal : x > y ? greater : unordered;
  });
}

void intToFloat(Operation *op, Frame &frame) {
  Value source = op->getOperand(0), result = op->getResult(0);
  const NumberCodec &codec = NumberCodec::of(result.getType());
  unsigned width = widthOf(source.getType());
  bool isSigned = isa<arith::SIToFPOp>(op);
  llvm::transform(frame.get(source), frame.define(result).begin(), [&](Bits bits) {
    return codec.encode(isSigned ? static_cast<double>(llvm::SignExtend64(bits, width))
                                 : static_cast<double>(bits));
  });
}

/// A value that does not fit gives all ones.
void floatToInt(Operation *op, Frame &frame) {
  Value result = op->getResult(0);
  unsigned width = widthOf(result.getType());
  double low = isa<arith::FPToSIOp>(op) ? -std::ldexp(0.5, width) : 0;
  double high = low + std::ldexp(1.0, width);
  llvm::transform(frame.getReals(op->getOperand(0)), frame.define(result).begin(), [&](double x) {
    x = std::trunc(x);
    if (!(x >= low && x < high))
      return ones(width);
    return (x < 0 ? -static_cast<Bits>(-x) : static_cast<Bits>(x)) & ones(width);
  });
}

} // namespace

void addFloatOps(Semantics &semantics) {
  using namespace arith;
  using namespace math;
  semantics
      .add<binary<AddFOp, add>, binary<SubFOp, subtract>, binary<MulFOp, multiply>,
           binary<DivFOp, divide>, binary<RemFOp, std::fmod>, binary<MinNumFOp, std::fmin>,
           binary<MaxNumFOp, std::fmax>, binary<MinimumFOp, minimum>, binary<MaximumFOp, maximum>,
           unary<NegFOp, negate>, unary<ExtFOp, same>, truncate, compareFloats>();
  semantics.share<intToFloat, SIToFPOp, UIToFPOp>();
  semantics.share<floatToInt, FPToSIOp, FPToUIOp>();
  semantics.add<unary<AbsFOp, std::fabs>, unary<CeilOp, std::ceil>, unary<FloorOp, std::floor>,
                unary<RoundOp, std::round>, unary<RoundEvenOp, std::nearbyint>,
                unary<TruncOp, std::trunc>, unary<IsNaNOp, isNaN>, unary<IsInfOp, isInf>,
                unary<IsFiniteOp, isFinite>, binary<CopySignOp, std::copysign>,
                ternary<FmaOp, std::fma>, ternary<ClampFOp, clamp>, isNormal>();
  semantics.add<unary<ExpOp, std::exp>, unary<Exp2Op, std::exp2>, unary<ExpM1Op, std::expm1>,
                unary<LogOp, std::log>, unary<Log2Op, std::log2>, unary<Log10Op, std::log10>,
                unary<Log1pOp, std::log1p>, unary<SqrtOp, std::sqrt>, unary<RsqrtOp, rsqrt>,
                unary<CbrtOp, std::cbrt>, unary<ErfOp, std::erf>, unary<ErfcOp, std::erfc>,
                binary<PowFOp, std::pow>, powerOfInteger>();
  semantics.add<unary<SinOp, std::sin>, unary<CosOp, std::cos>, unary<TanOp, std::tan>,
                unary<AsinOp, std::asin>, unary<AcosOp, std::acos>, unary<AtanOp, std::atan>,
                unary<SinhOp, std::sinh>, unary<CoshOp, std::cosh>, unary<TanhOp, std::tanh>,
                unary<AsinhOp, std::asinh>, unary<AcoshOp, std::acosh>, unary<AtanhOp, std::atanh>,
                binary<Atan2Op, std::atan2>>();
}

} // namespace mlac::eval
