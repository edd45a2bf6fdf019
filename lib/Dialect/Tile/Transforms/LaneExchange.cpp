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
