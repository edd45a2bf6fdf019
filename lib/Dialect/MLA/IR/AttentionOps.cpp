// The verifiers of `mla.attention` and `mla.decode`.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;

template <typename Op>
static LogicalResult verifyQueries(Op op, int64_t rope) {
  Builder b(op);
  CacheOp cache = getCacheOf(op.getKeys());
  Type fp8 = b.getType<Float8E4M3FNType>();
  SmallVector<Type> types = {b.getBF16Type(), b.getF16Type(), fp8};
  if (cache.isWide())
    types = {cache.getPool().getType().getElementType(), fp8};
  int64_t width = cache.getWidth() - (op.getQRope() ? rope : 0);
  if (failed(verifyTensor(op, "q", op.getQ(), {kAnySize, kAnySize, width}, types)))
    return failure();
  Type element = op.getQ().getType().getElementType();
  if ((element == fp8) != static_cast<bool>(op.getQScale()))
    return op.emitOpError() << "a q of " << element << (op.getQScale() ? " takes no" : " needs a")
                            << " q_scale";
  if (!op.getQRope())
    return success();
  return verifyTensor(op, "q_rope", op.getQRope(), {kAnySize, op.getHeads(), rope}, element);
}

/// The sizes of latent attention, whose keys are also its values.
template <typename Op>
static LogicalResult verifyLatent(Op op) {
  CacheOp cache = getCacheOf(op.getKeys());
  int64_t latent = op.getOut().getType().getDimSize(2);
  if (failed(verifyChoice(op, "the latent size (axis 2 of out)", latent, kLatentDims)))
    return failure();
  int64_t rope = cache.getWidth() - latent;
  return failure(failed(verifyChoice(op, "the rope size (the cache's width less the latent size)",
                                     rope, kRopeDims)) ||
                 failed(verifyQueries(op, rope)));
}

static LogicalResult verifySeparate(AttentionOp op) {
  CacheOp keys = getCacheOf(op.getKeys()), values = getCacheOf(op.getValues());
  Operation *keyView = op.getKeys().getDefiningOp(), *valueView = op.getValues().getDefiningOp();
  if (keyView->getName() != valueView->getName() ||
      !llvm::equal(keyView->getOperands().drop_front(), valueView->getOperands().drop_front()))
    return op.emitOpError() << "keys and values must be views of one kind, on the same lists";
  if (op.getQRope() || op.getQScale())
    return op.emitOpError()
           << "q_rope and q_scale are for latent attention, whose values are its keys";
  if (failed(verifyCachePair(op, keys, values)) ||
      failed(verifyTensor(op, "q", op.getQ(), {kAnySize, kAnySize, keys.getWidth()},
                          keys.getPool().getType().getElementType())) ||
      failed(verifyResults(op, op.getOut(), op.getLse(), kAnySize, values.getWidth())))
    return failure();
  return success();
}

static LogicalResult verifyCount(Operation *op, StringRef name, std::optional<uint32_t> count,
                                 int64_t least, int64_t most) {
  return count ? verifyRange(op, name, static_cast<int32_t>(*count), least, most) : success();
}

/// What does not depend on how keys and values are stored.
template <typename Op>
static LogicalResult verifyOptions(Op op, std::optional<uint32_t> windowRight) {
  std::optional<uint32_t> hint = op.getMaxQLen();
  if (failed(verifyRange(op, "the number of heads of q", op.getHeads(), 1, kMaxHeads)) ||
      failed(verifyResults(op, op.getOut(), op.getLse(), op.getHeads(), kAnySize)) ||
      failed(verifySinks(op, op.getSinks(), op.getHeads())) ||
      failed(verifyCount(op, "max_q_len", hint, 1, INT32_MAX)) ||
      failed(verifyCount(op, "window", op.getWindow(), 1, kMaxReach)) ||
      failed(verifyCount(op, "window_right", windowRight, 0, kMaxReach)) ||
      failed(verifyCount(op, "chunk", op.getChunk(), 1, kMaxReach)))
    return failure();
  if (int64_t kvHeads = getCacheOf(op.getKeys()).getHeadCount(); op.getHeads() % kvHeads)
    return op.emitOpError() << "q has " << op.getHeads() << " heads, which the " << kvHeads
                            << " heads of k do not divide";
  if (!op.getIndptr() && hint > 1U)
    return op.emitOpError() << "max_q_len is " << *hint << ", but must be 1 without offsets into q";
  if (isa<SparseOp>(op.getView()) &&
      (op.getWindow() || windowRight || op.getChunk() || op.getIndptr()))
    return op.emitOpError() << "a sparse view has one list for each query token and no positions, "
                               "so it takes no window, chunk or offsets into q";
  Format format = getCacheOf(op.getKeys()).getFormat();
  if (op.getPrecision() == tile::Precision::fp4 && format != Format::mxfp4)
    return op.emitOpError() << "precision fp4 needs an mxfp4 cache, but this one is "
                            << stringifyFormat(format);
  return success();
}

int64_t AttentionOp::getGroup() { return getHeads() / getCacheOf(getKeys()).getHeadCount(); }

bool AttentionOp::isLatent() {
  // Where whole 16-bit heads are both key and value, they may have any size of a head.
  CacheOp cache = getCacheOf(getKeys());
  bool areWholeHeads = cache.getHeads() && cache.isWide() && !getQScale() &&
                       cache.getWidth() == getOut().getType().getDimSize(2);
  return getKeys() == getValues() && !areWholeHeads;
}

LogicalResult AttentionOp::verify() {
  return failure(failed(verifyView(*this, "keys", getKeys())) ||
                 failed(verifyView(*this, "values", getValues())) ||
                 failed(verifyResults(*this, getOut(), getLse(), kAnySize, kAnySize)) ||
                 failed(isLatent() ? verifyLatent(*this) : verifySeparate(*this)) ||
                 failed(verifyOptions(*this, getWindowRight())));
}

LogicalResult AttentionOp::verifyRegions() { return verifyScoreRegion(*this, getScore(), 5); }

int64_t DecodeOp::getRope() { return getCacheOf(getKeys()).getWidth() - getLatent(); }

LogicalResult DecodeOp::verify() {
  if (failed(verifyView(*this, "keys", getKeys())))
    return failure();
  if (getCacheOf(getKeys()).getHeads())
    return emitOpError() << "the cache has heads, which only 'mla.attention' takes";
  return failure(failed(verifyResults(*this, getOut(), getLse(), kAnySize, kAnySize)) ||
                 failed(verifyLatent(*this)) || failed(verifyOptions(*this, std::nullopt)));
}

LogicalResult DecodeOp::verifyRegions() { return verifyScoreRegion(*this, getScore(), 5); }
