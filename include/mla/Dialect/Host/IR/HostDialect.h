#ifndef MLA_DIALECT_HOST_IR_HOSTDIALECT_H
#define MLA_DIALECT_HOST_IR_HOSTDIALECT_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "mla/Dialect/Host/IR/dialect.h.inc"
#include "mla/Dialect/Host/IR/enum.h.inc"

#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/Host/IR/typedef.h.inc"
#define GET_OP_CLASSES
#include "mla/Dialect/Host/IR/op.h.inc"

namespace mlac::host {
using namespace mlir;

/// The attributes of an entry point's arguments.
constexpr StringLiteral kNameAttr = "host.name";
constexpr StringLiteral kAccessAttr = "host.access";
constexpr StringLiteral kAlignAttr = "host.align";

/// Whether `name` can stand in a manifest and a symbol table: a C identifier of up to 64
/// characters.
bool isPlainName(StringRef name);

/// The `host.align` of a function's argument; 0 if it has none, or is no such argument.
uint64_t getAlignment(Value tensor);
/// The power of two that divides the size of an axis if `host.align` holds. In a dense tensor, the
/// innermost dynamic size makes the strides before it.
uint64_t getImpliedFactor(Value tensor, unsigned axis);

/// Sets an attribute of the function argument `tensor`, unless it has one of that name already.
void setDefaultAttr(Value tensor, StringRef name, Attribute value);
/// Gives each tensor that is present, and has no name yet, the name beside it.
void nameByRole(ArrayRef<std::pair<Value, StringRef>> roles);

} // namespace mlac::host

#endif
