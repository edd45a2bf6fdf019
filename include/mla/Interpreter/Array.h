// The tensors that go into a program and come out of it.

#ifndef MLA_INTERPRETER_ARRAY_H
#define MLA_INTERPRETER_ARRAY_H

#include "mla/Interpreter/Numbers.h"

#include <map>
#include <string>

namespace mlac::eval {

using Shape = SmallVector<int64_t, 4>;

/// The size of the largest tensor that the interpreter will allocate.
constexpr int64_t kMaxBytes = int64_t{1} << 32;

/// Fails, with an error, if the tensor `name` would have a negative size or more than `kMaxBytes`.
LogicalResult checkSize(Location loc, StringRef name, Type element, ArrayRef<int64_t> shape);

/// A dense, row-major tensor whose elements are whole bytes.
struct Array {
  /// Starts as 0xFF bytes.
  Array(Type element, ArrayRef<int64_t> shape);

  int64_t size() const { return ShapedType::getNumElements(shape); }
  /// The size of the last axis, or 1 for a scalar.
  int64_t rowLength() const { return shape.empty() ? 1 : shape.back(); }

  /// The value of an element. Integers are signed.
  double get(int64_t index) const;
  void set(int64_t index, double value);

  Type element;
  Shape shape;
  std::vector<uint8_t> bytes;
};

using Arrays = std::map<std::string, Array, std::less<>>;

/// Prints each row on a line of its own, after the array's name and the row's indices.
void print(raw_ostream &os, const Arrays &arrays);

/// Prints, for each array, the largest relative L2 difference of a row. Fails, with an error, if
/// one exceeds `tolerance`, if integers or infinities differ at all, or if either side holds a NaN.
LogicalResult compare(Location loc, const Arrays &expected, const Arrays &found, double tolerance,
                      raw_ostream &os);

} // namespace mlac::eval

#endif
