#ifndef MLA_LIB_CONVERSION_TILETOLANE_SIGNATURE_H
#define MLA_LIB_CONVERSION_TILETOLANE_SIGNATURE_H

#include "Kernel.h"

namespace mlac::lane {

inline SmallVector<Kernel::RingEnd> findRingEnds(Operation *op) {
  llvm::SetVector<Kernel::RingEnd> ends;
  op->walk([&](Operation *inner) {
    if (isa<tile::AcquireOp, tile::AwaitOp>(inner))
      ends.insert(Kernel::endOf(inner));
  });
  return llvm::to_vector(ends);
}

/// How a list of tiles and scalars is flattened: each in vectors of a fixed number of elements. The
/// positions in the rings that an op uses are carried through it in the same way.
class Signature {
public:
  /// Vectors stay the size that they have in `values`, so that nothing is packed only to be
  /// carried.
  Signature(Kernel &k, Operation *op, ValueRange values) : k(k), ends(findRingEnds(op)) {
    for (Value value : values) {
      Fragment fragment = k.fragment(value);
      widths.push_back(
          std::min<size_t>(fragment.elements.front().packedSize(), fragment.elements.size()));
    }
  }

  SmallVector<Value> flatten(ValueRange values) {
    SmallVector<Value> flat;
    for (auto [value, width] : llvm::zip_equal(values, widths)) {
      Fragment fragment = k.fragment(value);
      for (size_t first = 0; first < fragment.elements.size(); first += width)
        flat.push_back(pack(k.e, ArrayRef(fragment.elements).slice(first, width), fragment.type));
    }
    for (Kernel::RingEnd end : ends)
      flat.push_back(k.getPosition(end));
    return flat;
  }

  void define(ValueRange values, ValueRange flat) {
    for (Value value : values) {
      Fragment fragment = Fragment::zeros(value.getType());
      for (fragment.elements.clear(); fragment.elements.size() < fragment.layout.size();
           flat = flat.drop_front())
        fragment.elements.append(unpack(k.e, flat.front()));
      k.define(value, fragment);
    }
    for (auto [end, position] : llvm::zip_equal(ends, flat))
      k.setPosition(end, position);
  }

private:
  Kernel &k;
  SmallVector<Kernel::RingEnd> ends;
  SmallVector<size_t> widths;
};

} // namespace mlac::lane

#endif
