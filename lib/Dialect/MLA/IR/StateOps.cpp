// The algebra of softmax states, and the ops that hold work on it.

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;

static LogicalResult verifyOneHead(Operation *op, StringRef name, Value view) {
  if (view.getDefiningOp<HeadOp>())
    return success();
  if (failed(verifyView(op, name, view)))
    return failure();
  if (getCacheOf(view).getHeads())
    return op->emitOpError() << name << " has heads, so one must be chosen with 'mla.head'";
  return success();
}

LogicalResult AttendOp::verify() {
  if (failed(verifyOneHead(*this, "keys", getKeys())) ||
      failed(verifyOneHead(*this, "values", getValues())))
    return failure();
  int64_t rows = getType().getRows(), channels = 0;
  for (Value query : getQueries()) {
    auto type = cast<RankedTensorType>(query.getType());
    if (type.getRank() != 2 || type.getDimSize(0) != rows || type.getDimSize(1) < 32 ||
        !numberOf(type.getElementType()))
      return emitOpError() << "a query is " << type << ", but needs " << rows
                           << " rows of at least 32 narrow floats";
    int64_t seam = getSeam(getCacheOf(getKeys())).value_or(0);
    if (channels < seam && seam < channels + type.getDimSize(1))
      return emitOpError() << "a query reaches across channel " << seam
                           << ", where the cache's rope part starts";
    channels += type.getDimSize(1);
  }
  // Only a 16-bit row can be read from any multiple of 8 channels.
  CacheOp cache = getCacheOf(getKeys());
  int64_t width = cache.getWidth(), last = channels ? tile::shapeOf(getQueries().back()).back() : 0;
  bool overlaps = cache.isWide() && width % kHeadDimStep == 0 && channels - last < width &&
                  last < width && width < channels;
  if (channels != width && !overlaps)
    return emitOpError() << "queries have " << channels << " channels, but the keys have " << width;
  if (failed(verifyRange(
          *this, "the state's width", getType().getWidth(), 32,
          getSeam(getCacheOf(getValues())).value_or(getCacheOf(getValues()).getWidth()))))
    return failure();
  if (!llvm::isPowerOf2_64(getType().getWidth()) && !getCacheOf(getValues()).isWide())
    return emitOpError() << "the state's width is " << getType().getWidth()
                         << ", but must be a power of two for a narrow cache";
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

static LogicalResult verifyRowScales(Operation *op, Value units, Value lse) {
  auto type = cast<MemRefType>(lse.getType());
  return units ? verifyTensor(op, "units", units, type.getShape().take_front(2),
                              type.getElementType())
               : success();
}

LogicalResult FinalizeOp::verify() {
  if (failed(verifyResults(*this, getOut(), getLse(), kAnySize, getState().getType().getWidth(),
                           /*partial=*/true)) ||
      failed(verifyRowScales(*this, getUnits(), getLse())))
    return failure();
  int64_t heads = getOut().getType().getDimSize(1);
  if (getGroup() < 0 || (getGroup() && heads % getGroup()))
    return emitOpError() << "group is " << getGroup() << ", but must divide the " << heads
                         << " heads";
  if (getLse().getType().getRank() == 3 && (getKeysOnly() || getBase2()))
    return emitOpError() << "an lse of pairs takes neither keys_only nor base2";
  return verifySinks(*this, getSinks(), heads);
}

Value FinalizeOp::emitRowAfter(ImplicitLocOpBuilder &b, Value first, Value rows) {
  Emitter e(b);
  int64_t heads = getOut().getType().getDimSize(1), group = getGroup();
  if (!group || group == heads)
    return e.add(rows, first);
  // Each time the rows pass the end of their run, they skip the other runs.
  Value passes = e.div(e.add(rows, e.rem(first, group)), group);
  return e.add(e.add(rows, first), e.mul(passes, heads - group));
}

LogicalResult ReloadOp::verify() {
  return failure(failed(verifyResults(*this, getOut(), getLse(), kAnySize, getType().getWidth(),
                                      /*partial=*/true)) ||
                 failed(verifyRowScales(*this, getUnits(), getLse())));
}

WorkOp WorkOp::createEmpty(ImplicitLocOpBuilder &b, int64_t heads, Value blocks, ValueRange stream,
                           Value gang) {
  WorkOp work = create(b, heads, blocks, stream, gang);
  work.getRegion().emplaceBlock().addArguments({b.getI32Type(), b.getI32Type()},
                                               {b.getLoc(), b.getLoc()});
  return work;
}

LogicalResult WorkOp::verify() {
  Type i32 = getBlocks().getType();
  if (!llvm::equal(getBody()->getArgumentTypes(), ArrayRef{i32, i32}))
    return emitOpError() << "body takes (" << getBody()->getArgumentTypes()
                         << "), but must take two i32";
  if (getStream().size() != (getGang() ? 2 : 0))
    return emitOpError() << "stream has " << getStream().size()
                         << " values, but needs 2, and a gang";
  if (getGang() && getGang().getParentBlock() == (*this)->getBlock())
    return emitOpError() << "gang must come from outside the grid";
  return verifyRange(*this, "heads", getHeads(), 1, kMaxHeads);
}

LogicalResult PadOp::verify() {
  Builder b(*this);
  for (Value tensor : getTensors()) {
    auto type = cast<MemRefType>(tensor.getType());
    if (type.getRank() == 2) {
      if (failed(verifyElements(*this, "lse", tensor, {kAnySize, kAnySize}, b.getF32Type())))
        return failure();
    } else if (failed(verifyTensor(*this, "out", tensor, {kAnySize, kAnySize, kAnySize},
                                   {b.getBF16Type(), b.getF16Type(), b.getF32Type()})) ||
               failed(verifyHeadDim(*this, "the head size of out", type.getDimSize(2)))) {
      return failure();
    }
    if (failed(verifyRange(*this, "the number of heads", type.getDimSize(1), 1, kMaxHeads)))
      return failure();
  }
  return success();
}
