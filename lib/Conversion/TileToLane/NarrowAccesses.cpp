// The remark on an access that moves fewer bytes at a time than its layout would allow.

#include "mla/Dialect/Tile/Transforms/SharedAccess.h"
#include "mla/Support/Remarks.h"

#include "Kernel.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlac;

namespace {
struct Causes {
  SmallVector<std::string> texts;
  /// Whether the way in which the tensor is stored rules out wider accesses, whatever is stated.
  bool areFixed = false;

  template <typename... Values>
  void add(bool isFixed, const char *format, Values... values) {
    texts.push_back(llvm::formatv(format, values...));
    areFixed |= isFixed;
  }

  void addUnknownFactor(StringRef what, int64_t factor) {
    add(false,
        "its {0} is not known to be a multiple of {1} (compute it from constants and results of "
        "'host.multiple_of')",
        what, factor);
  }
};

void explainRows(Value memref, unsigned wanted, Causes &causes) {
  auto type = cast<MemRefType>(memref.getType());
  auto argument = dyn_cast<BlockArgument>(memref);
  if (type.getRank() > 1 && !type.isDynamicDim(type.getRank() - 1) &&
      tile::rowAlignment(type) < wanted)
    causes.add(true,
               "its rows are aligned to {0} bytes (pad them, give the memref dynamic strides, and "
               "state 'host.align = {1}')",
               tile::rowAlignment(type), kAccessBytes);
  else if (!argument)
    causes.add(true, "its memref is no argument, and so has no 'host.align'");
  else
    causes.add(false,
               "its rows are not known to be aligned (state 'host.align = {0}' on argument {1})",
               kAccessBytes, argument.getArgNumber());
}

/// What keeps `access` from moving `wanted` bytes at a time.
Causes findCauses(tile::GlobalAccess access, unsigned wanted) {
  tile::RunFactors factors = tile::findRunFactors(access);
  Causes causes;
  bool isPromised = tile::promisedAlignment(access) >= wanted;
  if (!isPromised && factors.rows < wanted)
    explainRows(access.getMemref(), wanted, causes);
  if (!isPromised && factors.start < wanted) {
    int64_t factor = 8 * wanted / tile::storedBits(access.getMemref().getType());
    if (matchPattern(access.getIndices().back(), m_Constant()))
      causes.add(true, "its first column is no multiple of {0}", factor);
    else
      causes.addUnknownFactor("first column", factor);
  }
  if (factors.bound < wanted)
    causes.addUnknownFactor("bound", 8 * wanted / tile::storedBits(access.getTileType()));
  return causes;
}
} // namespace

void lane::remarkOnNarrowAccesses(tile::GridOp grid, const Target &target) {
  // A pipelined load stands in several places.
  DenseSet<Location> reported;
  grid.walk([&](tile::GlobalAccess access) {
    RankedTensorType type = access.getTileType();
    if (!isa<tile::LoadOp, tile::StoreOp>(*access) || access.getIndexRank() == type.getRank())
      return;
    unsigned bits = tile::storedBits(type), found = tile::runAlignment(access);
    Layout layout = *tile::layoutOf(type);
    unsigned wanted = tile::planPlainAccess(layout, type.getRank() - 1, ~0U, bits).runBits / 8;
    if (found >= wanted || !reported.insert(access.getLoc()).second)
      return;
    Causes causes = findCauses(access, wanted);
    std::string reason = llvm::formatv("this {0} moves {1} bytes at a time instead of {2}: {3}",
                                       access->getName().stripDialect(), found, wanted,
                                       llvm::join(causes.texts, ", and "));
    // A small tile or a short list is over in a few instructions, however it is moved.
    bool isShort =
        layout.size() * bits < 8 * kAccessBytes ||
        (type.getRank() == 1 && type.getNumElements() <= target.lanes * grid.countWaves());
    if (causes.areFixed || isShort)
      remarkMissed(access.getLoc(), "convert-tile-to-lane", "NarrowAccess", reason);
    else
      remarkAlways(access.getLoc(), "convert-tile-to-lane", "NarrowAccess", reason);
  });
}
