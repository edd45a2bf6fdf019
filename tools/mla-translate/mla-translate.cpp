#include "mla/Dialect/AllDialects.h"
#include "mla/Target/Object.h"

#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/CommandLine.h"

using namespace mlac;

int main(int argc, char **argv) {
  static llvm::cl::opt<bool> remarks(
      "mla-remarks",
      llvm::cl::desc(
          "With a code object, report each kernel's registers, shared memory and occupancy"));
  auto offer = [](llvm::StringRef flag, llvm::StringRef description, OutputKind kind) {
    mlir::TranslateFromMLIRRegistration registration(
        flag, description,
        [kind](mlir::ModuleOp module, llvm::raw_ostream &os) {
          return translate(module, kind, remarks, os);
        },
        [](mlir::DialectRegistry &registry) {
          registerDialects(registry);
          registerTranslations(registry);
        });
  };
  offer("mla-to-manifest", "What the runtime reads from the code object", OutputKind::Manifest);
  offer("mla-to-llvmir", "Optimized LLVM IR", OutputKind::LLVMIR);
  offer("mla-to-asm", "gfx950 assembly, or PTX", OutputKind::Assembly);
  offer("mla-to-hsaco", "A gfx950 code object", OutputKind::Hsaco);
  offer("mla-to-cubin", "An sm_90a code object", OutputKind::Cubin);
  return failed(mlir::mlirTranslateMain(argc, argv, "The mla translation driver"));
}
