// One thread's share of a tile, as the compiler sees it. Moving elements between registers is
// bookkeeping here and emits nothing; only `pack` builds vectors.

#ifndef MLA_LIB_CONVERSION_TILETOLANE_FRAGMENT_H
#define MLA_LIB_CONVERSION_TILETOLANE_FRAGMENT_H

#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::lane {

constexpr unsigned kWordBits = 32;

/// An element of `packed`: a scalar, or a vector of at most one word. Null stands for zero.
struct Element {
  Value packed;
  unsigned index = 0;

  bool operator==(const Element &) const = default;
  /// The number of elements in `packed`.
  unsigned packedSize() const;
};

using Elements = SmallVector<Element, 8>;

struct Fragment {
  Layout layout;
  Type type;
  /// One for each register.
  Elements elements;

  /// A fragment of `tile`, or of a scalar, with all elements zero.
  static Fragment zeros(Type tile);

  Element &at(Coord coord) { return elements[layout.registerOf(coord)]; }
  const Element &at(Coord coord) const { return elements[layout.registerOf(coord)]; }
  Coord coordOf(unsigned number) const { return combine(layout.registers, number); }
  /// The elements at `start` plus each combination of `bits`.
  Elements gather(Coord start, ArrayRef<Coord> bits) const;
  void scatter(Coord start, ArrayRef<Coord> bits, ArrayRef<Element> values);
};

/// A scalar for one element, else a vector.
Type packedType(Type element, size_t count);
Value pack(Emitter &e, ArrayRef<Element> elements, Type type);
Elements unpack(Emitter &e, Value value);

} // namespace mlac::lane

#endif
