// Repairs of LLVM 22's machine code for gfx950. gfx942 gets them too, and needs some. Each has a
// file that gives its reason, and a test in test/ISA.

#ifndef MLA_LIB_TARGET_OBJECT_GFX950FIXES_H
#define MLA_LIB_TARGET_OBJECT_GFX950FIXES_H

#include "llvm/ADT/StringRef.h"

namespace llvm {
class MachineFunction;
class MachineInstr;
class TargetRegisterClass;
} // namespace llvm

namespace mlac::gfx950 {

/// Makes all later code generation for AMDGPU apply them.
void registerFixes();

void pinScaledMfmas(llvm::MachineFunction &function);
void avoidPackedF32Fault(llvm::MachineFunction &function);
void moveScalesToVgprs(llvm::MachineFunction &function);
void separateMfmaResults(llvm::MachineFunction &function);
void interleaveConversions(llvm::MachineFunction &function);
void padConversions(llvm::MachineFunction &function);
void padMfmaChains(llvm::MachineFunction &function);
void padMfmaResults(llvm::MachineFunction &function);

// AMDGPU's opcodes and registers are not in LLVM's public headers, so they go by name.

llvm::StringRef nameOf(const llvm::MachineInstr &instruction);
const llvm::TargetRegisterClass *getVgprClass(const llvm::MachineFunction &function);

inline bool isMfma(const llvm::MachineInstr &instruction) {
  return nameOf(instruction).starts_with("V_MFMA");
}

/// The place of an MFMA's accumulator among its operands.
constexpr unsigned kAccumulator = 3;

/// As LLVM counts them.
unsigned waitStatesOf(const llvm::MachineInstr &instruction);

} // namespace mlac::gfx950

#endif
