// What about an attention op decides its schedule.

#include "Describe.h"

#include "mla/Support/Remarks.h"

#include "TuningTable.h"
#include "Work.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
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

/// Whether the score region has an op that `matches` and depends on one of its arguments.
bool hasDependent(AttentionOp op, unsigned argument, function_ref<bool(Operation *)> matches) {
  llvm::SetVector<Operation *> dependents;
  getForwardSlice(op.getScore().getArgument(argument), &dependents);
  return llvm::any_of(dependents, matches);
}

bool hasSmallPages(AttentionOp op) {
  constexpr int64_t kUsualTile = 64;
  return !isa<RaggedOp, SparseOp>(op.getView()) &&
         getCacheOf(op.getKeys()).getPageSize() % kUsualTile;
}

bool roundsWeightsToFp8(AttentionOp op, const Target &target) {
  CacheOp values = getCacheOf(op.getValues());
  return op.getPrecision() != tile::Precision::accurate && !op.isLatent() && values.hasOneScale() &&
         target.isOwnFp8(values.getRowFormat().getPlainType());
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
} // namespace

std::optional<int64_t> mla::shapedQueries(AttentionOp op) {
  int64_t hint = op.getIndptr() ? op.getMaxQLen().value_or(INT32_MAX) : 1;
  return hint <= kMaxShapedQueries ? std::optional(hint) : std::nullopt;
}

int64_t mla::mostShortQueries(AttentionOp op, tile::ScheduleAttr schedule) {
  return std::max<int64_t>(schedule.getRows() / op.getGroup(), 1);
}

bool mla::hasTwoLoops(AttentionOp op) {
  return op.getExtra() &&
         !(EitherOp::canChoose(op.getKeys(), op.getExtra()) && op.getScore().empty());
}

llvm::json::Object mla::describe(AttentionOp op, bool isLong, const Target &target,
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
                        tile::swapsOperands(chosen, &target) ? 0 : chosen.getMma()),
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
                            {"small_pages", hasSmallPages(op)},
                            {"two_loops", hasTwoLoops(op)},
                            {"sparse", isa<SparseOp>(op.getView())},
                            {"narrow_q", op.getQScale() != nullptr},
                            {"narrow_p", roundsWeightsToFp8(op, target)},
                            {"scored", !op.getScore().empty()},
                            {"score_kind", classifyScore(op)},
                            {"key_loads", loadsByKey(op)},
                            {"block_mask", op.getBlockMask() != nullptr},
                            {"score", digestScore(op.getScore())}};
}
