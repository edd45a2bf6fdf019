// A plug-in for mla-opt, with a pass that gives attention a score region:
//
//   mla-gen --op=attention | mla-opt --load-pass-plugin=./libsoft-cap.so --soft-cap=cap=30
//   --mla-lower

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

namespace {
struct SoftCap : PassWrapper<SoftCap, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SoftCap)

  SoftCap() = default;
  SoftCap(const SoftCap &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "soft-cap"; }
  StringRef getDescription() const override { return "Turn each score s into cap * tanh(s / cap)"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, math::MathDialect>();
  }

  /// One that keeps every key, and its score as it is.
  static void addRegion(mlac::mla::AttentionOp op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    // The score; the request, head, query, position and key.
    SmallVector<Type> types = {b.getF32Type()};
    types.append(5, b.getI32Type());
    Block *body =
        b.createBlock(&op.getScore(), {}, types, SmallVector<Location>(types.size(), op.getLoc()));
    mlac::mla::YieldOp::create(b, body->getArgument(0),
                               arith::ConstantOp::create(b, b.getBoolAttr(true)));
  }

  void runOnOperation() override {
    getOperation()->walk([&](mlac::mla::AttentionOp op) {
      if (op.getScore().empty())
        addRegion(op);
      Operation *yield = op.getScore().front().getTerminator();
      ImplicitLocOpBuilder b(op.getLoc(), yield);
      Value limit = arith::ConstantOp::create(b, b.getF32FloatAttr(cap));
      Value unit = math::TanhOp::create(b, arith::DivFOp::create(b, yield->getOperand(0), limit));
      yield->setOperand(0, arith::MulFOp::create(b, unit, limit));
    });
  }

  Option<float> cap{*this, "cap", llvm::cl::desc("The limit"), llvm::cl::init(50)};
};
} // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "soft-cap", "0.1", [] { PassRegistration<SoftCap>(); }};
}
