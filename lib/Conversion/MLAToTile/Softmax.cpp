#include "Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <limits>
#include <numbers>

using namespace mlac;
using namespace mlac::mla;
using std::numbers::ln2;
using std::numbers::log2e;
using tile::Combiner;
using tile::shapeOf;

namespace {
/// The m of a row that has seen nothing. It is finite, so that differences of m are never NaN.
constexpr float kLowest = std::numeric_limits<float>::lowest();
/// When m must rise it overshoots by this much, so that the accumulator is seldom rescaled again.
constexpr double kHeadroom = 4 * ln2;
constexpr int64_t kRowAxis[] = {0};
/// That of an `f8E8M0FNU`.
constexpr int kBias = 127;

Value exp2(Emitter &e, Value x) { return math::Exp2Op::create(e.b, x); }
Value exp(Emitter &e, Value x) { return exp2(e, e.mul(x, log2e)); }
/// x * y + z, rounded once. A scalar y is broadcast.
Value fma(Emitter &e, Value x, Value y, Value z) {
  return math::FmaOp::create(e.b, x, tile::isTile(y.getType()) ? y : e.broadcast(y, shapeOf(x)), z);
}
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

/// The largest of each row, and `kLowest` for a row that is all masked.
Value rowMax(Emitter &e, Value products) {
  return e.max(e.reduce(Combiner::max, products, shapeOf(products).front(), kRowAxis), kLowest);
}

/// The state at a new m, with one tile's `weights` and their `sum` added.
State accumulate(Emitter &e, State state, Value m, Value weights, Value sum, ValueRange values,
                 Value decay = {}) {
  decay = decay ? decay : exp(e, e.sub(state.m, m));
  state.l = tile::RescaleOp::create(e.b, state.l, decay, kRowAxis);
  for (Value &acc : state.acc)
    acc = tile::RescaleOp::create(e.b, acc, decay, kRowAxis);
  State next{m, e.add(state.l, sum), {}};
  for (auto [acc, part] : llvm::zip_equal(state.acc, values))
    next.acc.push_back(
        tile::DotOp::create(e.b, weights, part, acc, Value(), Value(), false, StringAttr()));
  return next;
}

/// The `f8E8M0FNU` whose byte is `biased`, a whole number in a float.
Value powerOfTwo(Emitter &e, Value biased) {
  Value bits =
      arith::FPToUIOp::create(e.b, withElement(biased.getType(), e.b.getI32Type()), biased);
  Value byte = arith::TruncIOp::create(e.b, withElement(biased.getType(), e.b.getI8Type()), bits,
                                       arith::IntegerOverflowFlags::nuw);
  return e.bitcast(byte, e.b.getType<Float8E8M0FNUType>());
}

/// Weights reach up to 2^top, which leaves small ones more of a short range.
double topOf(Weights type) {
  constexpr double kTops[] = {0, 14, 8.75, 7.75};
  return kTops[static_cast<int>(type)];
}

/// The most that a step accepts of a weight or a partial sum, if it keeps the old m where it can.
/// bf16 could take more, but the values need room too.
double limitOf(Weights type) {
  constexpr double kLimits[] = {0x1p12, 60000, 448, 240};
  return kLimits[static_cast<int>(type)];
}

Value markRoundable(Emitter &e, Value weights, Weights type) {
  return tile::RoundableOp::create(e.b, weights,
                                   isFp8(type) ? tile::Precision::fast : tile::Precision::accurate,
                                   /*unit=*/false, /*ranged=*/type != Weights::bf16);
}

/// Up to here, m in base 2 is rounded by under 2^-11.
Value isFar(Emitter &e, Value score) { return e.lt(1 << 12, math::AbsFOp::create(e.b, score)); }

/// For each row, the sums or maxima of the scores' parts. `terms` has one for each score.
Value reduceInParts(Emitter &e, Combiner combiner, Value terms, Scores scores) {
  auto type = cast<RankedTensorType>(terms.getType());
  return tile::ReduceOp::create(e.b, type.clone({type.getDimSize(0), scores.parts}), combiner,
                                terms, {0, 1}, /*strided=*/true);
}
Value sumInParts(Emitter &e, Value weights, Scores scores) {
  return reduceInParts(e, Combiner::add, weights, scores);
}

/// The highest scores of a tile, and the weights that follow from them.
class Peak {
public:
  /// `peaks` are the maxima of the products' parts. Only `emitAfter` for fp8 needs them.
  Peak(Emitter &e, Scores scores, Weights type, Value peaks = {})
      : e(e), scores(scores), type(type), peaks(peaks),
        top(rowMax(e, peaks ? peaks : scores.products)), peak(e.mul(top, scores.scale)),
        far(isFar(e, peak)),
        least(topOf(type) ? e.select(far, peak, e.sub(peak, topOf(type) * ln2)) : peak) {}

  Value getPeak() const { return peak; }
  /// The lowest m under which the weights are in range.
  Value getLeast() const { return least; }
  Value getFar() const { return far; }
  Value emitRaised() {
    return e.select(far, least, e.add(least, isFp8(type) ? 1.75 * ln2 : kHeadroom));
  }

  /// The m of a step that should seldom find it too low, and did so in `rows`.
  Value emitAfter(Value m, Value rows) {
    return e.select(rows, e.max(m, isFp8(type) ? emitRaisedFurther() : emitRaised()), m);
  }

  /// One multiply-add gives the exponent. In a far row it only subtracts, which is exact among the
  /// products that matter, and the factor comes after. Only `rows` count as far, unless it is null.
  Value emitExponents(Value m, Value rows = {}) {
    Value products = scores.products, scale = scores.scale;
    Value isFar = e.both(far, rows), factor = e.mul(scale, log2e);
    Value farShift = fma(e, e.sub(m, peak), e.div(1, scale), top);
    Value shift = arith::NegFOp::create(e.b, e.select(isFar, farShift, e.mul(m, log2e)));
    Value exponents = fma(e, products, overRows(e, e.select(isFar, 1, factor), products),
                          overRows(e, shift, products));
    return tile::RescaleOp::create(e.b, exponents, e.select(isFar, factor, 1), kRowAxis);
  }
  Value emitWeights(Value m, Value rows = {}) { return exp2(e, emitExponents(m, rows)); }

private:
  /// fp8 has range to spare only in rows that are high in all parts, whose sum is then far above
  /// what rounding loses. There m rises by whole binades, until the lowest of the parts' peaks has
  /// a weight near 8.
  Value emitRaisedFurther() {
    Value lowest = e.mul(e.reduce(Combiner::min, peaks, shapeOf(top), kRowAxis), scores.scale);
    Value raised = emitRaised();
    Value binades = math::CeilOp::create(e.b, e.sub(e.mul(e.sub(lowest, raised), log2e), 3.5));
    return fma(e, e.select(far, 0, e.max(binades, 0)), e.f32(ln2), raised);
  }

  Emitter &e;
  Scores scores;
  Weights type;
  Value peaks, top, peak, far, least;
};
} // namespace

SmallVector<Channels> mla::cutState(StateType type, Operation *op) {
  return cutHead(type.getWidth(), tile::getSchedule(op).getPiece(), type.getSeams());
}

State mla::emitEmptyState(Emitter &e, InitOp op) {
  StateType type = op.getType();
  auto perRow = RankedTensorType::get({type.getRows()}, e.b.getF32Type());
  State state{e.constant(perRow, kLowest), e.constant(perRow, 0), {}};
  for (Channels run : cutState(type, op))
    state.acc.push_back(e.constant(perRow.clone({type.getRows(), run.width}), 0));
  return state;
}

State mla::emitStateFrom(Emitter &e, ArrayRef<Value> out, Value m, Value l) {
  if (!l)
    return {m, e.constant(m.getType(), 1), llvm::to_vector<3>(out)};
  return {m, l, timesRows(e, out, l)};
}

State mla::emitMerge(Emitter &e, ArrayRef<State> states) {
  Value largest = states.front().m;
  for (const State &state : states.drop_front())
    largest = e.max(largest, state.m);
  State sum{e.max(largest, kLowest), {}, {}};
  for (const State &state : states) {
    Value weight = exp(e, e.sub(state.m, sum.m)), l = e.mul(state.l, weight);
    SmallVector<Value, 3> acc = timesRows(e, state.acc, weight);
    for (auto [part, earlier] : llvm::zip(acc, sum.acc))
      part = e.add(earlier, part);
    sum = {sum.m, sum.l ? e.add(sum.l, l) : l, acc};
  }
  return sum;
}

State mla::emitFold(Emitter &e, const State &state) {
  Value m = e.reduce(Combiner::max, state.m, 1, kRowAxis);
  Value weight = exp(e, e.sub(state.m, overRows(e, m, state.m)));
  SmallVector<Value, 3> acc = timesRows(e, state.acc, weight);
  Value l = e.reduce(Combiner::add, e.mul(state.l, weight), 1, kRowAxis);
  for (Value &part : acc)
    part = e.reduce(Combiner::add, part, {1, shapeOf(part).back()}, {0, 1});
  return {m, l, acc};
}

State mla::emitSinks(Emitter &e, const State &state, Value sinks) {
  // The m of a row whose keys were all masked is low, but a sink may be lower.
  Value own = e.select(e.eq(state.l, 0), kLowest, state.m), m = e.max(own, sinks);
  Value weight = exp(e, e.sub(own, m));
  // A sink of +inf takes all the weight.
  Value sink = e.select(e.eq(sinks, m), 1, exp(e, e.sub(sinks, m)));
  return {m, e.add(e.mul(state.l, weight), sink), timesRows(e, state.acc, weight)};
}

Value mla::isUsualScale(Emitter &e, Value scale) {
  constexpr double kFar = 0x1p60;
  return e.both(e.lt(1 / kFar, scale), e.lt(scale, kFar));
}

State mla::emitStep(Emitter &e, const State &state, Scores scores, ValueRange values, Weights type,
                    bool inParts) {
  Peak peak(e, scores, type);
  Value mustRise = e.lt(state.m, peak.getLeast());
  Value m = e.select(mustRise, peak.emitRaised(), state.m), weights = peak.emitWeights(m);
  Value sum = e.reduce(Combiner::add, inParts ? sumInParts(e, weights, scores) : weights,
                       shapeOf(m), kRowAxis);
  weights = markRoundable(e, weights, type);
  return accumulate(e, state, m, weights, sum, values);
}

State mla::emitLazyStep(Emitter &e, const State &state, Scores scores, ValueRange values,
                        Weights type) {
  Value products = scores.products, scale = scores.scale;
  Value peaks = reduceInParts(e, Combiner::max, products, scores),
        one = e.constant(state.m.getType(), 1);
  Value bound = e.select(isFar(e, state.m), -std::numeric_limits<double>::infinity(),
                         e.add(state.m, std::log(limitOf(type))));
  // Each gives m, the decay, and the three operands of the exponents' multiply-add.
  auto rise = [&] {
    Peak peak(e, scores, type, peaks);
    Value rises = e.le(bound, peak.getPeak()), m = peak.emitAfter(state.m, rises);
    return SmallVector{m, exp(e, e.sub(state.m, m)), peak.emitExponents(m, rises), one,
                       e.constant(one.getType(), 0)};
  };
  auto stay = [&] {
    return SmallVector{state.m, one, products, e.mul(one, e.mul(scale, log2e)),
                       e.mul(state.m, -log2e)};
  };
  Value mayRise = e.le(overRows(e, bound, peaks), e.mul(peaks, scale));
  SmallVector<Value> step = e.emitChoice(tile::AnyOp::create(e.b, mayRise), rise, stay);

  Value weights =
      exp2(e, fma(e, step[2], overRows(e, step[3], products), overRows(e, step[4], products)));
  Value sum = e.reduce(Combiner::add, sumInParts(e, weights, scores), shapeOf(one), kRowAxis);
  return accumulate(e, state, step[0], markRoundable(e, weights, type), sum, values, step[1]);
}

State mla::emitSpeculativeStep(Emitter &e, const State &state, Scores scores, ValueRange values,
                               Weights type) {
  double limit = limitOf(type);
  Value products = scores.products;
  Type narrow = type == Weights::f16 ? Type(e.b.getF16Type()) : e.b.getBF16Type();
  auto finish = [&](Value m, Value decay, Value weights) {
    return SmallVector{m, decay, sumInParts(e, weights, scores), e.convert(weights, narrow)};
  };

  Value shift = arith::NegFOp::create(e.b, e.mul(state.m, log2e));
  SmallVector<Value> guess =
      finish(state.m, e.constant(state.m.getType(), 1),
             exp2(e, fma(e, products, e.mul(scores.scale, log2e), overRows(e, shift, products))));
  Value wasFar = isFar(e, state.m);
  auto again = [&] {
    Value fails = e.bitOr(e.lt(limit, rowMax(e, guess[2])), wasFar);
    Peak peak(e, scores, type);
    Value m = peak.emitAfter(state.m, fails);
    return finish(m, exp(e, e.sub(state.m, m)), peak.emitWeights(m, fails));
  };
  Value mayFail = e.bitOr(e.lt(limit, guess[2]), overRows(e, wasFar, guess[2]));
  SmallVector<Value> step =
      e.emitChoice(tile::AnyOp::create(e.b, mayFail), again, [&] { return guess; });

  Value weights = markRoundable(e, e.convert(step[3], e.b.getF32Type()), type);
  return accumulate(e, state, step[0], weights,
                    e.reduce(Combiner::add, step[2], shapeOf(state.m), kRowAxis), values, step[1]);
}

State mla::emitNarrowStep(Emitter &e, const State &state, Scores scores, ValueRange values,
                          tile::Precision precision) {
  Value products = scores.products, scale = scores.scale;
  Value top = rowMax(e, products), peak = e.mul(top, scale);
  Value m = e.select(e.lt(state.m, peak), e.add(peak, kHeadroom), state.m);

  // Weights are taken relative to a power of two just above this tile's own peak. Rounding them
  // then loses nothing to an earlier, far higher score.
  Value height = e.max(fma(e, e.sub(peak, m), e.f32(log2e), e.constant(m.getType(), kBias)), 0);
  Value above = math::CeilOp::create(e.b, height), level = powerOfTwo(e, above);
  Value relative = exp2(e, fma(e, e.sub(products, overRows(e, top, products)), e.mul(scale, log2e),
                               overRows(e, e.sub(height, above), products)));
  auto atLevel = [&](Value x) {
    return tile::DequantOp::create(e.b, x.getType(), x, level, kRowAxis);
  };

  // Weights span too many binades for fp4.
  precision = std::min(precision, tile::Precision::fast);
  Value weights = atLevel(tile::RoundableOp::create(e.b, relative, precision, /*unit=*/true));
  Value sum = e.reduce(Combiner::add, atLevel(relative), shapeOf(m), kRowAxis);
  return accumulate(e, state, m, weights, sum, values);
}

State mla::emitFastStep(Emitter &e, const State &state, Scores scores, ValueRange values,
                        bool sumsByDot) {
  Peak peak(e, scores, Weights::bf16);
  Value m = e.select(e.lt(state.m, peak.getLeast()), peak.emitRaised(), state.m);
  Value height = e.max(e.mul(e.sub(peak.getLeast(), m), log2e), -kBias);
  Value above = e.select(peak.getFar(), 0, math::CeilOp::create(e.b, height));
  Value relative = peak.emitWeights(fma(e, above, e.f32(ln2), m)),
        level = powerOfTwo(e, e.add(above, kBias));
  auto atLevel = [&](Value x) {
    return tile::DequantOp::create(e.b, x.getType(), x, level, kRowAxis);
  };
  Value weights =
      atLevel(tile::RoundableOp::create(e.b, relative, tile::Precision::fast, /*unit=*/true));
  if (!sumsByDot)
    return accumulate(e, state, m, weights,
                      e.reduce(Combiner::add, atLevel(relative), shapeOf(m), kRowAxis), values);

  constexpr int64_t kColumns = 32;
  auto type = RankedTensorType::get({shapeOf(weights).back(), kColumns}, e.b.getF32Type());
  Value shares = tile::DequantOp::create(
      e.b, type, e.constant(type.clone(e.b.getType<Float4E2M1FNType>()), 1),
      e.constant(e.b.getType<Float8E8M0FNUType>(), 1.0 / kColumns), ArrayRef<int64_t>());
  Value sums = tile::DotOp::create(e.b, weights, shares,
                                   e.constant(type.clone({shapeOf(m).front(), kColumns}), 0),
                                   Value(), Value(), false, StringAttr());
  return accumulate(e, state, m, weights, e.reduce(Combiner::add, sums, shapeOf(m), kRowAxis),
                    values);
}

Value mla::emitLse(Emitter &e, const State &state) {
  // The exponent of l mostly cancels against m, so it is added first, and exactly.
  constexpr int kLeastExponent = -126;
  Value rough = math::Log2Op::create(e.b, state.l);
  Value exponent = e.max(math::CeilOp::create(e.b, e.sub(rough, 0.5)), kLeastExponent);
  Value rest = e.mul(state.l, exp2(e, arith::NegFOp::create(e.b, exponent)));
  return fma(e, math::Log2Op::create(e.b, rest), e.f32(ln2), fma(e, exponent, e.f32(ln2), state.m));
}

Output mla::emitOutput(Emitter &e, const State &state, Value scale, bool scalesRows) {
  Value factor = e.select(e.eq(state.l, 0), 0, e.mul(reciprocal(e, state.l), scale));
  if (!scalesRows)
    return {timesRows(e, state.acc, factor), {}};
  Value peak;
  for (Value acc : state.acc) {
    Value own = e.reduce(Combiner::max, math::AbsFOp::create(e.b, acc), shapeOf(state.l), kRowAxis);
    peak = peak ? e.max(peak, own) : own;
  }
  Value rowScale = e.max(e.mul(peak, 1 / kScaledPeak), std::numeric_limits<float>::min());
  return {timesRows(e, state.acc, reciprocal(e, rowScale)), e.mul(factor, rowScale)};
}
