#ifndef MLA_PIPELINE_STATISTICS_H
#define MLA_PIPELINE_STATISTICS_H

#include "mlir/Pass/PassManager.h"

namespace mlac {

/// Has `manager` count the ops that each pass adds and removes, and print that to standard error
/// when it is destroyed. MLIR's own counters exist only where LLVM was built with assertions.
void enableOpStatistics(mlir::PassManager &manager, mlir::PassDisplayMode mode);

} // namespace mlac

#endif
