// The tile-plan-shared pass: conversions become buffers, and buffers get their swizzles.

#include "mla/Dialect/Tile/Transforms/LaneExchange.h"
#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedAccess.h"
#include "mla/Dialect/Tile/Transforms/Upgrade.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "SwizzleSearch.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEPLANSHARED
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
Value allocate(ImplicitLocOpBuilder &b, RankedTensorType tile) {
  return AllocOp::create(b, b.getType<SharedType>(tile.dropEncoding(), 1, SwizzleAttr()),
                         IntegerAttr());
}

/// The read follows the last conversion before its first use, so that one barrier serves them all,
/// and any rescale, whose branch would cut it off from the other operands' reads. Away from the
/// dots a barrier costs little, and a buffer that is soon free can be used again.
Operation *placeForRead(ConvertLayoutOp convert) {
  Operation *last = convert;
  if (convert->getBlock()->getOps<DotLike>().empty())
    return last;
  for (Operation *op = convert->getNextNode(); op; op = op->getNextNode()) {
    if (llvm::any_of(convert->getUsers(), [&](Operation *user) { return op->isAncestor(user); }))
      break;
    if (isa<ConvertLayoutOp, RescaleOp>(op))
      last = op;
  }
  return last;
}

/// Whether `op` is in a loop of dots, where cycles count most.
bool isBesideDots(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  return loop && !loop.getOps<DotLike>().empty();
}

void routeThroughBuffer(ConvertLayoutOp convert) {
  if (isBesideDots(convert))
    remarkMissed(convert.getLoc(), "tile-plan-shared", "ConversionInLoop",
                 llvm::formatv("each iteration passes '{0}' through shared memory, since other "
                               "threads need it than hold it",
                               convert.getType().dropEncoding()));
  ImplicitLocOpBuilder b(convert.getLoc(), convert);
  Emitter e(b);
  Type element = convert.getType().getElementType(),
       stored = element.isInteger(1) ? b.getI8Type() : element;
  Value source = e.convert(convert.getSource(), stored);
  Value buffer = allocate(b, cast<RankedTensorType>(source.getType()));
  WriteOp::create(b, source, buffer);
  b.setInsertionPointAfter(placeForRead(convert));
  Value read = ReadOp::create(b, withElement(convert.getType(), stored), buffer, Value());
  convert.replaceAllUsesWith(e.convert(read, element));
  convert.erase();
}

/// The second half of a reduction across waves, if that is what `convert` leads to.
Operation *reductionOf(ConvertLayoutOp convert) {
  Operation *user = convert->hasOneUse() ? *convert->user_begin() : nullptr;
  return isa_and_nonnull<ReduceOp>(user) && user->getBlock() == convert->getBlock() ? user
                                                                                    : nullptr;
}

/// Moves the reduction of `later` up to that of `first`, unless it has to follow something between
/// them. The two then share a barrier, and their buffers are free again sooner.
bool joinReduction(ConvertLayoutOp first, ConvertLayoutOp later) {
  SmallVector<Operation *> ops = sliceOf(later.getResult(), later->getBlock());
  llvm::erase_if(ops, [&](Operation *op) { return op->isBeforeInBlock(first); });
  if (ops.front() == first || !llvm::all_of(ops, isMemoryEffectFree))
    return false;
  for (Operation *op : llvm::reverse(ops))
    op->moveAfter(first);
  reductionOf(later)->moveAfter(later);
  reductionOf(first)->moveAfter(later);
  return true;
}

void joinReductions(Block *block) {
  if (block->getOps<DotOp>().empty())
    return;
  ConvertLayoutOp first;
  for (ConvertLayoutOp convert :
       llvm::filter_to_vector(block->getOps<ConvertLayoutOp>(), reductionOf))
    if (!first || !joinReduction(first, convert))
      first = convert;
}

void readAndExchange(ReadOp read, const Layout &layout) {
  ImplicitLocOpBuilder b(read.getLoc(), read->getNextNode());
  auto convert = ConvertLayoutOp::create(b, read.getType(), read);
  read.getResult().replaceAllUsesExcept(convert, convert);
  read.getResult().setType(withLayout(read.getType(), layout));
}

void swizzle(AllocOp alloc, const Target &target) {
  auto [shared, exchanged] = planBuffer(alloc, target);
  SharedType type = alloc.getType();
  auto swizzle =
      SwizzleAttr::get(type.getContext(), shared.minor, shared.panel, shared.masks, shared.order);
  alloc.getResult().setType(
      SharedType::get(type.getContext(), type.getTile(), type.getSlots(), swizzle));
  for (auto &[read, layout] : exchanged)
    readAndExchange(read, layout);
}

void remarkOnConflicts(Operation *access, const Target &target) {
  auto write = dyn_cast<WriteOp>(access);
  SharedType buffer =
      write ? write.getBuffer().getType() : cast<ReadOp>(access).getBuffer().getType();
  Type tile = write ? write.getValue().getType() : access->getResult(0).getType();
  SharedLayout shared = sharedLayoutOf(buffer);
  unsigned bits = bitsPerElement(tile);
  AccessPlan plan = planAccess(target, *layoutOf(tile), shared, bits, write != nullptr);
  if (plan.runBits < 8)
    return;
  if (unsigned ways = countCycles(target, plan, shared, bits) / countLeastCycles(target, plan);
      ways > 1)
    remarkMissed(
        access->getLoc(), "tile-plan-shared", "BankConflicts",
        llvm::formatv("a {0} of '{1}' has {2}-way bank conflicts under its buffer's swizzle",
                      write ? "write" : "read", buffer.getTile(), ways));
}

struct TilePlanShared : impl::TilePlanSharedBase<TilePlanShared> {
  void runOnOperation() override {
    getOperation().walk(upgradeLeadLayouts);
    const Target *target = getTarget(getOperation());
    if (!target || failed(requireLayouts(getOperation(), *target)))
      return signalPassFailure();
    getOperation().walk(joinReductions);
    getOperation().walk([&](ConvertLayoutOp convert) {
      if (!layoutOf(convert.getType())->sameThreads(*layoutOf(convert.getSource().getType())) &&
          !findExchange(convert, *target))
        routeThroughBuffer(convert);
    });
    getOperation().walk([](ArriveOp arrive) {
      ImplicitLocOpBuilder b(arrive.getLoc(), arrive);
      if (!arrive.getBuffer())
        arrive.getBufferMutable().assign(allocate(b, RankedTensorType::get({1}, b.getI32Type())));
    });
    getOperation().walk([&](AllocOp alloc) {
      if (!alloc.getType().getSwizzle())
        swizzle(alloc, *target);
    });
    getOperation().walk([&](AllocOp alloc) {
      for (Operation *user : alloc->getUsers())
        if (isa<ReadOp, WriteOp>(user) && isBesideDots(user))
          remarkOnConflicts(user, *target);
    });
  }
};
} // namespace
} // namespace mlac::tile
