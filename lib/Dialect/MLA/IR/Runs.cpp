// Rows cut into runs of channels that a tile can hold, and where a cache stores a run.

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <set>

using namespace mlac;
using namespace mlac::mla;

/// Only a span that is no multiple of the narrowest run needs a last run that reaches back.
static void cutSpan(int64_t first, int64_t end, SmallVectorImpl<Channels> &runs) {
  constexpr size_t kMostRuns = 3;
  bool exact = (end - first) % kMinHeadDim == 0;
  for (size_t count = 1; first < end; ++count) {
    int64_t left = end - first, whole = std::max<int64_t>(llvm::PowerOf2Ceil(left), kMinHeadDim);
    bool last = !exact && count > 1 && (count == kMostRuns || whole - left < kMinHeadDim);
    runs.push_back(last ? Channels{end - whole, whole}
                        : Channels{first, llvm::bit_floor<uint32_t>(left)});
    first += runs.back().width;
  }
}

SmallVector<Channels> mla::cutHead(int64_t width, int64_t piece, ArrayRef<int64_t> seams) {
  SmallVector<Channels> runs, pieces;
  int64_t start = 0;
  for (int64_t seam : seams)
    if (seam < width)
      cutSpan(std::exchange(start, seam), seam, runs);
  cutSpan(start, width, runs);
  for (auto [first, length] : runs) {
    int64_t step = piece ? std::min(piece, length) : length;
    for (start = first; start < first + length; start += step)
      pieces.push_back({start, step});
  }
  return pieces;
}

SmallVector<int64_t> mla::findSeams(ArrayRef<CacheOp> caches, ArrayRef<int64_t> given) {
  SmallVector<int64_t> pending(given);
  for (CacheOp cache : caches) {
    int64_t end = 0;
    for (const Segment &segment : cache.getRowFormat().getSegments())
      pending.push_back(end += segment.values.count);
    if (auto concat = cache.getPool().getDefiningOp<ConcatOp>())
      pending.push_back(concat.getLatent().getType().getShape().back());
  }
  std::set<int64_t> seams;
  while (!pending.empty()) {
    int64_t seam = pending.pop_back_val();
    if (seam <= 0 || seam >= CacheOp(caches.front()).getWidth() || !seams.insert(seam).second)
      continue;
    // A block that a seam cuts is kept apart from its neighbours.
    for (CacheOp cache : caches) {
      auto [segment, first] = cache.getRowFormat().findSegment(seam);
      if (int64_t block = segment.getBlock(), within = (seam - first) % block; within)
        pending.append({seam - within, seam - within + block});
    }
  }
  return {seams.begin(), seams.end()};
}

bool mla::storesAlike(CacheOp cache, Channels run) {
  auto [segment, start] = cache.getRowFormat().findSegment(run.first);
  int64_t block = segment.getBlock(), first = run.first - start, last = first + run.width - 1;
  bool fitsBlocks = first / block == last / block || (first % block == 0 && run.width % block == 0);
  return fitsBlocks && last < segment.values.count &&
         llvm::none_of(
             findSeams(cache),
             [&](int64_t seam) { return run.first < seam && seam < run.first + run.width; });
}

Type mla::tileElementOf(Type stored) {
  return stored.isInteger() ? IntegerType::get(stored.getContext(), 8) : stored;
}

Value mla::emitPlace(ImplicitLocOpBuilder &b, CacheOp cache, Place place) {
  FormatAttr format = cache.getRowFormat();
  if (place == Place::scale)
    return cache.getScale();
  if (!format.getTailBytes())
    return cache.getParts().front();
  MemRefType pool = cache.getPool().getType();
  int64_t bytes = format.getBytes(place), tokens = cache.getPageSize();
  auto strides = b.getAttr<StridedLayoutAttr>(
      0, ArrayRef<int64_t>{pool.getStridesAndOffset().first.front(), bytes, 1});
  return tile::ViewOp::create(
      b, MemRefType::get({pool.getDimSize(0), tokens, bytes}, pool.getElementType(), strides),
      cache.getPool(), place == Place::tail ? tokens * format.getRowBytes() : 0);
}

StoredRun mla::emitRun(ImplicitLocOpBuilder &b, CacheOp cache, Channels run) {
  auto [segment, start] = cache.getRowFormat().findSegment(run.first);
  auto slice = [&](const Field &field, int64_t first, int64_t count) {
    Value memref = emitPlace(b, cache, field.place);
    int64_t byte = field.offset + field.bytesOf(first);
    return Slice{memref, 8 * byte / tile::bitsPerElement(memref.getType()),
                 tileElementOf(field.type), count};
  };
  StoredRun stored{slice(segment.values, run.first - start, run.width), {}};
  if (int64_t block = segment.getBlock(); segment.scales.type)
    stored.scales = slice(segment.scales, (run.first - start) / block,
                          llvm::divideCeilSigned(run.width, block));
  if (auto concat = cache.getPool().getDefiningOp<ConcatOp>()) {
    if (int64_t latent = concat.getLatent().getType().getShape().back(); run.first >= latent) {
      stored.values.memref = concat.getRope();
      stored.values.offset -= latent;
    }
  }
  return stored;
}

/// A type that both have, and that still says how their rows are aligned.
static MemRefType findCommonType(MemRefType x, MemRefType y) {
  auto common = [](ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
    SmallVector<int64_t> sizes;
    for (auto [one, other] : llvm::zip_equal(first, second))
      sizes.push_back(one == other ? one : ShapedType::kDynamic);
    return sizes;
  };
  SmallVector<int64_t> strides =
      common(x.getStridesAndOffset().first, y.getStridesAndOffset().first);
  return MemRefType::get(common(x.getShape(), y.getShape()), x.getElementType(),
                         StridedLayoutAttr::get(x.getContext(), 0, strides));
}

StoredRun mla::emitRun(ImplicitLocOpBuilder &b, Value view, Channels run) {
  auto either = view.getDefiningOp<EitherOp>();
  if (!either)
    return emitRun(b, getCacheOf(view), run);
  StoredRun first = emitRun(b, either.getFirst(), run),
            second = emitRun(b, either.getSecond(), run);
  for (Slice StoredRun::*part : {&StoredRun::values, &StoredRun::scales}) {
    Value &x = (first.*part).memref, y = (second.*part).memref;
    if (!x)
      continue;
    MemRefType type = findCommonType(cast<MemRefType>(x.getType()), cast<MemRefType>(y.getType()));
    x = arith::SelectOp::create(b, either.getCondition(), b.createOrFold<memref::CastOp>(type, x),
                                b.createOrFold<memref::CastOp>(type, y));
  }
  return first;
}
