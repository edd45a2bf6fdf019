#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "mla/Dialect/Tile/IR/Version.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlac;
using namespace mlac::mla;

//===- Operands whose usual type is left out ----------------------------------------------------===

static Type usualList(Builder b) { return MemRefType::get({ShapedType::kDynamic}, b.getI32Type()); }
static Type usualScalar(Builder b) { return MemRefType::get({}, b.getF32Type()); }

/// `operand` may be an optional one.
static ParseResult parseOperand(OpAsmParser &parser, auto &operand) {
  OpAsmParser::UnresolvedOperand parsed;
  ParseResult result = parser.parseOperand(parsed);
  operand = parsed;
  return result;
}

/// `%list` or `%list : type`, which stands in brackets.
static ParseResult parseList(OpAsmParser &parser, auto &operand, Type &type) {
  type = usualList(parser.getBuilder());
  return failure(parseOperand(parser, operand) ||
                 (succeeded(parser.parseOptionalColon()) && parser.parseType(type)));
}

static void printList(OpAsmPrinter &printer, Operation *op, Value operand, Type type) {
  printer << operand;
  if (type != usualList(Builder(op)))
    printer << " : " << type;
}

/// `%scalar` or `(%scalar : type)`.
static ParseResult parseScalar(OpAsmParser &parser, auto &operand, Type &type) {
  type = usualScalar(parser.getBuilder());
  if (failed(parser.parseOptionalLParen()))
    return parseOperand(parser, operand);
  return failure(parseOperand(parser, operand) || parser.parseColonType(type) ||
                 parser.parseRParen());
}

static void printScalar(OpAsmPrinter &printer, Operation *op, Value operand, Type type) {
  if (type == usualScalar(Builder(op)))
    printer << operand;
  else
    printer << "(" << operand << " : " << type << ")";
}

//===- The dialect ------------------------------------------------------------------------------===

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
  auto list = dyn_cast<MemRefType>(type);
  return list && list.getShape() == ArrayRef(ShapedType::kDynamic) && list.isStrided() &&
         list.getStridesAndOffset().second == 0 &&
         (list.getElementType().isSignlessInteger(32) ||
          list.getElementType().isSignlessInteger(64));
}

Value mla::loadEntry(ImplicitLocOpBuilder &b, Value list, Value index) {
  Emitter e(b);
  return e.convert(e.load(list, index), b.getI32Type());
}

Value mla::loadScale(ImplicitLocOpBuilder &b, Value scalar) {
  Emitter e(b);
  return e.convert(e.load(scalar), b.getF32Type());
}

LogicalResult StateType::verify(function_ref<InFlightDiagnostic()> emitError, int64_t rows,
                                int64_t width) {
  constexpr int64_t kMaxRows = 256, kMaxWidth = 2048;
  bool cuts = llvm::isPowerOf2_64(width) || (width > kMinHeadDim && width % kHeadDimStep == 0);
  if (!llvm::isPowerOf2_64(rows) || !cuts || rows < 1 || width < 1 || rows > kMaxRows ||
      width > kMaxWidth)
    return emitError() << "state has " << rows << " rows of " << width
                       << ", but needs powers of two up to " << kMaxRows << " and " << kMaxWidth
                       << ", or a width above " << kMinHeadDim << " that is a multiple of "
                       << kHeadDimStep;
  return success();
}
