#include "Prefetch.h"

#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlac;
using namespace mlac::tile;

/// Whether `op` would give the same at an earlier time.
static bool mayRunEarlier(Operation *op) {
  return isa<LoadOp, memref::LoadOp>(op) ? !mayChange(op->getOperand(0)) : isMemoryEffectFree(op);
}

/// Moves `op` before `earlier`, with what it depends on, if all of that can go.
static void raiseAbove(Operation *op, Operation *earlier) {
  SmallVector<Value> used;
  op->walk([&](Operation *inner) { llvm::append_range(used, inner->getOperands()); });
  SmallVector<Operation *> needed = sliceOf(used, op->getBlock());
  llvm::erase_if(needed, [&](Operation *each) { return each->isBeforeInBlock(earlier); });
  if (!llvm::all_of(needed, mayRunEarlier))
    return;
  for (Operation *each : needed)
    each->moveBefore(earlier);
  op->moveBefore(earlier);
}

/// Whether the address of `load` follows from the induction variable alone.
static bool isKnownAhead(LoadOp load, scf::ForOp loop) {
  SmallVector<Operation *> ops = sliceOf(load.getResult(), loop.getBody());
  return llvm::all_of(ops, [&](Operation *op) {
    return mayRunEarlier(op) && !op->getNumRegions() &&
           llvm::none_of(op->getOperands(), [&](Value value) {
             return llvm::is_contained(loop.getRegionIterArgs(), value);
           });
  });
}

/// The lists of slots that say which rows `loads` take, and which of those there are.
static SmallVector<Value> findLists(ArrayRef<LoadOp> loads, scf::ForOp loop) {
  SmallVector<Value> masks, lists;
  for (LoadOp load : loads)
    if (load.getMask())
      masks.push_back(load.getMask());
  for (Operation *op : sliceOf(masks, loop.getBody()))
    if (isa<LoadOp>(op))
      lists.push_back(op->getResult(0));
  return lists;
}

/// A few bytes of each row, such as a piece's scales, come with an earlier piece's.
static bool comesWith(LoadOp load, LoadOp earlier) {
  constexpr int64_t kFewBits = 64;
  auto isNarrow = [](RankedTensorType tile) {
    return tile.getShape().back() * bitsPerElement(tile) < kFewBits;
  };
  return load.getMemref() == earlier.getMemref() && isNarrow(load.getType()) &&
         isNarrow(earlier.getType());
}

void tile::prefetchForProducer(scf::ForOp loop) {
  SmallVector<LoadOp> loads = llvm::filter_to_vector(loop.getOps<LoadOp>(), [&](LoadOp load) {
    return load.getType().getRank() > 1 && !isTransposedByWrite(load) && isKnownAhead(load, loop);
  });
  if (loads.empty() || loop.getOps<PublishOp>().empty() || !loop.getOps<DotOp>().empty() ||
      !loop.getOps<PrefetchOp>().empty())
    return;
  auto b = ImplicitLocOpBuilder::atBlockBegin(loop.getLoc(), loop.getBody());
  Emitter e(b);
  // The last iterations name their own rows again, so no address needs a mask.
  auto ahead = [&](unsigned steps) {
    Value now = loop.getInductionVar(), later = e.add(now, e.mul(loop.getStep(), steps));
    IRMapping mapping;
    mapping.map(now, e.select(e.lt(later, loop.getUpperBound()), later, now));
    return mapping;
  };
  auto prefetch = [&](Value tile, IRMapping &mapping) {
    auto later = cloneSlice(b, tile, loop.getBody(), mapping).front().getDefiningOp<LoadOp>();
    PrefetchOp::create(b, later.getMemref(), later.getIndices(), later.getMask(), later.getRows(),
                       later.getType(), later.getColumns(), later.getAlong());
  };

  auto prefetchAll = [&](IRMapping &mapping) {
    for (auto [number, load] : llvm::enumerate(loads))
      if (llvm::none_of(ArrayRef(loads).take_front(number),
                        [&](LoadOp earlier) { return comesWith(load, earlier); }))
        prefetch(load, mapping);
  };

  // The next lists are loaded with this iteration's, so that the producer waits once for all.
  IRMapping next = ahead(1);
  cloneSlice(b, findLists(loads, loop), loop.getBody(), next);
  b.setInsertionPointAfter(loads.back());
  prefetchAll(next);
  // Choosing between the lists of two caches once more costs as much as the wait.
  b.setInsertionPoint(loop.getBody()->getTerminator());
  IRMapping later = ahead(3);
  for (Value list : findLists(loads.back(), loop))
    if (loop.isDefinedOutsideOfLoop(list.getDefiningOp<LoadOp>().getMemref()))
      prefetch(list, later);

  // The first tile can come while the producer waits for the slot of an item's own operand.
  auto waits = loop->getBlock()->getOps<AcquireOp>();
  if (!waits.empty() && (*waits.begin())->isBeforeInBlock(loop)) {
    b.setInsertionPoint(loop);
    IRMapping first;
    first.map(loop.getInductionVar(), loop.getLowerBound());
    e.emitIf(e.lt(loop.getLowerBound(), loop.getUpperBound()), [&] { prefetchAll(first); });
    raiseAbove(loop->getPrevNode(), *waits.begin());
  }
  eraseDeadOps(loop->getParentOp());
}
