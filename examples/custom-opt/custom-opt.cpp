// An opt tool with mlac's dialects and passes, and one pass of its own:
//
//   mla-gen | custom-opt --limit-window=tokens=4096 --mla-lower=target=gfx950

#include "mla/Dialect/AllDialects.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Pipeline/Pipeline.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

namespace {
struct LimitWindow : PassWrapper<LimitWindow, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LimitWindow)

  LimitWindow() = default;
  LimitWindow(const LimitWindow &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "limit-window"; }
  StringRef getDescription() const override { return "Let no decode see more than so many keys"; }

  void runOnOperation() override {
    getOperation()->walk([&](mlac::mla::DecodeOp decode) {
      decode.setWindow(std::min<unsigned>(decode.getWindow().value_or(tokens), tokens));
    });
  }

  Option<unsigned> tokens{*this, "tokens", llvm::cl::desc("The limit"), llvm::cl::init(4096)};
};
} // namespace

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  mlac::registerDialects(registry);
  mlac::registerPasses();
  PassRegistration<LimitWindow>();
  return asMainReturnCode(MlirOptMain(argc, argv, "mla-opt with a pass of its own\n", registry));
}
