// Where each repair stands among the passes of LLVM's back end, and what they share.

#include "Gfx950Fixes.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;
using namespace mlac;

namespace {
struct Fix : MachineFunctionPass {
  static inline char id = 0;
  Fix(StringRef name, void (*apply)(MachineFunction &))
      : MachineFunctionPass(id), name(name), apply(apply) {}

  StringRef getPassName() const override { return name; }

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    apply(function);
    return true;
  }

  StringRef name;
  void (*apply)(MachineFunction &);
};

void insertFixes(TargetPassConfig &passes) {
  using namespace gfx950;
  auto after = [&](char &pass, StringRef name, void (*apply)(MachineFunction &)) {
    passes.insertPass(&pass, new Fix(name, apply));
  };
  after(FinalizeISelID, "Pin scaled MFMAs", pinScaledMfmas);
  // The code is still in SSA form, and no operand is folded or commuted any more.
  after(DetectDeadLanesID, "Avoid the packed f32 fault", avoidPackedF32Fault);
  after(DetectDeadLanesID, "Move scales to VGPRs", moveScalesToVgprs);
  after(TwoAddressInstructionPassID, "Separate MFMA results", separateMfmaResults);
  // The order is final, and there are no waits yet.
  after(MachineBlockPlacementID, "Interleave conversions", interleaveConversions);
  after(PostRAHazardRecognizerID, "Pad conversions", padConversions);
  after(PostRAHazardRecognizerID, "Pad MFMA chains", padMfmaChains);
  after(PostRAHazardRecognizerID, "Pad MFMA results", padMfmaResults);
}
} // namespace

void gfx950::registerFixes() {
  static const RegisterTargetPassConfigCallback callback(
      [](TargetMachine &machine, PassManagerBase &, TargetPassConfig *passes) {
        if (machine.getTargetTriple().isAMDGCN())
          insertFixes(*passes);
      });
}

StringRef gfx950::nameOf(const MachineInstr &instruction) {
  return instruction.getMF()->getSubtarget().getInstrInfo()->getName(instruction.getOpcode());
}

const TargetRegisterClass *gfx950::getVgprClass(const MachineFunction &function) {
  const TargetRegisterInfo *registers = function.getSubtarget().getRegisterInfo();
  return *find_if(registers->regclasses(), [&](const TargetRegisterClass *candidate) {
    return StringRef(registers->getRegClassName(candidate)) == "VGPR_32";
  });
}

unsigned gfx950::waitStatesOf(const MachineInstr &instruction) {
  if (instruction.isBundle() || instruction.isMetaInstruction() || instruction.isInlineAsm())
    return 0;
  return nameOf(instruction) == "S_NOP" ? instruction.getOperand(0).getImm() + 1 : 1;
}
