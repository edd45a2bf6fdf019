// The tile-plan-shared pass: conversions become buffers, and buffers get their swizzles.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedAccess.h"
#include "mla/Support/Emitter.h"

#include "mlir/Dialect/Math/IR/Math.h"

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

void routeThroughBuffer(ConvertLayoutOp convert) {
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

/// Finds the cheapest layout of one buffer.
class SwizzleSearch {
public:
  SwizzleSearch(AllocOp alloc, const Target &target)
      : alloc(alloc), target(target), tile(alloc.getType().getTile()), bits(bitsPerElement(tile)),
        granule(8 * kAccessBytes / bits) {}

  SharedLayout run() {
    if (llvm::any_of(alloc->getUsers(), llvm::IsaPred<CopyAsyncOp>)) {
      tryMasks(copyDestination(target, tile));
      return best;
    }
    // A panel wider than one round of the banks has nothing more to offer.
    unsigned widest = 32 * target.getBankRule(kAccessBytes, false).banks / bits;
    for (unsigned minor = tile.getRank(); minor-- > 0;)
      tryMasks({SmallVector<int64_t, kMaxRank>(tile.getShape()),
                minor,
                static_cast<unsigned>(std::min<int64_t>(tile.getDimSize(minor), widest)),
                {}});
    tryHalfAccesses();
    return best;
  }

private:
  std::vector<AccessPlan> planAccesses(const SharedLayout &shared) const {
    std::vector<AccessPlan> plans;
    for (Operation *user : alloc->getUsers()) {
      if (!isa<ReadOp, WriteOp>(user))
        continue;
      Value value = isa<WriteOp>(user) ? user->getOperand(0) : user->getResult(0);
      plans.push_back(
          planAccess(target, *layoutOf(value.getType()), shared, bits, isa<WriteOp>(user)));
    }
    return plans;
  }

  unsigned cost(ArrayRef<AccessPlan> plans, const SharedLayout &shared,
                unsigned issueCycles = 4) const {
    constexpr unsigned kImpossible = 1 << 24;
    unsigned cycles = 0;
    for (const AccessPlan &plan : plans)
      cycles += plan.runBits < 8
                    ? kImpossible
                    : countCycles(target, plan, shared, bits) + issueCycles * plan.addresses.size();
    return cycles;
  }

  /// Descends by changing the masks of two row bits at a time, which escapes the ties that one
  /// alone runs into. Masks move whole accesses, so the instructions stay the same.
  void tryMasks(SharedLayout shared) {
    std::vector<AccessPlan> plans = planAccesses(shared);
    Coord spread = 0;
    for (const AccessPlan &plan : plans)
      spread |= combine(plan.addresses.lanes, ~0ULL);
    SmallVector<unsigned> rows;
    for (auto [number, bit] : llvm::enumerate(shared.rowBits()))
      if (spread & bit)
        rows.push_back(number);
    shared.masks.assign(rows.empty() ? 0 : rows.back() + 1, 0);

    unsigned cycles = cost(plans, shared);
    for (unsigned before = ~0U; cycles < before;) {
      before = cycles;
      for (auto [i, first] : llvm::enumerate(rows))
        for (unsigned second : ArrayRef(rows).drop_front(i))
          improvePair(plans, shared, first, second, cycles);
    }
    while (!shared.masks.empty() && !shared.masks.back())
      shared.masks.pop_back();
    if (cycles < bestCycles)
      std::tie(best, bestCycles) = {shared, cycles};
  }

  /// Narrow writes by more rows than the banks have room for whole accesses still conflict. One
  /// mask of half an access parts them, but halves the reads. Four waves issue at once, and share
  /// the banks.
  void tryHalfAccesses() {
    auto sharedCost = [&](const SharedLayout &shared) {
      return cost(planAccesses(shared), shared, /*issueCycles=*/1);
    };
    const SharedLayout whole = best;
    for (size_t row = 0; whole.panel >= granule && row < whole.rowBits().size(); ++row) {
      SharedLayout trial = whole;
      trial.masks.resize(std::max(trial.masks.size(), row + 1));
      trial.masks[row] ^= granule / 2;
      // A single cycle is not worth the register for another address.
      if (sharedCost(trial) + 1 < sharedCost(best))
        best = trial;
    }
  }

  void improvePair(ArrayRef<AccessPlan> plans, SharedLayout &shared, unsigned first,
                   unsigned second, unsigned &cycles) const {
    SharedLayout trial = shared;
    for (unsigned x = 0; x < shared.panel; x += granule) {
      for (unsigned y = 0; y < shared.panel; y += granule) {
        trial.masks[first] = x;
        trial.masks[second] = y;
        if (unsigned trialCycles = cost(plans, trial); trialCycles < cycles)
          std::tie(shared, cycles) = {trial, trialCycles};
      }
    }
  }

  AllocOp alloc;
  const Target &target;
  RankedTensorType tile;
  unsigned bits, granule;
  SharedLayout best;
  unsigned bestCycles = ~0U;
};

struct TilePlanShared : impl::TilePlanSharedBase<TilePlanShared> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target || failed(requireLayouts(getOperation(), *target)))
      return signalPassFailure();
    getOperation().walk([](ConvertLayoutOp convert) {
      if (!layoutOf(convert.getType())->sameThreads(*layoutOf(convert.getSource().getType())))
        routeThroughBuffer(convert);
    });
    getOperation().walk([](ArriveOp arrive) {
      ImplicitLocOpBuilder b(arrive.getLoc(), arrive);
      if (!arrive.getBuffer())
        arrive.getBufferMutable().assign(allocate(b, RankedTensorType::get({1}, b.getI32Type())));
    });
    getOperation().walk([&](AllocOp alloc) {
      SharedType type = alloc.getType();
      if (type.getSwizzle())
        return;
      SharedLayout shared = SwizzleSearch(alloc, *target).run();
      auto swizzle = SwizzleAttr::get(&getContext(), shared.minor, shared.panel, shared.masks);
      alloc.getResult().setType(
          SharedType::get(&getContext(), type.getTile(), type.getSlots(), swizzle));
    });
  }
};
} // namespace
} // namespace mlac::tile
