#include "mla/Target/Object.h"

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlac;

LogicalResult mlac::requestLineTables(ModuleOp module) {
  const Target *target = tile::getTarget(module);
  if (!target)
    return failure();
  if (target->family != Family::AMDGPU)
    return emitError(module.getLoc()) << "line tables are not supported on " << target->name;
  PassManager passes(module.getContext());
  passes.addNestedPass<ModuleOp>(
      LLVM::createDIScopeForLLVMFuncOpPass({LLVM::DIEmissionKind::LineTablesOnly}));
  return passes.run(module);
}
