// The verifiers of the ops around attention.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;

static LogicalResult verifyCache(Operation *op, Value cache, bool heads = false) {
  auto defined = cache.getDefiningOp<CacheOp>();
  if (!defined)
    return op->emitOpError() << "cache is an argument, but must be the result of 'mla.cache'";
  if (defined.getHeads() != heads)
    return op->emitOpError() << "needs a cache " << (heads ? "with" : "without") << " heads";
  if (defined.getParts().size() > 1)
    return op->emitOpError() << "cannot write to a pool of 'mla.concat'";
  return success();
}

static LogicalResult verifyRowSizes(Operation *op, CacheOp cache, int64_t latent) {
  if (failed(verifyChoice(op, "the latent size", latent, kLatentDims)))
    return failure();
  return verifyChoice(op, "the rope size (the cache's width less the latent size)",
                      cache.getWidth() - latent, kRopeDims);
}

LogicalResult QuantizeOp::verify() {
  if (failed(verifyCache(*this, getCache())))
    return failure();
  auto cache = getCache().getDefiningOp<CacheOp>();
  Format format = cache.getFormat();
  if (cache.isWide())
    return emitOpError() << "the cache's format is " << stringifyFormat(format)
                         << ", but must be fp8, mxfp4 or fp8_block";
  if (getDynamic() && format != Format::fp8)
    return emitOpError() << "dynamic needs an fp8 cache, but this one is "
                         << stringifyFormat(format);
  if (getDynamic() && !cache.getScale().getType().getElementType().isF32())
    return emitOpError() << "dynamic writes an f32 scale, but this one is "
                         << cache.getScale().getType();
  if (cache.isPaged())
    return emitOpError() << "the pool is " << cache.getPool().getType()
                         << ", but must be [slots, row]";
  Builder b(*this);
  if (failed(verifyTensor(*this, "source", getSource(), {kAnySize, cache.getWidth()},
                          {b.getBF16Type(), b.getF16Type()})))
    return failure();
  return verifyRowSizes(*this, cache, llvm::bit_floor<uint32_t>(cache.getWidth()));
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
  auto verifySource = [&](StringRef name, Value source, CacheOp cache) {
    return verifyTensor(*this, name, source, {kAnySize, cache.getHeadCount(), cache.getWidth()},
                        cache.getPool().getType().getElementType());
  };
  auto padding = static_cast<int32_t>(getPadding().value_or(0));
  return failure(failed(verifyCachePair(*this, keys, values)) ||
                 failed(verifySource("key", getKey(), keys)) ||
                 failed(verifySource("value", getValue(), values)) ||
                 failed(verifyRange(*this, "padding", padding, 0, INT32_MAX)));
}

LogicalResult MergeResultsOp::verify() {
  if (failed(verifyResults(*this, getOut(), getLse(), kAnySize, kAnySize)))
    return failure();
  int64_t heads = getOut().getType().getDimSize(1), width = getOut().getType().getDimSize(2);
  Builder b(*this);
  auto verifySide = [&](StringRef side, Value out, Value lse) {
    return succeeded(verifyTensor(*this, ("out_" + side).str(), out, {kAnySize, heads, width},
                                  {b.getBF16Type(), b.getF16Type(), b.getF32Type()})) &&
           succeeded(verifyElements(*this, ("lse_" + side).str(), lse, {kAnySize, heads},
                                    b.getF32Type()));
  };
  if (failed(verifyHeadDim(*this, "the head size (axis 2 of out)", width)))
    return failure();
  return success(verifySide("a", getOutA(), getLseA()) && verifySide("b", getOutB(), getLseB()));
}
