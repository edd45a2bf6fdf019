#ifndef MLA_LIB_INTERPRETER_LANE_FRAGMENT_H
#define MLA_LIB_INTERPRETER_LANE_FRAGMENT_H

#include "mla/Layout/Layout.h"

#include "Frame.h"

namespace mlac::eval {

/// A matrix that is spread over a wave, as [rows][columns] or, if `transposed`, the other way.
struct Fragment {
  Fragment(const Layout &layout, unsigned rows, unsigned columns, bool transposed)
      : size(rows * columns), places(size_t{1} << (layout.lanes.size() + layout.registers.size())) {
    size_t count = 1;
    for (Coord basis : llvm::concat<const Coord>(layout.lanes, layout.registers)) {
      unsigned row = positionOf(basis, 0), column = positionOf(basis, 1);
      unsigned step = transposed ? column * rows + row : row * columns + column;
      for (size_t i = 0; i < count; ++i)
        places[count + i] = places[i] ^ step;
      count *= 2;
    }
  }

  std::vector<double> collect(Frame &frame, Value value) const {
    const NumberCodec &codec = NumberCodec::of(value.getType());
    ArrayRef<Bits> elements = frame.get(value);
    std::vector<double> matrix(size);
    for (size_t i = 0; i < places.size(); ++i)
      matrix[places[i]] = codec.decode(elements[i]);
    return matrix;
  }

  void spread(Frame &frame, Value value, ArrayRef<double> matrix) const {
    const NumberCodec &codec = NumberCodec::of(value.getType());
    llvm::transform(places, frame.define(value).begin(),
                    [&](unsigned place) { return codec.encode(matrix[place]); });
  }

  unsigned size;
  /// Where each element of a value lies in the matrix.
  std::vector<unsigned> places;
};

} // namespace mlac::eval

#endif
