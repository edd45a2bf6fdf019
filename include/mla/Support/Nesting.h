// The limit on how deeply IR may nest. MLIR's parser, verifier and printer recurse without one.

#ifndef MLA_SUPPORT_NESTING_H
#define MLA_SUPPORT_NESTING_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace mlac {

constexpr unsigned kMaxNesting = 256;

/// Fails if IR, as text or as bytecode, has more than `kMaxNesting` levels. Text is only scanned,
/// so that its other faults are left to the parser. Bytecode is read with `registry`.
llvm::Error checkNesting(llvm::MemoryBufferRef source, const mlir::DialectRegistry &registry);

/// Runs `work` on a stack that is large enough to recurse once for each op of `source`, as passes
/// do along a chain of values.
void runWithStackFor(llvm::MemoryBufferRef source, llvm::function_ref<void()> work);

} // namespace mlac

#endif
