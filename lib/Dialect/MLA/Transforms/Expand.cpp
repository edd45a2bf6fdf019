// The mla-expand pass: settles the target and each op's schedule, then expands the op.

#include "mla/Dialect/MLA/Transforms/Passes.h"

#include "Expand.h"
#include "TuningTable.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::mla {
#define GEN_PASS_DEF_MLAEXPAND
#include "mla/Dialect/MLA/Transforms/Passes.h.inc"

namespace {
/// What a tuning table can match on.
llvm::json::Object describe(DecodeOp op, const Target &target, tile::ScheduleAttr chosen) {
  constexpr int64_t kFewestRows = 16, kMostRows = 64;
  int64_t rows = llvm::PowerOf2Ceil(op.getHeads() * op.getMaxQLen());
  return llvm::json::Object{
      {"target", target.name},
      {"format", stringifyFormat(getCacheOf(op.getKeys()).getFormat())},
      {"precision", stringifyPrecision(op.getPrecision())},
      {"rows", chosen.getRows() ? chosen.getRows()
                                : std::clamp<int64_t>(std::max<int64_t>(rows, chosen.getMma()),
                                                      kFewestRows, kMostRows)},
      {"gathered", !isa<RaggedOp>(op.getView())}};
}

/// The ops around decode have no choices worth tuning.
void expandServingOp(Operation *op) {
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    expandQuantize(quantize);
  else if (auto append = dyn_cast<AppendOp>(op))
    expandAppend(append);
  else if (auto merge = dyn_cast<MergeResultsOp>(op))
    expandMergeResults(merge);
  else
    return;
  op->erase();
}

struct MLAExpand : impl::MLAExpandBase<MLAExpand> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(run()))
      signalPassFailure();
  }

  LogicalResult run() {
    ModuleOp module = getOperation();
    Location loc = module.getLoc();
    if (!target.empty()) {
      auto named = module->getAttrOfType<StringAttr>(tile::kTargetAttr);
      if (named && named != target)
        return emitError(loc) << "target is " << target << ", but the module is for "
                              << named.getValue();
      module->setAttr(tile::kTargetAttr, StringAttr::get(&getContext(), target));
    }
    const Target *chip = tile::getTarget(module);
    tile::ScheduleAttr forced = parseSchedule(schedule, loc);
    FailureOr<TuningTable> given = table.empty() ? TuningTable() : TuningTable::read(table, loc);
    FailureOr<TuningTable> builtIn = TuningTable::builtIn(loc);
    if (!chip || !forced || failed(given) || failed(builtIn))
      return failure();

    module.walk(
        [&](tile::GridOp grid) { grid.setScheduleAttr(forced.withDefaults(grid.getSchedule())); });
    module.walk(expandServingOp);
    WalkResult result = module.walk([&](DecodeOp op) -> WalkResult {
      Type fp4 = Float4E2M1FNType::get(&getContext());
      if (op.getPrecision() == tile::Precision::fp4 && !chip->findAtom(fp4, fp4, 0))
        return emitError(op.getLoc())
               << "precision fp4 needs fp4 arithmetic, which " << chip->name << " lacks";
      tile::ScheduleAttr chosen = forced.withDefaults(op.getScheduleAttr());
      llvm::json::Object kernel = describe(op, *chip, chosen);
      chosen = chosen.withDefaults(
          parseSchedule("rows = " + std::to_string(*kernel.getInteger("rows")), loc));
      expandDecode(op, builtIn->complete(given->complete(chosen, kernel), kernel));
      op.erase();
      return success();
    });
    return failure(result.wasInterrupted());
  }
};
} // namespace
} // namespace mlac::mla
