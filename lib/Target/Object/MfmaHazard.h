// The wait states that LLVM 22 can leave out on gfx950, above all after matrix instructions.

#ifndef MLA_LIB_TARGET_OBJECT_MFMAHAZARD_H
#define MLA_LIB_TARGET_OBJECT_MFMAHAZARD_H

namespace mlac {

/// Makes all later code generation for AMDGPU add them.
void registerMfmaHazardRepair();

} // namespace mlac

#endif
