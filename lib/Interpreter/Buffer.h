#ifndef MLA_LIB_INTERPRETER_BUFFER_H
#define MLA_LIB_INTERPRETER_BUFFER_H

#include "mla/Interpreter/Array.h"

#include "mlir/IR/Operation.h"

namespace mlac::eval {

enum class Access { Read, Write };

/// A tensor in global memory. Each access is checked, and a bad one is an error of the op that
/// makes it.
class Buffer {
public:
  /// It has no elements until every axis has a size.
  Buffer(std::string name, MemRefType type, bool writable);

  /// Gives every axis its size, and fills the buffer with 0xFF bytes. A stride that the type's
  /// layout leaves open gets some padding, so that code which takes it for dense goes wrong.
  LogicalResult allocate(Location loc, ArrayRef<int64_t> sizes);
  /// Gives an axis its size if it has none yet.
  LogicalResult offerSize(Location loc, unsigned axis, int64_t size);
  /// Likewise, but fails if the axis has another size already.
  LogicalResult requireSize(Location loc, unsigned axis, int64_t size);
  /// Fails unless every axis has a size.
  LogicalResult requireAllocated(Operation *op) const;

  /// The buffer that `tile.view` describes, which shares the bytes of this one.
  Buffer view(MemRefType part, int64_t at);

  void copyFrom(const Array &array);
  Array toArray() const;

  /// The `count` bytes from `offset` on, or null.
  uint8_t *locate(Operation *op, Access access, int64_t offset, int64_t count);
  /// The `count` bytes from an element on, which must lie within its row, or null.
  uint8_t *locateRun(Operation *op, Access access, ArrayRef<int64_t> indices, int64_t count);

  FailureOr<Bits> load(Operation *op, ArrayRef<int64_t> indices);
  FailureOr<int64_t> loadInt(Operation *op, ArrayRef<int64_t> indices);
  FailureOr<double> loadReal(Operation *op, ArrayRef<int64_t> indices);
  LogicalResult store(Operation *op, ArrayRef<int64_t> indices, Bits value);
  LogicalResult storeReal(Operation *op, ArrayRef<int64_t> indices, double value);

  StringRef getName() const { return name; }
  ArrayRef<int64_t> getShape() const { return shape; }
  /// In elements.
  int64_t getStride(unsigned axis) const { return strides[axis]; }
  int64_t getElementBytes() const { return elementBytes; }

private:
  /// Where the element of a given row-major number lies, in bytes.
  int64_t offsetOf(int64_t number) const;

  std::string name;
  MemRefType type;
  bool writable;
  int64_t elementBytes;
  Shape shape, strides;
  std::vector<uint8_t> bytes;
  /// Of a view.
  Buffer *whole = nullptr;
  int64_t start = 0;
};

/// Fails, with an error, unless a `Buffer` can have this type.
LogicalResult checkBufferType(Location loc, StringRef name, Type type);

} // namespace mlac::eval

#endif
