// The lane-expand-math pass, with which each target's conversion starts too.

#include "ExpandMath.h"

#include "mla/Conversion/Passes.h"
#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Formulas.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlac {
#define GEN_PASS_DEF_LANEEXPANDMATH
#include "mla/Conversion/Passes.h.inc"

using lane::isTranscendental;

namespace {
/// AMD's chips have the ROCm device libraries.
bool hasLibrary(const Target &target) { return target.family == Family::AMDGPU; }

/// LLVM 22 would round a narrow reciprocal root twice. It has no remainder of bf16, and for AMD
/// no conversion of that type to i1.
bool isComputedInF32(Operation *op) {
  Type result = getElementTypeOrSelf(op->getResultTypes().front());
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return result.isInteger(1) && getElementTypeOrSelf(op->getOperand(0)).isBF16();
  return isTranscendental(op) || (isa<arith::RemFOp, math::RsqrtOp>(op) && !result.isF64());
}

bool needsExpanding(Operation *op) {
  return isComputedInF32(op) ||
         isa<math::IsInfOp, math::IsNormalOp, math::IPowIOp, math::ClampFOp>(op);
}

/// Why the target cannot compute with elements of `type` in `op`; empty if it can.
StringRef objectionTo(Operation *op, Type type, const Target &target) {
  if (!isa<FloatType>(type) || isa<Float32Type, Float16Type, BFloat16Type>(type))
    return "";
  if (type.isF64())
    return isTranscendental(op) || (isa<arith::RemFOp>(op) && !hasLibrary(target))
               ? "it takes only f32, f16 and bf16"
               : "";
  if (type.getIntOrFloatBitWidth() <= 8 &&
      isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op))
    return "";
  return "kernels compute in f64, f32, f16 and bf16, and convert the last three to and from "
         "f8E4M3FN, f8E4M3FNUZ and f4E2M1FN";
}

LogicalResult check(Operation *op, const Target &target) {
  auto refuse = [&](StringRef reason) {
    return op->emitOpError() << "of (" << op->getOperandTypes() << ") is not supported on "
                             << target.name << ": " << reason;
  };
  for (TypeRange types : {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (StringRef reason = objectionTo(op, getElementTypeOrSelf(type), target); !reason.empty())
        return refuse(reason) << ", not " << getElementTypeOrSelf(type);
  if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return refuse("tile.dequant and tile.quantize convert with a scale");
  if (isa<math::SincosOp>(op))
    return refuse("use math.sin and math.cos");
  if (auto vector = dyn_cast<VectorType>(op->getResultTypes().front());
      vector && needsExpanding(op) && (vector.getRank() != 1 || vector.isScalable()))
    return refuse("a vector must have one axis of a fixed size");
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op)) {
    constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
    if (narrowing.getRoundingmode().value_or(kNearest) != kNearest)
      return refuse("kernels round only to_nearest_even");
    // LLVM has no instruction for a conversion that names its mode.
    narrowing.removeRoundingmodeAttr();
  }
  return success();
}

/// LLVM would see through an extension of bf16, and narrow a remainder again.
Value widen(Emitter &e, Value x) {
  if (!x.getType().isBF16())
    return e.convert(x, e.b.getF32Type());
  Value bits = e.convert(e.bitcast(x, e.b.getI16Type()), e.b.getI32Type());
  return e.bitcast(e.shl(bits, 16), e.b.getF32Type());
}

/// Replaces `op` by one on scalars for each element, in f32 where that is needed.
void scalarize(Operation *op, SmallVectorImpl<Operation *> &scalars) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Emitter e(b);
  Type type = op->getResultTypes().front(), element = getElementTypeOrSelf(type);
  auto vector = dyn_cast<VectorType>(type);
  auto inner = [&](Type any) {
    return isComputedInF32(op) && isa<FloatType>(any) ? b.getF32Type() : any;
  };
  SmallVector<Value> results;
  for (int64_t index = 0; index < (vector ? vector.getNumElements() : 1); ++index) {
    SmallVector<Value> operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      Value x = vector ? vector::ExtractOp::create(b, operand, index) : operand;
      return inner(x.getType()) == x.getType() ? x : widen(e, x);
    });
    Operation *scalar = scalars.emplace_back(b.clone(*op));
    scalar->setOperands(operands);
    scalar->getResult(0).setType(inner(element));
    results.push_back(e.convert(scalar->getResult(0), element));
  }
  op->getResult(0).replaceAllUsesWith(vector ? vector::FromElementsOp::create(b, vector, results)
                                             : results.front());
  op->erase();
}

struct ApplyFormula : RewritePattern {
  using Formula = Value (*)(Emitter &, Operation *);

  ApplyFormula(MLIRContext *context, Formula formula)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/2, context), formula(formula) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    Emitter e(b);
    Value result = needsExpanding(op) ? formula(e, op) : Value();
    if (!result)
      return rewriter.notifyMatchFailure(op, "has no formula");
    rewriter.replaceOp(op, result);
    return success();
  }

  Formula formula;
};

RewritePatternSet patternsFor(const Target &target, MLIRContext *context) {
  RewritePatternSet patterns(context);
  patterns.add<ApplyFormula>(context, lane::emitCommonFormula);
  if (hasLibrary(target))
    return patterns;
  patterns.add<ApplyFormula>(context, lane::emitLibraryFormula);
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained({"math.acos", "math.asin", "math.atan", "math.erf", "math.erfc",
                               "math.expm1", "math.log", "math.log1p", "math.log2"},
                              name);
  });
  return patterns;
}

struct LaneExpandMath : impl::LaneExpandMathBase<LaneExpandMath> {
  void runOnOperation() override {
    const Target *target = tile::getTarget(getOperation());
    auto kernels = getOperation().lookupSymbol<ModuleOp>(lane::kKernelModule);
    if (!target || (kernels && failed(lane::expandMath(kernels, *target))))
      signalPassFailure();
  }
};
} // namespace

bool lane::isTranscendental(Operation *op) {
  using namespace math;
  return isa_and_nonnull<MathDialect>(op->getDialect()) &&
         !isa<AbsFOp, AbsIOp, CeilOp, ClampFOp, CopySignOp, CountLeadingZerosOp,
              CountTrailingZerosOp, CtPopOp, FloorOp, FmaOp, IPowIOp, IsFiniteOp, IsInfOp, IsNaNOp,
              IsNormalOp, RoundEvenOp, RoundOp, RsqrtOp, SqrtOp, TruncOp>(op);
}

LogicalResult lane::expandMath(Operation *kernel, const Target &target) {
  SmallVector<Operation *> scalars;
  WalkResult result = kernel->walk([&](Operation *op) -> WalkResult {
    if (!isa_and_nonnull<arith::ArithDialect, math::MathDialect>(op->getDialect()))
      return success();
    if (failed(check(op, target)))
      return failure();
    if (needsExpanding(op))
      scalarize(op, scalars);
    return success();
  });
  if (result.wasInterrupted())
    return failure();
  // These stay single instructions. Only the logarithms inside other functions become polynomials.
  llvm::erase_if(scalars, llvm::IsaPred<math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op>);
  if (scalars.empty())
    return success();
  return applyOpPatternsGreedily(
      scalars, patternsFor(target, kernel->getContext()),
      GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps));
}
} // namespace mlac
