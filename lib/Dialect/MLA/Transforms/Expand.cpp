// The mla-expand pass: settles the target and each op's schedule, then expands the op.

#include "mla/Dialect/MLA/Transforms/Passes.h"
#include "mla/Support/Remarks.h"

#include "Describe.h"
#include "Expand.h"
#include "TuningTable.h"
#include "Work.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlac::mla {
#define GEN_PASS_DEF_MLAEXPAND
#include "mla/Dialect/MLA/Transforms/Passes.h.inc"

namespace {
void rewriteDecode(DecodeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto attention = AttentionOp::create(
      b, op.getQ(), op.getIndptr(), op.getKeys(), op.getKeys(), op.getSmScale(), op.getOut(),
      op.getLse(), op.getQRope(), op.getQScale(), op.getSinks(), Value(), Value(), IntegerAttr(),
      op.getPrecision(), b.getI32IntegerAttr(static_cast<int32_t>(op.getMaxQLen())), op.getCausal(),
      op.getWindowAttr(), IntegerAttr(), op.getChunkAttr(), op.getScheduleAttr(), Padded::none,
      /*keys_only=*/false, /*base2=*/false, Value(), Value(), IntegerAttr(), IntegerAttr(), Value(),
      /*prefill=*/false);
  attention.getScore().takeBody(op.getScore());
  op.erase();
}

/// Reports every choice of a grid, with the dialect's defaults. mla-tune reads this.
auto reportSchedule(Operation *op, tile::ScheduleAttr schedule) {
  auto function = op->getParentOfType<FunctionOpInterface>();
  auto report = remark::analysis(op->getLoc(), remark::RemarkOpts::name("Schedule")
                                                   .category("mla-expand")
                                                   .function(function ? function.getName() : ""));
  if (report) {
    std::string text = llvm::formatv("{0}", schedule.withDefaults(tile::getSchedule(op)));
    report << remark::metric("Schedule", StringRef(text).split('<').second.drop_back().str());
  }
  return report;
}

/// Either schedule may be null. `Queries` is the count that a request is expected to have, or that
/// parts short from long; 0 stands for as many as it has keys. `matches` are those of short and of
/// long requests.
void reportSchedules(AttentionOp op, tile::ScheduleAttr schedule, tile::ScheduleAttr longSchedule,
                     std::array<llvm::json::Object, 2> matches) {
  bool both = schedule && longSchedule;
  int64_t queries = both ? mostShortQueries(op, schedule) : shapedQueries(op).value_or(0);
  for (bool isLong : {false, true})
    if (tile::ScheduleAttr own = isLong ? longSchedule : schedule)
      if (auto report = reportSchedule(op, own))
        report << remark::metric(
                      "Match",
                      llvm::formatv("{0}", llvm::json::Value(std::move(matches[isLong]))).str())
               << remark::metric("Requests", std::string(!both    ? "all"
                                                         : isLong ? "long"
                                                                  : "short"))
               << remark::metric("Queries", queries);
}

/// The ops around attention have no choices worth tuning.
void expandServingOp(Operation *op) {
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    expandQuantize(quantize);
  else if (auto blocks = dyn_cast<QuantizeBlocksOp>(op))
    expandQuantizeBlocks(blocks);
  else if (auto append = dyn_cast<AppendOp>(op))
    expandAppend(append);
  else if (auto both = dyn_cast<AppendKVOp>(op))
    expandAppendKV(both);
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

    module.walk([&](tile::GridOp grid) {
      grid.setScheduleAttr(forced.withDefaults(grid.getSchedule()));
      reportSchedule(grid, grid.getSchedule());
    });
    module.walk(expandServingOp);
    module.walk(rewriteDecode);
    WalkResult result = module.walk([&](AttentionOp op) -> WalkResult {
      Type fp4 = Float4E2M1FNType::get(&getContext());
      if (op.getPrecision() == tile::Precision::fp4 && !chip->findAtom(fp4, fp4, 0))
        return emitError(op.getLoc())
               << "precision fp4 needs fp4 arithmetic, which " << chip->name << " lacks";
      std::array<llvm::json::Object, 2> matches;
      auto choose = [&](bool isLong) {
        tile::ScheduleAttr chosen = forced.withDefaults(op.getScheduleAttr());
        const llvm::json::Object &kernel = matches[isLong] = describe(op, isLong, *chip, chosen);
        // Any choice that the user has made was made for the usual rows.
        auto none = tile::ScheduleAttr::forRows(&getContext(), 0, 0);
        if (unsigned more = builtIn->complete(none, kernel).getRows();
            more && given->complete(chosen, kernel) == none)
          matches[isLong]["rows"] = more;
        int64_t rows = *kernel.getInteger("rows");
        chosen = chosen.withDefaults(tile::ScheduleAttr::forRows(&getContext(), rows, 0));
        chosen = given->complete(chosen, kernel);
        chosen = chosen.getTile() ? builtIn->complete(chosen, kernel)
                                  : fitTile(op, builtIn->complete(chosen, kernel), *chip);
        bool manyBlocks = op.getPackedHeads() * shapedQueries(op).value_or(1) > rows;
        bool readAgain = isLong || (manyBlocks && !hasAdjacentGangs(chosen, op.getKeys()));
        return readAgain ? chosen.withDefaults(parseSchedule("reuse = 2", loc)) : chosen;
      };
      bool hasLong = !shapedQueries(op),
           hasShort = !hasLong || !(op.getPrefill() || op.getBlockMask());
      tile::ScheduleAttr forShort = hasShort ? choose(false) : nullptr,
                         forLong = hasLong ? choose(true) : nullptr;
      reportSchedules(op, forShort, forLong, std::move(matches));
      if (hasTwoLoops(op))
        remarkMissed(op.getLoc(), "mla-expand", "TwoLoops",
                     "the extra cache gets a loop of its own, so the pipeline drains between the "
                     "two; they share one only with like rows and no score region");
      expandAttention(op, forShort, forLong);
      op.erase();
      return success();
    });
    return failure(result.wasInterrupted());
  }
};
} // namespace
} // namespace mlac::mla
