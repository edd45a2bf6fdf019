#ifndef MLA_LIB_TARGET_OBJECT_CONTRACTION_H
#define MLA_LIB_TARGET_OBJECT_CONTRACTION_H

namespace llvm {
class Module;
} // namespace llvm

namespace mlac {

/// Lets a product fuse with a sum if nothing else uses it. A product that is fused into one user
/// and rounded for another has two values, and `p - max(p, ...)` is then not 0.
void allowContraction(llvm::Module &module);

} // namespace mlac

#endif
