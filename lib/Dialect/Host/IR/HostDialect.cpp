#include "mla/Dialect/Host/IR/HostDialect.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlac::host;

#include "mla/Dialect/Host/IR/dialect.cpp.inc"
#include "mla/Dialect/Host/IR/enum.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/Host/IR/typedef.cpp.inc"
#define GET_OP_CLASSES
#include "mla/Dialect/Host/IR/op.cpp.inc"

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
};
} // namespace

void HostDialect::initialize() {
  addInterfaces<Inliner>();
  addTypes<
#define GET_TYPEDEF_LIST
#include "mla/Dialect/Host/IR/typedef.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "mla/Dialect/Host/IR/op.cpp.inc"
      >();
}

bool mlac::host::isPlainName(StringRef name) {
  constexpr size_t kMaxLength = 64;
  return !name.empty() && name.size() <= kMaxLength && !llvm::isDigit(name.front()) &&
         llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

uint64_t mlac::host::getAlignment(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return 0;
  auto function = dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  auto bytes = function
                   ? function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), kAlignAttr)
                   : IntegerAttr();
  return bytes ? bytes.getValue().getLimitedValue() : 0;
}

uint64_t mlac::host::getImpliedFactor(Value tensor, unsigned axis) {
  auto type = cast<MemRefType>(tensor.getType());
  ArrayRef<int64_t> inner = type.getShape().drop_front(axis + 1);
  uint64_t alignment = getAlignment(tensor);
  if (!alignment || axis == 0 || !type.getLayout().isIdentity() || !type.isDynamicDim(axis) ||
      ShapedType::isDynamicShape(inner) || !type.getElementType().isIntOrFloat())
    return 1;
  uint64_t bytes = llvm::divideCeil(type.getElementTypeBitWidth(), 8);
  for (int64_t size : inner)
    bytes *= size;
  return alignment / std::gcd(alignment, bytes);
}

void mlac::host::setDefaultAttr(Value tensor, StringRef name, Attribute value) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (!argument)
    return;
  auto function = dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (function && !function.getArgAttr(argument.getArgNumber(), name))
    function.setArgAttr(argument.getArgNumber(), name, value);
}

void mlac::host::nameByRole(ArrayRef<std::pair<Value, StringRef>> roles) {
  for (auto [tensor, role] : roles)
    if (tensor)
      setDefaultAttr(tensor, kNameAttr, StringAttr::get(tensor.getContext(), role));
}

LogicalResult HostDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned index,
                                                    NamedAttribute attribute) {
  auto text = dyn_cast<StringAttr>(attribute.getValue());
  auto number = dyn_cast<IntegerAttr>(attribute.getValue());
  auto refuse = [&](StringRef needed) {
    return op->emitError() << "argument " << index << " has " << attribute.getName() << " = "
                           << attribute.getValue() << ", but it must be " << needed;
  };
  if (attribute.getName() == kNameAttr)
    return text && isPlainName(text) ? success() : refuse("an identifier of at most 64 characters");
  auto function = dyn_cast<FunctionOpInterface>(op);
  bool isScalar = function && function.getArgumentTypes()[index].isIntOrFloat();
  if (attribute.getName() == kAccessAttr && isScalar)
    return text && text == "in" ? success() : refuse(R"("in" for a scalar)");
  if (attribute.getName() == kAlignAttr && isScalar)
    return refuse("left out for a scalar, whose factors 'host.multiple_of' states");
  if (attribute.getName() == kAccessAttr)
    return text && llvm::is_contained({"in", "out", "inout"}, text.getValue())
               ? success()
               : refuse(R"("in", "out" or "inout")");
  if (attribute.getName() == kAlignAttr)
    return number && number.getValue().isPowerOf2() ? success() : refuse("a power of two");
  return op->emitError() << "argument " << index << " has the unknown attribute "
                         << attribute.getName();
}

template <typename Op>
static LogicalResult verifyAxis(Op op) {
  int64_t rank = op.getTensor().getType().getRank();
  if (op.getAxis() >= rank)
    return op.emitOpError() << "axis is " << op.getAxisAttr().getInt()
                            << ", but must be below the tensor's rank " << rank;
  return success();
}

LogicalResult DimOp::verify() { return verifyAxis(*this); }
LogicalResult StrideOp::verify() { return verifyAxis(*this); }
LogicalResult RequireSizeOp::verify() { return verifyAxis(*this); }
LogicalResult RequireSpanOp::verify() { return verifyAxis(*this); }

LogicalResult MultipleOfOp::verify() {
  if (!isa<FunctionOpInterface>((*this)->getParentOp()))
    return emitOpError() << "is inside '" << (*this)->getParentOp()->getName()
                         << "', but must be directly in a function, where the runtime checks it";
  return success();
}

LogicalResult ScratchOp::verify() {
  MemRefType type = getType();
  if (type.getNumDynamicDims() != 1 || !type.isDynamicDim(0) || !type.getLayout().isIdentity() ||
      !type.getElementType().isIntOrFloat())
    return emitOpError()
           << "result is " << type
           << ", but must be a dense array of numbers with only its first axis dynamic";
  return success();
}

LogicalResult TensorMapOp::verify() {
  int64_t rank = getTensor().getType().getRank();
  if (!isa<BlockArgument>(getTensor()) || rank < 2 || rank > kMaxRank || getAlong() >= rank - 1)
    return emitOpError() << "runs along axis " << getAlong() << " of " << getTensor().getType()
                         << ", but needs an argument of rank 2 to " << kMaxRank
                         << ", and an axis before its last";
  if (getHeight() < 1 || getHeight() > kMaxHeight ||
      !llvm::is_contained({32U, 64U, 128U}, getBytes()))
    return emitOpError() << "has a box of " << getHeight() << " rows by " << getBytes()
                         << " bytes, but needs 1 to " << kMaxHeight << " by 32, 64 or 128";
  return success();
}

LogicalResult RequireEntriesOp::verify() {
  if ((getSelection() == Selection::all) == static_cast<bool>(getGuide()))
    return emitOpError() << "selection '" << stringifySelection(getSelection()) << "' "
                         << (getGuide() ? "takes no" : "needs a") << " guide";
  int64_t rank = getTensor().getType().getRank();
  int64_t needed = getSelection() == Selection::leading ? 2 : 1;
  if (getGuide() && rank != needed)
    return emitOpError() << "tensor has rank " << rank << ", but must have rank " << needed;
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  if (!symbolTable.lookupNearestSymbolFrom<FunctionOpInterface>(*this, getKernel()))
    return emitOpError() << "kernel " << getKernel() << " is not a function of this module";
  return success();
}
