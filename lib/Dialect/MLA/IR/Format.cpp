// `#mla.format`: what follows from a description, and which descriptions are valid.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include <numeric>

using namespace mlac;
using namespace mlac::mla;

FormatAttr FormatAttr::named(MLIRContext *context, FormatName name, int64_t width) {
  Builder b(context);
  Type fp8 = b.getType<Float8E4M3FNType>();
  auto plain = [&](Type type, Scaling scaling) {
    Field values{type, width};
    return get(context, Segment{values, {}}, values.getEnd(), 0, scaling, 0);
  };
  switch (name) {
  case FormatName::bf16:
    return plain(b.getBF16Type(), Scaling::none);
  case FormatName::fp16:
    return plain(b.getF16Type(), Scaling::none);
  case FormatName::fp8:
    return plain(fp8, Scaling::tensor);
  case FormatName::mxfp4: {
    Field values{b.getType<Float4E2M1FNType>(), width};
    Field scales{b.getType<Float8E8M0FNUType>(), width / 32, Place::scale};
    return get(context, Segment{values, scales}, values.getEnd(), 0, Scaling::none, 0);
  }
  case FormatName::fp8_block: {
    Field latent{fp8, 512}, scales{b.getF32Type(), 4, Place::row, latent.getEnd()};
    Field rope{b.getBF16Type(), 64, Place::row, scales.getEnd()};
    return get(context, {{latent, scales}, {rope, {}}}, rope.getEnd(), 0, Scaling::none, 0);
  }
  }
  llvm_unreachable("not a FormatName");
}

FormatName FormatAttr::getKind() const {
  int64_t bytes = 0;
  for (const Segment &segment : getSegments())
    bytes += segment.values.bytesOf(segment.values.count);
  if (8 * bytes > 9 * getWidth())
    return getSegments().front().values.type.isF16() ? FormatName::fp16 : FormatName::bf16;
  if (2 * bytes == getWidth())
    return FormatName::mxfp4;
  return getPlainType() ? FormatName::fp8 : FormatName::fp8_block;
}

int64_t FormatAttr::getWidth() const {
  return llvm::sum_of(
      llvm::map_range(getSegments(), [](const Segment &any) { return any.values.count; }));
}

static SmallVector<Field> fieldsOf(ArrayRef<Segment> segments) {
  SmallVector<Field> fields;
  for (const Segment &segment : segments) {
    fields.push_back(segment.values);
    if (segment.scales.type)
      fields.push_back(segment.scales);
  }
  return fields;
}

SmallVector<Field> FormatAttr::getFields() const { return fieldsOf(getSegments()); }

int64_t mla::findEnd(ArrayRef<Segment> segments, Place place) {
  int64_t end = 0;
  for (const Field &field : fieldsOf(segments))
    if (field.place == place)
      end = std::max(end, field.getEnd());
  return end;
}

int64_t FormatAttr::getBytes(Place place) const {
  if (place == Place::scale)
    return findEnd(getSegments(), place);
  return place == Place::row ? getRowBytes() : getTailBytes();
}

Type FormatAttr::getPlainType() const {
  const Segment &first = getSegments().front();
  return getSegments().size() == 1 && !first.scales.type ? first.values.type : Type();
}

bool FormatAttr::isWide() const {
  return isa_and_nonnull<BFloat16Type, Float16Type>(getPlainType());
}

Type FormatAttr::getPoolElement() const {
  const Field &values = getSegments().front().values;
  bool typed = getPlainType() && values.bytesOf(1) && values.bytesOf(values.count) == getRowBytes();
  return typed ? values.type : IntegerType::get(getContext(), 8);
}

int64_t FormatAttr::getPoolRow() const {
  return 8 * (getRowBytes() + getTailBytes()) / getPoolElement().getIntOrFloatBitWidth();
}

std::pair<Segment, int64_t> FormatAttr::findSegment(int64_t channel) const {
  int64_t first = 0;
  for (const Segment &segment : getSegments().drop_back()) {
    if (channel < first + segment.values.count)
      return {segment, first};
    first += segment.values.count;
  }
  return {getSegments().back(), first};
}

//===- Verification -----------------------------------------------------------------------------===

using EmitError = function_ref<InFlightDiagnostic()>;

static LogicalResult verifySegment(EmitError emitError, const Segment &segment, bool isAlone) {
  auto [values, scales] = segment;
  if (!isa<BFloat16Type, Float16Type, Float4E2M1FNType>(values.type) && !isFp8(values.type) &&
      !values.type.isSignedInteger(8))
    return emitError() << "a segment holds " << values.type
                       << ", but must hold bf16, f16, f8E4M3FN, f8E4M3FNUZ, si8 or f4E2M1FN";
  int64_t step = isAlone && !scales.type && values.bytesOf(1) ? kHeadDimStep : kMinHeadDim;
  if (values.count % step)
    return emitError() << "a segment has " << values.count << " channels, but needs a multiple of "
                       << step;
  if (!scales.type)
    return success();
  if (values.bytesOf(1) > 1)
    return emitError() << "a segment of " << values.type << " takes no block scales";
  if (!isa<Float32Type, BFloat16Type, Float16Type, Float8E4M3FNType, Float8E8M0FNUType>(
          scales.type))
    return emitError() << "a scale is " << scales.type
                       << ", but must be f32, bf16, f16, f8E4M3FN or f8E8M0FNU";
  if (int64_t block = segment.getBlock();
      scales.count > 1 && (block < kMinBlock || !llvm::isPowerOf2_64(block)))
    return emitError() << "a block has " << block << " channels, but must be a power of two from "
                       << kMinBlock << " on, or its whole segment";
  return success();
}

static LogicalResult verifyPlace(EmitError emitError, ArrayRef<Segment> segments, Place place,
                                 int64_t size) {
  constexpr StringLiteral kNames[] = {"row", "tail", "scale tensor's row"};
  StringRef name = kNames[static_cast<int>(place)];
  SmallVector<Field> fields = fieldsOf(segments);
  llvm::erase_if(fields, [&](const Field &field) { return field.place != place; });
  llvm::sort(fields, [](const Field &x, const Field &y) {
    return std::pair(x.offset, x.getEnd()) < std::pair(y.offset, y.getEnd());
  });
  if (fields.empty() && size)
    return emitError() << "the " << name << " has " << size << " bytes, but nothing lies in it";
  auto refuse = [&](const Field &field) {
    return emitError() << "bytes " << field.offset << " to " << field.getEnd() - 1 << " of the "
                       << name << ", which hold " << field.type << ", ";
  };
  int64_t free = 0;
  for (const Field &field : fields) {
    if (field.offset < free)
      return refuse(field) << "overlap a part that ends with byte " << free - 1;
    free = field.getEnd();
    if (free > size)
      return refuse(field) << "overrun its " << size << " bytes";
    if (int64_t step = std::max<int64_t>(field.bytesOf(1), 1); field.offset % step || size % step)
      return refuse(field) << "cannot be aligned: their start and its " << size
                           << " bytes must be multiples of " << step;
  }
  return success();
}

// NOLINTBEGIN(readability-identifier-naming): the generated declaration names the parameters.
LogicalResult FormatAttr::verify(EmitError emitError, ArrayRef<Segment> segments, int64_t row_bytes,
                                 int64_t tail_bytes, Scaling scaling, int64_t) {
  if (segments.empty() || segments.size() > kMaxSegments)
    return emitError() << "a format has " << segments.size() << " segments, but needs 1 to "
                       << kMaxSegments;
  for (const Segment &segment : segments)
    if (failed(verifySegment(emitError, segment, segments.size() == 1)))
      return failure();
  int64_t apart = findEnd(segments, Place::scale);
  if (failed(verifyPlace(emitError, segments, Place::row, row_bytes)) ||
      failed(verifyPlace(emitError, segments, Place::tail, tail_bytes)) ||
      failed(verifyPlace(emitError, segments, Place::scale, apart)))
    return failure();
  if (int64_t step = std::gcd<int64_t>(tail_bytes, kAccessBytes); tail_bytes && row_bytes % step)
    return emitError() << "tails of " << tail_bytes << " bytes cannot be aligned after rows of "
                       << row_bytes << ", which is no multiple of " << step;
  if (apart && scaling != Scaling::none)
    return emitError()
           << "the scale tensor cannot hold both the scales of blocks and those of rows";
  return success();
}
// NOLINTEND(readability-identifier-naming)
