// The cache layouts: what each requires of its tensors, and how it finds a token's row.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "Verify.h"

using namespace mlac;
using namespace mlac::mla;
using host::Relation;
using host::Selection;

namespace {
LogicalResult verifyCache(Operation *view, bool paged) {
  auto cache = view->getOperand(0).getDefiningOp<CacheOp>();
  if (!cache)
    return view->emitOpError() << "cache is an argument, but must be the result of 'mla.cache'";
  if (cache.isPaged() != paged)
    return view->emitOpError() << "the pool is " << cache.getPool().getType() << ", but must be "
                               << (paged ? "[pages, page size, " : "[slots, ")
                               << (cache.getHeads() ? "heads, row]" : "row]");
  return success();
}

LogicalResult verifyTable(Operation *view, StringRef name, Value table) {
  Builder b(view);
  return failure(failed(verifyCache(view, true)) ||
                 failed(verifyElements(view, name, table, {kAnySize, kAnySize},
                                       {b.getI32Type(), b.getI64Type()})));
}

Value poolLength(ImplicitLocOpBuilder &b, Value view) {
  return emitPoolLength(b, getCacheOf(view));
}

/// The positions of a run's tokens, and which of them count.
std::pair<Value, Value> tokensOf(Emitter &e, const TokenRun &run) {
  return {e.add(e.iota(run.size), run.begin), e.lt(e.iota(run.size), e.sub(run.end, run.begin))};
}

/// The entries `first` + token / `pageSize` of a row of `table`, for the tokens of a run.
Value lookUp(Emitter &e, Value table, SmallVector<Value> row, Value first, const TokenRun &run,
             int64_t pageSize) {
  auto [tokens, mask] = tokensOf(e, run);
  auto stored = cast<MemRefType>(table.getType());
  Type type = withElement(tokens.getType(), stored.getElementType());
  bool isRun =
      pageSize == 1 && stored.isLastDimUnitStride() && stored.getElementTypeBitWidth() == 32;
  row.push_back(e.add(isRun ? run.begin : e.div(tokens, pageSize), first));
  if (isRun)
    return tile::LoadOp::create(e.b, type, table, row, Value(), e.sub(run.end, run.begin));
  return tile::LoadOp::create(e.b, type, table, row, mask, Value());
}

/// The rows of a run whose page numbers are in a row of `table`, from `first` on.
Rows pagedRows(Emitter &e, Value view, const TokenRun &run, Value table, SmallVector<Value> row,
               Value first) {
  int64_t pageSize = getCacheOf(view).getPageSize();
  if (run.prefersBlock && pageSize % run.size == 0) {
    row.push_back(e.add(e.div(run.begin, pageSize), first));
    return {{e.convert(e.load(table, row), e.b.getI32Type()), e.rem(run.begin, pageSize)},
            {},
            e.sub(run.end, run.begin)};
  }
  auto [tokens, mask] = tokensOf(e, run);
  Value pages = e.convert(lookUp(e, table, std::move(row), first, run, pageSize), e.b.getI32Type());
  return {{pages, pageSize == 1 ? e.i32(0) : e.rem(tokens, pageSize)}, mask, {}};
}
} // namespace

using Divide = function_ref<std::pair<Value, Value>(Value slots)>;

/// `divide` gives the page of each slot, and its place there.
static Rows findSlots(Emitter &e, Value slots, Value pages, Divide divide) {
  Value narrow = e.convert(slots, e.b.getI32Type());
  auto [page, place] = divide(narrow);
  Value mask = e.both(e.le(0, narrow), e.lt(page, pages));
  if (narrow != slots)
    mask = e.both(mask, e.eq(e.convert(narrow, e.b.getI64Type()), slots));
  return {{page, place}, mask, {}};
}

Rows mla::rowsOfSlots(ImplicitLocOpBuilder &b, CacheOp cache, Value slots, Value pages) {
  Emitter e(b);
  Rows rows = findSlots(e, slots, pages, [&](Value narrow) {
    Value page = e.div(narrow, cache.getPageSize());
    return std::pair(page, e.rem(narrow, cache.getPageSize()));
  });
  rows.indices.truncate(1 + cache.isPaged());
  return rows;
}

//===- mla.ragged -------------------------------------------------------------------------------===

LogicalResult RaggedOp::verify() { return verifyCache(*this, false); }

void RaggedOp::emitPreconditions(ImplicitLocOpBuilder &b, Value requests) {
  host::nameByRole({{getIndptr(), "kv_indptr"}});
  host::RequireSizeOp::create(b, getIndptr(), 0, Relation::eq, Emitter(b).add(requests, 1));
  host::RequireOffsetsOp::create(b, getIndptr(), poolLength(b, *this), IntegerAttr());
}

Extent RaggedOp::emitExtent(ImplicitLocOpBuilder &b, Value request) {
  Emitter e(b);
  Value first = loadEntry(b, getIndptr(), request);
  return {first, e.sub(loadEntry(b, getIndptr(), e.add(request, 1)), first)};
}

Rows RaggedOp::emitRows(ImplicitLocOpBuilder &b, const TokenRun &run) {
  Emitter e(b);
  return {{e.add(run.origin, run.begin)}, {}, e.sub(run.end, run.begin)};
}

//===- mla.paged --------------------------------------------------------------------------------===

LogicalResult PagedOp::verify() { return verifyCache(*this, true); }

void PagedOp::emitPreconditions(ImplicitLocOpBuilder &b, Value requests) {
  Emitter e(b);
  host::nameByRole({{getIndptr(), "kv_indptr"},
                    {getIndices(), "kv_indices"},
                    {getLastPageLen(), "kv_last_page_len"}});
  host::RequireSizeOp::create(b, getIndptr(), 0, Relation::eq, e.add(requests, 1));
  host::RequireSizeOp::create(b, getLastPageLen(), 0, Relation::eq, requests);
  host::RequireOffsetsOp::create(b, getIndptr(), host::DimOp::create(b, getIndices(), 0),
                                 IntegerAttr());
  host::RequireEntriesOp::create(b, getIndices(), e.i32(0), e.sub(poolLength(b, *this), 1),
                                 Selection::between, getIndptr());
  host::RequireEntriesOp::create(b, getLastPageLen(), e.i32(1),
                                 e.i32(getCacheOf(*this).getPageSize()), Selection::nonempty,
                                 getIndptr());
}

Extent PagedOp::emitExtent(ImplicitLocOpBuilder &b, Value request) {
  Emitter e(b);
  Value first = loadEntry(b, getIndptr(), request);
  Value pages = e.sub(loadEntry(b, getIndptr(), e.add(request, 1)), first);
  Value full = e.mul(e.sub(pages, 1), getCacheOf(*this).getPageSize());
  Value length = e.add(full, loadEntry(b, getLastPageLen(), request));
  return {first, e.select(e.lt(0, pages), length, 0)};
}

Rows PagedOp::emitRows(ImplicitLocOpBuilder &b, const TokenRun &run) {
  Emitter e(b);
  return pagedRows(e, *this, run, getIndices(), {}, run.origin);
}

//===- mla.block_table --------------------------------------------------------------------------===

LogicalResult BlockTableOp::verify() { return verifyTable(*this, "table", getTable()); }

void BlockTableOp::emitPreconditions(ImplicitLocOpBuilder &b, Value requests) {
  Emitter e(b);
  int64_t pageSize = getCacheOf(*this).getPageSize();
  host::nameByRole({{getTable(), "block_table"}, {getLengths(), "kv_len"}});
  host::RequireSizeOp::create(b, getTable(), 0, Relation::eq, requests);
  host::RequireSizeOp::create(b, getLengths(), 0, Relation::eq, requests);
  Value capacity = e.mul(host::DimOp::create(b, getTable(), 1), pageSize);
  host::RequireEntriesOp::create(b, getLengths(), e.i32(0), capacity, Selection::all, Value());
  host::RequireEntriesOp::create(b, getTable(), e.i32(0), e.sub(poolLength(b, *this), 1),
                                 Selection::leading, getLengths(), pageSize);
}

Extent BlockTableOp::emitExtent(ImplicitLocOpBuilder &b, Value request) {
  return {request, loadEntry(b, getLengths(), request)};
}

Rows BlockTableOp::emitRows(ImplicitLocOpBuilder &b, const TokenRun &run) {
  Emitter e(b);
  return pagedRows(e, *this, run, getTable(), {run.origin}, e.i32(0));
}

//===- mla.sparse -------------------------------------------------------------------------------===

/// How many rows of indices share one of the lengths.
static Value emitRowsPerLength(ImplicitLocOpBuilder &b, SparseOp op) {
  Emitter e(b);
  Value rows = host::DimOp::create(b, op.getIndices(), 0);
  return e.max(e.div(rows, e.max(host::DimOp::create(b, op.getLengths(), 0), 1)), 1);
}

LogicalResult SparseOp::verify() { return verifyTable(*this, "indices", getIndices()); }

void SparseOp::emitPreconditions(ImplicitLocOpBuilder &b, Value requests) {
  Emitter e(b);
  host::nameByRole({{getIndices(), "indices"}, {getLengths(), "kv_len"}});
  host::RequireSizeOp::create(b, getIndices(), 0, Relation::eq, requests);
  if (!getLengths())
    return;
  // The lengths must divide the rows. Those that do not are told to be one for each row.
  Value count = host::DimOp::create(b, getLengths(), 0);
  Value divides = e.eq(e.mul(count, emitRowsPerLength(b, *this)), requests);
  host::RequireSizeOp::create(b, getLengths(), 0, Relation::eq, e.select(divides, count, requests));
}

Extent SparseOp::emitExtent(ImplicitLocOpBuilder &b, Value request) {
  ImplicitLocOpBuilder onHost(b.getLoc(), getOperation());
  Value width = host::DimOp::create(onHost, getIndices(), 1);
  if (!getLengths())
    return {request, width};
  Emitter e(b);
  Value length = e.load(getLengths(), e.div(request, emitRowsPerLength(onHost, *this)));
  length = e.min(e.max(length, 0), e.convert(width, length.getType()));
  return {request, e.convert(length, b.getI32Type())};
}

Rows SparseOp::emitRows(ImplicitLocOpBuilder &b, const TokenRun &run) {
  Emitter e(b);
  ImplicitLocOpBuilder onHost(b.getLoc(), getOperation());
  Value slots = lookUp(e, getIndices(), {run.origin}, e.i32(0), run, 1);
  Rows rows = rowsOfSlots(b, getCacheOf(*this), slots, poolLength(onHost, *this));
  rows.mask = e.both(tokensOf(e, run).second, rows.mask);
  rows.hasHoles = true;
  return rows;
}

//===- mla.head ---------------------------------------------------------------------------------===

LogicalResult HeadOp::verify() {
  CacheOp cache = getView().getDefiningOp<View>() ? getCacheOf(getView()) : CacheOp();
  if (!cache || !cache.getHeads())
    return emitOpError() << "needs the result of a view of an 'mla.cache' with heads";
  if (cache.getScaling() == Scaling::tokens && !getRequest())
    return emitOpError() << "needs a request, since the cache has scales by blocks of tokens";
  return success();
}

//===- mla.either -------------------------------------------------------------------------------===

bool EitherOp::canChoose(Value first, Value second) {
  auto one = first.getDefiningOp<SparseOp>(), other = second.getDefiningOp<SparseOp>();
  if (!one || !other || one.getIndices().getType() != other.getIndices().getType())
    return false;
  CacheOp x = getCacheOf(first), y = getCacheOf(second);
  auto isPlain = [](CacheOp cache) {
    return cache && !cache.getHeads() && cache.getParts().size() == 1 &&
           cache.getScaling() == Scaling::none;
  };
  return isPlain(x) && isPlain(y) && x.getRowFormat() == y.getRowFormat();
}

LogicalResult EitherOp::verify() {
  if (!canChoose(getFirst(), getSecond()))
    return emitOpError("needs sparse views with one type of indices, of caches of one format, "
                       "without heads or scales of whole rows");
  return success();
}

static Rows emitEither(ImplicitLocOpBuilder &b, EitherOp op, const TokenRun &run) {
  Emitter e(b);
  auto first = op.getFirst().getDefiningOp<SparseOp>(),
       second = op.getSecond().getDefiningOp<SparseOp>();
  auto choose = [&](Term x, Term y) { return e.select(op.getCondition(), x, y); };
  auto pagesOf = [&](SparseOp view) {
    ImplicitLocOpBuilder onHost(b.getLoc(), view);
    return poolLength(onHost, view);
  };
  auto divide = [&, x = getCacheOf(first).getPageSize(),
                 y = getCacheOf(second).getPageSize()](Value slots) {
    Value page = llvm::isPowerOf2_64(x) && llvm::isPowerOf2_64(y)
                     ? e.shr(slots, choose(llvm::Log2_64(x), llvm::Log2_64(y)))
                     : e.div(slots, choose(x, y));
    return std::pair(page, e.sub(slots, e.mul(page, choose(x, y))));
  };
  Value slots =
      lookUp(e, choose(first.getIndices(), second.getIndices()), {run.origin}, e.i32(0), run, 1);
  Value firstPages = pagesOf(first), secondPages = pagesOf(second);
  Rows rows = findSlots(e, slots, choose(firstPages, secondPages), divide);
  rows.mask = e.both(tokensOf(e, run).second, rows.mask);
  rows.hasHoles = true;
  return rows;
}

Rows mla::emitRows(ImplicitLocOpBuilder &b, Value view, const TokenRun &run) {
  if (auto either = view.getDefiningOp<EitherOp>())
    return emitEither(b, either, run);
  auto head = view.getDefiningOp<HeadOp>();
  if (!head)
    return view.getDefiningOp<View>().emitRows(b, run);
  Rows rows = emitRows(b, head.getView(), run);
  if (rows.count)
    rows.along = static_cast<int32_t>(rows.indices.size()) - 1;
  rows.indices.push_back(head.getHead());
  return rows;
}
