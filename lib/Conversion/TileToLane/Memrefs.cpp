// Where a memref lies: an argument's base and strides come from the host, and those of a view, a
// cast or a select follow from its sources'.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;

Value Kernel::throughAlias(Operation *alias, function_ref<Value(Value)> ofSource) {
  auto select = dyn_cast<arith::SelectOp>(alias);
  if (!select)
    return ofSource(alias->getOperand(0));
  Value ifTrue = ofSource(select.getTrueValue()), ifFalse = ofSource(select.getFalseValue());
  return e.select(scalar(select.getCondition()), ifTrue, ifFalse);
}

Value Kernel::baseOfAlias(Operation *alias) {
  return throughAlias(alias, [&](Value source) { return scalar(source); });
}

Value Kernel::startOf(Value memref) {
  Operation *alias = memref.getDefiningOp();
  if (!isAlias(alias))
    return e.i64(0);
  auto view = dyn_cast<tile::ViewOp>(alias);
  return e.add(throughAlias(alias, [&](Value source) { return startOf(source); }),
               view ? view.getAt() : 0);
}

Value Kernel::strideOf(Value memref, unsigned axis, int64_t most) {
  auto type = cast<MemRefType>(memref.getType());
  int64_t bytes = tile::storedBits(type) / 8, stride = type.getStridesAndOffset().first[axis];
  if (ShapedType::isStatic(stride))
    return e.i32(stride * bytes);
  if (Operation *alias = memref.getDefiningOp(); isAlias(alias))
    return throughAlias(alias, [&](Value source) { return strideOf(source, axis, most); });
  if (llvm::none_of(memref.getUsers(), [&](Operation *user) {
        auto precondition = dyn_cast<host::RequireSpanOp>(user);
        return precondition && precondition.getAxis() == axis && precondition.getBytes() <= most;
      }))
    host::RequireSpanOp::create(host, memref, axis, most);
  Value &known = strides[{memref, axis}];
  if (!known) {
    Emitter atEntry(entry);
    Value argument = addArgument(host::StrideOp::create(host, memref, axis), b.getI64Type());
    known = atEntry.mul(atEntry.convert(argument, b.getI32Type()), bytes);
  }
  return known;
}

void Kernel::requireAlignment(Value memref, unsigned bytes) {
  for (Value root : rootsOf(memref))
    if (isa<BlockArgument>(root))
      alignments[root] = std::max(alignments[root], bytes);
}
