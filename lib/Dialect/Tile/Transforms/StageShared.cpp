#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILESTAGESHARED
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
bool isCopyable(LoadOp load, const Target &target) {
  RankedTensorType type = load.getType();
  auto access = cast<GlobalAccess>(load.getOperation());
  int64_t oneCopyEach = kAccessBytes * target.lanes * getSchedule(load).getWaves();
  return type.getRank() == 2 && access.getIndexRank() < 2 && runAlignment(access) == kAccessBytes &&
         type.getNumElements() * bitsPerElement(type) / 8 >= oneCopyEach;
}

/// The ops that lead from a load in the block of `operand` to it, each through its first operand.
SmallVector<Operation *> pathFromLoad(OpOperand &operand) {
  SmallVector<Operation *> path;
  for (Operation *op = operand.get().getDefiningOp();
       op && op->getBlock() == operand.getOwner()->getBlock();
       op = op->getOperand(0).getDefiningOp()) {
    path.insert(path.begin(), op);
    if (isa<LoadOp>(op))
      return path;
    if (!isa<DequantOp>(op) && !op->hasTrait<OpTrait::Elementwise>())
      break;
  }
  return {};
}

void stageLoop(scf::ForOp loop, const Target &target) {
  SmallVector<std::pair<OpOperand *, SmallVector<Operation *>>> uses;
  llvm::MapVector<Operation *, Value> buffers;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  for (DotOp dot : loop.getOps<DotOp>()) {
    for (OpOperand *operand : {&dot.getLhsMutable(), &dot.getRhsMutable()}) {
      SmallVector<Operation *> path = pathFromLoad(*operand);
      if (path.empty() || !isCopyable(cast<LoadOp>(path.front()), target))
        continue;
      if (Value &buffer = buffers[path.front()]; !buffer)
        buffer = AllocOp::create(
            b, b.getType<SharedType>(cast<LoadOp>(path.front()).getType(), 1, SwizzleAttr()),
            IntegerAttr());
      uses.emplace_back(operand, path);
    }
  }

  // Each dot reads, and widens, just before it multiplies.
  for (auto &[operand, path] : uses) {
    b.setInsertionPoint(operand->getOwner());
    IRMapping mapping;
    Value loaded = path.front()->getResult(0);
    mapping.map(loaded, ReadOp::create(b, loaded.getType(), buffers[path.front()], Value()));
    for (Operation *op : llvm::drop_begin(path))
      b.clone(*op, mapping);
    operand->set(mapping.lookup(operand->get()));
  }

  SmallVector<Operation *> copies;
  for (auto [op, buffer] : buffers) {
    auto load = cast<LoadOp>(op);
    b.setInsertionPoint(load);
    copies.push_back(CopyAsyncOp::create(b, load.getMemref(), load.getIndices(), load.getMask(),
                                         load.getRows(), buffer, Value(), load.getAlong()));
    load.replaceAllUsesWith(ReadOp::create(b, load.getType(), buffer, Value()).getResult());
  }
  eraseDeadOps(loop);

  // One group for all the copies that come before a read.
  bool open = false;
  for (Operation &op : *loop.getBody()) {
    open |= llvm::is_contained(copies, &op);
    if (!isa<ReadOp>(op) || !std::exchange(open, false))
      continue;
    b.setInsertionPoint(&op);
    CommitOp::create(b);
    WaitOp::create(b, 0);
  }
}

int64_t wordsOf(Value value) {
  auto tile = dyn_cast<RankedTensorType>(value.getType());
  return tile ? tile.getNumElements() * bitsPerElement(tile) / 32 : 0;
}

/// An lhs from outside the loop stays in the registers of each wave that needs it, unless that and
/// the carried tiles would leave too few for the work itself.
void stageInvariants(scf::ForOp loop, const Target &target) {
  ScheduleAttr schedule = getSchedule(loop);
  int64_t copies =
      std::max(schedule.getWaves() / schedule.getRowWaves() / schedule.getKWaves(), 1U);
  auto dots = llvm::filter_to_vector(loop.getOps<DotOp>(), [&](DotOp dot) {
    return loop.isDefinedOutsideOfLoop(dot.getLhs()) && !layoutOf(dot.getLhs().getType()) &&
           !willReadShared(dot, target);
  });
  int64_t words = 0;
  for (Value carried : loop.getInitArgs())
    words += wordsOf(carried);
  for (DotOp dot : dots)
    words += copies * wordsOf(dot.getLhs());
  constexpr int64_t kAmple = 100;
  int64_t left = target.registers - words;
  if (3 * left >= target.registers || left >= kAmple * schedule.getWaves() * target.lanes)
    return;

  for (DotOp dot : dots) {
    ImplicitLocOpBuilder b(dot.getLoc(), loop);
    RankedTensorType type = dot.getLhs().getType();
    Value buffer = AllocOp::create(b, b.getType<SharedType>(type, 1, SwizzleAttr()), IntegerAttr());
    WriteOp::create(b, dot.getLhs(), buffer);
    b.setInsertionPoint(dot);
    dot.getLhsMutable().assign(ReadOp::create(b, type, buffer, Value()));
  }
}

struct TileStageShared : impl::TileStageSharedBase<TileStageShared> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    getOperation().walk([&](scf::ForOp loop) {
      stageLoop(loop, *target);
      stageInvariants(loop, *target);
    });
  }
};
} // namespace
} // namespace mlac::tile
