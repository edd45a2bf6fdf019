#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/IR/Version.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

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

/// A name, or an `#mla.format`.
static ParseResult parseFormat(OpAsmParser &parser, Attribute &format) {
  SMLoc start = parser.getCurrentLocation();
  std::string word;
  if (failed(parser.parseOptionalKeywordOrString(&word)))
    return parser.parseAttribute(format);
  std::optional<FormatName> name = symbolizeFormatName(word);
  if (!name)
    return parser.emitError(start)
           << "the format is '" << word
           << "', but must be bf16, fp16, fp8, mxfp4, fp8_block or an #mla.format";
  format = FormatNameAttr::get(parser.getContext(), *name);
  return success();
}

static void printFormat(OpAsmPrinter &printer, Operation *, Attribute format) {
  if (auto name = dyn_cast<FormatNameAttr>(format))
    printer << stringifyFormatName(name.getValue());
  else
    printer << format;
}

//===- The dialect ------------------------------------------------------------------------------===

#include "mla/Dialect/MLA/IR/dialect.cpp.inc"
#include "mla/Dialect/MLA/IR/enum.cpp.inc"
#include "mla/Dialect/MLA/IR/op-interface.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "mla/Dialect/MLA/IR/attrdef.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/MLA/IR/typedef.cpp.inc"
#define GET_OP_CLASSES
#include "mla/Dialect/MLA/IR/op.cpp.inc"

void MLADialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "mla/Dialect/MLA/IR/attrdef.cpp.inc"
      >();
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

Value mla::loadScale(ImplicitLocOpBuilder &b, Value scales, Value head) {
  Emitter e(b);
  auto type = cast<MemRefType>(scales.getType());
  if (!type.getRank())
    return e.convert(e.load(scales), b.getF32Type());
  if (!tile::isTile(head.getType()))
    return e.convert(e.load(scales, head), b.getF32Type());
  Type stored = withElement(head.getType(), type.getElementType());
  return e.convert(tile::LoadOp::create(b, stored, scales, head, Value(), Value()), b.getF32Type());
}

Value mla::loadBlockScales(ImplicitLocOpBuilder &b, Value scales, Value request, Value head,
                           Value blocks, Value mask) {
  Emitter e(b);
  auto onHost = ImplicitLocOpBuilder::atBlockBegin(b.getLoc(), scales.getParentBlock());
  Value count = host::DimOp::create(onHost, scales, 2);
  Type stored = withElement(blocks.getType(), cast<MemRefType>(scales.getType()).getElementType());
  Value found = tile::LoadOp::create(b, stored, scales, ValueRange{request, head, blocks},
                                     e.both(mask, e.lt(blocks, count)), Value());
  return e.select(e.both(mask, e.le(count, blocks)), std::nan(""),
                  e.convert(found, b.getF32Type()));
}

LogicalResult StateType::verify(function_ref<InFlightDiagnostic()> emitError, int64_t rows,
                                int64_t width, ArrayRef<int64_t> seams) {
  constexpr int64_t kMaxRows = 256, kMaxWidth = 2048;
  bool cuts = llvm::isPowerOf2_64(width) || (width > kMinHeadDim && width % kHeadDimStep == 0);
  if (!llvm::isPowerOf2_64(rows) || !cuts || rows < 1 || width < 1 || rows > kMaxRows ||
      width > kMaxWidth)
    return emitError() << "state has " << rows << " rows of " << width
                       << ", but needs powers of two up to " << kMaxRows << " and " << kMaxWidth
                       << ", or a width above " << kMinHeadDim << " that is a multiple of "
                       << kHeadDimStep;
  int64_t last = 0;
  for (int64_t seam : seams)
    if (seam <= std::exchange(last, seam) || seam % kMinHeadDim || seam > width - kMinHeadDim ||
        width % kMinHeadDim)
      return emitError() << "a state's seams and width must be rising multiples of " << kMinHeadDim;
  return success();
}
