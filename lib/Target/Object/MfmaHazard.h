// The wait state that LLVM 22 can leave out after gfx950's longest matrix instructions.

#ifndef MLA_LIB_TARGET_OBJECT_MFMAHAZARD_H
#define MLA_LIB_TARGET_OBJECT_MFMAHAZARD_H

namespace mlac {

/// Makes all later code generation for AMDGPU add it.
void registerMfmaHazardRepair();

} // namespace mlac

#endif
