#ifndef MLA_TOOLS_MLA_OPT_PLUGINS_H
#define MLA_TOOLS_MLA_OPT_PLUGINS_H

#include "mlir/IR/DialectRegistry.h"

namespace mlac {

/// Carries out `--load-pass-plugin` and `--load-dialect-plugin`, and takes them off the command
/// line. MLIR's driver would load them too late for a pass to get a flag, and go on after a
/// failure.
llvm::LogicalResult loadPlugins(llvm::SmallVectorImpl<char *> &arguments,
                                mlir::DialectRegistry &registry);

} // namespace mlac

#endif
