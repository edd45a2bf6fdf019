// The storage formats of a cache.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
constexpr int64_t kMXBlock = 32;

/// DeepSeek V3.2's row: the latent part in e4m3, an f32 scale for each block of it, the rope part
/// in bf16.
struct BlockRow {
  static constexpr int64_t kLatent = 512, kBlock = 128, kRope = 64;
  static constexpr int64_t kRopeOffset = kLatent + 4 * kLatent / kBlock;
  static constexpr int64_t kBytes = kRopeOffset + 2 * kRope;
};

Type storedType(Format format, MLIRContext *context) {
  switch (format) {
  case Format::bf16:
    return BFloat16Type::get(context);
  case Format::fp16:
    return Float16Type::get(context);
  case Format::fp8:
    return Float8E4M3FNType::get(context);
  default:
    return IntegerType::get(context, 8);
  }
}
} // namespace

SmallVector<Value, 2> CacheOp::getParts() {
  if (auto concat = getPool().getDefiningOp<ConcatOp>())
    return {concat.getLatent(), concat.getRope()};
  return {getPool()};
}

int64_t CacheOp::getWidth() {
  int64_t row = getPool().getType().getShape().back();
  if (getFormat() == Format::fp8_block)
    return BlockRow::kLatent + BlockRow::kRope;
  return getFormat() == Format::mxfp4 ? 2 * row : row;
}

Segment mla::getSegment(CacheOp cache, int64_t first, int64_t width) {
  Builder b(cache);
  Segment segment{cache.getParts().front(), width, {}, first, {}, {}};
  if (cache.getFormat() == Format::mxfp4) {
    segment.element = b.getType<Float4E2M1FNType>();
    segment.offset = first / 2;
    segment.scales = cache.getScale();
    segment.scaleType = b.getType<Float8E8M0FNUType>();
    segment.scaleOffset = first / kMXBlock;
    segment.block = kMXBlock;
  } else if (cache.getFormat() != Format::fp8_block) {
    auto type = cast<MemRefType>(segment.pool.getType());
    segment.element = cast<FloatType>(type.getElementType());
    if (first >= type.getShape().back()) {
      segment.pool = cache.getParts().back();
      segment.offset -= type.getShape().back();
    }
  } else if (first >= BlockRow::kLatent) {
    segment.element = b.getBF16Type();
    segment.offset = BlockRow::kRopeOffset + 2 * (first - BlockRow::kLatent);
  } else {
    segment.element = b.getType<Float8E4M3FNType>();
    segment.scales = segment.pool;
    segment.scaleType = b.getF32Type();
    segment.scaleOffset = BlockRow::kLatent + 4 * first / BlockRow::kBlock;
    segment.block = BlockRow::kBlock;
  }
  return segment;
}

std::optional<int64_t> mla::getSeam(CacheOp cache) {
  if (auto concat = cache.getPool().getDefiningOp<ConcatOp>())
    return concat.getLatent().getType().getShape().back();
  return cache.getFormat() == Format::fp8_block ? std::optional(BlockRow::kLatent) : std::nullopt;
}

SmallVector<Channels> mla::cutHead(int64_t width, int64_t piece) {
  constexpr size_t kMostRuns = 3;
  SmallVector<Channels> runs = {{0, llvm::bit_floor<uint32_t>(width)}};
  for (int64_t first = runs.front().width; first < width; first += runs.back().width) {
    int64_t left = width - first, whole = std::max<int64_t>(llvm::PowerOf2Ceil(left), kMinHeadDim);
    bool last = runs.size() + 1 == kMostRuns || whole - left < kMinHeadDim;
    runs.push_back(last ? Channels{width - whole, whole} : Channels{first, whole / 2});
  }
  SmallVector<Channels> pieces;
  for (auto [first, length] : runs) {
    int64_t step = piece ? std::min(piece, length) : length;
    for (int64_t start = first; start < first + length; start += step)
      pieces.push_back({start, step});
  }
  return pieces;
}

CacheOp mla::getCacheOf(Value view) {
  if (auto head = view.getDefiningOp<HeadOp>())
    view = head.getView();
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
  if (cache.getFormat() != Format::mxfp4)
    return;
  host::RequireSizeOp::create(b, scale, 0, host::Relation::eq, emitPoolLength(b, cache));
  host::RequireSizeOp::create(b, scale, cache.isPaged() ? 2 : 1, host::Relation::ge,
                              arith::ConstantIntOp::create(b, cache.getWidth() / kMXBlock, 32));
}

static LogicalResult verifyScale(CacheOp op) {
  Format format = op.getFormat();
  bool needed = format == Format::fp8 || format == Format::mxfp4;
  if (needed != static_cast<bool>(op.getScale()))
    return op.emitOpError() << "format " << stringifyFormat(format)
                            << (needed ? " needs a scale" : " takes no scale");
  if (!needed)
    return success();
  Builder b(op);
  if (format == Format::fp8)
    return verifyFloats(op, "scale", op.getScale(), {});

  SmallVector<int64_t> shape(op.getPool().getType().getShape());
  shape.front() = shape.back() = kAnySize;
  if (failed(verifyTensor(op, "scale", op.getScale(), shape, {b.getI8Type()})))
    return failure();
  int64_t row = op.getScale().getType().getShape().back();
  if (ShapedType::isStatic(row) && row < op.getWidth() / kMXBlock)
    return op.emitOpError() << "scale has rows of " << row << ", but needs at least "
                            << op.getWidth() / kMXBlock;
  return success();
}

LogicalResult CacheOp::verify() {
  constexpr int64_t kMaxSize = 1 << 20;
  MemRefType pool = getPool().getType();
  if (getHeads() && pool.getRank() != 3 && pool.getRank() != 4)
    return emitOpError() << "pool has rank " << pool.getRank() << ", but needs 3 "
                         << "([slots, heads, row]) or 4 ([pages, page size, heads, row])";
  bool plain = isWide() || getFormat() == Format::fp8;
  if ((getHeads() || getParts().size() > 1) && !plain)
    return emitOpError() << "format is " << stringifyFormat(getFormat())
                         << ", but a cache with heads or of two tensors must be bf16, fp16 or fp8";
  if (!getHeads() && pool.getRank() != 2 && pool.getRank() != 3)
    return emitOpError() << "pool has rank " << pool.getRank()
                         << ", but needs 2 ([slots, row]) or 3 ([pages, page size, row])";
  for (int64_t axis = 1; axis < pool.getRank(); ++axis)
    if (pool.getDimSize(axis) < 1 || pool.getDimSize(axis) > kMaxSize)
      return emitOpError() << "pool is " << pool << ", but axis " << axis
                           << " needs a static size from 1 to " << kMaxSize;
  SmallVector<int64_t> shape(pool.getRank(), kAnySize);
  if (getFormat() == Format::fp8_block)
    shape.back() = BlockRow::kBytes;
  if (failed(
          verifyTensor(*this, "pool", getPool(), shape, {storedType(getFormat(), getContext())})))
    return failure();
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
