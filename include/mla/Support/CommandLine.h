#ifndef MLA_SUPPORT_COMMANDLINE_H
#define MLA_SUPPORT_COMMANDLINE_H

namespace mlac {

/// Leaves the hundreds of flags that LLVM registers by itself to `--help-hidden`. Call it before
/// the tool registers its own.
void hideLLVMFlags();

} // namespace mlac

#endif
