// The runtime's own reader, run on the compiler's output, so that what is written also loads.

#ifndef MLA_LIB_TARGET_OBJECT_READBACK_H
#define MLA_LIB_TARGET_OBJECT_READBACK_H

#include "llvm/Support/Error.h"

namespace mlac {

llvm::Error readBackManifest(const std::string &text);
/// Checks that the object is whole, is for `target`, and holds `manifest`.
llvm::Error readBackObject(llvm::StringRef image, llvm::StringRef target, llvm::StringRef manifest);

} // namespace mlac

#endif
