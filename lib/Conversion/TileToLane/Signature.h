#ifndef MLA_LIB_CONVERSION_TILETOLANE_SIGNATURE_H
#define MLA_LIB_CONVERSION_TILETOLANE_SIGNATURE_H

#include "Kernel.h"

namespace mlac::lane {

/// How a list of tiles and scalars is flattened: each in vectors of a fixed number of elements.
class Signature {
public:
  /// Vectors stay the size that they have in `values`, so that nothing is packed only to be
  /// carried.
  Signature(Kernel &k, ValueRange values) : k(k) {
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
  }

private:
  Kernel &k;
  SmallVector<size_t> widths;
};

} // namespace mlac::lane

#endif
