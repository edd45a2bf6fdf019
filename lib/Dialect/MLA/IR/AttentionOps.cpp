// The verifiers of `mla.attention` and `mla.decode`.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;

template <typename Op>
static LogicalResult verifyQueries(Op op, int64_t rope, bool isLatent) {
  Builder b(op);
  CacheOp cache = getCacheOf(op.getKeys());
  Type key = cache.getRowFormat().getSegments().front().values.type;
  SmallVector<Type> types = {b.getBF16Type(), b.getF16Type()};
  if (cache.isWide())
    types = {key};
  if (isLatent)
    types.append({b.getType<Float8E4M3FNType>(), b.getType<Float8E4M3FNUZType>()});
  if (key.isInteger() || (isFp8(key) && !isLatent))
    types.push_back(key);
  int64_t width = cache.getWidth() - (op.getQRope() ? rope : 0);
  SmallVector<int64_t> shape = {kAnySize, kAnySize, width};
  if (!isLatent && op.getQ().getType().getRank() == 4)
    shape.insert(shape.begin(), kAnySize);
  if (failed(verifyTensor(op, "q", op.getQ(), shape, types)))
    return failure();
  Type element = op.getQ().getType().getElementType();
  if ((tile::bitsPerElement(element) == 8) != static_cast<bool>(op.getQScale()))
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
                 failed(verifyQueries(op, rope, /*isLatent=*/true)));
}

static LogicalResult verifySeparate(AttentionOp op) {
  CacheOp keys = getCacheOf(op.getKeys()), values = getCacheOf(op.getValues());
  Operation *keyView = op.getKeys().getDefiningOp(), *valueView = op.getValues().getDefiningOp();
  if (keyView->getName() != valueView->getName() ||
      !llvm::equal(keyView->getOperands().drop_front(), valueView->getOperands().drop_front()))
    return op.emitOpError() << "keys and values must be views of one kind, on the same lists";
  if (op.getQRope() || op.getExtra())
    return op.emitOpError()
           << "q_rope and extra are for latent attention, whose values are its keys";
  return failure(failed(verifyCachePair(op, keys, values)) ||
                 failed(verifyQueries(op, 0, /*isLatent=*/false)) ||
                 failed(verifyResults(op, op.getOut(), op.getLse(), kAnySize, values.getWidth())));
}

static LogicalResult verifyExtra(AttentionOp op) {
  if (!op.getExtra())
    return success();
  if (failed(verifyView(op, "extra", op.getExtra())))
    return failure();
  CacheOp keys = getCacheOf(op.getKeys()), extra = getCacheOf(op.getExtra());
  if (!isa<SparseOp>(op.getView()) || !op.getExtra().getDefiningOp<SparseOp>() || keys.getHeads() ||
      extra.getHeads())
    return op.emitOpError() << "keys and extra must both be sparse views of caches without heads";
  if (extra.getWidth() != keys.getWidth())
    return op.emitOpError() << "extra has " << extra.getWidth() << " channels, but the keys have "
                            << keys.getWidth();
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
  CacheOp keys = getCacheOf(op.getKeys());
  if (op.getPrecision() == tile::Precision::fp4 &&
      keys.getRowFormat().getKind() != FormatName::mxfp4)
    return op.emitOpError() << "precision fp4 needs an mxfp4 cache, but this one is "
                            << keys.spellFormat();
  return success();
}

static LogicalResult verifyScalesOf(AttentionOp op) {
  Type out = op.getOut().getType().getElementType();
  if ((tile::bitsPerElement(out) == 8) != static_cast<bool>(op.getOutScale()))
    return op.emitOpError() << "an out of " << out << (op.getOutScale() ? " takes no" : " needs an")
                            << " out_scale";
  if (!op.getQScale())
    return op.getQBlock() ? op.emitOpError("q_block needs a q_scale") : success();
  if (op.getQBlock())
    return failure(
        failed(verifyCount(op, "q_block", op.getQBlock(), 1, kMaxFormatNumber)) ||
        failed(verifyScales(op, "q_scale", op.getQScale(), Scaling::tokens, op.getHeads())));
  return verifyScales(op, "q_scale", op.getQScale(),
                      op.getQScale().getType().getRank() ? Scaling::head : Scaling::tensor,
                      getCacheOf(op.getKeys()).getHeadCount());
}

static LogicalResult verifyDealt(AttentionOp op) {
  bool isDealt = op.getDealtLengths() != nullptr;
  if (isDealt != (op.getRank() != nullptr) || isDealt != op.getRanks().has_value() ||
      (op.getInterleave() && !isDealt))
    return op.emitOpError("dealt, rank and ranks go together, and interleave needs them");
  if (isDealt && isa<SparseOp>(op.getView()))
    return op.emitOpError("a sparse view has no positions, so its keys cannot be dealt");
  return failure(failed(verifyCount(op, "ranks", op.getRanks(), 2, kMaxRanks)) ||
                 failed(verifyCount(op, "interleave", op.getInterleave(), 1, kMaxPageSize)));
}

static LogicalResult verifyBlockMask(AttentionOp op) {
  if (!op.getBlockMask())
    return success();
  auto mask = op.getBlockMask().getDefiningOp<BlockMaskOp>();
  if (!mask)
    return op.emitOpError("block_mask must be the result of 'mla.block_mask'");
  if (isa<SparseOp>(op.getView()) || op.getRank())
    return op.emitOpError("takes no block_mask with a sparse view or with dealt keys");
  // The mask's own verifier has run, since it comes earlier in the function.
  return verifyChoice(op, "the number of heads of the block mask", mask.getHeads(),
                      {1, op.getHeads()});
}

static LogicalResult verifyPrefill(AttentionOp op) {
  if (op.getPrefill() && !op.getIndptr())
    return op.emitOpError("prefill needs offsets into q");
  if (op.getPrefill() && op.getMaxQLen())
    return op.emitOpError("takes max_q_len or prefill, but not both");
  return success();
}

int64_t AttentionOp::getPackedHeads() {
  return getBlockMask() && getBlockMask().getDefiningOp<BlockMaskOp>().getHeads() > 1 ? 1
                                                                                      : getGroup();
}

int64_t AttentionOp::getGroup() { return getHeads() / getCacheOf(getKeys()).getHeadCount(); }

bool AttentionOp::changesScores() {
  return !getScore().empty() &&
         getScore().front().back().getOperand(0) != getScore().getArgument(0);
}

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
                 failed(verifyOptions(*this, getWindowRight())) || failed(verifyExtra(*this)) ||
                 failed(verifyScalesOf(*this)) || failed(verifyDealt(*this)) ||
                 failed(verifyBlockMask(*this)) || failed(verifyPrefill(*this)));
}

LogicalResult AttentionOp::verifyRegions() { return verifyScoreRegion(*this, getScore(), 5); }

int64_t DecodeOp::getRope() { return getCacheOf(getKeys()).getWidth() - getLatent(); }

LogicalResult DecodeOp::verify() {
  if (failed(verifyView(*this, "keys", getKeys())))
    return failure();
  if (getCacheOf(getKeys()).getHeads())
    return emitOpError() << "the cache has heads, which only 'mla.attention' takes";
  return failure(failed(verifyWideResult(*this, getOut())) ||
                 failed(verifyResults(*this, getOut(), getLse(), kAnySize, kAnySize)) ||
                 failed(verifyLatent(*this)) || failed(verifyOptions(*this, std::nullopt)));
}

LogicalResult DecodeOp::verifyRegions() { return verifyScoreRegion(*this, getScore(), 5); }
