// What a cache requires of its tensors.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlac;
using namespace mlac::mla;

SmallVector<Value, 2> CacheOp::getParts() {
  if (auto concat = getPool().getDefiningOp<ConcatOp>())
    return {concat.getLatent(), concat.getRope()};
  return {getPool()};
}

FormatAttr CacheOp::getRowFormat() {
  auto name = dyn_cast<FormatNameAttr>(getFormat());
  if (!name)
    return cast<FormatAttr>(getFormat());
  int64_t row = getPool().getType().getShape().back();
  return FormatAttr::named(getContext(), name.getValue(),
                           name.getValue() == FormatName::mxfp4 ? 2 * row : row);
}

std::string CacheOp::spellFormat() {
  auto name = dyn_cast<FormatNameAttr>(getFormat());
  return name ? stringifyFormatName(name.getValue()).str()
              : llvm::formatv("{0}", getFormat()).str();
}

CacheOp mla::getCacheOf(Value view) {
  if (auto listed = view.getDefiningOp<ListedOp>())
    return getCacheOf(listed.getView());
  if (auto head = view.getDefiningOp<HeadOp>())
    view = head.getView();
  if (auto either = view.getDefiningOp<EitherOp>())
    view = either.getFirst();
  return view.getDefiningOp()->getOperand(0).getDefiningOp<CacheOp>();
}

Value mla::emitPoolLength(ImplicitLocOpBuilder &b, CacheOp cache) {
  return host::DimOp::create(b, cache.getParts().front(), 0);
}

void mla::emitPreconditions(ImplicitLocOpBuilder &b, CacheOp cache, StringRef role) {
  Value scale = cache.getScale();
  SmallVector<Value, 2> parts = cache.getParts();
  host::nameByRole({{parts.front(), role}, {scale, (role + "_scale").str()}});
  if (parts.size() > 1) {
    host::nameByRole({{parts.back(), (role + "_rope").str()}});
    host::RequireSizeOp::create(b, parts.back(), 0, host::Relation::eq, emitPoolLength(b, cache));
  }
  if (isa<FormatAttr>(cache.getFormat()))
    host::setDefaultAttr(parts.front(), kFormatAttr, cache.getFormat());
  if (!cache.hasScalesApart())
    return;
  host::RequireSizeOp::create(b, scale, 0, host::Relation::eq, emitPoolLength(b, cache));
  host::RequireSizeOp::create(
      b, scale, cache.getScale().getType().getRank() - 1, host::Relation::ge,
      arith::ConstantIntOp::create(b, cache.getRowFormat().getBytes(Place::scale), 32));
}

static LogicalResult verifyScale(CacheOp op) {
  Scaling scaling = op.getScaling();
  bool needed = scaling != Scaling::none || op.hasScalesApart();
  if (needed != static_cast<bool>(op.getScale()))
    return op.emitOpError() << "format " << op.spellFormat()
                            << (needed ? " needs a scale" : " takes no scale");
  if (scaling > Scaling::tensor && !op.getHeads())
    return op.emitOpError() << "a scale by head or by tokens needs a pool with heads";
  if (scaling != Scaling::none)
    return verifyScales(op, "scale", op.getScale(), scaling, op.getHeadCount());
  if (!needed)
    return success();

  SmallVector<int64_t> shape(op.getPool().getType().getShape());
  shape.front() = shape.back() = kAnySize;
  if (failed(verifyTensor(op, "scale", op.getScale(), shape, {Builder(op).getI8Type()})))
    return failure();
  int64_t row = op.getScale().getType().getShape().back(),
          least = op.getRowFormat().getBytes(Place::scale);
  if (ShapedType::isStatic(row) && row < least)
    return op.emitOpError() << "scale has rows of " << row << ", but needs at least " << least;
  for (const Field &field : op.getRowFormat().getFields())
    if (field.place == Place::scale &&
        tile::rowAlignment(op.getScale().getType()) < field.bytesOf(1))
      return op.emitOpError() << "scale is " << op.getScale().getType() << ", but to hold "
                              << field.type
                              << " needs static rows and strides that are multiples of "
                              << field.bytesOf(1);
  return success();
}

LogicalResult CacheOp::verify() {
  MemRefType pool = getPool().getType();
  if (getHeads() && pool.getRank() != 3 && pool.getRank() != 4)
    return emitOpError() << "pool has rank " << pool.getRank() << ", but needs 3 "
                         << "([slots, heads, row]) or 4 ([pages, page size, heads, row])";
  if (!getHeads() && pool.getRank() != 2 && pool.getRank() != 3)
    return emitOpError() << "pool has rank " << pool.getRank()
                         << ", but needs 2 ([slots, row]) or 3 ([pages, page size, row])";
  for (int64_t axis = 1; axis < pool.getRank(); ++axis)
    if (pool.getDimSize(axis) < 1 || pool.getDimSize(axis) > kMaxPageSize)
      return emitOpError() << "pool is " << pool << ", but axis " << axis
                           << " needs a static size from 1 to " << kMaxPageSize;
  SmallVector<int64_t> shape(pool.getRank(), kAnySize);
  FormatAttr format = getRowFormat();
  shape.back() = format.getPoolRow();
  if (getParts().size() > 1 && format.getPoolElement().isSignlessInteger())
    return emitOpError() << "format is " << spellFormat()
                         << ", but a cache of two tensors must have the type of its values";
  if (failed(verifyTensor(*this, "pool", getPool(), shape, format.getPoolElement())))
    return failure();
  if (format.getTailBytes() && (getHeads() || !isPaged() || !pool.areTrailingDimsContiguous(2)))
    return emitOpError()
           << "pool is " << pool
           << ", but a format with tails needs [pages, page size, row] with dense pages";
  for (const Field &field : format.getFields())
    if (field.place != Place::scale && !format.getTailBytes() &&
        tile::rowAlignment(pool) < field.bytesOf(1))
      return emitOpError() << "pool is " << pool << ", whose strides leave " << field.type
                           << " unaligned";
  return verifyScale(*this);
}

LogicalResult ConcatOp::verify() {
  for (Operation *user : (*this)->getUsers())
    if (auto cache = dyn_cast<CacheOp>(user); !cache || cache.getScale() == getResult())
      return emitOpError() << "is used by '" << user->getName()
                           << "', but may only be the pool of an 'mla.cache'";
  SmallVector<int64_t> shape(getType().getShape());
  if (shape.size() < 2)
    return emitOpError() << "gives " << getType() << ", but a pool has at least two axes";
  int64_t width = shape.back(), latent = llvm::bit_floor<uint32_t>(width);
  if (failed(
          verifyChoice(*this, "the rope size", width - latent, ArrayRef(kRopeDims).drop_front())))
    return failure();
  auto verifyPart = [&](StringRef name, Value part, int64_t size) {
    shape.back() = size;
    return succeeded(verifyTensor(*this, name, part, shape, getType().getElementType()));
  };
  return success(verifyPart("latent", getLatent(), latent) &&
                 verifyPart("rope", getRope(), width - latent));
}
