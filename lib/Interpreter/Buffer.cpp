#include "Buffer.h"

#include <cstring>

namespace mlac::eval {

LogicalResult checkBufferType(Location loc, StringRef name, Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  Shape strides;
  int64_t offset = 0;
  auto fits = [](int64_t stride) {
    return ShapedType::isDynamic(stride) || (stride >= 0 && stride <= kMaxBytes);
  };
  if (!memref || !isNumber(memref) || isa<ShapedType>(memref.getElementType()) ||
      storedWidthOf(memref) % 8 || failed(memref.getStridesAndOffset(strides, offset)) ||
      offset != 0 || !llvm::all_of(strides, fits))
    return emitError(loc) << name << " is " << type << ", but must be a memref of numbers of "
                          << "whole bytes, with forward strides and no offset";
  return success();
}

Buffer::Buffer(std::string name, MemRefType type, bool writable)
    : name(std::move(name)), type(type), writable(writable), elementBytes(storedWidthOf(type) / 8),
      shape(type.getShape()) {}

LogicalResult Buffer::allocate(Location loc, ArrayRef<int64_t> sizes) {
  constexpr int64_t kPadding = 16;
  auto fits = [](int64_t size, int64_t needed) {
    return ShapedType::isDynamic(needed) || size == needed;
  };
  if (!llvm::equal(sizes, type.getShape(), fits))
    return emitError(loc) << name << " has shape [" << sizes << "], but must fit " << type;
  if (failed(checkSize(loc, name, type, sizes)))
    return failure();

  shape = Shape(sizes);
  strides = type.getStridesAndOffset().first;
  int64_t extent = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (ShapedType::isDynamic(strides[axis])) {
      bool dense = type.getLayout().isIdentity() || axis + 1 == shape.size();
      strides[axis] = dense ? extent : static_cast<int64_t>(llvm::alignTo(extent + 1, kPadding));
    }
    if (failed(checkSize(loc, name + " with its padding", type, {shape[axis], strides[axis]})))
      return failure();
    extent = shape[axis] ? extent + (shape[axis] - 1) * strides[axis] : 0;
  }
  bytes.assign(llvm::is_contained(shape, 0) ? 0 : extent * elementBytes, 0xFF);
  return success();
}

LogicalResult Buffer::offerSize(Location loc, unsigned axis, int64_t size) {
  if (ShapedType::isStatic(shape[axis]))
    return success();
  shape[axis] = size;
  return ShapedType::isDynamicShape(shape) ? success() : allocate(loc, Shape(shape));
}

LogicalResult Buffer::requireSize(Location loc, unsigned axis, int64_t size) {
  if (failed(offerSize(loc, axis, size)))
    return failure();
  if (shape[axis] != size)
    return emitError(loc) << "axis " << axis << " of " << name << " has size " << shape[axis]
                          << ", but needs " << size;
  return success();
}

LogicalResult Buffer::requireAllocated(Operation *op) const {
  if (ShapedType::isDynamicShape(shape))
    return op->emitOpError() << "uses " << name << " before anything has given it a shape";
  return success();
}

Buffer Buffer::view(MemRefType part, int64_t at) {
  Buffer result("a view of " + name, part, writable);
  result.strides = part.getStridesAndOffset().first;
  result.shape.front() = shape.front();
  result.strides.front() = strides.front();
  result.whole = this;
  result.start = at;
  return result;
}

int64_t Buffer::offsetOf(int64_t number) const {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis])
    offset += number % shape[axis] * strides[axis];
  return offset * elementBytes;
}

void Buffer::copyFrom(const Array &array) {
  int64_t run = !strides.empty() && strides.back() == 1 ? shape.back() : 1;
  for (int64_t number = 0, size = array.size(); number < size; number += run)
    std::memcpy(&bytes[offsetOf(number)], &array.bytes[number * elementBytes], run * elementBytes);
}

Array Buffer::toArray() const {
  Array array(type.getElementType(), shape);
  for (int64_t number = 0, size = array.size(); number < size; ++number)
    std::memcpy(&array.bytes[number * elementBytes], &bytes[offsetOf(number)], elementBytes);
  return array;
}

uint8_t *Buffer::locate(Operation *op, Access access, int64_t offset, int64_t count) {
  if (whole)
    return whole->locate(op, access, start + offset, count);
  if (access == Access::Write && !writable) {
    op->emitOpError() << "writes " << name << ", which is only an input";
    return nullptr;
  }
  if (offset < 0 || offset > static_cast<int64_t>(bytes.size()) - count) {
    op->emitOpError() << (access == Access::Read ? "reads " : "writes ") << count
                      << " bytes at byte " << offset << " of " << name << ", which has "
                      << bytes.size();
    return nullptr;
  }
  return &bytes[offset];
}

uint8_t *Buffer::locateRun(Operation *op, Access access, ArrayRef<int64_t> indices, int64_t count) {
  if (failed(requireAllocated(op)))
    return nullptr;
  int64_t offset = 0, length = llvm::divideCeil(count, elementBytes);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (indices[axis] < 0 ||
        indices[axis] > shape[axis] - (axis + 1 == shape.size() ? length : 1)) {
      InFlightDiagnostic error = op->emitOpError(access == Access::Read ? "reads " : "writes ");
      if (length > 1)
        error << length << " elements from ";
      error << name << "[" << indices << "], but its shape is [" << shape << "]";
      return nullptr;
    }
    offset += indices[axis] * strides[axis];
  }
  return locate(op, access, offset * elementBytes, count);
}

FailureOr<Bits> Buffer::load(Operation *op, ArrayRef<int64_t> indices) {
  const uint8_t *place = locateRun(op, Access::Read, indices, elementBytes);
  if (!place)
    return failure();
  return fromStored(readBits(place, 0, 8 * elementBytes), type);
}

FailureOr<int64_t> Buffer::loadInt(Operation *op, ArrayRef<int64_t> indices) {
  FailureOr<Bits> bits = load(op, indices);
  if (failed(bits))
    return failure();
  return llvm::SignExtend64(*bits, 8 * elementBytes);
}

FailureOr<double> Buffer::loadReal(Operation *op, ArrayRef<int64_t> indices) {
  FailureOr<Bits> bits = load(op, indices);
  if (failed(bits))
    return failure();
  return NumberCodec::of(type).decode(*bits);
}

LogicalResult Buffer::store(Operation *op, ArrayRef<int64_t> indices, Bits value) {
  uint8_t *place = locateRun(op, Access::Write, indices, elementBytes);
  if (place)
    writeBits(place, 0, 8 * elementBytes, value);
  return success(place);
}

LogicalResult Buffer::storeReal(Operation *op, ArrayRef<int64_t> indices, double value) {
  return store(op, indices, NumberCodec::of(type).encode(value));
}

} // namespace mlac::eval
