#include "mla/Interpreter/Array.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InterleavedRange.h"

#include <cmath>

namespace mlac::eval {

LogicalResult checkSize(Location loc, StringRef name, Type element, ArrayRef<int64_t> shape) {
  uint64_t bytes = storedWidthOf(element) / 8;
  for (int64_t size : shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size ? size : 1);
  if (bytes > kMaxBytes)
    return emitError(loc) << name << " would have shape [" << shape << "], but must have 0 to "
                          << kMaxBytes << " bytes";
  return success();
}

Array::Array(Type element, ArrayRef<int64_t> shape)
    : element(element), shape(shape), bytes(size() * storedWidthOf(element) / 8, 0xFF) {}

double Array::get(int64_t index) const {
  unsigned width = storedWidthOf(element);
  Bits bits = fromStored(readBits(bytes.data(), index, width), element);
  return isa<FloatType>(element) ? NumberCodec::of(element).decode(bits)
                                 : static_cast<double>(llvm::SignExtend64(bits, width));
}

void Array::set(int64_t index, double value) {
  Bits bits = isa<FloatType>(element) ? NumberCodec::of(element).encode(value)
                                      : static_cast<int64_t>(value);
  writeBits(bytes.data(), index, storedWidthOf(element), bits);
}

/// Such as "out[3, 1]", for the row that starts at element `first`.
static std::string nameRow(StringRef name, const Array &array, int64_t first) {
  if (array.shape.size() < 2)
    return name.str();
  Shape indices(array.shape.size() - 1);
  int64_t row = first / array.rowLength();
  for (size_t axis = indices.size(); axis-- > 0; row /= array.shape[axis])
    indices[axis] = row % array.shape[axis];
  return name.str() + llvm::interleaved_array(indices).str();
}

static std::string spell(const Array &array, int64_t index) {
  unsigned width = widthOf(array.element);
  if (!isa<FloatType>(array.element) && width > 1)
    return std::to_string(llvm::SignExtend64(readBits(array.bytes.data(), index, width), width));
  double value = array.get(index);
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.7g", value);
  return std::isnan(value) ? "nan" : text;
}

void print(raw_ostream &os, const Arrays &arrays) {
  for (const auto &[name, array] : arrays) {
    for (int64_t first = 0; first < array.size(); first += array.rowLength()) {
      os << nameRow(name, array, first) << " =";
      for (int64_t column = 0; column < array.rowLength(); ++column)
        os << ' ' << spell(array, first + column);
      os << '\n';
    }
  }
}

/// The relative L2 difference of the rows that start at element `first`.
static FailureOr<double> compareRow(Location loc, StringRef name, const Array &expected,
                                    const Array &found, int64_t first) {
  bool integers = !isa<FloatType>(expected.element);
  double miss = 0, norm = 0;
  for (int64_t index = first; index < first + expected.rowLength(); ++index) {
    double x = expected.get(index), y = found.get(index);
    if (!integers && std::isfinite(x) && std::isfinite(y)) {
      miss += (x - y) * (x - y);
      norm += x * x;
    } else if (x != y || spell(expected, index) != spell(found, index)) {
      return emitError(loc) << "element " << index - first << " of "
                            << nameRow(name, expected, first) << " is " << spell(found, index)
                            << ", but the first program gives " << spell(expected, index);
    }
  }
  return miss == 0 ? 0 : std::sqrt(miss / norm);
}

static LogicalResult compareArray(Location loc, StringRef name, const Array &expected,
                                  const Array &found, double tolerance, raw_ostream &os) {
  if (found.shape != expected.shape)
    return emitError(loc) << name << " has shape [" << found.shape
                          << "], but the first program gives [" << expected.shape << "]";
  double worst = 0;
  std::string worstRow = name.str();
  for (int64_t first = 0; first < expected.size(); first += expected.rowLength()) {
    FailureOr<double> difference = compareRow(loc, name, expected, found, first);
    if (failed(difference))
      return failure();
    if (*difference > worst) {
      worst = *difference;
      worstRow = nameRow(name, expected, first);
    }
  }
  os << name << ": largest difference " << llvm::format("%.3g", worst) << '\n';
  if (worst > tolerance)
    return emitError(loc) << worstRow << " differs by " << worst << ", but the tolerance is "
                          << tolerance;
  return success();
}

LogicalResult compare(Location loc, const Arrays &expected, const Arrays &found, double tolerance,
                      raw_ostream &os) {
  auto names = [](const Arrays &arrays) { return llvm::to_vector(llvm::make_first_range(arrays)); };
  if (names(expected) != names(found))
    return emitError(loc) << "the outputs are [" << names(found)
                          << "], but those of the first program are [" << names(expected) << "]";
  if (expected.empty())
    return emitError(loc) << "neither program has an output, so there is nothing to compare";
  bool agree = true;
  for (const auto &[name, array] : expected)
    agree &= succeeded(compareArray(loc, name, array, found.at(name), tolerance, os));
  return success(agree);
}

} // namespace mlac::eval
