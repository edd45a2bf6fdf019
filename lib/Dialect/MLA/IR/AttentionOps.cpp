// The verifiers of `mla.decode` and of the algebra that it expands to.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlac;
using namespace mlac::mla;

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

static LogicalResult verifyView(Operation *op, StringRef name, Value view) {
  if (!view.getDefiningOp<View>() || !getCacheOf(view))
    return op->emitOpError() << name << " must be the result of a view of an 'mla.cache'";
  return success();
}

/// A score region takes the score and `integers` more values, and is pure scalar code.
static LogicalResult verifyScoreRegion(Operation *op, Region &region, unsigned integers) {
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
                 isa<memref::LoadOp>(inner);
    if (!known || inner.getNumResults() != 1 ||
        !inner.getResultTypes().front().isIntOrIndexOrFloat())
      return inner.emitOpError() << "is in a score region, which takes only memref.load and arith "
                                    "and math ops with one scalar result";
  }
  return success();
}

LogicalResult mla::verifyResults(Operation *op, Value out, Value lse, int64_t heads,
                                 int64_t width) {
  Builder b(op);
  if (failed(verifyTensor(op, "out", out, {kAnySize, heads, width},
                          {b.getBF16Type(), b.getF16Type(), b.getF32Type()})))
    return failure();
  heads = cast<MemRefType>(out.getType()).getDimSize(1);
  return failure(failed(verifyRange(op, "the number of heads", heads, 1, 128)) ||
                 failed(verifyTensor(op, "lse", lse, {kAnySize, heads}, {b.getF32Type()})));
}

static LogicalResult verifySinks(Operation *op, Value sinks, int64_t heads) {
  return sinks ? verifyTensor(op, "sinks", sinks, heads, {Float32Type::get(op->getContext())})
               : success();
}

static LogicalResult verifyQueries(DecodeOp op) {
  Builder b(op);
  CacheOp cache = getCacheOf(op.getKeys());
  Type wide = cache.getFormat() == Format::fp16 ? b.getF16Type() : b.getBF16Type();
  Type fp8 = b.getType<Float8E4M3FNType>();
  int64_t width = cache.getWidth() - (op.getQRope() ? op.getRope() : 0);
  if (failed(verifyTensor(op, "q", op.getQ(), {kAnySize, kAnySize, width}, {wide, fp8})))
    return failure();
  Type element = op.getQ().getType().getElementType();
  if ((element == fp8) != static_cast<bool>(op.getQScale()))
    return op.emitOpError() << "a q of " << element << (op.getQScale() ? " takes no" : " needs a")
                            << " q_scale";
  if (!op.getQRope())
    return success();
  return verifyTensor(op, "q_rope", op.getQRope(), {kAnySize, op.getHeads(), op.getRope()},
                      element);
}

static LogicalResult verifyMasks(DecodeOp op) {
  constexpr int64_t kMaxQueryTokens = 32, kMaxReach = 1 << 30;
  if (failed(verifyRange(op, "max_q_len", static_cast<int32_t>(op.getMaxQLen()), 1,
                         kMaxQueryTokens)) ||
      failed(verifyRange(op, "window", static_cast<int32_t>(op.getWindow().value_or(1)), 1,
                         kMaxReach)) ||
      failed(
          verifyRange(op, "chunk", static_cast<int32_t>(op.getChunk().value_or(1)), 1, kMaxReach)))
    return failure();
  if (!op.getIndptr() && op.getMaxQLen() > 1)
    return op.emitOpError() << "max_q_len is " << op.getMaxQLen()
                            << ", but must be 1 without offsets into q";
  if (isa<SparseOp>(op.getView()) && (op.getWindow() || op.getChunk() || op.getIndptr()))
    return op.emitOpError() << "a sparse view has one list for each query token and no positions, "
                               "so it takes no window, chunk or offsets into q";
  return success();
}

int64_t DecodeOp::getRope() { return getCacheOf(getKeys()).getWidth() - getLatent(); }

LogicalResult DecodeOp::verify() {
  if (failed(verifyView(*this, "keys", getKeys())) ||
      failed(verifyResults(*this, getOut(), getLse(), kAnySize, kAnySize)) ||
      failed(
          verifyChoice(*this, "the latent size (axis 2 of out)", getLatent(), {128, 256, 512})) ||
      failed(verifyChoice(*this, "the rope size (the cache's width less the latent size)",
                          getRope(), {0, 32, 64})) ||
      failed(verifyQueries(*this)) ||
      failed(verifyResults(*this, getOut(), getLse(), getHeads(), kAnySize)) ||
      failed(verifyRange(*this, "the number of heads of q", getHeads(), 1, 128)) ||
      failed(verifySinks(*this, getSinks(), getHeads())) || failed(verifyMasks(*this)))
    return failure();
  Format format = getCacheOf(getKeys()).getFormat();
  if (getPrecision() == tile::Precision::fp4 && format != Format::mxfp4)
    return emitOpError() << "precision fp4 needs an mxfp4 cache, but this one is "
                         << stringifyFormat(format);
  return success();
}

LogicalResult DecodeOp::verifyRegions() { return verifyScoreRegion(*this, getScore(), 5); }

LogicalResult AttendOp::verify() {
  if (failed(verifyView(*this, "keys", getKeys())) ||
      failed(verifyView(*this, "values", getValues())))
    return failure();
  int64_t rows = getType().getRows(), channels = 0;
  for (Value query : getQueries()) {
    auto type = cast<RankedTensorType>(query.getType());
    if (type.getRank() != 2 || type.getDimSize(0) != rows || type.getDimSize(1) < 32 ||
        !numberOf(type.getElementType()))
      return emitOpError() << "a query is " << type << ", but needs " << rows
                           << " rows of at least 32 narrow floats";
    channels += type.getDimSize(1);
  }
  if (int64_t width = getCacheOf(getKeys()).getWidth(); channels != width)
    return emitOpError() << "queries have " << channels << " channels, but the keys have " << width;
  if (failed(verifyRange(*this, "the state's width", getType().getWidth(), 32,
                         getCacheOf(getValues()).getWidth())))
    return failure();
  if (!getVisible().empty() && getVisible().size() != 2)
    return emitOpError() << "visible has " << getVisible().size() << " tiles, but needs 2";
  auto perRow = RankedTensorType::get({rows}, IntegerType::get(getContext(), 32));
  for (OperandRange tiles : {getVisible(), getFacts()})
    for (Type type : tiles.getTypes())
      if (type != perRow)
        return emitOpError() << "a tile of visible or facts is " << type << ", but must be "
                             << perRow;
  return getLimit() ? verifyChoice(*this, "limit", *getLimit(), {16, 32, 64, 128, 256, 512})
                    : success();
}

LogicalResult AttendOp::verifyRegions() {
  return verifyScoreRegion(*this, getScore(), 1 + getFacts().size());
}

static LogicalResult verifyUnits(Operation *op, Value units, Value lse) {
  auto type = cast<MemRefType>(lse.getType());
  return units ? verifyTensor(op, "units", units, type.getShape(), type.getElementType())
               : success();
}

LogicalResult FinalizeOp::verify() {
  if (failed(verifyResults(*this, getOut(), getLse(), kAnySize, getState().getType().getWidth())) ||
      failed(verifyUnits(*this, getUnits(), getLse())))
    return failure();
  return verifySinks(*this, getSinks(), getOut().getType().getDimSize(1));
}

LogicalResult ReloadOp::verify() {
  return failure(failed(verifyResults(*this, getOut(), getLse(), kAnySize, getType().getWidth())) ||
                 failed(verifyUnits(*this, getUnits(), getLse())));
}
