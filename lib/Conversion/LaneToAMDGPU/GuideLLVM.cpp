#include "GuideLLVM.h"

#include "mla/Conversion/LaneCommon/Masks.h"
#include "mla/Conversion/LaneCommon/Selector.h"
#include "mla/Conversion/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlac {
#define GEN_PASS_DEF_LANEGUIDELLVM
#include "mla/Conversion/Passes.h.inc"

using namespace lane;

namespace {
/// LLVM 22 divides in as few bits as hold the operands. The least number of those bits over -1 then
/// overflows, so that divisor goes around the division.
void guardSignedDivision(Operation *op) {
  if (!isa<arith::DivSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp>(op) ||
      matchPattern(op->getOperand(1), m_Constant()))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op->getNextNode());
  Emitter e(b);
  Value quotient = op->getResult(0), negates = e.eq(op->getOperand(1), -1);
  auto choice = arith::SelectOp::create(b, negates, e.sub(0, op->getOperand(0)), quotient);
  quotient.replaceAllUsesExcept(choice, choice);
}

/// If LLVM knew the field to have one bit, it would make a comparison of this again.
Value spreadBit(ImplicitLocOpBuilder &b, Value word, int64_t bit) {
  Emitter e(b);
  Value width =
      emitAssembly(b, word.getType(), e.i32(1), "", "=s,0", /*hasSideEffects=*/false).getRes();
  return LLVM::CallIntrinsicOp::create(b, word.getType(), b.getStringAttr("llvm.amdgcn.sbfe.i32"),
                                       ValueRange{word, e.i32(bit), width})
      .getResult(0);
}

/// A load clears the rest of a byte's register, but LLVM forgets that from one iteration to the
/// next, and masks the byte at each use. So the loop carries such bytes as words.
void widenCarriedBytes(scf::ForOp loop) {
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

/// Whether `loop` multiplies, and carries sums that take half of the vector registers. A staggered
/// loop has only half to begin with, which tiles that pass through them with their scales fill.
bool isCrowded(scf::ForOp loop) {
  constexpr int64_t kManySums = 128;
  if (!loop.getOps<PhaseOp>().empty() && !loop.getOps<WriteOp>().empty() &&
      llvm::any_of(loop.getOps<MmaOp>(), [](MmaOp product) { return product.getLhsScale(); }))
    return true;
  return !loop.getOps<MmaOp>().empty() &&
         llvm::count_if(loop.getResultTypes(), llvm::IsaPred<Float32Type>) >= kManySums;
}

/// LLVM hoists all that follows from the thread's number out of the loop around a main loop, and
/// holds it in registers throughout. Where the main loop needs those, each iteration computes it
/// again.
void recomputeAddresses(scf::ForOp outer) {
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

/// Moves after `point` the arithmetic of its block that nothing before it needs.
void sinkBelow(Operation *point) {
  Block *block = point->getBlock();
  auto isLater = [&](Operation *user) {
    return point->isBeforeInBlock(block->findAncestorOpInBlock(*user));
  };
  for (Operation *op = point->getPrevNode(); op;) {
    Operation *current = std::exchange(op, op->getPrevNode());
    if (isMemoryEffectFree(current) && llvm::all_of(current->getUsers(), isLater))
      current->moveAfter(point);
  }
}

/// LLVM sets a loop's sums just before the loop, and once more for the case that it never runs. It
/// sinks the loop's scales there too. A staggered loop follows a wait for its first tile, so all
/// are set once, before that.
void initializeEarly(scf::ForOp loop) {
  Operation *wait = loop;
  while (wait && !isa<WaitOp>(wait))
    wait = wait->getPrevNode();
  if (!wait || loop.getOps<PhaseOp>().empty())
    return;
  ImplicitLocOpBuilder b(loop.getLoc(), wait);
  // Their arithmetic can run while the copies are in flight.
  if (!loop.getOps<CopyAsyncOp>().empty())
    sinkBelow(FenceOp::create(b, /*memory=*/false));
  for (OpOperand &initial : loop.getInitArgsMutable())
    if (Value value = initial.get();
        value.getType().isF32() && matchPattern(value, m_PosZeroFloat()))
      initial.set(
          emitAssembly(b, value.getType(), Emitter(b).f32(0), "", "=v,0", /*hasSideEffects=*/true)
              .getRes());
  llvm::SetVector<Value> invariants;
  getUsedValuesDefinedAbove(loop.getRegion(), invariants);
  for (Value value : invariants)
    if (Operation *op = value.getDefiningOp();
        op && (value.getType().isF32() || value.getType().isInteger(32)) &&
        !matchPattern(op, m_Constant()) && op->getBlock() == wait->getBlock() &&
        op->isBeforeInBlock(wait) && isMemoryEffectFree(op))
      pretendToUse(b, value);
}

/// LLVM sinks the load of an argument or a scale to its first use, which then waits for memory. A
/// use at the end of the first loop puts it before that loop, in the shadow of the loop's loads.
void loadConstantsEarly(FunctionOpInterface kernel) {
  scf::ForOp loop;
  kernel.walk<WalkOrder::PreOrder>([&](scf::ForOp first) {
    loop = first;
    return WalkResult::interrupt();
  });
  if (!loop)
    return;
  SmallVector<Value> constants;
  for (BlockArgument argument : kernel.getArguments().drop_front(countPreloaded(kernel)))
    if (!argument.use_empty())
      constants.push_back(argument);
  DominanceInfo dominance(kernel);
  kernel.walk([&](LoadOp load) {
    if (load.getInvariant() && load.getType().isF32() && !load.getMask() && !load.getPosition() &&
        matchPattern(load.getOffset(), m_Constant()) &&
        dominance.properlyDominates(load.getOperation(), loop))
      constants.push_back(load);
  });
  auto b = ImplicitLocOpBuilder::atBlockTerminator(loop.getLoc(), loop.getBody());
  for (Value constant : constants)
    emitAssembly(b, {}, constant, "", "s", /*hasSideEffects=*/true);
}

/// Puts all the loads of scratch that a loop makes in flight together. LLVM would save registers by
/// waiting for each, and make scalar loads of some, which cannot be waited for singly.
void batchLoads(scf::ForOp loop) {
  auto loads = llvm::filter_to_vector(loop.getOps<LoadOp>(), [&](LoadOp load) {
    return !load.getInvariant() && loop.isDefinedOutsideOfLoop(load.getBase());
  });
  if (loads.size() < 2)
    return;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  DenseMap<Value, Value> hidden;
  for (LoadOp load : llvm::make_filter_range(loads, [](LoadOp x) { return !x.getPosition(); })) {
    Value &base = hidden[load.getBase()];
    base = base ? base : inVectorRegisters(b, load.getBase());
    load.getBaseMutable().assign(base);
  }
  b.setInsertionPointAfter(loads.back());
  sinkBelow(FenceOp::create(b, /*memory=*/false));
}

/// LLVM 22 counts a gathering copy in lgkmcnt, which the hardware does not, and then waits too
/// little for any read of LDS before it. So none may be outstanding, nor be scheduled among the
/// copies.
void awaitReadsBeforeGathers(FunctionOpInterface kernel) {
  bool isAwaited = false;
  kernel.walk([&](Operation *op) {
    isAwaited &= !isa<ReadOp, WriteOp, CommitOp>(op);
    if (auto copy = dyn_cast<CopyAsyncOp>(op);
        copy && !copy.getPosition() && !std::exchange(isAwaited, true)) {
      OpBuilder b(copy);
      AwaitReadsOp::create(b, copy.getLoc(), 0);
    }
  });
}

struct LaneGuideLLVM : impl::LaneGuideLLVMBase<LaneGuideLLVM> {
  void runOnOperation() override {
    getOperation().walk([](func::FuncOp kernel) {
      if (kernel->hasAttr(kThreadsAttr) && kernel.getBody().hasOneBlock())
        guideLLVM(kernel);
    });
  }
};
} // namespace

void lane::guideLLVM(FunctionOpInterface kernel) {
  // In a staggered loop, each half of the workgroup waits while the other masks.
  kernel.walk([](scf::ForOp loop) {
    if (!loop.getOps<PhaseOp>().empty())
      simplifyMasks(loop, spreadBit);
  });
  kernel.walk(guardSignedDivision);
  kernel.walk(initializeEarly);
  kernel.walk(recomputeAddresses);
  kernel.walk(widenCarriedBytes);
  loadConstantsEarly(kernel);
  kernel.walk(batchLoads);
  awaitReadsBeforeGathers(kernel);
}

unsigned lane::countPreloaded(FunctionOpInterface kernel) {
  constexpr unsigned kFreeUserBytes = 14 * 4;
  uint64_t end = 0;
  return llvm::count_if(kernel.getArgumentTypes(), [&](Type type) {
    unsigned bytes =
        type.isIntOrFloat() ? llvm::divideCeil(type.getIntOrFloatBitWidth(), 8) : sizeof(uint64_t);
    end = llvm::alignTo(end, bytes) + bytes;
    return end <= kFreeUserBytes;
  });
}

void lane::pretendToUse(ImplicitLocOpBuilder &b, Value value) {
  LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.fake.use"), ValueRange(value));
}

Value lane::inVectorRegisters(ImplicitLocOpBuilder &b, Value value) {
  return emitAssembly(b, value.getType(), value, "", "=v,0", /*hasSideEffects=*/false).getRes();
}
} // namespace mlac
