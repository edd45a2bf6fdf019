#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Verify.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlac;
using namespace mlac::mla;

#include "mla/Dialect/MLA/IR/dialect.cpp.inc"
#include "mla/Dialect/MLA/IR/enum.cpp.inc"
#include "mla/Dialect/MLA/IR/op-interface.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/MLA/IR/typedef.cpp.inc"
#define GET_OP_CLASSES
#include "mla/Dialect/MLA/IR/op.cpp.inc"

void MLADialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "mla/Dialect/MLA/IR/typedef.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "mla/Dialect/MLA/IR/op.cpp.inc"
      >();
  getContext()->loadDialect<tile::TileDialect>();
}

bool mla::isList(Type type) {
  return type == MemRefType::get({ShapedType::kDynamic}, IntegerType::get(type.getContext(), 32));
}

LogicalResult StateType::verify(function_ref<InFlightDiagnostic()> emitError, int64_t rows,
                                int64_t width) {
  constexpr int64_t kMaxRows = 128, kMaxWidth = 2048;
  if (!llvm::isPowerOf2_64(rows) || !llvm::isPowerOf2_64(width) || rows < 1 || width < 1 ||
      rows > kMaxRows || width > kMaxWidth)
    return emitError() << "state has " << rows << " rows of " << width
                       << ", but needs powers of two up to " << kMaxRows << " and " << kMaxWidth;
  return success();
}

LogicalResult mla::verifyTensor(Operation *op, StringRef name, Value tensor,
                                ArrayRef<int64_t> shape, ArrayRef<Type> elements) {
  auto type = cast<MemRefType>(tensor.getType());
  if (!llvm::is_contained(elements, type.getElementType())) {
    InFlightDiagnostic error = op->emitOpError() << name << " has elements of "
                                                 << type.getElementType() << ", but needs ";
    llvm::interleave(elements, [&](Type element) { error << element; }, [&] { error << " or "; });
    return error;
  }
  if (type.getRank() != static_cast<int64_t>(shape.size()))
    return op->emitOpError() << name << " has rank " << type.getRank() << ", but needs rank "
                             << shape.size();
  for (auto [axis, found, needed] : llvm::enumerate(type.getShape(), shape))
    if (needed != kAnySize && found != needed)
      return op->emitOpError() << "axis " << axis << " of " << name << " has size "
                               << (found == kAnySize ? "?" : std::to_string(found))
                               << ", but needs " << needed;
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(type.getStridesAndOffset(strides, offset)) || offset != 0 ||
      (!strides.empty() && strides.back() != 1))
    return op->emitOpError() << name << " is " << type
                             << ", but needs no offset and a last stride of 1";
  return success();
}
