#include "Prefetch.h"

#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlac;
using namespace mlac::tile;

/// Whether the address of `load` follows from the induction variable alone.
static bool isKnownAhead(LoadOp load, scf::ForOp loop) {
  SmallVector<Operation *> ops = sliceOf(load.getResult(), loop.getBody());
  return llvm::all_of(ops, [&](Operation *op) {
    return (isa<LoadOp, memref::LoadOp>(op) ? !mayChange(op->getOperand(0))
                                            : isMemoryEffectFree(op)) &&
           !op->getNumRegions() && llvm::none_of(op->getOperands(), [&](Value value) {
             return llvm::is_contained(loop.getRegionIterArgs(), value);
           });
  });
}

/// Such a load takes a few bytes of many lines at once, so asking twice costs more than the wait.
static bool isTransposed(LoadOp load) {
  return llvm::any_of(load->getUsers(), [](Operation *user) {
    auto write = dyn_cast<WriteOp>(user);
    return write && write.getBuffer().getType().isTransposed();
  });
}

void tile::prefetchForProducer(scf::ForOp loop) {
  SmallVector<LoadOp> loads = llvm::filter_to_vector(loop.getOps<LoadOp>(), [&](LoadOp load) {
    return load.getType().getRank() > 1 && !isTransposed(load) && isKnownAhead(load, loop);
  });
  if (loads.empty() || loop.getOps<PublishOp>().empty() || !loop.getOps<DotOp>().empty() ||
      !loop.getOps<PrefetchOp>().empty())
    return;
  ImplicitLocOpBuilder b(loop.getLoc(), loads.back()->getNextNode());
  Emitter e(b);
  // The last iteration names its own rows again, so no address needs a mask.
  Value now = loop.getInductionVar(), next = e.add(now, loop.getStep());
  IRMapping mapping;
  mapping.map(now, e.select(e.lt(next, loop.getUpperBound()), next, now));
  for (LoadOp load : loads) {
    auto later =
        cloneSlice(b, load.getResult(), loop.getBody(), mapping).front().getDefiningOp<LoadOp>();
    PrefetchOp::create(b, later.getMemref(), later.getIndices(), later.getMask(), later.getRows(),
                       later.getType(), later.getColumns(), later.getAlong());
  }
  eraseDeadOps(loop);
}
