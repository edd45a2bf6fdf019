#include "mla/Dialect/Host/IR/EntryPoint.h"

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlac;

StringRef host::nameOfElement(Type type) {
  return llvm::TypeSwitch<Type, StringRef>(type)
      .Case([](BFloat16Type) { return "bf16"; })
      .Case([](Float16Type) { return "f16"; })
      .Case([](Float32Type) { return "f32"; })
      .Case([](Float64Type) { return "f64"; })
      .Case([](Float8E4M3FNType) { return "e4m3"; })
      .Case([](Float8E4M3FNUZType) { return "e4m3fnuz"; })
      .Case([](Float8E8M0FNUType) { return "u8"; })
      .Default([](Type other) {
        return other.isInteger(64)        ? "i64"
               : other.isInteger(32)      ? "i32"
               : other.isSignedInteger(8) ? "i8"
               : other.isInteger(8)       ? "u8"
               : other.isInteger(1)       ? "bool"
                                          : "";
      });
}

bool host::isScalarArgument(Type type) {
  return type.isSignlessInteger(1) || type.isSignlessInteger(32) || type.isSignlessInteger(64) ||
         type.isF32() || type.isF64();
}

/// The runtime computes in 64 signed bits, which must hold two to the power of any lesser width.
static bool isHostInteger(Type type) {
  auto integer = dyn_cast<IntegerType>(type);
  return type.isIndex() || type.isInteger(64) ||
         (integer && integer.getWidth() >= 1 && integer.getWidth() <= 62);
}

static bool runsOnHost(Operation *op) {
  using namespace arith;
  if (isa_and_nonnull<host::HostDialect>(op->getDialect()))
    return true;
  if (!llvm::all_of(op->getOperandTypes(), isHostInteger) ||
      !llvm::all_of(op->getResultTypes(), isHostInteger))
    return false;
  if (isa<AndIOp, OrIOp, XOrIOp>(op))
    return op->getResultTypes().front().isInteger(1);
  return isa<ConstantOp, AddIOp, SubIOp, MulIOp, DivSIOp, DivUIOp, CeilDivSIOp, CeilDivUIOp,
             FloorDivSIOp, RemSIOp, RemUIOp, MinSIOp, MinUIOp, MaxSIOp, MaxUIOp, CmpIOp, SelectOp,
             ExtSIOp, ExtUIOp, TruncIOp, IndexCastOp, IndexCastUIOp>(op);
}

LogicalResult host::checkEntryPoint(func::FuncOp entry) {
  if (!isPlainName(entry.getName()) || entry.getNumResults() || !entry.getBody().hasOneBlock())
    return entry.emitOpError("must have one block, no results, and a name that is an identifier "
                             "of at most 64 characters");
  for (BlockArgument tensor : entry.getArguments())
    if (auto type = dyn_cast<MemRefType>(tensor.getType());
        type ? !type.isStrided() || nameOfElement(type.getElementType()).empty()
             : !isScalarArgument(tensor.getType()))
      return emitError(tensor.getLoc())
             << "argument " << tensor.getArgNumber() << " is " << tensor.getType()
             << ", but must be a memref of bf16, f16, f32, f64, f8E4M3FN, f8E4M3FNUZ, f8E8M0FNU, "
                "i1, i8, si8, i32 or i64, or a scalar i1, i32, i64, f32 or f64";
  for (Operation &op : entry.front().without_terminator())
    if (!runsOnHost(&op))
      return op.emitOpError() << "of (" << op.getOperandTypes()
                              << ") cannot run on the host, which has only host ops and integer "
                                 "arithmetic without bit operations";
  return success();
}
