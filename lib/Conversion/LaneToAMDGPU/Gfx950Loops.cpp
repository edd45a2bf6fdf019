#include "Gfx950Loops.h"

#include "mla/Conversion/LaneCommon/Selector.h"

#include "mlir/IR/IRMapping.h"

using namespace mlac;
using namespace mlac::lane;

void lane::pretendToUse(ImplicitLocOpBuilder &b, Value value) {
  LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.fake.use"), ValueRange(value));
}

void lane::widenCarriedBytes(scf::ForOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Emitter e(b);
  for (auto [initial, current, next, result] :
       llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs(),
                       *loop.getYieldedValuesMutable(), loop.getResults())) {
    Type type = current.getType();
    if (!type.isIntOrFloat() || bitsOfValue(type) != 8 || !next.get().getDefiningOp<LoadOp>())
      continue;
    for (OpOperand *use : {&initial, &next}) {
      b.setInsertionPointAfterValue(use->get());
      use->set(e.convert(e.bitcast(use->get(), b.getI8Type()), b.getI32Type()));
      // Widening is free beside the load. Sunk to the loop's end, it would wait for that load.
      pretendToUse(b, use->get());
    }
    for (Value word : {Value(current), Value(result)}) {
      word.setType(b.getI32Type());
      b.setInsertionPointAfterValue(word);
      auto byte = arith::TruncIOp::create(b, b.getI8Type(), word, arith::IntegerOverflowFlags::nuw);
      word.replaceAllUsesExcept(e.bitcast(byte, type), byte);
    }
    // If only its byte were used, LLVM would narrow it again.
    b.setInsertionPointToStart(loop.getBody());
    pretendToUse(b, current);
  }
}

/// Whether `loop` multiplies, and carries sums that take half of the vector registers.
static bool isCrowded(scf::ForOp loop) {
  constexpr int64_t kManySums = 128;
  return !loop.getOps<MmaOp>().empty() &&
         llvm::count_if(loop.getResultTypes(), llvm::IsaPred<Float32Type>) >= kManySums;
}

void lane::recomputeAddresses(scf::ForOp outer) {
  auto kernel = outer->getParentOfType<FunctionOpInterface>();
  auto isMainLoop = [&](scf::ForOp inner) {
    return WalkResult(failure(inner->getParentOfType<scf::ForOp>() == outer && isCrowded(inner)));
  };
  if (!kernel || !outer.walk(isMainLoop).wasInterrupted())
    return;
  auto b = ImplicitLocOpBuilder::atBlockBegin(outer.getLoc(), outer.getBody());
  // To LLVM, a value that changes from iteration to iteration.
  auto disguise = [&](Value value) {
    return emitAssembly(b, TypeRange(value.getType()), {value, outer.getInductionVar()}, "",
                        "=v,0,v",
                        /*hasSideEffects=*/false)
        .getRes();
  };
  IRMapping copies;
  for (Operation &op : kernel.front()) {
    if (op.isAncestor(outer))
      break;
    if (isa<ThreadOp>(op))
      copies.map(op.getResult(0), disguise(op.getResult(0)));
    else if (isa_and_nonnull<arith::ArithDialect>(op.getDialect()) &&
             llvm::any_of(op.getOperands(), [&](Value value) { return copies.contains(value); }))
      b.clone(op, copies);
  }
  for (Operation &op : llvm::make_range(b.getInsertionPoint(), outer.getBody()->end()))
    op.walk([&](Operation *user) {
      for (OpOperand &use : user->getOpOperands())
        use.set(copies.lookupOrDefault(use.get()));
    });
}
