#include "mla/Dialect/Tile/Transforms/DotLayout.h"
#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "DotSets.h"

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
  return !copiesThroughRegisters(getSchedule(load), &target) && type.getRank() == 2 &&
         bitsPerElement(type) > 1 && access.getIndexRank() < 2 &&
         runAlignment(access) == kAccessBytes &&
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
    bool rescales = isa<QuantizeOp>(op) && op->getOperand(0).getDefiningOp<DequantOp>();
    if (!isa<DequantOp>(op) && !rescales && !op->hasTrait<OpTrait::Elementwise>())
      break;
  }
  return {};
}

Value allocate(ImplicitLocOpBuilder &b, Value tile, SwizzleAttr swizzle = {}) {
  return AllocOp::create(
      b, b.getType<SharedType>(cast<RankedTensorType>(tile.getType()), 1, swizzle), IntegerAttr());
}

void copyInstead(ImplicitLocOpBuilder &b, LoadOp load, Value buffer) {
  CopyAsyncOp::create(b, load.getMemref(), load.getIndices(), load.getMask(), load.getRows(),
                      buffer, Value(), load.getColumns(), load.getAlong());
}

/// As `copyInstead`, in a group of its own that is waited for at once.
void copyAndWait(ImplicitLocOpBuilder &b, LoadOp load, Value buffer) {
  copyInstead(b, load, buffer);
  CommitOp::create(b);
  WaitOp::create(b, 0);
}

/// Clones the ops of `path` after its load, with `tile` in that one's place.
Value convertAgain(OpBuilder &b, ArrayRef<Operation *> path, Value tile) {
  IRMapping mapping;
  mapping.map(path.front()->getResult(0), tile);
  for (Operation *op : path.drop_front())
    tile = b.clone(*op, mapping)->getResult(0);
  return tile;
}

void readBeside(OpOperand &use, Value buffer) {
  ImplicitLocOpBuilder b(use.getOwner()->getLoc(), use.getOwner());
  use.set(ReadOp::create(b, use.get().getType(), buffer, Value()));
}

/// Has `use` read its tile from a buffer before `loop`, which is written where the tile is made.
/// `buffers` has those of earlier calls.
void passThroughBuffer(OpOperand &use, scf::ForOp loop, DenseMap<Value, Value> &buffers,
                       SwizzleAttr swizzle = {}) {
  Value &buffer = buffers[use.get()];
  if (!buffer) {
    ImplicitLocOpBuilder b(use.getOwner()->getLoc(), loop);
    buffer = allocate(b, use.get(), swizzle);
    b.setInsertionPointAfterValue(use.get());
    WriteOp::create(b, use.get(), buffer);
  }
  readBeside(use, buffer);
}

/// Has a copy bring the tile of `load` to a buffer, and reads it there.
void stageLoad(LoadOp load, scf::ForOp loop) {
  ImplicitLocOpBuilder b(load.getLoc(), loop);
  Value buffer = allocate(b, load);
  b.setInsertionPoint(load);
  copyAndWait(b, load, buffer);
  load.replaceAllUsesWith(ReadOp::create(b, load.getType(), buffer, Value()).getResult());
  load.erase();
}

/// Whether shared memory holds the dots' operands, with two slots for each rhs, and for each of
/// `loads` too.
bool fitTwice(ArrayRef<LoadOp> loads, scf::ForOp loop, const Target &target) {
  int64_t words = 0;
  for (LoadOp load : loads)
    words += 2 * wordsOf(load);
  DenseSet<Value> counted;
  for (DotOp dot : loop.getOps<DotOp>()) {
    auto read = dot.getRhs().getDefiningOp<ReadOp>();
    if (counted.insert(read ? Value(read.getBuffer()) : dot.getRhs()).second)
      words += 2 * wordsOf(dot.getRhs());
    if (loop.isDefinedOutsideOfLoop(dot.getLhs()) || hasLeadRole(loop))
      words += wordsOf(dot.getLhs());
  }
  return 4 * words <= roomForBuffers(loop, target);
}

/// An instruction that reads shared memory needs its operands there as it takes them. What a copy
/// cannot bring so, a producer writes. If there is room, it reads that from a copy, and so never
/// waits for memory with a tile in its registers.
void writeOperands(scf::ForOp loop, const Target &target) {
  DenseMap<Value, Value> buffers;
  llvm::SetVector<LoadOp> converted;
  for (DotOp dot : loop.getOps<DotOp>()) {
    for (OpOperand *operand : {&dot.getLhsMutable(), &dot.getRhsMutable()}) {
      SmallVector<Operation *> path = pathFromLoad(*operand);
      const Atom *atom = willReadShared(dot, target);
      if (path.empty() || !atom || atom->isSwapped() || shapeOf(operand->get()).size() != 2)
        continue;
      auto load = cast<LoadOp>(path.front());
      bool reorders = transposesRhs(dot, *atom) && dot.getK() >= atom->k;
      if (!reorders && path.size() == 1 && isCopyable(load, target))
        continue;
      // Widening nibbles keeps a producer too busy for a second pass through shared memory.
      if (isCopyable(load, target) && bitsPerElement(load.getType()) == 8)
        converted.insert(load);
      passThroughBuffer(*operand, loop, buffers,
                        reorders ? operandSwizzle(dot, *atom, operand == &dot.getRhsMutable())
                                 : SwizzleAttr());
    }
  }
  if (fitTwice(converted.getArrayRef(), loop, target))
    for (LoadOp load : converted)
      stageLoad(load, loop);
}

/// Where the dots widen their own rhs, a producer loads its scales.
void writeScalesOfRhs(scf::ForOp loop) {
  DenseMap<Value, Value> buffers;
  for (DotOp dot : loop.getOps<DotOp>()) {
    for (Operation *op : pathFromLoad(dot.getRhsMutable())) {
      if (!isa<DequantOp, arith::MulFOp>(op))
        continue;
      auto spread = op->getOperand(1).getDefiningOp<BroadcastOp>();
      OpOperand &scale = spread ? spread.getSourceMutable() : op->getOpOperand(1);
      if (isTile(scale.get().getType()) &&
          llvm::any_of(sliceOf(scale.get(), loop.getBody()), llvm::IsaPred<LoadOp>))
        passThroughBuffer(scale, loop, buffers);
    }
  }
}

/// Whether no two waves need the same part of an operand, and each lane takes it in whole accesses.
bool loadsStraight(DotOp dot, OpOperand &operand, LoadOp load) {
  return &operand == &dot.getRhsMutable() && dot.getTransposed() &&
         getSchedule(dot).getRowWaves() == 1 && runAlignment(load) == kAccessBytes;
}

/// The threads that round a tile have chosen its scales, so those go through shared memory with it.
void writeScales(ImplicitLocOpBuilder &b, QuantizeOp rounding, DotOp dot) {
  auto spread = dot.getRhsScale() ? dot.getRhsScale().getDefiningOp<BroadcastOp>() : BroadcastOp();
  if (!spread || spread.getSource() != rounding.getScale() || rounding.getDims().size() != 2)
    return;
  Value buffer = allocate(b, rounding.getScale());
  WriteOp::create(b, rounding.getScale(), buffer);
  b.setInsertionPoint(dot);
  auto beside = cast<BroadcastOp>(b.clone(*spread));
  dot.getRhsScaleMutable().assign(beside);
  readBeside(beside.getSourceMutable(), buffer);
}

/// Where copies pass through registers, a tile is written as its dots take it. What the last dots
/// of the loop need is written after the first, whose barrier shows the buffers to be free. Tiles
/// that would not fit together follow each other.
void stageThroughRegisters(scf::ForOp loop, const Target &target) {
  const int64_t room = target.sharedBytes / getSchedule(loop).getOccupancy() * 3 / 4;
  DenseMap<Value, Value> buffers;
  DotSets dots = DotSets::of(loop);
  Operation *earliest = nullptr, *previous = nullptr;
  int64_t bytes = 0;
  for (DotOp dot : llvm::to_vector(loop.getOps<DotOp>())) {
    if (dots.areInOrder() && dot == dots.chained.front())
      std::tie(earliest, bytes) = std::pair(previous, 0);
    for (OpOperand *operand : {&dot.getLhsMutable(), &dot.getRhsMutable()}) {
      SmallVector<Operation *> path = pathFromLoad(*operand);
      if (path.empty() || shapeOf(operand->get()).size() != 2 ||
          loadsStraight(dot, *operand, cast<LoadOp>(path.front())))
        continue;
      Value &buffer = buffers[operand->get()];
      if (!buffer) {
        int64_t own = sizeof(uint32_t) * wordsOf(operand->get());
        if (bytes += own; bytes > room)
          std::tie(earliest, bytes) = std::pair(previous, own);
        ImplicitLocOpBuilder b(dot.getLoc(), dot);
        b.setInsertionPointAfter(earliest && path.back()->isBeforeInBlock(earliest) ? earliest
                                                                                    : path.back());
        Value tile = convertAgain(b, path, path.front()->getResult(0));
        buffer = allocate(b, tile);
        WriteOp::create(b, tile, buffer);
        if (auto rounding = tile.getDefiningOp<QuantizeOp>())
          writeScales(b, rounding, dot);
      }
      readBeside(*operand, buffer);
    }
    previous = dot;
  }
  eraseDeadOps(loop);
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
        buffer = allocate(b, path.front()->getResult(0));
      uses.emplace_back(operand, path);
    }
  }

  // Each dot reads, and widens, just before it multiplies.
  for (auto &[operand, path] : uses) {
    b.setInsertionPoint(operand->getOwner());
    Value read =
        ReadOp::create(b, path.front()->getResult(0).getType(), buffers[path.front()], Value());
    operand->set(convertAgain(b, path, read));
  }

  SmallVector<Operation *> copies;
  for (auto [op, buffer] : buffers) {
    auto load = cast<LoadOp>(op);
    b.setInsertionPoint(load);
    copyInstead(b, load, buffer);
    copies.push_back(load->getPrevNode());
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

SmallVector<DotOp> findInvariantLhs(scf::ForOp loop) {
  return llvm::filter_to_vector(loop.getOps<DotOp>(), [&](DotOp dot) {
    return loop.isDefinedOutsideOfLoop(dot.getLhs()) && !layoutOf(dot.getLhs().getType());
  });
}

/// Whether the lhs from outside the loop, in each wave that needs them, and the carried tiles would
/// leave too few registers for the work itself. An instruction that reads shared memory needs none.
bool invariantsCrowd(scf::ForOp loop, const Target &target) {
  ScheduleAttr schedule = getSchedule(loop);
  int64_t copies =
      std::max(schedule.getWaves() / schedule.getRowWaves() / schedule.getKWaves(), 1U);
  int64_t words = llvm::sum_of(llvm::map_range(loop.getInitArgs(), wordsOf), int64_t{0});
  for (DotOp dot : findInvariantLhs(loop))
    words += copies * wordsOf(dot.getLhs());
  return schedulesSharedAtom(loop, target) || 3 * words > 2 * target.registers;
}

/// The swizzle of the buffer for the lhs, if a swapped instruction needs its k in another order.
SwizzleAttr findReordering(DotOp dot, const Target &target) {
  const Atom *atom = willReadShared(dot, target);
  if (!atom || !atom->isSwapped() || !fillsAtom(dot, *atom))
    return {};
  SwizzleAttr swizzle = mapSwappedAtom(dot, *atom, target).lhsSwizzle(dot);
  return swizzle.getOrder().empty() ? SwizzleAttr() : swizzle;
}

void stageInvariants(scf::ForOp loop, const Target &target) {
  bool crowds = invariantsCrowd(loop, target);
  for (DotOp dot : findInvariantLhs(loop)) {
    ImplicitLocOpBuilder b(dot.getLoc(), loop);
    auto load = dot.getLhs().getDefiningOp<LoadOp>();
    SwizzleAttr reordered =
        getSchedule(loop).getRoles() > 1 ? findReordering(dot, target) : nullptr;
    bool copies = getSchedule(loop).getRoles() > 1 && !reordered && load && load->hasOneUse() &&
                  load->getBlock() == loop->getBlock() && isCopyable(load, target) &&
                  !mayChange(load.getMemref());
    if (!copies && !reordered && (!crowds || willReadShared(dot, target)))
      continue;
    Value buffer = allocate(b, dot.getLhs(), reordered);
    if (copies)
      copyAndWait(b, load, buffer);
    else
      WriteOp::create(b, dot.getLhs(), buffer);
    if (crowds && !schedulesSharedAtom(loop, target))
      remarkMissed(
          dot.getLoc(), "tile-stage-shared", "LhsInSharedMemory",
          llvm::formatv("each iteration reads the lhs '{0}' from shared memory, since it and "
                        "the sums would fill over two thirds of the registers",
                        dot.getLhsTile()));
    if (crowds)
      readBeside(dot.getLhsMutable(), buffer);
    else
      dot.getLhsMutable().assign(ReadOp::create(b, dot.getLhsTile(), buffer, Value()));
    if (copies)
      load.erase();
  }
}

/// Says why a dot's operand is loaded into registers, and not copied straight to shared memory.
void remarkOnUncopied(scf::ForOp loop, const Target &target) {
  bool hasUnaligned = false;
  DenseSet<Operation *> seen;
  for (DotOp dot : loop.getOps<DotOp>()) {
    for (OpOperand *operand : {&dot.getRhsMutable(), &dot.getLhsMutable()}) {
      SmallVector<Operation *> path = pathFromLoad(*operand);
      auto load = path.empty() ? LoadOp() : cast<LoadOp>(path.front());
      if (!load || shapeOf(load).size() != 2 || isCopyable(load, target) ||
          !seen.insert(load).second)
        continue;
      auto remark = [&](auto report, const Twine &reason) {
        report(load.getLoc(), "tile-stage-shared", "NoCopy", reason);
      };
      if (cast<GlobalAccess>(*load).getIndexRank() > 1)
        remark(remarkMissed,
               llvm::formatv("'{0}' passes through registers, since a copy takes whole "
                             "rows and not single elements",
                             load.getType()));
      else if (runAlignment(load) == kAccessBytes)
        remark(remarkMissed, llvm::formatv("'{0}' passes through registers, since a copy needs {1} "
                                           "bytes for each thread",
                                           load.getType(), kAccessBytes));
      else if (!std::exchange(hasUnaligned, true))
        remark(remarkAlways,
               llvm::formatv("rows of '{0}' are aligned to only {1} bytes, so they pass "
                             "through registers; copies need {2}",
                             load.getType(), runAlignment(load), kAccessBytes));
    }
  }
}

struct TileStageShared : impl::TileStageSharedBase<TileStageShared> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    getOperation().walk([&](scf::ForOp loop) {
      if (!copiesThroughRegisters(getSchedule(loop), target))
        remarkOnUncopied(loop, *target);
      else
        stageThroughRegisters(loop, *target);
      if (getSchedule(loop).getRoles() > 1)
        writeOperands(loop, *target);
      if (getSchedule(loop).getRoles() > 1 && swapsOperands(loop))
        writeScalesOfRhs(loop);
      stageLoop(loop, *target);
      stageInvariants(loop, *target);
    });
  }
};
} // namespace
} // namespace mlac::tile
