// The layout algebra. Tile sizes are powers of two, so a layout is a map between bits: each bit of
// a register, lane or wave number stands for one bit of one coordinate.

#ifndef MLA_LAYOUT_LAYOUT_H
#define MLA_LAYOUT_LAYOUT_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace mlac {
using namespace mlir;

/// A position in a tile, with each axis in its own field of bits. Disjoint positions add by OR.
using Coord = uint64_t;
using Bases = SmallVector<Coord, 8>;

constexpr unsigned kMaxRank = 3;
constexpr unsigned kAxisBits = 20;

constexpr Coord along(unsigned axis, uint64_t position) { return position << (axis * kAxisBits); }
constexpr uint64_t positionOf(Coord coord, unsigned axis) {
  return (coord >> (axis * kAxisBits)) & ((1U << kAxisBits) - 1);
}

/// The single-bit positions `from`, 2 `from`, ... below `to`, along one axis.
Bases bitsAlong(unsigned axis, uint64_t from, uint64_t to);
/// Every bit of every axis, the last axis first.
Bases bitsOf(ArrayRef<int64_t> shape);
/// The sum (XOR) of the bases that the bits of `number` select.
Coord combine(ArrayRef<Coord> bases, uint64_t number);
/// Removes and returns the first `count` bases, with zeros for any that are missing.
Bases takeFront(Bases &bases, size_t count);

/// Which thread holds which element. A zero basis gives copies to several lanes or waves.
struct Layout {
  Bases registers, lanes, waves;

  bool operator==(const Layout &) const = default;

  /// The number of elements that a thread holds.
  unsigned size() const { return 1U << registers.size(); }
  /// The register in which its owner holds `coord`.
  unsigned registerOf(Coord coord) const;
  /// The bases of the thread number: lanes, then waves.
  Bases threads() const;
  /// Whether both give each thread the same elements, in whatever order.
  bool sameThreads(const Layout &other) const {
    return lanes == other.lanes && waves == other.waves;
  }
  /// Whether each element of a tile of this shape has exactly one place, copies aside.
  bool covers(ArrayRef<int64_t> shape) const;
  /// Renames the bases. Registers that become zero are dropped.
  Layout map(function_ref<Coord(Coord)> rename) const;
  /// Gives further registers to the bits of `shape` that have no place yet.
  void fillRegisters(ArrayRef<int64_t> shape);
};

/// The map from a large tile to a small one whose axis i stands for blocks along axis `dims[i]`.
/// If it is `strided`, that axis wraps round instead.
class Projection {
public:
  Projection(ArrayRef<int64_t> large, ArrayRef<int64_t> small, ArrayRef<int64_t> dims,
             bool strided = false);
  /// The projection that keeps the first `rank` axes whole.
  static Projection leading(ArrayRef<int64_t> shape, unsigned rank);

  Coord operator()(Coord coord) const;
  Layout operator()(const Layout &layout) const;

private:
  SmallVector<unsigned, kMaxRank> dims, shifts, sizes;
};

/// The layout in which neighbouring threads hold neighbouring memory: `run` consecutive elements a
/// thread, and rows spread over waves before columns are.
Layout blockedLayout(ArrayRef<int64_t> shape, unsigned run, unsigned lanes, unsigned waves);

/// Where the elements of a tile lie in shared memory; see `#tile.swizzle`.
struct SharedLayout {
  SmallVector<int64_t, kMaxRank> shape;
  unsigned minor = 0;
  unsigned panel = 1;
  SmallVector<unsigned, 8> masks;
  SmallVector<unsigned, 8> order = {};

  /// The bits that number the rows, lowest first.
  Bases rowBits() const;
  /// What the row of `coord` XORs into its position along `minor`.
  unsigned maskOf(Coord coord) const;
  /// The offset in elements. It is linear: offsetOf(a ^ b) = offsetOf(a) ^ offsetOf(b).
  unsigned offsetOf(Coord coord) const;
  /// The coordinate behind each bit of the offset, before swizzling.
  Bases storageOrder() const;
  /// The longest aligned run along `minor` that is consecutive in memory.
  unsigned longestRun() const;
};

} // namespace mlac

#endif
