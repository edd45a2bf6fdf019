// The tile-stage-operands pass: dots whose instruction reads shared memory take buffers.

#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESTAGEOPERANDS
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
struct Place {
  Value buffer, slot;
};

/// Whether the buffer of `read` still holds what was read when `later` runs.
bool lastsUntil(ReadOp read, Operation *later) {
  Block *block = later->getBlock();
  return read->getBlock() == block &&
         llvm::none_of(read.getBuffer().getUsers(), [&](Operation *user) {
           Operation *at = block->findAncestorOpInBlock(*user);
           return !isa<ReadOp, DotSharedOp>(user) && at && read->isBeforeInBlock(at) &&
                  at->isBeforeInBlock(later);
         });
}

/// Gives the buffer of `read` the swizzle, unless it has another.
bool adoptSwizzle(ReadOp read, SwizzleAttr swizzle) {
  TypedValue<SharedType> buffer = read.getBuffer();
  SharedType type = buffer.getType();
  if (!type.getSwizzle() && buffer.getDefiningOp<AllocOp>())
    buffer.setType(SharedType::get(read.getContext(), type.getTile(), type.getSlots(), swizzle));
  return buffer.getType().getSwizzle() == swizzle;
}

/// A tile that is widened in two ways is read for each, rather than held in registers in between.
void readAgain(Operation *widening) {
  for (OpOperand &use : widening->getOpOperands())
    if (auto read = use.get().getDefiningOp<ReadOp>(); read && lastsUntil(read, widening))
      use.set(OpBuilder(widening).clone(*read)->getResult(0));
}

class OperandStager {
public:
  void stage(DotOp dot, const Atom &atom) {
    Place lhs = place(dot.getLhs(), dot, atom), rhs = place(dot.getRhs(), dot, atom);
    ImplicitLocOpBuilder b(dot.getLoc(), dot);
    dot.replaceAllUsesWith(DotSharedOp::create(b, dot.getAcc(), lhs.buffer, lhs.slot, rhs.buffer,
                                               rhs.slot, dot.getTransposed(), atom.name)
                               .getResult());
    dot.erase();
  }

private:
  Place place(TypedValue<RankedTensorType> operand, DotOp dot, const Atom &atom) {
    SwizzleAttr swizzle = operandSwizzle(atom, operand.getType());
    if (auto read = operand.getDefiningOp<ReadOp>();
        read && lastsUntil(read, dot) && adoptSwizzle(read, swizzle))
      return {read.getBuffer(), read.getSlot()};
    Value &buffer = written[operand];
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

  DenseMap<Value, Value> written;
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
  }
  // Dots that add to each other go side by side, so that one barrier serves all their operands.
  for (auto [dot, atom] : llvm::reverse(dots))
    if (auto before = dot.getAcc().getDefiningOp<DotOp>();
        before && before->hasOneUse() && before->getBlock() == dot->getBlock())
      before->moveBefore(dot);
  OperandStager stager;
  for (auto [dot, atom] : dots)
    stager.stage(dot, *atom);
  if (!dots.empty())
    eraseDeadOps(grid);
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
