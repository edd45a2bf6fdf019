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

/// Sets an attribute of the function argument `tensor`, unless it has one of that name already.
void setDefaultAttr(Value tensor, StringRef name, Attribute value);
/// Gives each tensor that is present, and has no name yet, the name beside it.
void nameByRole(ArrayRef<std::pair<Value, StringRef>> roles);

} // namespace mlac::host

#endif
