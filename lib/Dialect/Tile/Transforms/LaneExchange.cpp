#include "mla/Dialect/Tile/Transforms/LaneExchange.h"

using namespace mlac;
using namespace mlac::tile;

bool tile::canExchange(RankedTensorType tile) {
  return bitsPerElement(tile) > 1 && bitsPerElement(tile) <= 32;
}

Layout tile::beforeExchange(Layout result, Coord bit, unsigned distance) {
  Coord toLanes = std::exchange(result.lanes[llvm::Log2_32(distance)], bit);
  llvm::replace(result.registers, bit, toLanes);
  llvm::erase(result.registers, 0);
  return result;
}

std::optional<LaneExchange> tile::findExchange(ConvertLayoutOp convert, const Target &target) {
  if (!canExchange(convert.getType()))
    return std::nullopt;
  Layout source = *layoutOf(convert.getSource().getType()), result = *layoutOf(convert.getType());
  for (const LaneSwap &swap : target.swaps) {
    Coord bit = combine(source.lanes, swap.distance);
    if (llvm::is_contained(result.registers, bit) &&
        beforeExchange(result, bit, swap.distance).sameThreads(source))
      return LaneExchange{swap.distance, combine(result.lanes, swap.distance), bit};
  }
  return std::nullopt;
}

SmallVector<Layout> tile::exchangeIntoRuns(RankedTensorType tile, Layout layout,
                                           const Target &target) {
  unsigned minor = tile.getRank() - 1, run = 8 * kAccessBytes / bitsPerElement(tile);
  Bases spare = bitsAlong(minor, run, tile.getDimSize(minor));
  llvm::erase_if(spare, [&](Coord bit) { return !layout.registerOf(bit); });
  SmallVector<Layout> steps;
  for (Coord bit : bitsAlong(minor, 1, run)) {
    if (layout.registerOf(bit))
      continue;
    auto swap = llvm::find_if(
        target.swaps, [&](LaneSwap any) { return combine(layout.lanes, any.distance) == bit; });
    if (swap == target.swaps.end() || steps.size() == spare.size() || !canExchange(tile))
      return {};
    // An exchange is its own inverse.
    steps.push_back(layout = beforeExchange(layout, spare[steps.size()], swap->distance));
  }
  return steps;
}
