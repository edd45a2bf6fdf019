// The verifiers of the ops around attention.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;

static LogicalResult verifyCache(Operation *op, Value cache, std::optional<bool> heads = false) {
  auto defined = cache.getDefiningOp<CacheOp>();
  if (!defined)
    return op->emitOpError() << "cache is an argument, but must be the result of 'mla.cache'";
  if (heads && defined.getHeads() != *heads)
    return op->emitOpError() << "needs a cache " << (*heads ? "with" : "without") << " heads";
  if (defined.getParts().size() > 1)
    return op->emitOpError() << "cannot write to a pool of 'mla.concat'";
  if ((defined.getScaling() == Scaling::tokens) != isa<QuantizeBlocksOp>(op))
    return op->emitOpError()
           << "the cache's format is " << defined.spellFormat()
           << ", but scales by blocks of tokens go with 'mla.quantize_blocks', and no others do";
  return success();
}

static LogicalResult verifyRowSizes(Operation *op, CacheOp cache, int64_t latent) {
  if (failed(verifyChoice(op, "the latent size", latent, kLatentDims)))
    return failure();
  return verifyChoice(op, "the rope size (the cache's width less the latent size)",
                      cache.getWidth() - latent, kRopeDims);
}

/// The 16-bit rows that an op writes to `cache`.
static LogicalResult verifySource(Operation *op, StringRef name, Value source, CacheOp cache) {
  Builder b(op);
  SmallVector<int64_t> shape = {kAnySize, cache.getWidth()};
  if (cache.getHeads())
    shape.insert(shape.begin() + 1, cache.getHeadCount());
  SmallVector<Type> types = {b.getBF16Type(), b.getF16Type()};
  if (cache.isWide())
    types = {cache.getRowFormat().getPlainType()};
  return verifyTensor(op, name, source, shape, types);
}

LogicalResult QuantizeOp::verify() {
  if (failed(verifyCache(*this, getCache(), /*heads=*/std::nullopt)))
    return failure();
  auto cache = getCache().getDefiningOp<CacheOp>();
  if (cache.isWide())
    return emitOpError() << "the cache's format is " << cache.spellFormat()
                         << ", but must be a narrow one";
  if (getDynamic() && (cache.getScaling() == Scaling::none || !cache.getRowFormat().getPlainType()))
    return emitOpError()
           << "dynamic needs a cache whose only scale is by tensor or by head, but this one is "
           << cache.spellFormat();
  if (getDynamic() && !cache.getScale().getType().getElementType().isF32())
    return emitOpError() << "dynamic writes an f32 scale, but this one is "
                         << cache.getScale().getType();
  if (failed(verifySource(*this, "source", getSource(), cache)))
    return failure();
  int64_t width = cache.getWidth();
  return width <= kMaxHeadDim ? verifyHeadDim(*this, "the cache's width", width)
                              : verifyRowSizes(*this, cache, llvm::bit_floor<uint32_t>(width));
}

LogicalResult QuantizeBlocksOp::verify() {
  if (failed(verifyCache(*this, getCache(), /*heads=*/true)))
    return failure();
  auto cache = getCache().getDefiningOp<CacheOp>();
  Type element = cache.getRowFormat().getPoolElement(), f32 = Float32Type::get(getContext());
  if (cache.isPaged() || !(element.isSignedInteger() || isFp8(element)))
    return emitOpError() << "the pool is " << cache.getPool().getType()
                         << ", but must be [slots, heads, row] of f8E4M3FN, f8E4M3FNUZ or si8";
  int64_t heads = cache.getHeadCount();
  return failure(
      failed(verifySource(*this, "source", getSource(), cache)) ||
      failed(verifyHeadDim(*this, "the head size", cache.getWidth())) ||
      failed(verifyElements(*this, "scale", cache.getScale(), {kAnySize, heads, kAnySize}, f32)) ||
      (getMean() &&
       failed(verifyTensor(*this, "mean", getMean(), {kAnySize, heads, cache.getWidth()}, f32))));
}

LogicalResult AppendOp::verify() {
  if (failed(verifyCache(*this, getCache())))
    return failure();
  auto cache = getCache().getDefiningOp<CacheOp>();
  Builder b(*this);
  if (failed(verifyTensor(*this, "latent", getLatent(), {kAnySize, kAnySize},
                          {b.getBF16Type(), b.getF16Type()})))
    return failure();
  MemRefType latent = getLatent().getType();
  auto padding = static_cast<int32_t>(getPadding().value_or(0));
  if (failed(verifyRowSizes(*this, cache, latent.getDimSize(1))) ||
      failed(verifyRange(*this, "padding", padding, 0, INT32_MAX)))
    return failure();
  int64_t rope = cache.getWidth() - latent.getDimSize(1);
  if (static_cast<bool>(getRope()) != (rope > 0))
    return emitOpError() << "the cache has " << rope << " channels after the latent ones, so it "
                         << (rope ? "needs a" : "takes no") << " rope operand";
  if (!rope)
    return success();
  return verifyTensor(*this, "rope", getRope(), {kAnySize, rope}, latent.getElementType());
}

LogicalResult AppendKVOp::verify() {
  if (failed(verifyCache(*this, getKeyCache(), true)) ||
      failed(verifyCache(*this, getValueCache(), true)))
    return failure();
  auto keys = getKeyCache().getDefiningOp<CacheOp>(),
       values = getValueCache().getDefiningOp<CacheOp>();
  auto padding = static_cast<int32_t>(getPadding().value_or(0));
  return failure(failed(verifyCachePair(*this, keys, values)) ||
                 failed(verifySource(*this, "key", getKey(), keys)) ||
                 failed(verifySource(*this, "value", getValue(), values)) ||
                 failed(verifyRange(*this, "padding", padding, 0, INT32_MAX)));
}

LogicalResult MergeResultsOp::verify() {
  if (failed(verifyWideResult(*this, getOut())) ||
      failed(verifyResults(*this, getOut(), getLse(), kAnySize, kAnySize)))
    return failure();
  int64_t heads = getOut().getType().getDimSize(1), width = getOut().getType().getDimSize(2);
  Builder b(*this);
  auto verifySide = [&](StringRef side, Value out, Value lse) {
    return succeeded(verifyTensor(*this, ("out_" + side).str(), out, {kAnySize, heads, width},
                                  {b.getBF16Type(), b.getF16Type(), b.getF32Type()})) &&
           succeeded(verifyElements(*this, ("lse_" + side).str(), lse, {kAnySize, heads},
                                    b.getF32Type()));
  };
  if (failed(verifyResultDim(*this, "the head size (axis 2 of out)", width)))
    return failure();
  return success(verifySide("a", getOutA(), getLseA()) && verifySide("b", getOutB(), getLseB()));
}
