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

SmallVector<Value, 3> timesRows(Emitter &e, ArrayRef<Value> tiles, Value perRow) {
  return llvm::map_to_vector<3>(tiles, [&](Value tile) { return timesRows(e, tile, perRow); });
}

/// The state at a new m, with one tile's `weights` and their `sum` added.
State accumulate(Emitter &e, State state, Value m, Value decay, Value weights, Value sum,
                 ValueRange values) {
  state.l = tile::RescaleOp::create(e.b, state.l, decay, kRowAxis);
  for (Value &acc : state.acc)
    acc = tile::RescaleOp::create(e.b, acc, decay, kRowAxis);
  State next{m, e.add(state.l, sum), {}};
  for (auto [acc, part] : llvm::zip_equal(state.acc, values))
    next.acc.push_back(
        tile::DotOp::create(e.b, weights, part, acc, Value(), Value(), false, StringAttr()));
  return next;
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
  State state{e.constant(perRow, kLowest), e.constant(perRow, 0), {}};
  for (Channels run : cutHead(type.getWidth()))
    state.acc.push_back(e.constant(perRow.clone({type.getRows(), run.width}), 0));
  return state;
}

State mla::emitStateFrom(Emitter &e, ValueRange out, Value lse) {
  return {e.mul(lse, std::numbers::log2e), e.constant(lse.getType(), 1), out};
}

State mla::emitMerge(Emitter &e, ArrayRef<State> states) {
  Value largest = states.front().m;
  for (const State &state : states.drop_front())
    largest = e.max(largest, state.m);
  State sum{ceiling(e, largest), {}, {}};
  for (const State &state : states) {
    Value weight = exp2(e, e.sub(state.m, sum.m)), l = e.mul(state.l, weight);
    SmallVector<Value, 3> acc = timesRows(e, state.acc, weight);
    for (auto [part, earlier] : llvm::zip(acc, sum.acc))
      part = e.add(earlier, part);
    sum = {sum.m, sum.l ? e.add(sum.l, l) : l, acc};
  }
  return sum;
}

State mla::emitFold(Emitter &e, const State &state) {
  Value m = ceiling(e, e.reduce(Combiner::max, state.m, 1, kRowAxis));
  Value weight = exp2(e, e.sub(state.m, overRows(e, m, state.m)));
  SmallVector<Value, 3> acc = timesRows(e, state.acc, weight);
  Value l = e.reduce(Combiner::add, e.mul(state.l, weight), 1, kRowAxis);
  for (Value &part : acc)
    part = e.reduce(Combiner::add, part, {1, shapeOf(part).back()}, {0, 1});
  return {m, l, acc};
}

State mla::emitStep(Emitter &e, const State &state, Value scores, Value scale, ValueRange values,
                    bool inF16, bool integral) {
  // Weights reach up to 2^14 in f16, which leaves small ones more of that type's short range.
  constexpr int kF16Top = 14;
  constexpr double kHuge = 1 << 22;
  ArrayRef<int64_t> rows = shapeOf(state.m);
  Value peak = e.reduce(Combiner::max, scores, rows, kRowAxis);
  peak = scale ? e.mul(peak, scale) : peak;
  peak = integral ? ceiling(e, peak) : e.max(peak, kLowest);
  // A huge peak is off by more than a binade from the exact product that a fused multiply-add
  // sees. Such rows take rounded products, and m is their peak itself.
  Value isHuge = e.lt(kHuge, math::AbsFOp::create(e.b, peak));
  Value least = inF16 ? e.select(isHuge, peak, e.sub(peak, kF16Top)) : peak;
  Value m =
      e.select(e.lt(state.m, least), e.select(isHuge, least, e.add(least, kHeadroom)), state.m);
  Value exponents;
  if (scale) {
    Value rounded = tile::RescaleOp::create(e.b, scores, e.select(isHuge, scale, 1), kRowAxis);
    exponents = math::FmaOp::create(e.b, rounded, overRows(e, e.select(isHuge, 1, scale), scores),
                                    overRows(e, arith::NegFOp::create(e.b, m), scores));
  } else {
    exponents = e.sub(scores, overRows(e, m, scores));
  }
  Value weights = exp2(e, exponents), decay = exp2(e, e.sub(state.m, m));
  Value sum = e.reduce(Combiner::add, weights, rows, kRowAxis);
  weights =
      tile::RoundableOp::create(e.b, weights, tile::Precision::accurate, /*unit=*/false, inF16);
  return accumulate(e, state, m, decay, weights, sum, values);
}

State mla::emitNarrowStep(Emitter &e, const State &state, Value scores, ValueRange values,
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

  // Weights span too many binades for fp4.
  precision = std::min(precision, tile::Precision::fast);
  Value weights = atLevel(tile::RoundableOp::create(e.b, relative, precision, /*unit=*/true));
  Value sum = e.reduce(Combiner::add, atLevel(relative), rows, kRowAxis);
  return accumulate(e, state, m, decay, weights, sum, values);
}

Results mla::emitResults(Emitter &e, const State &state, Value scale, bool scalesRows) {
  Value factor = e.select(e.eq(state.l, 0), 0, e.mul(reciprocal(e, state.l), scale));
  Value lse = e.mul(e.add(state.m, math::Log2Op::create(e.b, state.l)), std::numbers::ln2);
  if (!scalesRows)
    return {timesRows(e, state.acc, factor), lse, {}};
  Value peak;
  for (Value acc : state.acc) {
    Value own = e.reduce(Combiner::max, math::AbsFOp::create(e.b, acc), shapeOf(state.l), kRowAxis);
    peak = peak ? e.max(peak, own) : own;
  }
  Value rowScale = e.max(e.mul(peak, 1 / kScaledPeak), std::numeric_limits<float>::min());
  return {timesRows(e, state.acc, reciprocal(e, rowScale)), lse, e.mul(factor, rowScale)};
}
