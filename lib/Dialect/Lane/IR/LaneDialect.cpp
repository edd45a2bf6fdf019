#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "mla/Dialect/Tile/IR/Version.h"

using namespace mlac;
using namespace mlac::lane;

#include "mla/Dialect/Lane/IR/dialect.cpp.inc"
#include "mla/Dialect/Lane/IR/op-interface.cpp.inc"

#define GET_OP_CLASSES
#include "mla/Dialect/Lane/IR/op.cpp.inc"

namespace {
/// A matrix instruction returns its sums in one struct, and the op that takes out each of them
/// repeats that type. Spelled out, it would be half the text of a lowered kernel.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Type type, raw_ostream &os) const override {
    constexpr size_t kMostSpelledOut = 8;
    auto members = dyn_cast<LLVM::LLVMStructType>(type);
    if (!members || members.isIdentified() || members.getBody().size() <= kMostSpelledOut)
      return AliasResult::NoAlias;
    os << "registers";
    return AliasResult::OverridableAlias;
  }
};
} // namespace

void LaneDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "mla/Dialect/Lane/IR/op.cpp.inc"
      >();
  addInterfaces<Aliases, tile::BytecodeVersion>();
}

unsigned lane::bitsOfValue(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return tile::bitsPerElement(type) * (vector ? vector.getNumElements() : 1);
}

LogicalResult ReduceOp::verify() {
  if (!llvm::isPowerOf2_32(getDistance()) || getDistance() > 32)
    return emitOpError() << "distance is " << getDistance()
                         << ", but must be a power of two up to 32";
  return success();
}

LogicalResult ConvertOp::verify() {
  VectorType narrow = getSource().getType(), wide = getType();
  if (bitsOfValue(narrow) > bitsOfValue(wide))
    std::swap(narrow, wide);
  std::optional<Number> number = numberOf(narrow.getElementType());
  Type element = wide.getElementType();
  bool widensBytes = number == Number::I8 && wide == getType();
  if ((!isFp8(narrow.getElementType()) && number != Number::FP4 && !widensBytes) ||
      bitsOfValue(narrow) != 32 || narrow.getShape() != wide.getShape() ||
      !isa<Float32Type, Float16Type, BFloat16Type>(element))
    return emitOpError() << "converts " << getSource().getType() << " to " << getType()
                         << ", but needs 32 bits of fp8 or fp4 on one side and as many f32, f16 or "
                            "bf16 on the other, or to widen i8 so";
  return success();
}

LogicalResult GroupBarrierOp::verify() {
  if (static_cast<bool>(getVote()) != static_cast<bool>(getAny()) || (getVote() && getSignal()))
    return emitOpError("needs a result if and only if it votes, and cannot vote in a signal");
  return success();
}

const Atom *SharedProduct::findAtom(const Target &target) {
  const Atom *atom = target.findAtom(getAtom(), getElement(), getElement());
  auto sum = cast<VectorType>(getOperation()->getResultTypes().front());
  if (!atom || !atom->shared || atom->isSwapped() ||
      sum != VectorType::get(atom->acc.size(), sumTypeOf(getElement()))) {
    emitOpError() << target.name << " has no instruction '" << getAtom() << "' that reads "
                  << getElement() << " from shared memory and gives " << sum;
    return nullptr;
  }
  if (Type needed = VectorType::get(atom->lhs.size(), getElement());
      hasLhsInRegisters() && getLhs().getType() != needed) {
    emitOpError() << "lhs is " << getLhs().getType() << ", but must be an address or " << needed;
    return nullptr;
  }
  if (atom->needsTransposed && !getTransposed()) {
    emitOpError() << "instruction " << atom->name << " needs a transposed rhs";
    return nullptr;
  }
  const OperandRule &rule = *atom->shared;
  for (unsigned pitch : {hasLhsInRegisters() ? getRhsPitch() : getLhsPitch(), getRhsPitch()}) {
    if (!llvm::isPowerOf2_32(pitch) || pitch < rule.leastPitch || pitch > rule.lineBytes) {
      emitOpError() << "a pitch is " << pitch << ", but must be a power of two from "
                    << rule.leastPitch << " to " << rule.lineBytes;
      return nullptr;
    }
  }
  for (unsigned bytes : {getLhsImmediate(), getRhsImmediate(), getStride()}) {
    if (bytes % kAccessBytes || bytes >= target.sharedBytes) {
      emitOpError() << "an immediate or the stride is " << bytes << ", but must be a multiple of "
                    << kAccessBytes << " below " << target.sharedBytes;
      return nullptr;
    }
  }
  return atom;
}

static LogicalResult verifyAddress(lane::GlobalAccess op) {
  if (op.getMask() && op.getPosition())
    return op.emitOpError() << "has a mask and a window, but takes at most one";
  if (static_cast<bool>(op.getPosition()) != static_cast<bool>(op.getLimit()))
    return op.emitOpError() << "has half a window, but needs both a position and a limit";
  return success();
}

LogicalResult LoadOp::verify() {
  unsigned bits = bitsOfValue(getType());
  if (!llvm::isPowerOf2_32(bits) || bits < 8 || bits > 8 * kAccessBytes)
    return emitOpError() << "result has " << bits << " bits, but needs 8, 16, 32, 64 or 128";
  return verifyAddress(*this);
}

LogicalResult CopyAsyncOp::verify() { return verifyAddress(*this); }
LogicalResult PrefetchOp::verify() { return verifyAddress(*this); }

LogicalResult CopyTensorOp::verify() {
  if (getIndices().size() < 2 || getIndices().size() > 4 || getAlong() >= getIndices().size() - 1)
    return emitOpError() << "runs along axis " << getAlong() << " of " << getIndices().size()
                         << ", but needs 2 to 4 indices, and an axis before the last";
  return success();
}

unsigned lane::getAhead(Block *block) {
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp())
    if (auto ahead = op->getAttrOfType<IntegerAttr>(kAheadAttr))
      return ahead.getValue().getLimitedValue(UINT8_MAX);
  return 0;
}
