#include "mla/Dialect/Tile/Utils/Inline.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/Inliner.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;

namespace {
/// Helpers that each call the next twice would otherwise fill the memory.
constexpr int64_t kMaxInlinedOps = 1 << 18;

class HelperInliner {
public:
  explicit HelperInliner(MLIRContext *context) : interface(context) {}

  /// The functions that `body` calls have no calls left, unless they are in `cycle` with it.
  LogicalResult inlineInto(Region &body, ArrayRef<Region *> cycle) {
    SmallVector<func::CallOp> calls;
    body.walk([&](func::CallOp call) { calls.push_back(call); });
    return success(
        llvm::all_of(calls, [&](func::CallOp call) { return succeeded(replace(call, cycle)); }));
  }

  void eraseHelpers() {
    for (Operation *helper : helpers)
      if (cast<func::FuncOp>(helper).isPrivate())
        helper->erase();
  }

private:
  LogicalResult replace(func::CallOp call, ArrayRef<Region *> cycle) {
    auto helper = cast<func::FuncOp>(call.resolveCallableInTable(&symbols));
    auto refuse = [&] { return call.emitOpError() << "calls " << call.getCalleeAttr() << ", "; };
    if (!helper.getBody().hasOneBlock())
      return refuse() << "which needs a body of one block";
    if (llvm::is_contained(cycle, &helper.getBody()))
      return refuse() << "which leads back here, but a kernel cannot recurse";
    helper.walk([&](Operation *) { ++inlinedOps; });
    if (inlinedOps > kMaxInlinedOps)
      return refuse() << "which brings the inlined ops to over " << kMaxInlinedOps;
    if (failed(inlineCall(interface, config.getCloneCallback(), call, helper, &helper.getBody())))
      return refuse() << "which cannot be inlined: a helper has only ops of tile, host, arith, "
                         "math, memref and scf, and no 'no_inline'";
    call.erase();
    helpers.insert(helper);
    return success();
  }

  InlinerInterface interface;
  InlinerConfig config;
  SymbolTableCollection symbols;
  llvm::SetVector<Operation *> helpers;
  int64_t inlinedOps = 0;
};
} // namespace

LogicalResult mlac::tile::inlineHelpers(ModuleOp module) {
  if (!module.walk([](func::CallOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return success();
  const CallGraph graph(module);
  HelperInliner inliner(module.getContext());
  // Callees come before their callers.
  for (auto group = llvm::scc_begin(&graph); !group.isAtEnd(); ++group) {
    SmallVector<Region *> bodies;
    for (const CallGraphNode *node : *group)
      if (!node->isExternal())
        bodies.push_back(node->getCallableRegion());
    for (Region *body : bodies)
      if (failed(inliner.inlineInto(*body, bodies)))
        return failure();
  }
  inliner.eraseHelpers();
  // Some ops may not stand where their helper was called.
  return verify(module);
}
