#include "MLA/Cache.h"

namespace mlac::eval {

ViewReader::ViewReader(Operation *reader, Frame &frame, Value view, int64_t head)
    : reader(reader), frame(frame), view(view.getDefiningOp()), cache(mla::getCacheOf(view)),
      head(head) {
  if (auto chosen = view.getDefiningOp<mla::HeadOp>()) {
    this->view = chosen.getView().getDefiningOp();
    this->head = frame.getInt(chosen.getHead());
  }
}

FailureOr<int64_t> ViewReader::lookUp(Value table, ArrayRef<int64_t> indices) {
  return frame.getBuffer(table).loadInt(reader, indices);
}

FailureOr<ViewReader::Request> ViewReader::findSpan(Value offsets, int64_t number) {
  FailureOr<int64_t> end = lookUp(offsets, number + 1);
  if (failed(end))
    return failure();
  int64_t begin = *lookUp(offsets, number);
  if (*end < begin)
    return reader->emitOpError() << frame.getBuffer(offsets).getName() << " falls from " << begin
                                 << " to " << *end << " at entry " << number + 1
                                 << ", but must never decrease";
  return Request{begin, *end - begin};
}

FailureOr<ViewReader::Request> ViewReader::findRequest(int64_t number) {
  if (auto ragged = dyn_cast<mla::RaggedOp>(view))
    return findSpan(ragged.getIndptr(), number);
  if (auto sparse = dyn_cast<mla::SparseOp>(view)) {
    ArrayRef<int64_t> shape = frame.getBuffer(sparse.getIndices()).getShape();
    if (!sparse.getLengths())
      return Request{number, shape[1]};
    Buffer &lengths = frame.getBuffer(sparse.getLengths());
    int64_t count = lengths.getShape().front();
    if (!count || shape[0] % count)
      return reader->emitOpError() << lengths.getName() << " has " << count
                                   << " entries, which do not divide " << shape[0] << " rows";
    FailureOr<int64_t> length = lengths.loadInt(reader, number / (shape[0] / count));
    if (failed(length))
      return failure();
    return Request{number, std::clamp<int64_t>(*length, 0, shape[1])};
  }

  auto readCount = [&](Value list, int64_t low, int64_t high) -> FailureOr<int64_t> {
    FailureOr<int64_t> count = lookUp(list, number);
    if (succeeded(count) && (*count < low || *count > high))
      return reader->emitOpError() << frame.getBuffer(list).getName() << "[" << number << "] is "
                                   << *count << ", but must be " << low << " to " << high;
    return count;
  };
  if (auto table = dyn_cast<mla::BlockTableOp>(view)) {
    int64_t capacity = frame.getBuffer(table.getTable()).getShape()[1] * cache.getPageSize();
    FailureOr<int64_t> length = readCount(table.getLengths(), 0, capacity);
    if (failed(length))
      return failure();
    return Request{number, *length};
  }
  auto paged = cast<mla::PagedOp>(view);
  FailureOr<Request> pages = findSpan(paged.getIndptr(), number);
  if (failed(pages) || pages->length == 0)
    return pages;
  FailureOr<int64_t> last = readCount(paged.getLastPageLen(), 1, cache.getPageSize());
  if (failed(last))
    return failure();
  return Request{pages->origin, (pages->length - 1) * cache.getPageSize() + *last};
}

FailureOr<Shape> ViewReader::findRow(int64_t origin, int64_t position) {
  if (isa<mla::RaggedOp>(view))
    return Shape{origin + position};
  int64_t pageSize = cache.getPageSize();
  if (auto sparse = dyn_cast<mla::SparseOp>(view)) {
    FailureOr<int64_t> slot = lookUp(sparse.getIndices(), {origin, position});
    if (failed(slot))
      return failure();
    int64_t pages = frame.getBuffer(cache.getParts().front()).getShape().front();
    return *slot < 0 || *slot / pageSize >= pages ? Shape()
                                                  : Shape{*slot / pageSize, *slot % pageSize};
  }
  auto paged = dyn_cast<mla::PagedOp>(view);
  FailureOr<int64_t> page =
      paged ? lookUp(paged.getIndices(), origin + position / pageSize)
            : lookUp(cast<mla::BlockTableOp>(view).getTable(), {origin, position / pageSize});
  if (failed(page))
    return failure();
  return Shape{*page, position % pageSize};
}

static std::vector<double> decodeRun(const uint8_t *bytes, int64_t count, Type element) {
  const FloatCodec &codec = FloatCodec::of(element);
  unsigned width = widthOf(element);
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i)
    values[i] = codec.decode(readBits(bytes, i, width));
  return values;
}

static std::vector<double> decodeBlocks(const uint8_t *bytes, int64_t count, Type element,
                                        const uint8_t *scaleBytes, int64_t block, Type scale) {
  std::vector<double> values = decodeRun(bytes, count, element);
  std::vector<double> scales = decodeRun(scaleBytes, llvm::divideCeil(count, block), scale);
  for (int64_t i = 0; i < count; ++i)
    values[i] *= scales[i / block];
  return values;
}

FailureOr<std::vector<double>> ViewReader::readRow(Value part, Shape indices) {
  if (cache.getHeads())
    indices.push_back(head);
  indices.push_back(0);
  Buffer &pool = frame.getBuffer(part);
  const uint8_t *row = pool.locateRun(reader, Access::Read, indices,
                                      pool.getShape().back() * pool.getElementBytes());
  if (!row)
    return failure();
  Builder types(cache);
  int64_t width = cache.getWidth();
  if (cache.getFormat() == mla::Format::mxfp4) {
    const uint8_t *scales =
        frame.getBuffer(cache.getScale())
            .locateRun(reader, Access::Read, indices, llvm::divideCeil(width, kMXBlock));
    if (!scales)
      return failure();
    return decodeBlocks(row, width, types.getType<Float4E2M1FNType>(), scales, kMXBlock,
                        types.getType<Float8E8M0FNUType>());
  }
  if (cache.getFormat() != mla::Format::fp8_block)
    return decodeRun(row, pool.getShape().back(), cache.getPool().getType().getElementType());
  std::vector<double> values =
      decodeBlocks(row, BlockRow::kLatent, types.getType<Float8E4M3FNType>(),
                   row + BlockRow::kScaleOffset, BlockRow::kBlock, types.getF32Type());
  llvm::append_range(values,
                     decodeRun(row + BlockRow::kRopeOffset, BlockRow::kRope, types.getBF16Type()));
  return values;
}

FailureOr<std::vector<double>> ViewReader::readToken(int64_t origin, int64_t position) {
  FailureOr<Shape> indices = findRow(origin, position);
  if (failed(indices))
    return failure();
  std::vector<double> values;
  if (indices->empty())
    return values;
  for (Value part : cache.getParts()) {
    FailureOr<std::vector<double>> row = readRow(part, *indices);
    if (failed(row))
      return failure();
    llvm::append_range(values, *row);
  }
  return values;
}

double ViewReader::readTensorScale() {
  if (cache.getFormat() != mla::Format::fp8)
    return 1.0;
  return *frame.getBuffer(cache.getScale()).loadReal(reader, {});
}

} // namespace mlac::eval
