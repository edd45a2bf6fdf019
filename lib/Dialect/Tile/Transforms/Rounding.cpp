#include "Rounding.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlac;
using namespace mlac::tile;

namespace {
constexpr int kBias = 127, kF32Fraction = 23, kBF16Fraction = 7;
/// What is left after rounding to e4m3 is at most 2^-5 of the top binade's end.
constexpr int kRemainderShift = -4;

Value bitsOfScale(Emitter &e, Value scale, unsigned width) {
  return e.convert(e.bitcast(scale, e.b.getI8Type()), e.b.getIntegerType(width));
}

Value scaleOfBits(Emitter &e, Value bits) {
  Value byte = arith::TruncIOp::create(e.b, withElement(bits.getType(), e.b.getI8Type()),
                                       e.max(bits, 1), arith::IntegerOverflowFlags::nuw);
  return e.bitcast(byte, e.b.getType<Float8E8M0FNUType>());
}

Scaled quantize(Emitter &e, Value real, Value scale, ArrayRef<int64_t> dims, Type element) {
  Type type = withElement(real.getType(), element);
  return {QuantizeOp::create(e.b, type, real, scale, dims), scale, llvm::to_vector(dims)};
}

Scaled roundToMxfp4(Emitter &e, Value real) {
  // Scaling the largest into [3, 6) wastes the least of e2m1's range without clipping.
  SmallVector<int64_t> blocks(shapeOf(real));
  blocks.back() /= DotOp::kScaleBlock;
  Value largest = e.reduce(Combiner::max, math::AbsFOp::create(e.b, real), blocks, {0, 1});
  return quantize(e, real, scaleFor(e, e.mul(largest, 4.0 / 3), 2), {0, 1},
                  e.b.getType<Float4E2M1FNType>());
}
} // namespace

Operand Operand::of(Value value) {
  Operand operand;
  if (auto dequant = value.getDefiningOp<DequantOp>()) {
    operand.scale = dequant.getScale();
    operand.dims = llvm::to_vector(dequant.getDims());
    value = dequant.getSource();
  }
  if (auto roundable = value.getDefiningOp<RoundableOp>()) {
    operand.precision = roundable.getPrecision();
    operand.unit = roundable.getUnit();
    operand.ranged = roundable.getRanged();
    value = roundable.getSource();
  }
  Operation *op = value.getDefiningOp();
  bool widens = isa_and_nonnull<arith::ExtFOp, arith::SIToFPOp>(op) &&
                numberOf(getElementTypeOrSelf(op->getOperand(0)));
  operand.payload = widens ? op->getOperand(0) : value;
  return operand;
}

Type Operand::element() const { return getElementTypeOrSelf(payload); }

bool Operand::hasPowerOfTwoScale() const {
  return !scale || isa<Float8E8M0FNUType>(getElementTypeOrSelf(scale));
}

int64_t Operand::blockAlong(int64_t axis) const {
  const int64_t *dim = llvm::find(dims, axis);
  return shapeOf(payload)[axis] / (dim == dims.end() ? 1 : shapeOf(scale)[dim - dims.begin()]);
}

Value tile::powerOfTwo(Emitter &e, int exponent) {
  return e.constant(e.b.getType<Float8E8M0FNUType>(), std::ldexp(1.0, exponent));
}

Value tile::shiftScale(Emitter &e, Value scale, int exponent) {
  return scaleOfBits(e, e.add(bitsOfScale(e, scale, 32), exponent));
}

Value tile::scaleFor(Emitter &e, Value largest, int top) {
  return scaleOfBits(e, e.sub(e.shr(e.bitcast(largest, e.b.getI32Type()), kF32Fraction), top));
}

Value tile::rowMagnitude(Emitter &e, Value tile) {
  return e.reduce(Combiner::max, math::AbsFOp::create(e.b, tile), shapeOf(tile).front(), 0);
}

Value tile::realValue(Emitter &e, const Scaled &value, Type element) {
  if (value.scale)
    return DequantOp::create(e.b, withElement(value.payload.getType(), element), value.payload,
                             value.scale, value.dims);
  bool sameWidth = bitsPerElement(value.payload.getType()) == bitsPerElement(element);
  if (sameWidth && getElementTypeOrSelf(value.payload) != element)
    return e.convert(e.convert(value.payload, e.b.getF32Type()), element);
  return e.convert(value.payload, element);
}

int tile::getUnitShift(Type fp8) { return -std::ilogb(largestOf(fp8)); }

Value tile::roundToBF16(Emitter &e, const Scaled &value) {
  // Half of the last place is added as a float, since a NaN's bits could carry into its sign.
  Value real = realValue(e, value, e.b.getF32Type());
  Value binade = e.bitAnd(e.bitcast(real, e.b.getI32Type()), -(1 << kF32Fraction));
  Value raised =
      math::FmaOp::create(e.b, e.bitcast(binade, e.b.getF32Type()),
                          e.constant(real.getType(), std::ldexp(0.5, -kBF16Fraction)), real);
  Value upper = e.shr(e.bitcast(raised, e.b.getI32Type()), kF32Fraction - kBF16Fraction);
  return e.bitcast(e.convert(upper, e.b.getI16Type()), e.b.getBF16Type());
}

Terms tile::roundToTerms(Emitter &e, const Operand &lhs, Type fp8, bool allowFp4) {
  // Of a unit operand only the payload is rounded. Its scale joins the terms' own afterwards.
  Type f32 = e.b.getF32Type();
  bool keepsScale = lhs.unit && lhs.hasPowerOfTwoScale() && lhs.blockAlong(1) >= DotOp::kScaleBlock;
  Value real = realValue(e, keepsScale ? Scaled{lhs.payload, {}, {}} : Scaled(lhs), f32);
  if (lhs.precision == Precision::fp4 && allowFp4 && !keepsScale)
    return {{roundToMxfp4(e, real)}, 0};

  // Magnitudes go to the highest whole binade of the type.
  int unitShift = getUnitShift(fp8);
  Value scale =
      keepsScale ? powerOfTwo(e, unitShift) : scaleFor(e, rowMagnitude(e, real), -unitShift - 1);
  SmallVector<int64_t> dims(keepsScale ? 0 : 1, 0);
  SmallVector<Scaled, 2> terms = {quantize(e, real, scale, dims, fp8)};
  if (lhs.precision == Precision::accurate)
    terms.push_back(quantize(e, e.sub(real, realValue(e, terms[0], f32)),
                             shiftScale(e, scale, kRemainderShift), dims, fp8));
  if (!keepsScale || !lhs.scale)
    return {terms, 0};
  for (auto [number, term] : llvm::enumerate(terms))
    term = {term.payload, number ? shiftScale(e, lhs.scale, kRemainderShift) : lhs.scale, lhs.dims};
  return {terms, unitShift};
}

Scaled tile::roundToInt8(Emitter &e, const Operand &lhs) {
  Type f32 = e.b.getF32Type();
  double top = largestOf(e.b.getI8Type());
  bool keepsScale = lhs.unit && lhs.dims == SmallVector<int64_t>{0};
  Value real = realValue(e, keepsScale ? Scaled{lhs.payload, {}, {}} : Scaled(lhs), f32), largest;
  if (keepsScale) {
    largest =
        realValue(e, {e.constant(withElement(lhs.scale.getType(), f32), 1), lhs.scale, {0}}, f32);
    real = e.mul(real, top);
  } else {
    largest = e.max(rowMagnitude(e, real), top * std::numeric_limits<float>::min());
    real = e.mul(real, e.broadcast(e.div(top, largest), shapeOf(real), 0));
  }
  return {e.convert(real, e.b.getI8Type()), e.mul(largest, 1 / top), {0}};
}

Operand tile::scaleAlongRows(Emitter &e, const Operand &fp4, Type fp8) {
  SmallVector<int64_t> blocks = {shapeOf(fp4.scale)[0] / DotOp::kScaleBlock, shapeOf(fp4.scale)[1]};
  Value largest = e.reduce(Combiner::max, bitsOfScale(e, fp4.scale, 32), blocks, {0, 1});
  int headroom = std::ilogb(largestOf(fp8) / largestOf(fp4.element()));
  Value scale = scaleOfBits(e, e.sub(largest, headroom));
  return {quantize(e, realValue(e, fp4, e.b.getBF16Type()), scale, {0, 1}, fp8), std::nullopt};
}

Value tile::biasedScale(Emitter &e, Value scales) {
  // A scale too large for the bias becomes infinite, so the result cannot pass for a right one.
  Value exponent = e.min(e.add(bitsOfScale(e, scales, 32), kScaleBias), 2 * kBias + 1);
  return e.bitcast(e.convert(e.shl(exponent, kBF16Fraction), e.b.getI16Type()), e.b.getBF16Type());
}

ScaleFolder::ScaleFolder(Emitter &e, const Target &target, Value lhs, Value scales)
    : multiplies(target.multipliesBF16) {
  if (multiplies) {
    weights = e.convert(lhs, e.b.getBF16Type());
    factors = biasedScale(e, scales);
    return;
  }
  // Raise the weights to the top of the exponent's range. Any scale is then a saturating
  // subtraction from their bits, which targets do two at a time.
  weights = e.convert(e.mul(lhs, std::ldexp(1.0, kBias)), e.b.getBF16Type());
  factors = e.shl(e.sub(2 * kBias, bitsOfScale(e, scales, 16)), kBF16Fraction);
}

int ScaleFolder::getExponent() const { return multiplies ? kScaleBias : 0; }

Value ScaleFolder::emit(Emitter &e) {
  SmallVector<int64_t> shape = {shapeOf(factors)[1], shapeOf(weights)[0], shapeOf(weights)[1]};
  Value x = e.broadcast(weights, shape, {1, 2}), y = e.broadcast(factors, shape, {2, 0});
  if (multiplies)
    return e.mul(x, y);
  Value larger = arith::MaxUIOp::create(e.b, e.bitcast(x, e.b.getI16Type()), y);
  return e.bitcast(e.sub(larger, y), e.b.getBF16Type());
}
