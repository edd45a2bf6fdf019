#include "Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <limits>
#include <numbers>

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;
using tile::shapeOf;

namespace {
/// The m of a row that has seen nothing. It is finite, so that differences of m are never NaN.
constexpr float kLowest = std::numeric_limits<float>::lowest();
/// When m must rise it overshoots by this much, so that the accumulator is seldom rescaled again.
constexpr int kHeadroom = 4;
constexpr int64_t kRowAxis[] = {0};

Value exp2(Emitter &e, Value x) { return math::Exp2Op::create(e.b, x); }
Value ceiling(Emitter &e, Value x) { return math::CeilOp::create(e.b, e.max(x, kLowest)); }
Value reciprocal(Emitter &e, Value x) {
  return arith::DivFOp::create(e.b, e.constant(x.getType(), 1), x, arith::FastMathFlags::afn);
}
Value overRows(Emitter &e, Value perRow, Value like) {
  return e.broadcast(perRow, shapeOf(like), kRowAxis);
}

/// A tile times a factor for each row. If it is such a product already, the factors go together.
Value timesRows(Emitter &e, Value tile, Value perRow) {
  auto product = tile.getDefiningOp<arith::MulFOp>();
  auto earlier =
      product ? product.getRhs().getDefiningOp<tile::BroadcastOp>() : tile::BroadcastOp();
  if (earlier && earlier.getSource().getType() == perRow.getType() &&
      earlier.getDims() == ArrayRef(kRowAxis))
    return timesRows(e, product.getLhs(), e.mul(earlier.getSource(), perRow));
  return e.mul(tile, overRows(e, perRow, tile));
}

/// 2^x as `f8E8M0FNU`, for an integer x <= 0.
Value powerOfTwo(Emitter &e, Value x) {
  constexpr int kBias = 127;
  Value biased = e.max(e.add(x, kBias), 0);
  Value bits = arith::FPToUIOp::create(e.b, withElement(x.getType(), e.b.getI32Type()), biased);
  Value byte = arith::TruncIOp::create(e.b, withElement(x.getType(), e.b.getI8Type()), bits,
                                       arith::IntegerOverflowFlags::nuw);
  return e.bitcast(byte, e.b.getType<Float8E8M0FNUType>());
}
} // namespace

State mla::emitEmptyState(Emitter &e, StateType type) {
  auto perRow = RankedTensorType::get({type.getRows()}, e.b.getF32Type());
  return {e.constant(perRow, kLowest), e.constant(perRow, 0),
          e.constant(perRow.clone({type.getRows(), type.getWidth()}), 0)};
}

State mla::emitStateFrom(Emitter &e, Value out, Value lse) {
  return {e.mul(lse, std::numbers::log2e), e.constant(lse.getType(), 1), out};
}

State mla::emitMerge(Emitter &e, ArrayRef<State> states) {
  Value largest = states.front().m;
  for (const State &state : states.drop_front())
    largest = e.max(largest, state.m);
  State sum{ceiling(e, largest), {}, {}};
  for (const State &state : states) {
    Value weight = exp2(e, e.sub(state.m, sum.m)), l = e.mul(state.l, weight);
    Value acc = timesRows(e, state.acc, weight);
    sum = {sum.m, sum.l ? e.add(sum.l, l) : l, sum.acc ? e.add(sum.acc, acc) : acc};
  }
  return sum;
}

State mla::emitFold(Emitter &e, const State &state) {
  Value m = ceiling(e, e.reduce(Combiner::max, state.m, 1, kRowAxis));
  Value weight = exp2(e, e.sub(state.m, overRows(e, m, state.m)));
  Value acc = timesRows(e, state.acc, weight);
  return {m, e.reduce(Combiner::add, e.mul(state.l, weight), 1, kRowAxis),
          e.reduce(Combiner::add, acc, {1, shapeOf(acc).back()}, {0, 1})};
}

State mla::emitStep(Emitter &e, const State &state, Value scores, Value values,
                    tile::Precision precision) {
  ArrayRef<int64_t> rows = shapeOf(state.m);
  // Weights are taken relative to this tile's own peak, not the running one. Rounding them then
  // loses nothing to an earlier, far higher score.
  Value peak = ceiling(e, e.reduce(Combiner::max, scores, rows, kRowAxis));
  Value relative = exp2(e, e.sub(scores, overRows(e, peak, scores)));
  Value m = e.select(e.lt(state.m, peak), e.add(peak, kHeadroom), state.m);
  Value decay = exp2(e, e.sub(state.m, m)), level = powerOfTwo(e, e.sub(peak, m));
  auto atLevel = [&](Value x) {
    return tile::DequantOp::create(e.b, x.getType(), x, level, kRowAxis);
  };
  auto decayed = [&](Value x) { return tile::RescaleOp::create(e.b, x, decay, kRowAxis); };

  // Weights span too many binades for fp4.
  precision = std::min(precision, tile::Precision::fast);
  Value weights = atLevel(tile::RoundableOp::create(e.b, relative, precision, /*unit=*/true));
  Value sum = e.reduce(Combiner::add, atLevel(relative), rows, kRowAxis);
  Value l = decayed(state.l), acc = decayed(state.acc);
  return {m, e.add(l, sum),
          tile::DotOp::create(e.b, weights, values, acc, Value(), Value(), false, StringAttr())};
}

Results mla::emitResults(Emitter &e, const State &state, Value scale, bool inUnits) {
  Value factor = e.select(e.eq(state.l, 0), 0, e.mul(reciprocal(e, state.l), scale));
  Value lse = e.mul(e.add(state.m, math::Log2Op::create(e.b, state.l)), std::numbers::ln2);
  if (!inUnits)
    return {timesRows(e, state.acc, factor), lse, {}};
  Value peak =
      e.reduce(Combiner::max, math::AbsFOp::create(e.b, state.acc), shapeOf(state.l), kRowAxis);
  Value unit = e.max(e.mul(peak, 1 / kUnitsInPeak), std::numeric_limits<float>::min());
  return {timesRows(e, state.acc, reciprocal(e, unit)), lse, e.mul(factor, unit)};
}
