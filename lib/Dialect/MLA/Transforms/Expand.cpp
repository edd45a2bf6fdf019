// The mla-expand pass: settles the target and each op's schedule, then expands the op.

#include "mla/Dialect/MLA/Transforms/Passes.h"
#include "mla/Support/Remarks.h"

#include "Expand.h"
#include "TuningTable.h"
#include "Work.h"

#include "mlir/Analysis/SliceAnalysis.h"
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

/// The query tokens a request for which one grid is to be shaped, if the op asks for that.
std::optional<int64_t> shapedQueries(AttentionOp op) {
  int64_t hint = op.getIndptr() ? op.getMaxQLen().value_or(INT32_MAX) : 1;
  return hint <= kMaxShapedQueries ? std::optional(hint) : std::nullopt;
}

/// The most rows take twice the waves. Those leave no registers for a score region, and are too
/// many to share the copy of a narrow part of a head. Sums and queries must leave over half of the
/// registers.
bool suitsMostRows(AttentionOp op, const Target &target) {
  constexpr int64_t kNarrowestPart = 64;
  int64_t keys = getCacheOf(op.getKeys()).getWidth(), values = op.getOut().getType().getDimSize(2);
  return op.getScore().empty() && !op.getBlockMask() && keys % kNarrowestPart == 0 &&
         values % kNarrowestPart == 0 && target.mostRows * (2 * values + keys) < target.registers;
}

/// Where caches differ, the widest decides what fits.
FormatName findKind(AttentionOp op) {
  FormatAttr widest = getCacheOf(op.getKeys()).getRowFormat();
  auto bitsOf = [](FormatAttr format) { return 8 * format.getRowBytes() / format.getWidth(); };
  for (Value view : {Value(op.getValues()), Value(op.getExtra())})
    if (view && bitsOf(getCacheOf(view).getRowFormat()) > bitsOf(widest))
      widest = getCacheOf(view).getRowFormat();
  return widest.getKind();
}

/// Whether the extra cache needs a loop of its own.
bool hasTwoLoops(AttentionOp op) {
  return op.getExtra() &&
         !(EitherOp::canChoose(op.getKeys(), op.getExtra()) && op.getScore().empty());
}

/// The most tokens in a tile, if each slot of a ring holds one as it is stored.
int64_t countTokensInRings(ArrayRef<CacheOp> caches, tile::ScheduleAttr schedule, int64_t room) {
  int64_t bytes = 0;
  for (CacheOp cache : caches)
    for (const Segment &segment : cache.getRowFormat().getSegments())
      bytes += segment.values.bytesOf(segment.values.count);
  return room / schedule.getDepth() / bytes;
}

/// Whether each run of a row's channels starts and ends on a whole access.
bool hasAlignedRuns(CacheOp cache) {
  FormatAttr format = cache.getRowFormat();
  int64_t bytes =
      format.getTailBytes() ? format.getRowBytes() : tile::rowAlignment(cache.getPool().getType());
  for (const Segment &segment : format.getSegments())
    bytes |= segment.values.offset | segment.values.getEnd();
  return bytes % kAccessBytes == 0;
}

/// The most tokens in a tile that waits in registers, and is widened there unless an instruction
/// takes it as it is. Keys and values follow each other through shared memory. If no waves share
/// rows and lanes can load their own keys, only the values do, piece by piece.
int64_t countTokensInRegisters(AttentionOp op, ArrayRef<CacheOp> caches,
                               tile::ScheduleAttr schedule, int64_t room, const Target &target) {
  int64_t all = 0, widest = 0, forSlots = target.sharedBytes / schedule.getOccupancy();
  for (CacheOp cache : caches) {
    // Scales that several runs share change their layout beside the slots.
    for (const Segment &segment : cache.getRowFormat().getSegments())
      if (segment.scales.type && !llvm::isPowerOf2_64(segment.values.count))
        forSlots = room;
    bool staysNarrow = target.isOwnFp8(cache.getRowFormat().getPlainType()) &&
                       cache.hasOneScale() && !op.getExtra() &&
                       op.getPrecision() != tile::Precision::accurate;
    int64_t bytes = staysNarrow ? 1 : 2, channels = cache.getWidth();
    all += bytes * channels;
    if (schedule.getRowWaves() == 1 && schedule.getPiece() && hasAlignedRuns(cache))
      channels = std::min<int64_t>(channels, schedule.getPiece());
    widest = std::max(widest, bytes * channels);
  }
  // The tile may fill a sixth of the registers.
  int64_t registerBytes = sizeof(uint32_t) * target.registers / schedule.getOccupancy() / 6;
  // At a depth above 2, there are two slots for all of it.
  int64_t inSlots = forSlots / (2 * all);
  return std::min({room / widest, registerBytes / all, schedule.getDepth() > 2 ? inSlots : room});
}

/// A table knows only the kind of a format, so its tile is halved until it fits. Roles choose the
/// depth of their own.
tile::ScheduleAttr fitTile(AttentionOp op, tile::ScheduleAttr schedule, const Target &target) {
  constexpr int64_t kBesideTiles = 10 * 1024;
  bool inRings = !tile::copiesThroughRegisters(schedule, &target);
  SmallVector<CacheOp> caches = {getCacheOf(op.getKeys())};
  if (op.getValues() != op.getKeys() || (hasTwoLoops(op) && inRings))
    caches.push_back(getCacheOf(op.getExtra() ? op.getExtra() : op.getValues()));
  tile::ScheduleAttr full = schedule.withDefaults(tile::getSchedule(op));
  int64_t tokens = full.getTile(), room = target.sharedBytes / full.getOccupancy() - kBesideTiles;
  // The sums may change their layout between the loops.
  if (hasTwoLoops(op))
    room -= room / 4;
  int64_t most = inRings ? countTokensInRings(caches, full, room)
                         : countTokensInRegisters(op, caches, full, room, target);
  if (hasTwoLoops(op) && !inRings)
    most =
        std::min(most, countTokensInRegisters(op, getCacheOf(op.getExtra()), full, room, target));
  while (full.getRoles() < 2 && tokens > std::min(full.getMma(), 32U) && tokens > most)
    tokens /= 2;
  if (tokens == full.getTile())
    return schedule;
  remarkMissed(op.getLoc(), "mla-expand", "SmallerTile",
               llvm::formatv("the tile has {0} tokens and not {1}, since only {2} fit in {3}",
                             tokens, full.getTile(), most,
                             inRings ? "a slot of shared memory" : "registers and shared memory"));
  return parseSchedule("tile = " + std::to_string(tokens), op.getLoc()).withDefaults(schedule);
}

/// Whether the score region has an op that `matches` and depends on one of its arguments.
bool hasDependent(AttentionOp op, unsigned argument, function_ref<bool(Operation *)> matches) {
  llvm::SetVector<Operation *> dependents;
  getForwardSlice(op.getScore().getArgument(argument), &dependents);
  return llvm::any_of(dependents, matches);
}

constexpr unsigned kScoreArgument = 0, kKeyArgument = 5;

StringRef classifyScore(AttentionOp op) {
  if (!op.changesScores())
    return op.getScore().empty() ? "none" : "mask";
  auto isCostly = [](Operation *inner) {
    return isa<math::MathDialect>(inner->getDialect()) &&
           !isa<math::FmaOp, math::AbsFOp, math::AbsIOp>(inner);
  };
  return hasDependent(op, kScoreArgument, isCostly) || hasDependent(op, kKeyArgument, isCostly)
             ? "nonlinear"
             : "linear";
}

bool loadsByKey(AttentionOp op) {
  return !op.getScore().empty() &&
         hasDependent(op, kKeyArgument, llvm::IsaPred<GatherOp, memref::LoadOp>);
}

/// What a tuning table can match on.
llvm::json::Object describe(AttentionOp op, bool isLong, const Target &target,
                            tile::ScheduleAttr chosen) {
  constexpr int64_t kFewestRows = 16, kPrefillRows = 128, kLeastHeadDim = 64;
  CacheOp keys = getCacheOf(op.getKeys());
  int64_t latent = op.getOut().getType().getDimSize(2);
  int64_t headDim = llvm::PowerOf2Ceil(
      op.isLatent() ? latent : std::max({keys.getWidth(), latent, kLeastHeadDim}));
  // The sums of a wider head would not fit. Roles, which the most rows need, have only one loop.
  bool takesFewer = headDim > kMaxHeadDim || (hasTwoLoops(op) && target.specialization);
  int64_t mostShaped = takesFewer ? kMostShapedRows / 2 : kMostShapedRows;
  int64_t rows = std::clamp<int64_t>(
      std::max<int64_t>(llvm::PowerOf2Ceil(op.getPackedHeads() * shapedQueries(op).value_or(1)),
                        chosen.getMma()),
      kFewestRows, mostShaped);
  if (isLong)
    rows = op.isLatent() || headDim == kMaxHeadDim ? mostShaped : kPrefillRows;
  if (rows == kPrefillRows && suitsMostRows(op, target))
    rows = target.mostRows;
  else if (rows == kPrefillRows && rows < target.mostRows && !chosen.getRows())
    remarkMissed(
        op.getLoc(), "mla-expand", "FewerRows",
        llvm::formatv("long requests get {0} rows and not {1}, which need D and Dv that are "
                      "small multiples of 64, and no score region or block mask",
                      rows, target.mostRows));
  return llvm::json::Object{{"target", target.name},
                            {"op", op.isLatent() ? "decode"
                                   : isLong      ? "prefill"
                                                 : "attention"},
                            {"format", stringifyFormatName(findKind(op))},
                            {"precision", stringifyPrecision(op.getPrecision())},
                            {"rows", chosen.getRows() ? chosen.getRows() : rows},
                            {"head_dim", headDim},
                            {"v_dim", llvm::PowerOf2Ceil(std::max(latent, kLeastHeadDim))},
                            {"gathered", !isa<RaggedOp>(op.getView())},
                            {"sparse", isa<SparseOp>(op.getView())},
                            {"narrow_q", op.getQScale() != nullptr},
                            {"scored", !op.getScore().empty()},
                            {"score_kind", classifyScore(op)},
                            {"key_loads", loadsByKey(op)},
                            {"block_mask", op.getBlockMask() != nullptr},
                            {"score", digestScore(op.getScore())}};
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
/// parts short from long; 0 stands for as many as it has keys.
void reportSchedules(AttentionOp op, tile::ScheduleAttr schedule, tile::ScheduleAttr longSchedule,
                     function_ref<llvm::json::Object(bool)> matchOf) {
  bool both = schedule && longSchedule;
  int64_t queries = both ? std::max<int64_t>(schedule.getRows() / op.getGroup(), 1)
                         : shapedQueries(op).value_or(0);
  for (bool isLong : {false, true})
    if (tile::ScheduleAttr own = isLong ? longSchedule : schedule)
      if (auto report = reportSchedule(op, own))
        report << remark::metric("Match",
                                 llvm::formatv("{0}", llvm::json::Value(matchOf(isLong))).str())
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
        int64_t rows = *kernel.getInteger("rows");
        chosen = chosen.withDefaults(tile::ScheduleAttr::forRows(&getContext(), rows, 0));
        chosen = given->complete(chosen, kernel);
        chosen = chosen.getTile() ? builtIn->complete(chosen, kernel)
                                  : fitTile(op, builtIn->complete(chosen, kernel), *chip);
        bool manyBlocks = isLong || op.getPackedHeads() * shapedQueries(op).value_or(1) > rows;
        return manyBlocks ? chosen.withDefaults(parseSchedule("reuse = 2", loc)) : chosen;
      };
      bool hasLong = !shapedQueries(op),
           hasShort = !hasLong || !(op.getPrefill() || op.getBlockMask());
      tile::ScheduleAttr forShort = hasShort ? choose(false) : nullptr,
                         forLong = hasLong ? choose(true) : nullptr;
      reportSchedules(op, forShort, forLong, [&](bool isLong) { return matches[isLong]; });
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
