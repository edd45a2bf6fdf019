// The tile-quantize pass: which narrow dots stand for an f32 one. Rounding.h has the arithmetic.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "Accumulator.h"
#include "OuterScales.h"
#include "Rounding.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"

#include <cmath>

namespace mlac::tile {
#define GEN_PASS_DEF_TILEQUANTIZE
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// An f16 operand is scaled to just below 2^15, to keep all of that type's short range below it.
constexpr int kF16Top = 14;

/// What the product of two narrow operands must still be multiplied by.
struct Factor {
  int exponent = 0;
  /// A scale for each row, or null.
  Value rows;
  /// Whether the product is of integers, and so must first be converted.
  bool isInteger = false;

  bool operator==(const Factor &) const = default;
};

/// The sum of `terms`, each times `rhs`, times `factor`. With scales, the instruction applies them.
struct Product {
  SmallVector<Scaled, 2> terms;
  Scaled rhs;
  Factor factor;
};

bool isNarrow(const Operand &operand) { return bitsPerElement(operand.element()) <= 8; }

bool needsLowering(DotOp dot) {
  return bitsPerElement(dot.getLhs().getType()) == 32 ||
         bitsPerElement(dot.getRhs().getType()) == 32;
}

/// Lowers dots that add up in one accumulator. Work on an lhs goes where that lhs is defined, so
/// that it stays outside any loop that the lhs is outside of.
class ChainLowering {
public:
  ChainLowering(ArrayRef<DotOp> chain, const Target &target)
      : chain(chain), target(target), b(chain.front()->getLoc(), chain.front()), e(b),
        earlyBuilder(b.getLoc(), chain.front()), early(earlyBuilder) {
    Value last = chain.front()->getOperand(0);
    for (DotOp dot : chain)
      if (Operation *def = dot.getLhs().getDefiningOp();
          def && dominance.properlyDominates(last, def))
        last = dot.getLhs();
    earlyBuilder.setInsertionPointAfterValue(last);
  }

  void lower() {
    DotOp first = chain.front(), last = chain.back();
    std::optional<Accumulator> carried = Accumulator::match(first.getAcc(), last);
    Value acc = first.getAcc(), settled;
    Factor factor;
    for (DotOp dot : chain) {
      b.setInsertionPoint(dot);
      Operand rhs = Operand::of(dot.getRhs());
      if (scalesPartialSums(dot, rhs)) {
        settled = plus(settled, sumScaledParts(dot, rhs));
        continue;
      }
      Product product = choose(dot, rhs);
      if (carried && chain.size() == 1 && !product.factor.rows && !product.factor.isInteger) {
        carried->finishWith(b, [&](Value result) { return apply(result, product.factor); });
      } else if (product.factor != factor) {
        if (!isZero(acc))
          settled = plus(settled, apply(acc, factor));
        acc = zeros(product, shapeOf(dot));
        factor = product.factor;
      }
      acc = accumulate(dot, product, acc);
    }
    last.replaceAllUsesWith(plus(settled, apply(acc, factor)));
  }

private:
  Type getFp8() { return typeOf(target.ownFp8, b.getContext()); }

  Value plus(Value sum, Value term) { return sum ? e.add(sum, term) : term; }

  Value zeros(const Product &product, ArrayRef<int64_t> shape) {
    return e.constant(
        RankedTensorType::get(shape, sumTypeOf(getElementTypeOrSelf(product.rhs.payload))), 0);
  }

  Value accumulate(DotOp dot, const Product &product, Value acc) {
    for (const Scaled &term : product.terms)
      acc = DotOp::create(b, term.payload, product.rhs.payload, acc, blockScales(term, -1),
                          blockScales(product.rhs, dot.getTransposed() ? -1 : 0),
                          dot.getTransposed(), StringAttr());
    return acc;
  }

  /// Multiplying by a scale that is no power of two would round the rhs. Over a few long blocks of
  /// k, it is cheap and exact to scale each block's sum instead.
  /// That does not pay where the rhs is widened once for all its dots.
  bool scalesPartialSums(DotOp dot, const Operand &rhs) const {
    constexpr int64_t kShortestBlock = 128;
    if (widensOnce(dot, target))
      return false;
    return dot.getTransposed() && !rhs.hasPowerOfTwoScale() &&
           rhs.dims == SmallVector<int64_t>{0, 1} && rhs.blockAlong(1) >= kShortestBlock;
  }

  Value sumScaledParts(DotOp dot, Operand rhs) {
    SmallVector<int64_t> shape = {shapeOf(rhs.scale)[1], dot.getM(), dot.getN()};
    Value scales = std::exchange(rhs.scale, Value());
    rhs.dims.clear();
    Product product = choose(dot, rhs);
    Value parts = e.convert(accumulate(dot, product, zeros(product, shape)), b.getF32Type());
    parts = e.mul(parts, e.broadcast(scales, shape, {2, 0}));
    return apply(e.reduce(Combiner::add, parts, shapeOf(dot), {1, 2}), product.factor);
  }

  Value apply(Value value, const Factor &factor) {
    value = e.convert(value, b.getF32Type());
    if (factor.rows)
      value = realValue(e, {value, factor.rows, {0}}, b.getF32Type());
    return factor.exponent ? e.mul(value, std::ldexp(1.0, factor.exponent)) : value;
  }

  /// An operand's scale in the shape that a dot takes. `kAxis` counts from the end if negative.
  Value blockScales(const Scaled &operand, int kAxis) {
    if (!operand.scale)
      return {};
    SmallVector<int64_t> shape(shapeOf(operand.payload));
    (kAxis < 0 ? shape.back() : shape[kAxis]) /= DotOp::kScaleBlock;
    return e.broadcast(operand.scale, shape, operand.dims);
  }

  Scaled withScale(const Scaled &operand) {
    return operand.scale ? operand : Scaled{operand.payload, powerOfTwo(e, 0), {}};
  }

  /// Whether the lhs goes to an instruction without scales as one term of fp8.
  bool roundsToOneTerm(DotOp dot, const Operand &rhs) const {
    return target.isOwnFp8(rhs.element()) && copiesThroughRegisters(getSchedule(dot), &target) &&
           Operand::of(dot.getLhs()).precision > Precision::accurate;
  }

  /// The term's scale is applied to the sums.
  Product withScaledSums(const Operand &lhs, const Operand &rhs) {
    auto [terms, exponent] = roundToTerms(early, lhs, rhs.element(), /*allowFp4=*/false);
    Value one = early.constant(RankedTensorType::get(shapeOf(lhs.payload).front(), b.getF32Type()),
                               std::ldexp(1.0, exponent));
    Value rows = realValue(early, {one, terms[0].scale, terms[0].dims}, b.getF32Type());
    return {{{terms[0].payload, {}, {}}}, rhs, {0, rows}};
  }

  /// Whether an instruction without scales takes the rhs as it lies in memory.
  bool takesAsStored(DotOp dot, const Operand &rhs) const {
    const Atom *atom = target.findAtom(rhs.element(), rhs.element(), getSchedule(dot).getMma());
    if (!isNarrow(rhs) || rhs.scale || !atom || atom->lhsScale || swapsOperands(dot))
      return false;
    // Rows that another dot widens would be in shared memory twice.
    if (roundsToOneTerm(dot, rhs))
      return llvm::none_of(rhs.payload.getUsers(), llvm::IsaPred<DequantOp>);
    if (atom->shared || widensOnce(dot, target))
      return (dot.getTransposed() || widensOnce(dot, target)) && rhs.payload.hasOneUse() &&
             dot.getRhs().hasOneUse();
    return dot.getTransposed() || llvm::any_of(target.reads, [](const TransposingRead &read) {
             return read.granuleBits == 8;
           });
  }

  Product choose(DotOp dot, const Operand &rhs) {
    Operand lhs = Operand::of(dot.getLhs());
    if (bool integer = rhs.element().isInteger(); takesAsStored(dot, rhs)) {
      if (lhs.element() == rhs.element() && !lhs.scale)
        return {{lhs}, rhs, {0, {}, integer}};
      bool rounds = !dot.getTransposed() && lhs.precision > Precision::accurate;
      if (rounds && !integer && lhs.ranged && !lhs.scale)
        return {{{realValue(early, lhs, rhs.element()), {}, {}}}, rhs, {}};
      if (roundsToOneTerm(dot, rhs) && lhs.blockAlong(1) == dot.getK())
        return withScaledSums(lhs, rhs);
      if (rounds && integer && !widensOnce(dot, target)) {
        Scaled rounded = roundToInt8(early, lhs);
        return {{{rounded.payload, {}, {}}}, rhs, {0, rounded.scale, integer}};
      }
    }

    auto fitsInstruction = [](const Operand &operand, int64_t kAxis) {
      return isNarrow(operand) && operand.hasPowerOfTwoScale() &&
             operand.blockAlong(kAxis) >= DotOp::kScaleBlock;
    };
    bool native = target.scalesBlocksOf(rhs.element());
    bool alongK = fitsInstruction(rhs, dot.getTransposed() ? 1 : 0);
    if (native && alongK && fitsInstruction(lhs, 1) &&
        target.findAtom(lhs.element(), rhs.element(), 0))
      return {{withScale(lhs)}, withScale(rhs), {}};
    // Two terms take as long as 16 bits, and pay only where each wave would have to widen.
    if (native && alongK && lhs.precision &&
        (lhs.precision > Precision::accurate || !widensOnce(dot, target))) {
      auto [terms, exponent] =
          roundToTerms(early, lhs, getFp8(), numberOf(rhs.element()) == Number::FP4);
      if (!rhs.scale && terms.size() == 1)
        return {terms, {rhs.payload, powerOfTwo(e, exponent), {}}, {}};
      return {terms, withScale(rhs), {exponent, {}}};
    }

    bool folds = !alongK && !dot.getTransposed() && fitsInstruction(rhs, 1) && lhs.unit &&
                 rhs.dims == SmallVector<int64_t>{0, 1} && rhs.blockAlong(0) == 1 &&
                 dominance.dominates(rhs.scale, &*earlyBuilder.getInsertionPoint());
    bool oneTerm = native && lhs.precision != Precision::accurate && lhs.hasPowerOfTwoScale() &&
                   lhs.dims == SmallVector<int64_t>{0};
    if (folds && oneTerm && widensOnce(dot, target) && numberOf(rhs.element()) == Number::FP4 &&
        dot.getK() >= DotOp::kScaleBlock)
      return choose(dot, scaleAlongRows(e, rhs, getFp8()));
    // An instruction that reads shared memory takes one lhs for all its columns.
    if (!folds || schedulesSharedAtom(dot, target) || widensOnce(dot, target))
      return widened(lhs, rhs);
    return oneTerm ? foldedToFp8(lhs, rhs) : foldedToBF16(lhs, rhs);
  }

  /// A narrow payload in 16 bits, by the target's cheapest widening if that gives `type`.
  std::pair<Value, int> widen(Value payload, Type type) {
    const Widening &widening = target.getWidening(getElementTypeOrSelf(payload));
    int exponent = numberOf(type) == widening.result ? widening.exponent : 0;
    return {realValue(e, {payload, powerOfTwo(e, exponent), {}}, type), exponent};
  }

  Product foldedToBF16(const Operand &lhs, const Operand &rhs) {
    ScaleFolder folder(early, target, realValue(early, lhs, b.getF32Type()), rhs.scale);
    auto [values, exponent] = widen(rhs.payload, b.getBF16Type());
    return {{{folder.emit(e), {}, {}}}, {values, {}, {}}, {-exponent - folder.getExponent(), {}}};
  }

  /// The folded weights are rounded relative to the largest scale of the tile.
  Product foldedToFp8(const Operand &lhs, const Operand &rhs) {
    ScaleFolder folder(early, target, realValue(early, {lhs.payload, {}, {}}, b.getF32Type()),
                       rhs.scale);
    Value largest = early.reduce(
        Combiner::max, early.convert(early.bitcast(rhs.scale, b.getI8Type()), b.getI32Type()));
    Value top = e.bitcast(e.convert(largest, b.getI8Type()), b.getType<Float8E8M0FNUType>());
    Value scale = shiftScale(e, top, getUnitShift(getFp8()) + folder.getExponent());
    Value weights = folder.emit(e);
    Type type = withElement(weights.getType(), getFp8());
    Value rounded = QuantizeOp::create(b, type, weights, scale, ArrayRef<int64_t>());
    return {{{rounded, lhs.scale, {1}}}, {rhs.payload, scale, {}}, {-folder.getExponent(), {}}};
  }

  Type chooseWideType(const Operand &lhs, const Operand &rhs) {
    if (bitsPerElement(rhs.element()) == 16 && !rhs.scale)
      return rhs.element();
    // Scaling a bf16 lhs into f16's range would hold up every role at the start of each item.
    if (isNarrow(rhs) && widensOnce(chain.front(), target))
      return lhs.element().isF16() || lhs.ranged ? b.getF16Type() : b.getBF16Type();
    if (isNarrow(rhs) && !rhs.scale && lhs.precision)
      return typeOf(target.getWidening(rhs.element()).result, b.getContext());
    return lhs.element().isF16() && !lhs.scale ? b.getF16Type() : b.getBF16Type();
  }

  Value roundTo(Emitter &at, const Operand &operand, Type type) const {
    bool isExact = !operand.element().isF32() && operand.hasPowerOfTwoScale();
    return type.isBF16() && !target.roundsToBF16 && !isExact ? roundToBF16(at, operand)
                                                             : realValue(at, operand, type);
  }

  std::string whyWidened(const Operand &lhs, const Operand &rhs) const {
    if (!target.findAtom(rhs.element(), rhs.element(), 0))
      return (target.name + " has no instruction for that type").str();
    if (rhs.scale && !target.scalesBlocksOf(rhs.element()))
      return (target.name + " has no instruction that takes its scales").str();
    if (!isNarrow(lhs) && !(lhs.precision > Precision::accurate))
      return "the precision does not let the lhs be rounded to one narrow term";
    return "no instruction takes both operands with their scales, as they lie in memory";
  }

  Product widened(const Operand &lhs, const Operand &rhs) {
    Type type = chooseWideType(lhs, rhs);
    if (isNarrow(rhs) && !std::exchange(hasWidened, true))
      remarkMissed(b.getLoc(), "tile-quantize", "Widened",
                   llvm::formatv("an rhs of {0} is multiplied as {1}, since {2}", rhs.element(),
                                 type, whyWidened(lhs, rhs)));
    Product product;
    if (isNarrow(rhs) && rhs.scale && rhs.hasPowerOfTwoScale() && type.isBF16() &&
        target.getWidening(rhs.element()).exponent) {
      auto [values, exponent] = widen(rhs.payload, type);
      product.rhs.payload =
          e.mul(values, e.broadcast(biasedScale(e, rhs.scale), shapeOf(values), rhs.dims));
      product.factor.exponent = -exponent - kScaleBias;
    } else {
      product.rhs.payload = roundTo(e, rhs, type);
    }

    Value term;
    if (type.isBF16() || (!lhs.scale && (lhs.element() == type || isNarrow(lhs) || lhs.ranged))) {
      term = roundTo(early, lhs, type);
    } else if (lhs.unit) {
      Value real = realValue(early, lhs, b.getF32Type());
      term = early.convert(early.mul(real, std::ldexp(1.0, kF16Top)), type);
      product.factor.exponent -= kF16Top;
    } else {
      product.factor.rows = getRowScale();
      term = QuantizeOp::create(earlyBuilder, withElement(lhs.payload.getType(), type),
                                realValue(early, lhs, b.getF32Type()), product.factor.rows,
                                ArrayRef<int64_t>{0});
    }
    product.terms = {{term, {}, {}}};
    return product;
  }

  /// One scale for each row of all the chain's lhs, so that its dots can share their accumulator.
  Value getRowScale() {
    if (rowScale)
      return rowScale;
    Value largest;
    for (DotOp dot : chain) {
      Value magnitude = rowMagnitude(early, dot.getLhs());
      largest = largest ? early.max(largest, magnitude) : magnitude;
    }
    return rowScale = scaleFor(early, largest, kF16Top);
  }

  ArrayRef<DotOp> chain;
  const Target &target;
  DominanceInfo dominance;
  ImplicitLocOpBuilder b;
  Emitter e;
  ImplicitLocOpBuilder earlyBuilder;
  Emitter early;
  Value rowScale;
  bool hasWidened = false;
};

LogicalResult checkOperands(DotOp dot) {
  if (dot.getLhsScale() || dot.getGroups() > 1 || dot.getParts() > 1)
    return dot.emitOpError("has an f32 operand, so it cannot have scales, groups or parts");
  Operand lhs = Operand::of(dot.getLhs()), rhs = Operand::of(dot.getRhs());
  if ((lhs.element().isF32() && !lhs.precision) || (rhs.element().isF32() && !rhs.precision))
    return dot.emitOpError("has an f32 operand that is neither widened from a narrow type nor "
                           "marked by 'tile.roundable'");
  if (!lhs.precision && !isNarrow(lhs) && !isNarrow(rhs) && lhs.element() != rhs.element() &&
      !rhs.precision)
    return dot.emitOpError() << "multiplies " << lhs.element() << " by " << rhs.element()
                             << ", and neither is marked by 'tile.roundable'";
  return success();
}

/// The longest chain from `first` whose lhs are all there before it.
SmallVector<DotOp> lowerableChain(DotOp first) {
  DominanceInfo dominance;
  SmallVector<DotOp> chain = chainFrom(first);
  chain.erase(llvm::find_if(chain,
                            [&](DotOp dot) {
                              return !needsLowering(dot) ||
                                     !dominance.properlyDominates(dot.getLhs(), first);
                            }),
              chain.end());
  return chain;
}

struct TileQuantize : impl::TileQuantizeBase<TileQuantize> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    SmallVector<DotOp> dots;
    getOperation().walk([&](DotOp dot) {
      if (needsLowering(dot))
        dots.push_back(dot);
    });
    if (!target || llvm::any_of(dots, [](DotOp dot) { return failed(checkOperands(dot)); }))
      return signalPassFailure();

    for (DotOp dot : dots) {
      moveScalesToSum(dot);
      if (!widensOnce(dot, *target))
        moveScaleToLhs(dot);
    }

    DenseSet<Operation *> done;
    for (DotOp dot : dots) {
      if (done.contains(dot))
        continue;
      SmallVector<DotOp> chain = lowerableChain(dot);
      done.insert(chain.begin(), chain.end());
      ChainLowering(chain, *target).lower();
    }
    getOperation().walk([](RoundableOp op) { op.replaceAllUsesWith(op.getSource()); });
    eraseDeadOps(getOperation());
  }
};
} // namespace
} // namespace mlac::tile
