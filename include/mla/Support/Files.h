// How the compiler's tools read and write files. "-" is standard input or output. Each function
// reports its own failure on standard error.

#ifndef MLA_SUPPORT_FILES_H
#define MLA_SUPPORT_FILES_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlac {

/// LLVM's set-up of a tool, after which a file that outgrows its limit is an error and no crash.
struct InitTool : llvm::InitLLVM {
  InitTool(int &argc, char **&argv);
};

/// IR as text or as bytecode. Null if it cannot be read or nests too deeply.
std::unique_ptr<llvm::MemoryBuffer> readIR(llvm::StringRef path,
                                           const mlir::DialectRegistry &registry);

/// Whether writing `output` would replace `input`, by whatever names or links.
bool overwrites(llvm::StringRef output, llvm::StringRef input);
/// Fails if it would. The message calls the output by its `flag`, and the input by its `role`.
llvm::LogicalResult requireOwnFile(llvm::StringRef flag, llvm::StringRef output,
                                   llvm::StringRef role, llvm::StringRef input);

/// Replaces the file all at once. On failure it stays as it was.
llvm::LogicalResult writeOutput(llvm::StringRef path, llvm::StringRef contents);
llvm::LogicalResult flushStandardOutput();

} // namespace mlac

#endif
