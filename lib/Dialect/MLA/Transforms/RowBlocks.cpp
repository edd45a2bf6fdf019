#include "RowBlocks.h"

#include "mla/Dialect/Host/IR/HostDialect.h"

using namespace mlac;
using namespace mlac::mla;

void mla::emitGrid(Emitter &e, Value count, function_ref<void(Value workgroup)> emitBody,
                   int64_t rows) {
  auto schedule = tile::ScheduleAttr::forRows(e.b.getContext(), rows, rows / 4);
  auto grid = tile::GridOp::createEmpty(e.b, count, schedule);
  OpBuilder::InsertionGuard guard(e.b);
  e.b.setInsertionPointToStart(grid.getBody());
  emitBody(grid.getWorkgroup());
}

void mla::requireLength(ImplicitLocOpBuilder &b, ArrayRef<Value> tensors, Value length) {
  for (Value tensor : tensors)
    if (tensor)
      host::RequireSizeOp::create(b, tensor, 0, host::Relation::eq, length);
}

Rows mla::rowsOfBlock(Emitter &e, Value block, Value tokens, CacheOp cache) {
  int64_t heads = cache.getHeadCount();
  Value numbers = e.add(e.iota(kBlockRows), e.mul(block, kBlockRows));
  Value mask = e.lt(numbers, e.mul(tokens, heads));
  if (!cache.getHeads())
    return {{numbers}, mask, {}};
  return {{e.div(numbers, heads), e.rem(numbers, heads)}, mask, {}};
}

Value mla::countBlocks(Emitter &e, Value tokens, CacheOp cache) {
  return e.ceilDiv(e.mul(tokens, cache.getHeadCount()), kBlockRows);
}

SmallVector<LoadedRun> mla::loadRuns(Emitter &e, ArrayRef<Value> tensors, const Rows &rows,
                                     CacheOp cache) {
  auto type = cast<MemRefType>(tensors.front().getType());
  int64_t seam = type.getShape().back();
  return llvm::map_to_vector(
      cutHead(cache.getWidth(), 0, findSeams(cache, seam)), [&](Channels run) {
        SmallVector<Value> indices = rows.indices;
        indices.push_back(e.i32(run.first % seam));
        auto tile = RankedTensorType::get({tile::shapeOf(rows.mask).front(), run.width},
                                          type.getElementType());
        return LoadedRun{run, tile::LoadOp::create(e.b, tile, tensors[run.first / seam], indices,
                                                   rows.mask, Value())};
      });
}

void mla::storeRun(Emitter &e, Value tile, Value memref, const Rows &rows, int64_t offset) {
  SmallVector<Value> indices = rows.indices;
  indices.push_back(e.i32(offset));
  tile::StoreOp::create(e.b, tile, memref, indices, rows.mask, rows.count);
}
