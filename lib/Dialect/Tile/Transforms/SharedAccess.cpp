#include "mla/Dialect/Tile/Transforms/SharedAccess.h"

using namespace mlac;
using namespace mlac::tile;

namespace {
bool take(Bases &bases, Coord bit) {
  size_t before = bases.size();
  llvm::erase(bases, bit);
  return bases.size() < before;
}

/// Plain accesses, where the first few of the bits `consecutive` number neighbours in memory.
AccessPlan planRuns(const Layout &layout, ArrayRef<Coord> consecutive, unsigned elementBits) {
  AccessPlan plan{nullptr, false, {}, layout, elementBits};
  for (Coord bit : consecutive) {
    if (plan.runBits >= 8 * kAccessBytes || !take(plan.addresses.registers, bit))
      break;
    plan.elements.push_back(bit);
    plan.runBits *= 2;
  }
  return plan;
}

std::optional<AccessPlan> planTransposing(const TransposingRead &read, const Layout &layout,
                                          const SharedLayout &shared, unsigned elementBits) {
  unsigned perGranule = read.granuleBits / elementBits, runBits = 8 * read.getRunBytes();
  if (!perGranule || runBits > shared.longestRun() * elementBits)
    return std::nullopt;
  auto inRun = [&](TransposingRead::Source source) {
    return along(shared.minor, perGranule << source.bit);
  };
  AccessPlan plan{&read, false, bitsAlong(shared.minor, 1, perGranule), layout, runBits};
  Bases &repeats = plan.addresses.registers;

  for (auto [source, basis] : llvm::zip_equal(read.lanes, layout.lanes)) {
    if (source.withinRun && basis != inRun(source))
      return std::nullopt;
    if (!source.withinRun)
      plan.addresses.lanes[source.bit] = basis;
  }
  for (TransposingRead::Source source : read.elements)
    plan.elements.push_back(source.withinRun ? inRun(source) : 0);
  for (Coord bit : plan.elements)
    if (bit && !take(repeats, bit))
      return std::nullopt;
  // The other element bits come from other lanes' runs, so any registers will do.
  for (auto [source, bit] : llvm::zip_equal(
           read.elements, MutableArrayRef(plan.elements).take_back(read.elements.size()))) {
    if (source.withinRun)
      continue;
    if (repeats.empty())
      return std::nullopt;
    bit = plan.addresses.lanes[source.bit] = takeFront(repeats, 1).front();
  }
  return plan;
}

/// The dimension of the span of some bit vectors.
unsigned rankOf(ArrayRef<unsigned> vectors, unsigned mask) {
  SmallVector<unsigned, 8> basis;
  for (unsigned vector : vectors) {
    vector &= mask;
    for (unsigned known : basis)
      vector = std::min(vector, vector ^ known);
    if (vector)
      basis.push_back(vector);
  }
  return basis.size();
}
} // namespace

AccessPlan tile::planPlainAccess(const Layout &layout, unsigned minor, unsigned longestRun,
                                 unsigned elementBits) {
  return planRuns(layout, bitsAlong(minor, 1, std::min(longestRun, 8 * kAccessBytes)), elementBits);
}

AccessPlan tile::planAccess(const Target &target, const Layout &layout, const SharedLayout &shared,
                            unsigned elementBits, bool write) {
  AccessPlan best = shared.order.empty()
                        ? planPlainAccess(layout, shared.minor, shared.longestRun(), elementBits)
                        : planRuns(layout, shared.storageOrder(), elementBits);
  best.write = write;
  for (const TransposingRead &read : target.reads) {
    std::optional<AccessPlan> plan =
        write ? std::nullopt : planTransposing(read, layout, shared, elementBits);
    if (plan && plan->elements.size() > best.elements.size())
      best = *plan;
  }
  return best;
}

unsigned tile::countLeastCycles(const Target &target, const AccessPlan &plan) {
  const BankRule &rule = target.getBankRule(plan.runBits / 8, plan.write);
  return plan.addresses.size() * (target.lanes >> rule.group.size());
}

unsigned tile::countCycles(const Target &target, const AccessPlan &plan, const SharedLayout &shared,
                           unsigned elementBits) {
  // Addresses are linear in the lane number. Each dimension of a group's words that does not show
  // in their banks doubles the words that one bank must serve.
  constexpr unsigned kWordBits = 32;
  const BankRule &rule = target.getBankRule(plan.runBits / 8, plan.write);
  SmallVector<unsigned, 8> words;
  for (unsigned lanes : rule.group)
    words.push_back(shared.offsetOf(combine(plan.addresses.lanes, lanes)) * elementBits /
                    kWordBits);
  unsigned conflicts = rankOf(words, ~0U) - rankOf(words, rule.banks - 1);
  return countLeastCycles(target, plan) << conflicts;
}

bool tile::fitsBesideRings(RankedTensorType tile, GridOp grid, const Target &target) {
  ScheduleAttr schedule = getSchedule(grid);
  int64_t bytes = tile.getNumElements() * bitsPerElement(tile) / 8;
  grid.walk([&](AllocOp alloc) {
    bool copied = llvm::any_of(alloc->getUsers(), llvm::IsaPred<CopyAsyncOp>);
    copied &= !RingOp::of(alloc);
    bytes += alloc.getType().getBytes() * (copied ? schedule.getDepth() : 1);
  });
  return bytes <= target.sharedBytes / schedule.getOccupancy();
}

SharedLayout tile::copyDestination(const Target &target, RankedTensorType tile) {
  unsigned panel =
      std::min<int64_t>(tile.getShape().back(), 8 * target.copyPanelBytes / bitsPerElement(tile));
  return {SmallVector<int64_t, kMaxRank>(tile.getShape()),
          static_cast<unsigned>(tile.getRank() - 1),
          panel,
          {}};
}

Layout tile::copyLayout(CopyAsyncOp copy, const Target &target, bool byHalf) {
  SharedType type = copy.getBuffer().getType();
  SharedLayout shared =
      type.getSwizzle() ? sharedLayoutOf(type) : copyDestination(target, type.getTile());
  Bases order = shared.storageOrder();
  Layout layout;
  layout.registers =
      takeFront(order, llvm::Log2_32(8 * kAccessBytes / bitsPerElement(type.getTile())));
  layout.lanes = takeFront(order, llvm::Log2_32(target.lanes));
  // Rows that are gathered or masked cost an address each, so a wave takes few rows whole.
  // Otherwise it takes consecutive bytes of the buffer, which instructions can reach from one base.
  if (cast<GlobalAccess>(copy.getOperation()).getIndexRank() || !target.checksBounds)
    std::rotate(order.begin(), llvm::find(order, along(shared.minor, shared.panel)), order.end());
  size_t waveBits = llvm::Log2_32(getSchedule(copy).getWaves()) - byHalf;
  layout.registers.append(takeFront(order, order.size() - std::min(waveBits, order.size())));
  layout.waves = takeFront(order, waveBits + byHalf);
  return layout;
}
