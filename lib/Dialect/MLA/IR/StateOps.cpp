// The algebra of softmax states, and the ops that hold work on it.

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;

static LogicalResult verifyOneHead(Operation *op, StringRef name, Value view) {
  if (auto listed = view.getDefiningOp<ListedOp>())
    view = listed.getView();
  if (isa_and_nonnull<HeadOp, EitherOp>(view.getDefiningOp()))
    return success();
  if (failed(verifyView(op, name, view)))
    return failure();
  if (getCacheOf(view).getHeads())
    return op->emitOpError() << name << " has heads, so one must be chosen with 'mla.head'";
  return success();
}

static LogicalResult verifyQueries(AttendOp op) {
  CacheOp cache = getCacheOf(op.getKeys());
  int64_t rows = op.getType().getRows(), width = cache.getWidth(), channels = 0, last = 0;
  for (Value query : op.getQueries()) {
    auto scaled = query.getDefiningOp<tile::DequantOp>();
    auto type = cast<RankedTensorType>(scaled ? scaled.getSource().getType() : query.getType());
    if (type.getRank() != 2 || type.getDimSize(0) != rows || type.getDimSize(1) < kMinHeadDim ||
        !numberOf(type.getElementType()))
      return op.emitOpError() << "a query is " << type << ", but needs " << rows
                              << " rows of at least 32 narrow numbers";
    last = type.getDimSize(1);
    if (channels + last <= width && !storesAlike(cache, {channels, last}))
      return op.emitOpError() << "a query has channels " << channels << " to "
                              << channels + last - 1 << ", which the cache does not store alike";
    channels += last;
  }
  bool overlaps = cache.getRowFormat().getPlainType() && cache.getParts().size() == 1 &&
                  width % kHeadDimStep == 0 && channels - last < width && last < width &&
                  width < channels;
  if (channels != width && !overlaps)
    return op.emitOpError() << "queries have " << channels << " channels, but the keys have "
                            << width;
  return success();
}

static LogicalResult verifyValues(AttendOp op) {
  CacheOp cache = getCacheOf(op.getValues());
  StateType state = op.getType();
  if (failed(verifyRange(op, "the state's width", state.getWidth(), kMinHeadDim, cache.getWidth())))
    return failure();
  for (Channels run : cutHead(state.getWidth(), 0, state.getSeams()))
    if (!storesAlike(cache, run))
      return op.emitOpError() << "the state has a run of channels " << run.first << " to "
                              << run.first + run.width - 1
                              << ", which the cache does not store alike; it needs seams";
  if (op.getScaled() && !cache.hasOneScale())
    return op.emitOpError() << "is scaled, but its values have no scale by tensor or by head";
  return success();
}

static LogicalResult verifyListed(AttendOp op) {
  auto keys = op.getKeys().getDefiningOp<ListedOp>(),
       values = op.getValues().getDefiningOp<ListedOp>();
  bool areAlike = keys && values && keys.getProperties() == values.getProperties() &&
                  llvm::equal(keys->getOperands().drop_front(), values->getOperands().drop_front());
  if ((keys || values) && !areAlike)
    return op.emitOpError("keys and values must be listed alike, or not at all");
  if (keys && op.getLimit())
    return op.emitOpError("has a limit, so its views cannot be listed");
  return success();
}

LogicalResult AttendOp::verify() {
  if (failed(verifyOneHead(*this, "keys", getKeys())) ||
      failed(verifyOneHead(*this, "values", getValues())))
    return failure();
  if (failed(verifyQueries(*this)) || failed(verifyValues(*this)) || failed(verifyListed(*this)))
    return failure();
  int64_t rows = getType().getRows();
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
  if (getUnits() && failed(verifyWideResult(*this, getOut())))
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
  return failure(failed(verifyWideResult(*this, getOut())) ||
                 failed(verifyResults(*this, getOut(), getLse(), kAnySize, getType().getWidth(),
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
                                   getResultElements(b))) ||
               failed(verifyResultDim(*this, "the head size of out", type.getDimSize(2)))) {
      return failure();
    }
    if (failed(verifyRange(*this, "the number of heads", type.getDimSize(1), 1, kMaxHeads)))
      return failure();
  }
  return success();
}
