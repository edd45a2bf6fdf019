#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "mla/Dialect/Tile/IR/Version.h"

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
  addInterfaces<tile::BytecodeVersion>();
  getContext()->loadDialect<tile::TileDialect>();
}

bool mla::isList(Type type) {
  return type == MemRefType::get({ShapedType::kDynamic}, IntegerType::get(type.getContext(), 32));
}

LogicalResult StateType::verify(function_ref<InFlightDiagnostic()> emitError, int64_t rows,
                                int64_t width) {
  constexpr int64_t kMaxRows = 128, kMaxWidth = 2048;
  bool cuts = llvm::isPowerOf2_64(width) || (width > kMinHeadDim && width % kHeadDimStep == 0);
  if (!llvm::isPowerOf2_64(rows) || !cuts || rows < 1 || width < 1 || rows > kMaxRows ||
      width > kMaxWidth)
    return emitError() << "state has " << rows << " rows of " << width
                       << ", but needs powers of two up to " << kMaxRows << " and " << kMaxWidth
                       << ", or a width above " << kMinHeadDim << " that is a multiple of "
                       << kHeadDimStep;
  return success();
}
