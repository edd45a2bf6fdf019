#include "Prefetch.h"

#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlac;
using namespace mlac::tile;

/// Whether `address` follows from the induction variable alone.
static bool isKnownAhead(ValueRange address, scf::ForOp loop) {
  return llvm::none_of(
             address,
             [&](Value value) { return llvm::is_contained(loop.getRegionIterArgs(), value); }) &&
         llvm::all_of(sliceOf(address, loop.getBody()), [&](Operation *op) {
           return (isa<LoadOp, memref::LoadOp>(op) ? !mayChange(op->getOperand(0))
                                                   : isMemoryEffectFree(op)) &&
                  !op->getNumRegions() && llvm::none_of(op->getOperands(), [&](Value value) {
                    return llvm::is_contained(loop.getRegionIterArgs(), value);
                  });
         });
}

static SmallVector<Value> addressOf(GlobalAccess access) {
  SmallVector<Value> address(access.getIndices());
  address.append({access.getMemref(), access.getMask(), access.getRows()});
  llvm::erase(address, Value());
  return address;
}

/// Prefetches, at the builder's place, what `accesses` will read `distance` iterations later.
static void prefetch(ImplicitLocOpBuilder &b, ArrayRef<GlobalAccess> accesses, scf::ForOp loop,
                     unsigned distance) {
  Emitter e(b);
  // The last iterations name their own rows again, so that every address is valid.
  Value now = loop.getInductionVar(), later = e.add(now, e.mul(loop.getStep(), distance));
  Value exists = e.lt(later, loop.getUpperBound());
  IRMapping mapping;
  mapping.map(now, e.select(exists, later, now));
  for (GlobalAccess access : accesses) {
    SmallVector<Value> indices = cloneSlice(b, addressOf(access), loop.getBody(), mapping);
    indices.truncate(access.getIndices().size());
    Value mask = mapping.lookupOrDefault(access.getMask());
    PrefetchOp::create(b, mapping.lookupOrDefault(Value(access.getMemref())), indices,
                       isa<CopyTensorOp>(access) ? e.both(mask, exists) : mask,
                       mapping.lookupOrDefault(access.getRows()), access.getTileType(),
                       access.getAlong());
  }
}

template <typename Op>
static SmallVector<GlobalAccess> findKnownAhead(scf::ForOp loop) {
  SmallVector<GlobalAccess> found;
  for (Op op : loop.getOps<Op>())
    if (op.getTileType().getRank() > 1 && isKnownAhead(addressOf(op), loop))
      found.push_back(op);
  return found;
}

void tile::prefetchForProducer(scf::ForOp loop) {
  if (loop.getOps<PublishOp>().empty() || !loop.getOps<DotOp>().empty() ||
      !loop.getOps<PrefetchOp>().empty())
    return;
  ImplicitLocOpBuilder b(loop.getLoc(), loop.getBody()->getTerminator());
  if (unsigned distance = getSchedule(loop).getPrefetch() - 1)
    prefetch(b, findKnownAhead<CopyTensorOp>(loop), loop, distance);
  if (SmallVector<GlobalAccess> loads = findKnownAhead<LoadOp>(loop); !loads.empty()) {
    b.setInsertionPointAfter(loads.back());
    prefetch(b, loads, loop, 1);
  }
  eraseDeadOps(loop);
}
