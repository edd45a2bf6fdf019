// The mla-split-kv pass: each grid of work becomes a persistent one.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/Transforms/Passes.h"
#include "mla/Support/Remarks.h"

#include "Work.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::mla {
#define GEN_PASS_DEF_MLASPLITKV
#include "mla/Dialect/MLA/Transforms/Passes.h.inc"

namespace {
/// The padding that comes just before a grid, with only arithmetic between them.
PadOp padBefore(tile::GridOp grid) {
  Operation *op = grid->getPrevNode();
  while (op && isMemoryEffectFree(op))
    op = op->getPrevNode();
  return dyn_cast_or_null<PadOp>(op);
}

void shareOut(Work work) {
  PadOp pad = padBefore(work.grid);
  if (work.op.getGang())
    emitStreamK(work, pad);
  else
    emitDealing(work, pad);
  if (pad)
    pad.erase();
  work.grid.erase();
}

struct MLASplitKV : impl::MLASplitKVBase<MLASplitKV> {
  void runOnOperation() override {
    SmallVector<tile::GridOp> grids;
    getOperation().walk([&](tile::GridOp grid) { grids.push_back(grid); });
    for (tile::GridOp grid : grids)
      if (std::optional<Work> work = Work::match(grid))
        shareOut(*work);
      else if (!grid.getOps<WorkOp>().empty())
        remarkMissed(grid.getLoc(), getArgument(), "NotSplit",
                     "each request stays with one workgroup, since its work is more than attending "
                     "once from 'mla.init' to 'mla.finalize'");
  }
};
} // namespace
} // namespace mlac::mla
