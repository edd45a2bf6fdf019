#include "MLA/Cache.h"

#include <cmath>

namespace mlac::eval {

ViewReader::ViewReader(Operation *reader, Frame &frame, Value view, int64_t head, int64_t request)
    : reader(reader), frame(frame), head(head), request(request) {
  if (auto listed = view.getDefiningOp<mla::ListedOp>())
    view = listed.getView();
  if (auto chosen = view.getDefiningOp<mla::HeadOp>()) {
    view = chosen.getView();
    this->head = frame.getInt(chosen.getHead());
    this->request = chosen.getRequest() ? frame.getInt(chosen.getRequest()) : 0;
  } else if (auto either = view.getDefiningOp<mla::EitherOp>()) {
    view = frame.getInt(either.getCondition()) ? either.getFirst() : either.getSecond();
  }
  this->view = view.getDefiningOp();
  cache = mla::getCacheOf(view);
}

FailureOr<int64_t> ViewReader::lookUp(Value table, ArrayRef<int64_t> indices) {
  return frame.getBuffer(table).loadInt(reader, indices);
}

FailureOr<ViewReader::Request> findSpan(Operation *op, Buffer &offsets, int64_t number) {
  FailureOr<int64_t> end = offsets.loadInt(op, number + 1);
  if (failed(end))
    return failure();
  int64_t begin = *offsets.loadInt(op, number);
  if (*end < begin)
    return op->emitOpError() << offsets.getName() << " falls from " << begin << " to " << *end
                             << " at entry " << number + 1 << ", but must never decrease";
  return ViewReader::Request{begin, *end - begin};
}

FailureOr<ViewReader::Request> ViewReader::findRequest(int64_t number) {
  if (auto ragged = dyn_cast<mla::RaggedOp>(view))
    return findSpan(reader, frame.getBuffer(ragged.getIndptr()), number);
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
  FailureOr<Request> pages = findSpan(reader, frame.getBuffer(paged.getIndptr()), number);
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

FailureOr<std::vector<double>> ViewReader::readRow(Value part, Shape indices) {
  if (cache.getHeads())
    indices.push_back(head);
  FailureOr<TokenBytes> bytes = locateToken(reader, frame, Access::Read, cache, part, indices);
  if (failed(bytes))
    return failure();
  mla::FormatAttr format = cache.getRowFormat();
  if (part != cache.getPool()) {
    mla::Field values{format.getPlainType(), frame.getBuffer(part).getShape().back()};
    format = mla::FormatAttr::get(format.getContext(), mla::Segment{values, {}}, values.getEnd(), 0,
                                  mla::Scaling::none, 0);
  }
  return decodeToken(format, *bytes);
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
  if (cache.getScaling() != mla::Scaling::tokens)
    return values;
  FailureOr<double> scale = readBlockScale(reader, frame.getBuffer(cache.getScale()), request, head,
                                           position / cache.getRowFormat().getTokens());
  if (failed(scale))
    return failure();
  for (double &value : values)
    value *= *scale;
  return values;
}

FailureOr<double> ViewReader::readScale() { return readOneScale(reader, frame, cache, head); }

FailureOr<double> readOneScale(Operation *op, Frame &frame, mla::CacheOp cache, int64_t head) {
  if (!cache.hasOneScale())
    return 1.0;
  return frame.getBuffer(cache.getScale())
      .loadReal(op, cache.getScaling() == mla::Scaling::head ? Shape{head} : Shape());
}

FailureOr<double> readBlockScale(Operation *op, Buffer &scales, int64_t request, int64_t head,
                                 int64_t block) {
  if (block >= scales.getShape().back())
    return std::nan("");
  return scales.loadReal(op, {request, head, block});
}

} // namespace mlac::eval
