// Rewrites of a kernel that keep LLVM from wasting gfx950's instructions and registers, or from
// waiting wrongly.

#ifndef MLA_LIB_CONVERSION_LANETOAMDGPU_GUIDELLVM_H
#define MLA_LIB_CONVERSION_LANETOAMDGPU_GUIDELLVM_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlac::lane {

/// What the pass lane-guide-llvm does to one kernel.
void guideLLVM(FunctionOpInterface kernel);

/// How many arguments arrive in registers, which spares the first load an access to memory.
unsigned countPreloaded(FunctionOpInterface kernel);

/// A use of `value` that LLVM respects, but that becomes no instruction and no wait.
void pretendToUse(ImplicitLocOpBuilder &b, Value value);

/// A copy of `value` that LLVM knows nothing about. It stays only while it is used.
Value inVectorRegisters(ImplicitLocOpBuilder &b, Value value);

} // namespace mlac::lane

#endif
