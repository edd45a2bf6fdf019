// The verifiers and folders of the dialect's ops.

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlac;
using namespace mlac::tile;

namespace mlac::tile {
/// Reads `operandSegmentSizes` in place of MLIR's function. The generic form of an op that has
/// since gained an optional last operand lists one size too few.
template <size_t Count>
static LogicalResult convertFromAttribute(std::array<int32_t, Count> &sizes, Attribute attribute,
                                          function_ref<InFlightDiagnostic()> emitError) {
  auto given = dyn_cast<DenseI32ArrayAttr>(attribute);
  bool lacksLast = given && given.size() + 1 == Count;
  sizes.back() = 0;
  return mlir::convertFromAttribute(MutableArrayRef<int32_t>(sizes).drop_back(lacksLast), attribute,
                                    emitError);
}
} // namespace mlac::tile

#include "mla/Dialect/Tile/IR/op-interface.cpp.inc"

#define GET_OP_CLASSES
#include "mla/Dialect/Tile/IR/op.cpp.inc"

static LogicalResult verifyElement(Operation *op, StringRef name, Type found, Type needed) {
  found = getElementTypeOrSelf(found);
  needed = getElementTypeOrSelf(needed);
  if (found != needed)
    return op->emitOpError() << name << " has elements of " << found << ", but needs " << needed;
  return success();
}

static LogicalResult verifyShape(Operation *op, StringRef name, Type found,
                                 ArrayRef<int64_t> needed) {
  if (shapeOf(found) != needed)
    return op->emitOpError() << name << " has shape [" << shapeOf(found) << "], but needs ["
                             << needed << "]";
  return success();
}

/// Checks that each thread holds the elements of `small` that go with its elements of `large`.
static LogicalResult verifyThreads(Operation *op, StringRef name, Type large, Type small,
                                   const Projection &projection) {
  std::optional<Layout> largeLayout = layoutOf(large), smallLayout = layoutOf(small);
  if (!isTile(small) || !largeLayout || !smallLayout)
    return success();
  Layout needed = projection(*largeLayout);
  if (!needed.sameThreads(*smallLayout))
    return op->emitOpError() << name << " is " << small << ", but needs the lanes and waves of "
                             << withLayout(small, needed);
  return success();
}

static LogicalResult verifyProjection(Operation *op, StringRef name, Type large, Type small,
                                      ArrayRef<int64_t> dims, bool strided = false) {
  ArrayRef<int64_t> largeShape = shapeOf(large), smallShape = shapeOf(small);
  if (dims.size() != smallShape.size())
    return op->emitOpError() << "dims has " << dims.size() << " entries, but " << name
                             << " has rank " << smallShape.size();
  for (auto [axis, dim] : llvm::enumerate(dims)) {
    if (dim < 0 || dim >= static_cast<int64_t>(largeShape.size()) || llvm::count(dims, dim) > 1)
      return op->emitOpError() << "dims is [" << dims << "], but needs distinct axes below "
                               << largeShape.size();
    if (smallShape[axis] > largeShape[dim])
      return op->emitOpError() << "axis " << axis << " of " << name << " has size "
                               << smallShape[axis] << ", but must divide " << largeShape[dim];
  }
  return verifyThreads(op, name, large, small, {largeShape, smallShape, dims, strided});
}

static LogicalResult verifySamePlaces(Operation *op, StringRef name, Type found, Type model) {
  if (failed(verifyShape(op, name, found, shapeOf(model))))
    return failure();
  return verifyThreads(op, name, model, found,
                       Projection::leading(shapeOf(model), shapeOf(model).size()));
}

GridOp GridOp::createEmpty(ImplicitLocOpBuilder &b, Value count, ScheduleAttr schedule) {
  GridOp grid = create(b, count, schedule);
  grid.getRegion().emplaceBlock().addArgument(b.getI32Type(), b.getLoc());
  return grid;
}

LogicalResult GridOp::verify() {
  if (getBody()->getNumArguments() != 1 || !getWorkgroup().getType().isSignlessInteger(32))
    return emitOpError() << "body takes (" << getBody()->getArgumentTypes()
                         << "), but must take one i32";
  if (!isa<func::FuncOp>((*this)->getParentOp()))
    return emitOpError() << "is inside '" << (*this)->getParentOp()->getName()
                         << "', but must be directly in a 'func.func'";
  return success();
}

LogicalResult BroadcastOp::verify() {
  if (failed(verifyElement(*this, "source", getSource().getType(), getType())))
    return failure();
  return verifyProjection(*this, "source", getType(), getSource().getType(), getDims());
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType() && llvm::is_sorted(getDims()))
    return getSource();
  return {};
}

LogicalResult ReduceOp::verify() {
  Type element = getSource().getType().getElementType();
  if (!element.isF32() && !element.isInteger(32))
    return emitOpError() << "source has elements of " << element << ", but needs f32 or i32";
  if (failed(verifyElement(*this, "result", getType(), element)))
    return failure();
  return verifyProjection(*this, "result", getSource().getType(), getType(), getDims(),
                          getStrided());
}

Projection ReduceOp::getProjection() {
  return {shapeOf(getSource()), shapeOf(getResult()), getDims(), getStrided()};
}

LogicalResult RescaleOp::verify() {
  Type f32 = Float32Type::get(getContext());
  if (failed(verifyElement(*this, "source", getType(), f32)) ||
      failed(verifyElement(*this, "factor", getFactor().getType(), f32)))
    return failure();
  return verifyProjection(*this, "factor", getType(), getFactor().getType(), getDims());
}

bool AnyOp::takesVote() {
  const Target *target = findTargetOf(*this);
  Operation *branch = *getResult().user_begin();
  return target && target->specialization &&
         branch->walk([](WriteOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

LogicalResult AnyOp::verify() {
  if (failed(verifyElement(*this, "mask", getMask().getType(), getType())))
    return failure();
  auto hasRows = [&](Type type) {
    return isTile(type) && shapeOf(type).front() == shapeOf(getMask()).front();
  };
  for (Operation *user : (*this)->getUsers())
    if (!isa<scf::IfOp>(user) || !llvm::all_of(user->getResultTypes(), hasRows))
      return emitOpError() << "may only be the condition of an 'scf.if' that gives tiles of "
                           << shapeOf(getMask()).front() << " rows";
  return success();
}

LogicalResult ConvertLayoutOp::verify() {
  if (!layoutOf(getType()))
    return emitOpError() << "result is " << getType() << ", but needs a layout";
  return failure(failed(verifyShape(*this, "source", getSource().getType(), shapeOf(getType()))) ||
                 failed(verifyElement(*this, "source", getSource().getType(), getType())));
}

template <typename Op>
static LogicalResult verifyScaling(Op op) {
  Type scale = getElementTypeOrSelf(op.getScale());
  if (!isa<Float8E8M0FNUType, Float32Type>(scale))
    return op.emitOpError() << "scale has elements of " << scale << ", but needs f8E8M0FNU or f32";
  for (Type type : {op.getSource().getType().getElementType(), op.getType().getElementType()})
    if ((!numberOf(type) && !type.isF32()) || (type.isInteger() && isa<QuantizeOp>(*op)))
      return op.emitOpError()
             << "converts " << type
             << ", but takes only f32, bf16, f16, f8E4M3FN, f8E4M3FNUZ and f4E2M1FN, and widens i8";
  if (failed(verifySamePlaces(op, "source", op.getSource().getType(), op.getType())))
    return failure();
  return verifyProjection(op, "scale", op.getType(), op.getScale().getType(), op.getDims());
}

template <typename Op>
static LogicalResult verifyWide(Op op, StringRef name, RankedTensorType type) {
  if (bitsPerElement(type) < 16)
    return op.emitOpError() << name << " has elements of " << type.getElementType()
                            << ", but needs 16 bits or more";
  return verifyScaling(op);
}

LogicalResult DequantOp::verify() { return verifyWide(*this, "result", getType()); }
LogicalResult QuantizeOp::verify() { return verifyWide(*this, "source", getSource().getType()); }

static SmallVector<int64_t> rhsShape(DotLike op, int64_t k) {
  return op.getTransposed() ? SmallVector{op.getN(), k} : SmallVector{k, op.getN()};
}

static LogicalResult verifyProduct(DotLike op) {
  ArrayRef<int64_t> lhs = op.getLhsTile().getShape(), acc = op.getAccTile().getShape();
  if (lhs.size() < 2 || acc.size() < 2 || lhs.size() + acc.size() > 5)
    return op.emitOpError() << "lhs has rank " << lhs.size() << " and acc rank " << acc.size()
                            << ", but both need rank 2, or one of them rank 3";
  if (lhs[lhs.size() - 2] != op.getM())
    return op.emitOpError() << "lhs has " << lhs[lhs.size() - 2] << " rows, but acc has "
                            << op.getM();
  if (op.getGroups() > op.getN() || op.getParts() > op.getK())
    return op.emitOpError() << "has " << op.getGroups() << " groups and " << op.getParts()
                            << " parts, but they must divide n = " << op.getN()
                            << " and k = " << op.getK();
  if (failed(verifyShape(op, "rhs", op.getRhsTile(), rhsShape(op, op.getK()))))
    return failure();
  for (RankedTensorType operand : {op.getLhsTile(), op.getRhsTile()})
    if (Type element = operand.getElementType(); !numberOf(element) && !element.isF32())
      return op.emitOpError()
             << "multiplies " << element
             << ", but takes only f32, bf16, f16, f8E4M3FN, f8E4M3FNUZ, f4E2M1FN and i8";
  Type sum = sumTypeOf(op.getLhsTile().getElementType());
  if (sum != sumTypeOf(op.getRhsTile().getElementType()))
    return op.emitOpError("multiplies integers by floats");
  return verifyElement(op, "acc", op.getAccTile(), sum);
}

LogicalResult DotSharedOp::verify() { return verifyProduct(*this); }

LogicalResult DotAsyncOp::verify() {
  if (getAcc().getType() != getType() && getAcc().getType() != getAccTile())
    return emitOpError() << "acc is " << getAcc().getType() << ", but the result is " << getType();
  if (getLhsSlot() && !isa<SharedType>(getLhs().getType()))
    return emitOpError("has a slot for an lhs that is no buffer");
  if (isTile(getRhs().getType()) && (getRhsSlot() || isTile(getLhs().getType())))
    return emitOpError("has an rhs that is no buffer, so it needs an lhs that is, and no rhs slot");
  Operation *user = (*this)->hasOneUse() ? *(*this)->user_begin() : nullptr;
  if (!isa_and_nonnull<DotAsyncOp, DotWaitOp>(user) || user->getBlock() != (*this)->getBlock())
    return emitOpError("needs one use in its own block: a 'tile.dot_wait' or a 'tile.dot_async'");
  return verifyProduct(*this);
}

LogicalResult DotOp::verify() {
  if (failed(verifyProduct(*this)))
    return failure();
  if (static_cast<bool>(getLhsScale()) != static_cast<bool>(getRhsScale()))
    return emitOpError() << "has one scale, but needs two or none";
  if (!getLhsScale())
    return success();
  SmallVector<int64_t> lhsScale(shapeOf(getLhs()));
  lhsScale.back() /= kScaleBlock;
  Type e8m0 = Float8E8M0FNUType::get(getContext());
  return failure(failed(verifyShape(*this, "lhs scale", getLhsScale().getType(), lhsScale)) ||
                 failed(verifyShape(*this, "rhs scale", getRhsScale().getType(),
                                    rhsShape(*this, lhsScale.back()))) ||
                 failed(verifyElement(*this, "lhs scale", getLhsScale().getType(), e8m0)) ||
                 failed(verifyElement(*this, "rhs scale", getRhsScale().getType(), e8m0)));
}

//===- Memory -----------------------------------------------------------------------------------===

unsigned GlobalAccess::getIndexRank() {
  size_t rank = getMask() ? shapeOf(getMask()).size() : 0;
  for (Value index : getIndices())
    rank = std::max(rank, shapeOf(index).size());
  return rank;
}

unsigned GlobalAccess::getRowAxis() {
  return getAlong() < 0 ? getIndices().size() - 2 : getAlong();
}

/// The elements in each entry of the first axis, if those are static and dense.
static std::optional<int64_t> measureEntry(MemRefType type) {
  if (type.getRank() < 2 || !type.isStrided() || type.getStridesAndOffset().second != 0 ||
      ShapedType::isDynamicShape(type.getShape().drop_front()) ||
      !type.areTrailingDimsContiguous(type.getRank() - 1))
    return std::nullopt;
  return ShapedType::getNumElements(type.getShape().drop_front());
}

LogicalResult ViewOp::verify() {
  MemRefType from = getSource().getType(), to = getType();
  auto firstAxis = [](MemRefType type) {
    return std::pair(type.getDimSize(0), type.getStridesAndOffset().first.front());
  };
  std::optional<int64_t> whole = measureEntry(from), part = measureEntry(to);
  if (!whole || !part || firstAxis(from) != firstAxis(to))
    return emitOpError(
        "needs static, dense entries, and the same first axis and stride on both sides");
  if (getAt() + *part > *whole || getAt() % rowAlignment(to))
    return emitOpError() << "takes " << *part << " bytes at " << getAt()
                         << ", which must be a multiple of " << rowAlignment(to)
                         << " and lie within " << *whole;
  return success();
}

static LogicalResult verifyMemref(GlobalAccess op, bool hasRuns) {
  MemRefType type = op.getMemref().getType();
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (!type.getElementType().isIntOrFloat() || storedBits(type) % 8 ||
      failed(type.getStridesAndOffset(strides, offset)) || offset != 0 ||
      (hasRuns && strides.back() != 1))
    return op.emitOpError() << "memref is " << type << ", but needs whole bytes for each element, "
                            << "no offset and a last stride of 1";
  RankedTensorType tile = op.getTileType();
  if (!hasRuns)
    return verifyElement(op, "the tile", tile, type);
  bool holdsBools = type.getElementType().isInteger(1);
  int64_t runBits = tile.getShape().back() * (holdsBools ? storedBits(tile) : bitsPerElement(tile));
  int64_t rowBits =
      type.getShape().back() * (type.isDynamicDim(type.getRank() - 1) ? 0 : storedBits(type));
  bool bounded = op.getColumns() || (tile.getRank() == 1 && op.getRows());
  bool overruns = rowBits && runBits > rowBits && !bounded;
  if (runBits % 8 || (bitsPerElement(tile) < 4 && !holdsBools) || overruns)
    return op.emitOpError() << "a row of " << tile << " has " << runBits
                            << " bits, but must be whole bytes that fit a row of " << type
                            << (overruns ? ", or end at a count of 'columns'" : "");
  if (promisedAlignment(op) * 8 < bitsPerElement(tile))
    return op.emitOpError() << "runs are aligned to " << promisedAlignment(op) << " bytes, but "
                            << tile.getElementType() << " needs " << bitsPerElement(tile) / 8;
  return type.getElementType().isInteger(8) ? success() : verifyElement(op, "the tile", tile, type);
}

static LogicalResult verifyAccess(GlobalAccess op) {
  RankedTensorType tile = op.getTileType();
  int64_t rank = op.getMemref().getType().getRank(), indexRank = op.getIndexRank();
  int64_t runAxes = tile.getRank() - indexRank;
  if (static_cast<int64_t>(op.getIndices().size()) != rank)
    return op.emitOpError() << "has " << op.getIndices().size()
                            << " indices, but the memref has rank " << rank;
  int64_t most = std::min<int64_t>(rank, indexRank ? 1 : 2);
  if (runAxes < 0 || runAxes > most)
    return op.emitOpError() << "the indices address " << indexRank << " of the tile's "
                            << tile.getRank() << " axes, but must leave 0 to " << most;
  if (op.getRows() && indexRank)
    return op.emitOpError()
           << "has a count of rows, which needs scalar indices and no tile as a mask";
  if (op.getColumns() && !runAxes)
    return op.emitOpError() << "has a count of columns, but addresses single elements, which only "
                               "a mask can exclude";
  if (op.getAlong() != -1 && (runAxes != 2 || op.getAlong() < 0 || op.getAlong() >= rank - 1))
    return op.emitOpError()
           << "runs along axis " << op.getAlong()
           << ", which needs a block of rows, and an axis before the memref's last";

  Builder types(op.getContext());
  auto verifyOperand = [&](StringRef name, Value value, Type element,
                           bool mayBeTile) -> LogicalResult {
    if (failed(verifyElement(op, name, value.getType(), element)))
      return failure();
    if (!isTile(value.getType()))
      return success();
    if (!mayBeTile)
      return op.emitOpError() << "the start of a run is " << value.getType() << ", but must be i32";
    if (failed(verifyShape(op, name, value.getType(), tile.getShape().take_front(indexRank))))
      return failure();
    return verifyThreads(op, name, tile, value.getType(),
                         Projection::leading(tile.getShape(), indexRank));
  };
  for (auto [axis, index] : llvm::enumerate(op.getIndices()))
    if (failed(verifyOperand("an index", index, types.getI32Type(),
                             static_cast<int64_t>(axis) < rank - runAxes)))
      return failure();
  if (op.getMask() && failed(verifyOperand("the mask", op.getMask(), types.getI1Type(), true)))
    return failure();
  return verifyMemref(op, runAxes > 0);
}

LogicalResult LoadOp::verify() { return verifyAccess(*this); }
LogicalResult StoreOp::verify() { return verifyAccess(*this); }
LogicalResult PrefetchOp::verify() { return verifyAccess(*this); }
LogicalResult CopyAsyncOp::verify() { return verifyAccess(*this); }

LogicalResult CopyTensorOp::verify() {
  if (failed(verifyAccess(*this)))
    return failure();
  if (getTileType().getRank() != 2 || cast<GlobalAccess>(getOperation()).getIndexRank())
    return emitOpError(
        "needs a block of rows: a tile of rank 2, and no tile as an index or a mask");
  if (getColumns())
    return emitOpError("has a count of columns, but the copy engine takes whole rows of a box");
  if (!RingOp::of(getBuffer()))
    return emitOpError("copies to a buffer that is in no 'tile.ring'");
  return success();
}

static LogicalResult verifyContents(Operation *op, StringRef name, Type tile, SharedType buffer) {
  return failure(failed(verifyShape(op, name, tile, buffer.getTile().getShape())) ||
                 failed(verifyElement(op, name, tile, buffer.getTile())));
}

LogicalResult ReadOp::verify() {
  return verifyContents(*this, "result", getType(), getBuffer().getType());
}

LogicalResult WriteOp::verify() {
  return verifyContents(*this, "value", getValue().getType(), getBuffer().getType());
}

bool tile::isStaggered(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && !loop.getOps<PhaseOp>().empty();
}

bool tile::runsStaggered(Operation *op) {
  while ((op = op->getParentOp()))
    if (isStaggered(op))
      return true;
  return false;
}

LogicalResult PhaseOp::verify() {
  Operation *loop = (*this)->getParentOp();
  if (!isa<scf::ForOp>(loop) || runsStaggered(loop))
    return emitOpError("must be directly in an 'scf.for' that is in no other staggered loop");
  if (loop->walk([](ArriveOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return emitOpError("cannot be in a loop with a 'tile.arrive', which needs all waves at once");
  return success();
}
