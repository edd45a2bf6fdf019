// Numbers as raw bits: how they are packed into bytes, and what values they stand for.

#ifndef MLA_INTERPRETER_NUMBERS_H
#define MLA_INTERPRETER_NUMBERS_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/bit.h"

#include <cstdint>
#include <vector>

namespace mlac::eval {
using namespace mlir;

/// One element of any type, in the low bits. The bits above its width are zero.
using Bits = uint64_t;

/// What stands for an undefined value of this width: all ones, which is NaN where there is one.
constexpr Bits ones(unsigned width) { return width < 64 ? (Bits{1} << width) - 1 : ~Bits{0}; }

/// Whether the elements of `type` are integers or floats that the interpreter can hold.
bool isNumber(Type type);
/// The width of the elements of `type`.
unsigned widthOf(Type type);
/// Their width in a tensor, where an `i1` takes a byte.
inline unsigned storedWidthOf(Type type) { return widthOf(type) == 1 ? 8 : widthOf(type); }
/// The element of `type` that such bits stand for: an `i1` is true unless its byte is 0.
inline Bits fromStored(Bits bits, Type type) { return widthOf(type) == 1 ? bits != 0 : bits; }

/// Element `index` of a little-endian string of `width`-bit elements.
Bits readBits(const uint8_t *bytes, size_t index, unsigned width);
void writeBits(uint8_t *bytes, size_t index, unsigned width, Bits value);

/// Converts between the bits of a float type, i8 or i32, and `double`, which holds each of its
/// values.
class NumberCodec {
public:
  /// Of the elements of `type`.
  static const NumberCodec &of(Type type);

  double decode(Bits bits) const {
    if (isInteger)
      return static_cast<double>(llvm::SignExtend64(bits, width));
    if (width == 32)
      return llvm::bit_cast<float>(static_cast<uint32_t>(bits));
    return width == 64 ? llvm::bit_cast<double>(bits) : values[bits];
  }

  /// Rounds to nearest even. What overflows becomes infinity, else NaN, else the largest value,
  /// according to what the type has. A NaN becomes the integer 0.
  Bits encode(double value) const {
    if (isInteger)
      return encodeInteger(value);
    if (width == 32)
      return llvm::bit_cast<uint32_t>(static_cast<float>(value));
    return width == 64 ? llvm::bit_cast<Bits>(value) : encodeNarrow(value);
  }

  std::vector<double> decode(ArrayRef<Bits> elements) const;

private:
  explicit NumberCodec(const llvm::fltSemantics &semantics);
  explicit NumberCodec(unsigned width) : width(width), isInteger(true) {}
  Bits encodeNarrow(double value) const;
  Bits encodeInteger(double value) const;

  unsigned width;
  bool isInteger = false;
  int fractionBits = 0, minExponent = 0;
  Bits largest = 0, overflow = 0;
  std::vector<float> values;
};

} // namespace mlac::eval

#endif
