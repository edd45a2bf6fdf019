// Block masks, and the tables of score regions.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;
using host::Relation;

//===- mla.gather -------------------------------------------------------------------------------===

LogicalResult GatherOp::verify() {
  if (!isa<AttentionOp, DecodeOp, AttendOp>((*this)->getParentOp()))
    return emitOpError("must be in a score region");
  auto argument = dyn_cast<BlockArgument>(getTensor());
  if (!argument || !isa<func::FuncOp>(argument.getOwner()->getParentOp()))
    return emitOpError("must read an argument of the function");
  MemRefType type = getTensor().getType();
  if (type.getRank() != static_cast<int64_t>(getIndices().size()))
    return emitOpError() << "has " << getIndices().size() << " indices, but the tensor has rank "
                         << type.getRank();
  if (llvm::is_contained(type.getShape(), 0))
    return emitOpError() << "reads " << type << ", which is empty";
  return success();
}

//===- mla.block_mask ---------------------------------------------------------------------------===

static Value sizeOnHost(BlockMaskOp op, Value tensor, int64_t axis) {
  ImplicitLocOpBuilder onHost(op.getLoc(), op);
  return host::DimOp::create(onHost, tensor, axis);
}

int64_t BlockMaskOp::getHeads() {
  return cast<MemRefType>(getPartial()[0].getType()).getDimSize(1);
}

LogicalResult BlockMaskOp::verify() {
  Type i32 = IntegerType::get(getContext(), 32);
  auto verifyLists = [&](StringRef name, ValueRange lists, int64_t heads) -> LogicalResult {
    if (lists.size() != 2)
      return emitOpError() << name << " has " << lists.size()
                           << " tensors, but needs counts and lists";
    return failure(failed(verifyElements(*this, ("the " + name + " counts").str(), lists[0],
                                         {kAnySize, heads, kAnySize}, i32)) ||
                   failed(verifyElements(*this, ("the " + name + " lists").str(), lists[1],
                                         {kAnySize, getHeads(), kAnySize, kAnySize}, i32)));
  };
  return failure(
      failed(
          verifyRange(*this, "a block of queries", getQueriesAttr().getInt(), 1, kMaxMaskBlock)) ||
      failed(verifyRange(*this, "a block of keys", getKeysAttr().getInt(), 1, kMaxMaskBlock)) ||
      failed(verifyLists("partial", getPartial(), kAnySize)) ||
      failed(verifyRange(*this, "the number of heads", getHeads(), 1, kMaxHeads)) ||
      (!getWhole().empty() && failed(verifyLists("whole", getWhole(), getHeads()))));
}

void BlockMaskOp::emitPreconditions(ImplicitLocOpBuilder &b, Value requests, int64_t pitch) {
  Emitter e(b);
  Value counts = getPartial()[0], entries = host::DimOp::create(b, counts, 0);
  host::nameByRole({{counts, "kv_num_blocks"}, {getPartial()[1], "kv_blocks"}});
  if (!getWhole().empty())
    host::nameByRole({{getWhole()[0], "full_kv_num_blocks"}, {getWhole()[1], "full_kv_blocks"}});
  for (int64_t axis : {0, 2})
    host::RequireSizeOp::create(b, counts, axis, Relation::ge, e.i32(1));
  // Entries that no run of requests would get are told to be one for each request.
  Value run = e.max(e.ceilDiv(requests, e.max(entries, 1)), 1);
  Value fits = e.bitOr(e.eq(e.ceilDiv(requests, run), entries), e.eq(requests, 0));
  host::RequireSizeOp::create(b, counts, 0, Relation::eq, e.select(fits, entries, requests));
  for (Value tensor : getOperands().drop_front()) {
    host::RequireSizeOp::create(b, tensor, 0, Relation::eq, entries);
    host::RequireSizeOp::create(b, tensor, 2, Relation::eq, host::DimOp::create(b, counts, 2));
    // The places of both lists are numbered in i32.
    if (cast<MemRefType>(tensor.getType()).getRank() == 4)
      host::RequireSizeOp::create(b, tensor, 3, Relation::le, e.i32(kMaxReach / 2 / pitch));
  }
}

Value BlockMaskOp::emitEntry(ImplicitLocOpBuilder &b, Value request, Value requests) {
  ImplicitLocOpBuilder onHost(getLoc(), requests.getContext());
  onHost.setInsertionPointAfterValue(requests);
  Emitter host(onHost);
  Value entries = host.max(host::DimOp::create(onHost, getPartial()[0], 0), 1);
  return Emitter(b).div(request, host.max(host.ceilDiv(requests, entries), 1));
}

Value BlockMaskOp::emitCount(ImplicitLocOpBuilder &b, ValueRange lists, ValueRange at) {
  Emitter e(b);
  if (lists.empty())
    return e.i32(0);
  Value isListed = e.lt(at[2], sizeOnHost(*this, lists[0], 2));
  Value count = e.load(lists[0], {at[0], at[1], e.select(isListed, at[2], 0)});
  return e.min(e.max(count, 0), e.select(isListed, sizeOnHost(*this, lists[1], 3), 0));
}

//===- mla.listed -------------------------------------------------------------------------------===

LogicalResult ListedOp::verify() {
  Operation *view = getView().getDefiningOp();
  if (!isa_and_nonnull<RaggedOp, PagedOp, BlockTableOp, HeadOp>(view) || !getMaskOp())
    return emitOpError("needs a view whose tokens have positions, and an 'mla.block_mask'");
  if (getWholeFirst() && getMaskOp().getWhole().empty())
    return emitOpError("is whole_first, but its mask has no whole blocks");
  if (getAt().size() != 3)
    return emitOpError() << "has " << getAt().size() << " indices, but needs r, h and i";
  return verifyRange(*this, "pitch", getPitchAttr().getInt(), getMaskOp().getKeys(),
                     2 * kMaxMaskBlock);
}

ListedOp::Located ListedOp::emitLocate(ImplicitLocOpBuilder &b, Value begin, Value end) {
  Emitter e(b);
  BlockMaskOp mask = getMaskOp();
  int64_t size = mask.getKeys();
  Value number = e.div(begin, getPitch()), isEarly = e.lt(number, getCount()),
        isLate = e.le(getCount(), number);
  // As a tile, an entry can be loaded ahead with the keys.
  auto load = [&](Value lists, Value index, Value wanted) -> Value {
    SmallVector<Value> indices(getAt());
    indices.push_back(e.broadcast(index, 1));
    return tile::LoadOp::create(b, RankedTensorType::get({1}, b.getI32Type()), lists, indices,
                                e.broadcast(wanted, 1), Value());
  };
  ValueRange early = mask.getPartial(), late = mask.getWhole();
  if (getWholeFirst())
    std::swap(early, late);
  Value entry = load(early[1], number, isEarly);
  if (!late.empty())
    entry = e.add(entry, load(late[1], e.sub(number, getCount()), isLate));
  Value block = e.reduce(tile::Combiner::max, entry);

  Value first = e.mul(block, size), start = e.add(first, e.rem(begin, getPitch()));
  Value stop = e.min(e.add(first, e.min(e.sub(end, e.mul(number, getPitch())), size)), getEnd());
  Value exists = e.both(e.le(0, block), e.le(block, e.div(e.max(getEnd(), 0), size)));
  exists = e.both(exists, e.lt(start, stop));
  return {e.select(exists, start, 0), e.select(exists, stop, 0),
          getWholeFirst() ? isEarly : isLate};
}
