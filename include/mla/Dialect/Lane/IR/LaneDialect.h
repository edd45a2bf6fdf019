#ifndef MLA_DIALECT_LANE_IR_LANEDIALECT_H
#define MLA_DIALECT_LANE_IR_LANEDIALECT_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include "mla/Dialect/Lane/IR/dialect.h.inc"
#include "mla/Dialect/Lane/IR/op-interface.h.inc"

#define GET_OP_CLASSES
#include "mla/Dialect/Lane/IR/op.h.inc"

namespace mlac::lane {

/// The nested module that holds the kernels, and the attributes of each.
constexpr StringLiteral kKernelModule = "kernels";
constexpr StringLiteral kThreadsAttr = "lane.threads";
constexpr StringLiteral kSharedBytesAttr = "lane.shared_bytes";
constexpr StringLiteral kOccupancyAttr = "lane.occupancy";
constexpr StringLiteral kTensorMapAttr = "lane.tensor_map";
constexpr StringLiteral kAheadAttr = "lane.ahead";

/// The `kAheadAttr` of the kernel that holds `block`; 0 if it is not woven.
unsigned getAhead(Block *block);

/// The size of a scalar or a vector.
unsigned bitsOfValue(Type type);

} // namespace mlac::lane

#endif
