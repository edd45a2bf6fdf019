// The tile-stage-operands pass: dots whose instruction reads shared memory take buffers.

#include "mla/Dialect/Tile/Transforms/DotLayout.h"
#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESTAGEOPERANDS
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
struct Place {
  /// A buffer, or a tile that stays in registers.
  Value operand, slot;
};

/// Gives the buffer of `read` the swizzle, unless it has another.
bool adoptSwizzle(ReadOp read, SwizzleAttr swizzle) {
  TypedValue<SharedType> buffer = read.getBuffer();
  SharedType type = buffer.getType();
  bool isCopied = llvm::any_of(buffer.getUsers(), llvm::IsaPred<CopyAsyncOp, CopyTensorOp>);
  if (!type.getSwizzle() && buffer.getDefiningOp<AllocOp>() &&
      (swizzle.getOrder().empty() || !isCopied))
    buffer.setType(SharedType::get(read.getContext(), type.getTile(), type.getSlots(), swizzle));
  return buffer.getType().getSwizzle() == swizzle;
}

/// A tile that is widened in two ways is read for each, rather than held in registers in between.
void readAgain(Operation *widening) {
  for (OpOperand &use : widening->getOpOperands())
    if (auto read = use.get().getDefiningOp<ReadOp>(); read && lastsUntil(read, widening))
      use.set(OpBuilder(widening).clone(*read)->getResult(0));
}

/// The first op that must follow `wait`: one that uses its sum, that touches a buffer of its dots
/// other than to read it, or that may make another wave write one.
Operation *placeForWait(DotWaitOp wait) {
  SmallVector<Value> buffers = wait.getBuffers();
  auto mustFollow = [&](Operation *op) {
    auto isOwn = [&](Operation *user) { return op->isAncestor(user); };
    bool passes = isa<DotAsyncOp, DotWaitOp, AwaitOp, ReleaseOp, TakeTurnOp, PassTurnOp>(op) ||
                  wouldOpBeTriviallyDead(op);
    return !passes || llvm::any_of(wait->getUsers(), isOwn) ||
           llvm::any_of(buffers, [&](Value buffer) { return mayReplace(op, buffer); });
  };
  Operation *op = wait->getNextNode();
  while (op->getNextNode() && !mustFollow(op))
    op = op->getNextNode();
  return op;
}

class OperandStager {
public:
  LogicalResult stage(DotOp dot, const Atom &atom) {
    Place lhs, rhs{dot.getRhs(), Value()};
    if (atom.isSwapped()) {
      FailureOr<DotMapping> mapping = recoverDotMapping(dot, atom);
      if (failed(mapping))
        return failure();
      lhs = place(dot.getLhsMutable(), atom, mapping->lhsSwizzle(dot));
    } else {
      lhs = place(dot.getLhsMutable(), atom, operandSwizzle(dot, atom, /*isRhs=*/false));
      rhs = place(dot.getRhsMutable(), atom, operandSwizzle(dot, atom, /*isRhs=*/true));
    }
    ImplicitLocOpBuilder b(dot.getLoc(), dot);
    // A sum that only goes on to this dot needs no wait.
    auto before = dot.getAcc().getDefiningOp<DotWaitOp>();
    if (before && (!before->hasOneUse() || before->getBlock() != dot->getBlock() ||
                   before.getPending().getDefiningOp<DotAsyncOp>().getAtom() != atom.name ||
                   placeForWait(before) != dot))
      before = {};
    Value sum = DotAsyncOp::create(b, b.getType<PendingType>(dot.getType()),
                                   before ? Value(before.getPending()) : dot.getAcc(), lhs.operand,
                                   lhs.slot, rhs.operand, rhs.slot, dot.getTransposed(), atom.name);
    dot.replaceAllUsesWith(DotWaitOp::create(b, sum).getResult());
    dot.erase();
    if (before)
      before.erase();
    return success();
  }

private:
  Place place(OpOperand &use, const Atom &atom, SwizzleAttr swizzle) {
    auto dot = cast<DotOp>(use.getOwner());
    auto operand = cast<TypedValue<RankedTensorType>>(use.get());
    if (auto read = operand.getDefiningOp<ReadOp>();
        read && lastsUntil(read, dot) && adoptSwizzle(read, swizzle))
      return {read.getBuffer(), read.getSlot()};
    std::optional<Layout> held = layoutOf(operand.getType()),
                          wanted = lhsLayoutFor(dot, atom, dot.getType());
    // ptxas 13.0 overwrites the registers of an lhs that comes from outside the loop.
    if (&use == &dot.getLhsMutable() && !atom.isSwapped() && held && wanted &&
        wanted->sameThreads(*held) && !isLoopInvariant(operand, dot))
      return {operand, Value()};
    Value &buffer = written[{operand, swizzle}];
    if (!buffer)
      buffer = write(operand, swizzle, dot);
    return {buffer, Value()};
  }

  /// Beside its dot, an operand is written at once, which frees its registers. One from outside a
  /// loop is written just before it, when the loop's first copies are under way.
  static Value write(TypedValue<RankedTensorType> operand, SwizzleAttr swizzle, DotOp dot) {
    if (Operation *source = operand.getDefiningOp())
      readAgain(source);
    Block *block = operand.getParentBlock();
    ImplicitLocOpBuilder b(dot.getLoc(), block->findAncestorOpInBlock(*dot));
    if (block == dot->getBlock())
      b.setInsertionPointAfterValue(operand);
    Value buffer = AllocOp::create(
        b, b.getType<SharedType>(operand.getType().dropEncoding(), 1, swizzle), IntegerAttr());
    WriteOp::create(b, operand, buffer);
    return buffer;
  }

  DenseMap<std::pair<Value, Attribute>, Value> written;
};

LogicalResult stageGrid(GridOp grid, const Target &target) {
  SmallVector<std::pair<DotOp, const Atom *>> dots;
  grid.walk([&](DotOp dot) {
    if (const Atom *atom = findSharedAtom(dot, dot.getAtom().value_or(""), target))
      dots.emplace_back(dot, atom);
  });
  for (auto [dot, atom] : dots) {
    if (dot.getLhsScale())
      return dot.emitOpError() << "instruction " << atom->name << " takes no scales";
    for (Value operand : {dot.getLhs(), dot.getRhs()})
      if (!grid.getRegion().isAncestor(operand.getParentRegion()))
        return dot.emitOpError("uses a tile from outside its grid");
    if (failed(checkSharedFit(dot, *atom)))
      return failure();
    if (atom->isSwapped() && !(layoutOf(dot.getRhsTile()) && layoutOf(dot.getType())))
      return dot.emitOpError("has no layouts; run --tile-assign-layouts first");
  }
  // Dots that add to each other go side by side, so that one barrier serves all their operands.
  // With rings, though, each can start as soon as its own operand has come.
  for (auto [dot, atom] : llvm::reverse(dots))
    if (auto before = dot.getAcc().getDefiningOp<DotOp>();
        before && before->hasOneUse() && before->getBlock() == dot->getBlock() &&
        dot->getBlock()->getOps<AwaitOp>().empty())
      before->moveBefore(dot);
  OperandStager stager;
  for (auto [dot, atom] : dots)
    if (failed(stager.stage(dot, *atom)))
      return failure();
  if (dots.empty())
    return success();
  eraseDeadOps(grid);
  SmallVector<DotWaitOp> waits;
  grid.walk([&](DotWaitOp wait) { waits.push_back(wait); });
  for (DotWaitOp wait : llvm::reverse(waits))
    if (wait->getNextNode())
      wait->moveBefore(placeForWait(wait));
  return success();
}

struct TileStageOperands : impl::TileStageOperandsBase<TileStageOperands> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    auto stage = [&](GridOp grid) { return WalkResult(stageGrid(grid, *target)); };
    if (!target || getOperation().walk(stage).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac::tile
