// Between arrays and safetensors files.

#include "mla/Interpreter/Inputs.h"
#include "mla/Safetensors/Safetensors.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlac::eval {
namespace safetensors = ::mla::safetensors;

static std::string dtypeOf(Type element) {
  return TypeSwitch<Type, std::string>(element)
      .Case([](BFloat16Type) { return "BF16"; })
      .Case([](Float8E4M3FNType) { return "F8_E4M3"; })
      .Case([](Float8E4M3FNUZType) { return "F8_E4M3FNUZ"; })
      .Case([](Float8E8M0FNUType) { return "F8_E8M0"; })
      .Default([](Type type) -> std::string {
        if (type.isInteger(1))
          return "BOOL";
        const char *kind = isa<FloatType>(type) ? "F" : type.isSignlessInteger(8) ? "U" : "I";
        return kind + std::to_string(widthOf(type));
      });
}

/// Whether a file's `dtype` has the bytes that `element` needs: one-byte formats may be saved as
/// raw bytes, and raw bytes as the format that they hold.
static bool holds(StringRef dtype, Type element) {
  if (element.isSignlessInteger(8))
    return llvm::is_contained({4U, 8U}, safetensors::elementBits(dtype));
  return dtype == dtypeOf(element) ||
         (isa<FloatType>(element) && widthOf(element) == 8 && dtype == "U8");
}

/// The tensor's shape in whole bytes, less any axes of size 1 that a rank of `rank` has no room
/// for.
static Shape shapeOf(const safetensors::Tensor &tensor, size_t rank) {
  Shape shape(tensor.shape.begin(), tensor.shape.end());
  if (safetensors::elementBits(tensor.dtype) == 4 && !shape.empty())
    shape.back() /= 2;
  for (size_t axis = shape.size(); axis-- > 0 && shape.size() > rank;)
    if (shape[axis] == 1)
      shape.erase(shape.begin() + axis);
  return shape;
}

static FailureOr<Array> convert(const safetensors::Tensor &tensor, const Argument &argument) {
  Location loc = argument.value.getLoc();
  Type element = argument.getType().getElementType();
  unsigned width = safetensors::elementBits(tensor.dtype);
  bool resizes = (element.isInteger(32) && tensor.dtype == "I64") ||
                 (element.isInteger(64) && tensor.dtype == "I32");
  if (!resizes && !holds(tensor.dtype, element))
    return emitError(loc) << argument.name << " has elements of " << tensor.dtype << ", but needs "
                          << dtypeOf(element);
  Shape shape = shapeOf(tensor, argument.getType().getRank());
  if (failed(checkSize(loc, argument.name, element, shape)))
    return failure();
  Array array(element, shape);
  const auto *bytes = reinterpret_cast<const uint8_t *>(tensor.data.data());
  if (!resizes) {
    std::copy_n(bytes, array.bytes.size(), array.bytes.begin());
    return array;
  }
  for (int64_t index = 0; index < array.size(); ++index) {
    int64_t value = llvm::SignExtend64(readBits(bytes, index, width), width);
    if (!llvm::isInt<32>(value))
      return emitError(loc) << "element " << index << " of " << argument.name << " is " << value
                            << ", but must fit 32 bits";
    array.set(index, value);
  }
  return array;
}

FailureOr<Arrays> loadArrays(const std::string &path, const Entry &entry, bool takesAll) {
  Location nowhere = UnknownLoc::get(entry.function->getContext());
  std::string error;
  std::unique_ptr<safetensors::InputFile> file = safetensors::InputFile::open(path, error);
  if (!file)
    return emitError(nowhere, error);
  std::optional<safetensors::Tensors> tensors = safetensors::parse(file->bytes(), error);
  if (!tensors)
    return emitError(nowhere) << path << ": " << error;

  for (const std::string &name : llvm::make_first_range(*tensors))
    if (takesAll && !entry.findArgument(name))
      return emitError(nowhere) << path << " holds " << name << ", but there is no such argument";

  Arrays arrays;
  for (const Argument &argument : entry.arguments) {
    auto tensor = tensors->find(argument.name);
    if (tensor == tensors->end() || (argument.declared && !argument.read))
      continue;
    FailureOr<Array> array = convert(tensor->second, argument);
    if (failed(array))
      return failure();
    arrays.emplace(argument.name, std::move(*array));
  }
  return arrays;
}

LogicalResult saveArrays(Location loc, const std::string &path, const Arrays &arrays) {
  safetensors::Tensors tensors;
  for (const auto &[name, array] : arrays)
    tensors[name] = {dtypeOf(array.element),
                     {array.shape.begin(), array.shape.end()},
                     std::as_bytes(std::span(array.bytes))};
  std::string error;
  if (!safetensors::save(path, tensors, error))
    return emitError(loc, error);
  return success();
}

} // namespace mlac::eval
