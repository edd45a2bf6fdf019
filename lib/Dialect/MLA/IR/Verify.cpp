#include "Verify.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlac;
using namespace mlac::mla;

LogicalResult mla::verifyElements(Operation *op, StringRef name, Value tensor,
                                  ArrayRef<int64_t> shape, ArrayRef<Type> elements) {
  auto type = cast<MemRefType>(tensor.getType());
  if (!llvm::is_contained(elements, type.getElementType())) {
    InFlightDiagnostic error = op->emitOpError() << name << " has elements of "
                                                 << type.getElementType() << ", but needs ";
    llvm::interleave(elements, [&](Type element) { error << element; }, [&] { error << " or "; });
    return error;
  }
  if (type.getRank() != static_cast<int64_t>(shape.size()))
    return op->emitOpError() << name << " has rank " << type.getRank() << ", but needs rank "
                             << shape.size();
  for (auto [axis, found, needed] : llvm::enumerate(type.getShape(), shape))
    if (needed != kAnySize && found != needed)
      return op->emitOpError() << "axis " << axis << " of " << name << " has size "
                               << (found == kAnySize ? "?" : std::to_string(found))
                               << ", but needs " << needed;
  if (!type.isStrided() || type.getStridesAndOffset().second != 0)
    return op->emitOpError() << name << " is " << type << ", but needs strides and no offset";
  return success();
}

LogicalResult mla::verifyTensor(Operation *op, StringRef name, Value tensor,
                                ArrayRef<int64_t> shape, ArrayRef<Type> elements) {
  if (failed(verifyElements(op, name, tensor, shape, elements)))
    return failure();
  if (auto type = cast<MemRefType>(tensor.getType()); !type.isLastDimUnitStride())
    return op->emitOpError() << name << " is " << type << ", but needs a last stride of 1";
  return success();
}

LogicalResult mla::verifyFloats(Operation *op, StringRef name, Value tensor,
                                ArrayRef<int64_t> shape) {
  Builder b(op);
  return verifyElements(op, name, tensor, shape,
                        {b.getF32Type(), b.getBF16Type(), b.getF16Type(), b.getF64Type()});
}

LogicalResult mla::verifyScales(Operation *op, StringRef name, Value tensor, Scaling scaling,
                                int64_t heads) {
  if (scaling == Scaling::tokens)
    return verifyFloats(op, name, tensor, {kAnySize, heads, kAnySize});
  return verifyFloats(op, name, tensor,
                      scaling == Scaling::head ? ArrayRef(heads) : ArrayRef<int64_t>());
}

SmallVector<Type> mla::getResultElements(Builder b) {
  return {b.getBF16Type(),
          b.getF16Type(),
          b.getF32Type(),
          b.getType<Float8E4M3FNType>(),
          b.getType<Float8E4M3FNUZType>(),
          b.getIntegerType(8, /*isSigned=*/true)};
}

LogicalResult mla::verifyRange(Operation *op, StringRef name, int64_t found, int64_t least,
                               int64_t most) {
  if (found < least || found > most)
    return op->emitOpError() << name << " is " << (found == kAnySize ? "?" : std::to_string(found))
                             << ", but must be " << least << " to " << most;
  return success();
}

LogicalResult mla::verifyChoice(Operation *op, StringRef name, int64_t found,
                                ArrayRef<int64_t> choices) {
  if (!llvm::is_contained(choices, found))
    return op->emitOpError() << name << " is " << (found == kAnySize ? "?" : std::to_string(found))
                             << ", but must be one of " << choices;
  return success();
}

LogicalResult mla::verifyView(Operation *op, StringRef name, Value view) {
  if (!view.getDefiningOp<View>() || !getCacheOf(view))
    return op->emitOpError() << name << " must be the result of a view of an 'mla.cache'";
  return success();
}

LogicalResult mla::verifyScoreRegion(Operation *op, Region &region, unsigned integers) {
  if (region.empty())
    return success();
  Builder b(op);
  SmallVector<Type> needed(1 + integers, b.getI32Type());
  needed.front() = b.getF32Type();
  if (!llvm::equal(region.getArgumentTypes(), needed))
    return op->emitOpError() << "score region takes (" << region.getArgumentTypes()
                             << "), but must take (" << ArrayRef(needed) << ")";
  if (!isa<YieldOp>(region.front().back()))
    return op->emitOpError() << "score region ends in '" << region.front().back().getName()
                             << "', but must end in 'mla.yield'";
  for (Operation &inner : region.front().without_terminator()) {
    bool known = isa_and_nonnull<arith::ArithDialect, math::MathDialect>(inner.getDialect()) ||
                 isa<GatherOp, memref::LoadOp>(inner);
    if (!known || inner.getNumResults() != 1 ||
        !inner.getResultTypes().front().isIntOrIndexOrFloat())
      return inner.emitOpError()
             << "is in a score region, which takes only mla.gather, memref.load, "
                "and arith and math ops with one scalar result";
  }
  return success();
}

LogicalResult mla::verifyResults(Operation *op, Value out, Value lse, int64_t heads, int64_t width,
                                 bool partial) {
  Builder b(op);
  if (failed(verifyTensor(op, "out", out, {kAnySize, heads, width}, getResultElements(b))))
    return failure();
  heads = cast<MemRefType>(out.getType()).getDimSize(1);
  SmallVector<int64_t> shape = {kAnySize, heads};
  if (partial && cast<MemRefType>(lse.getType()).getRank() == 3)
    shape.push_back(2);
  return failure(failed(verifyRange(op, "the number of heads", heads, 1, kMaxHeads)) ||
                 failed(verifyElements(op, "lse", lse, shape, b.getF32Type())));
}

LogicalResult mla::verifySinks(Operation *op, Value sinks, int64_t heads) {
  return sinks ? verifyFloats(op, "sinks", sinks, heads) : success();
}

LogicalResult mla::verifyHeadDim(Operation *op, const Twine &name, int64_t found) {
  if (found < kMinHeadDim || found > kMaxHeadDim || found % kHeadDimStep)
    return op->emitOpError() << name << " is " << (found == kAnySize ? "?" : std::to_string(found))
                             << ", but must be a multiple of " << kHeadDimStep << " from "
                             << kMinHeadDim << " to " << kMaxHeadDim;
  return success();
}

LogicalResult mla::verifyResultDim(Operation *op, const Twine &name, int64_t found) {
  return llvm::is_contained(kLatentDims, found) ? success() : verifyHeadDim(op, name, found);
}

LogicalResult mla::verifyWideResult(Operation *op, Value out) {
  Builder b(op);
  return verifyTensor(op, "out", out, {kAnySize, kAnySize, kAnySize},
                      {b.getBF16Type(), b.getF16Type(), b.getF32Type()});
}

LogicalResult mla::verifyCachePair(Operation *op, CacheOp keys, CacheOp values) {
  MemRefType k = keys.getPool().getType(), v = values.getPool().getType();
  if (keys.getParts().size() > 1 || values.getParts().size() > 1)
    return op->emitOpError() << "a pool of 'mla.concat' is for latent attention only";
  if (keys.isWide() && values.isWide() &&
      keys.getRowFormat().getPlainType() != values.getRowFormat().getPlainType())
    return op->emitOpError() << "v is " << values.spellFormat() << ", but k is "
                             << keys.spellFormat();
  if (keys.getHeadCount() != values.getHeadCount())
    return op->emitOpError() << "v has " << values.getHeadCount() << " heads, but k has "
                             << keys.getHeadCount();
  if (keys.getHeads() != values.getHeads() || k.getShape().drop_back() != v.getShape().drop_back())
    return op->emitOpError() << "v is " << v << " and k is " << k
                             << ", but only their last axes may differ";
  return failure(failed(verifyHeadDim(op, "the head size of k", keys.getWidth())) ||
                 failed(verifyHeadDim(op, "the head size of v", values.getWidth())));
}
