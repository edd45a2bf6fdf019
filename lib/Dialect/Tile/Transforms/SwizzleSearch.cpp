#include "SwizzleSearch.h"

#include "mla/Dialect/Tile/Transforms/LaneExchange.h"
#include "mla/Dialect/Tile/Transforms/SharedAccess.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlac;
using namespace mlac::tile;

namespace {
constexpr unsigned kImpossible = 1 << 24, kIssueCycles = 4;

struct Access {
  Operation *op;
  Layout layout;
  /// The instructions that turn `layout` into the one that the op was given.
  unsigned exchangeCost = 0;
};

class SwizzleSearch {
public:
  SwizzleSearch(AllocOp alloc, const Target &target)
      : target(target), tile(alloc.getType().getTile()), bits(bitsPerElement(tile)),
        granule(8 * kAccessBytes / bits),
        copied(llvm::any_of(alloc->getUsers(), llvm::IsaPred<CopyAsyncOp>)) {
    for (Operation *user : alloc->getUsers())
      if (isa<ReadOp, WriteOp>(user))
        accesses.push_back({user, *layoutOf(isa<WriteOp>(user) ? user->getOperand(0).getType()
                                                               : user->getResult(0).getType())});
  }

  BufferPlan run() {
    if (copied) {
      best = withBestMasks(copyDestination(target, tile));
      for (size_t number = 0; number < accesses.size(); ++number)
        tryExchanges(number);
    } else {
      tryAxes();
      tryHalfAccesses();
    }
    BufferPlan plan{best, {}};
    for (const Access &access : accesses)
      if (access.exchangeCost)
        plan.exchanged.emplace_back(cast<ReadOp>(access.op), access.layout);
    return plan;
  }

private:
  std::vector<AccessPlan> planAccesses(const SharedLayout &shared) const {
    std::vector<AccessPlan> plans;
    for (const Access &access : accesses)
      plans.push_back(planAccess(target, access.layout, shared, bits, isa<WriteOp>(access.op)));
    return plans;
  }

  unsigned cost(ArrayRef<AccessPlan> plans, const SharedLayout &shared,
                unsigned issueCycles = kIssueCycles) const {
    unsigned cycles = 0;
    for (const AccessPlan &plan : plans)
      cycles += plan.runBits < 8
                    ? kImpossible
                    : countCycles(target, plan, shared, bits) + issueCycles * plan.addresses.size();
    return cycles;
  }

  /// No masks give a lower `cost`.
  unsigned leastCost(ArrayRef<AccessPlan> plans) const {
    unsigned cycles = 0;
    for (const AccessPlan &plan : plans)
      cycles += plan.runBits < 8
                    ? kImpossible
                    : countLeastCycles(target, plan) + kIssueCycles * plan.addresses.size();
    return cycles;
  }

  /// The cost to a compute unit, whose four waves issue at once but share the banks.
  unsigned sharedCost(const SharedLayout &shared) const {
    unsigned cycles = cost(planAccesses(shared), shared, /*issueCycles=*/1);
    for (const Access &access : accesses)
      cycles += access.exchangeCost;
    return cycles;
  }

  /// Descends by changing the masks of two row bits at a time, which escapes the ties that one
  /// alone runs into. Masks move whole accesses, so the instructions stay the same.
  SharedLayout withBestMasks(SharedLayout shared) const {
    std::vector<AccessPlan> plans = planAccesses(shared);
    Coord spread = 0;
    for (const AccessPlan &plan : plans)
      spread |= combine(plan.addresses.lanes, ~0ULL);
    SmallVector<unsigned> rows;
    for (auto [number, bit] : llvm::enumerate(shared.rowBits()))
      if (spread & bit)
        rows.push_back(number);
    shared.masks.assign(rows.empty() ? 0 : rows.back() + 1, 0);

    unsigned cycles = cost(plans, shared), least = leastCost(plans);
    for (unsigned before = ~0U; cycles < before;) {
      before = cycles;
      for (auto [i, first] : llvm::enumerate(rows))
        for (unsigned second : ArrayRef(rows).drop_front(i))
          if (cycles > least)
            improvePair(plans, shared, first, second, cycles);
    }
    while (!shared.masks.empty() && !shared.masks.back())
      shared.masks.pop_back();
    return shared;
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

  /// Any axis may run along memory. A panel wider than one round of the banks has nothing more to
  /// offer.
  void tryAxes() {
    int64_t widest = 32 * target.getBankRule(kAccessBytes, false).banks / bits;
    unsigned fewest = ~0U;
    for (unsigned minor = tile.getRank(); minor-- > 0;) {
      auto panel = static_cast<unsigned>(std::min(tile.getDimSize(minor), widest));
      SharedLayout plain{SmallVector<int64_t, kMaxRank>(tile.getShape()), minor, panel, {}};
      if (leastCost(planAccesses(plain)) >= fewest)
        continue;
      SharedLayout trial = withBestMasks(plain);
      if (unsigned cycles = cost(planAccesses(trial), trial); cycles < fewest)
        std::tie(best, fewest) = {trial, cycles};
    }
  }

  /// Narrow writes by more rows than the banks have room for whole accesses still conflict. One
  /// mask of half an access parts them, but halves the reads.
  void tryHalfAccesses() {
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

  /// Copies move whole accesses, so no mask helps lanes that all read the same half of one: they
  /// reach half of the banks. Some of them can read the other half instead, and trade it
  /// afterwards.
  Access withExchange(const Access &read, const LaneSwap &swap) const {
    unsigned pairsOfWords = llvm::divideCeil(read.layout.size() * bits, 64);
    return {read.op, beforeExchange(read.layout, secondHalf(), swap.distance),
            pairsOfWords * swap.instructions};
  }

  Coord secondHalf() const { return along(best.minor, granule / 2); }

  void tryExchanges(size_t number) {
    const Access given = accesses[number];
    if (!isa<ReadOp>(given.op) || !canExchange(tile) ||
        !llvm::is_contained(planAccesses(best)[number].addresses.registers, secondHalf()))
      return;
    for (const LaneSwap &swap : target.swaps) {
      if (swap.isShuffle)
        continue;
      unsigned before = sharedCost(best);
      Access kept = std::exchange(accesses[number], withExchange(given, swap));
      SharedLayout trial = withBestMasks(best);
      if (sharedCost(trial) < before)
        best = trial;
      else
        accesses[number] = kept;
    }
  }

  const Target &target;
  RankedTensorType tile;
  unsigned bits, granule;
  bool copied;
  SmallVector<Access> accesses;
  SharedLayout best;
};

/// The read of a buffer that is written before a loop and read once in it, if there is such.
ReadOp findRepeatedRead(AllocOp alloc) {
  auto reads = llvm::filter_to_vector(alloc->getUsers(), [&](Operation *user) {
    return !isa<WriteOp>(user) || user->getBlock() != alloc->getBlock();
  });
  bool repeated = reads.size() == 1 && isa<LoopLikeOpInterface>(reads[0]->getParentOp()) &&
                  reads[0]->getBlock() != alloc->getBlock();
  return repeated ? dyn_cast<ReadOp>(reads[0]) : ReadOp();
}

/// Each access of a thread gets its next registers, and neighbouring lanes neighbouring accesses.
SharedLayout inOrderOf(const Layout &layout, RankedTensorType tile) {
  Bases registers = layout.registers;
  Bases wanted = takeFront(registers, llvm::Log2_32(8 * kAccessBytes / bitsPerElement(tile)));
  wanted.append(layout.threads());
  wanted.append(registers);
  llvm::erase(wanted, 0);
  SharedLayout shared{SmallVector<int64_t, kMaxRank>(tile.getShape()),
                      static_cast<unsigned>(tile.getRank() - 1),
                      static_cast<unsigned>(tile.getShape().back()),
                      {}};
  shared.order = llvm::map_to_vector<8>(
      wanted, [&](Coord bit) { return llvm::Log2_32(shared.offsetOf(bit)); });
  return shared;
}
} // namespace

BufferPlan tile::planBuffer(AllocOp alloc, const Target &target) {
  BufferPlan plan = SwizzleSearch(alloc, target).run();
  RankedTensorType tile = alloc.getType().getTile();
  ReadOp read = findRepeatedRead(alloc);
  if (!read || bitsPerElement(tile) < 8)
    return plan;
  // If each iteration would have to sort what it reads into other registers, the write does it
  // once.
  Layout layout = *layoutOf(read.getType());
  Bases elements = planAccess(target, layout, plan.shared, bitsPerElement(tile), false).elements;
  if (elements != ArrayRef(layout.registers).take_front(elements.size()))
    return {inOrderOf(layout, tile), {}};
  return plan;
}
