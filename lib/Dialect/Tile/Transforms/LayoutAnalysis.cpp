#include "LayoutAnalysis.h"

#include "mla/Dialect/Tile/Transforms/SharedAccess.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlac;
using namespace mlac::tile;

namespace {
/// Loads of single elements, or of one short list, are cheap enough to be free.
bool hasRuns(LoadOp load) {
  return load.getType().getRank() > 1 &&
         cast<GlobalAccess>(load.getOperation()).getIndexRank() < load.getType().getRank();
}

/// Whether `layout` has each thread load the narrow elements of long rows one by one.
bool scattersNarrow(LoadOp load, const Layout &layout) {
  unsigned bits = bitsPerElement(load.getType());
  return numberOf(load.getType().getElementType()) && bits <= 8 &&
         shapeOf(load).back() >= DotOp::kScaleBlock &&
         planPlainAccess(layout, load.getType().getRank() - 1, ~0U, bits).runBits == bits;
}

/// Whether `layout` gives a thread shorter runs than the memory's alignment would allow.
bool wastesAccesses(LoadOp load, const Layout &layout) {
  unsigned bits = bitsPerElement(load.getType());
  AccessPlan plan = planPlainAccess(layout, load.getType().getRank() - 1, ~0U, bits);
  return runAlignment(load) == kAccessBytes && plan.runBits < 8 * kAccessBytes && bits >= 16;
}

/// The value that `tile` is made from, element by element.
Value originOf(Value tile) {
  Operation *op = tile.getDefiningOp();
  if (auto branch = dyn_cast_or_null<scf::IfOp>(op))
    return originOf(branch.elseYield().getOperand(cast<OpResult>(tile).getResultNumber()));
  if (!op || !(op->hasTrait<OpTrait::Elementwise>() || isa<RescaleOp, DequantOp, QuantizeOp>(op)))
    return tile;
  return originOf(op->getOperand(isa<arith::SelectOp>(op) ? 1 : 0));
}

/// The result of an `scf.for` or `scf.if` that `use` flows into.
Value carriedBy(OpOperand &use) {
  Operation *owner = use.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    return loop.getTiedLoopResult(&use);
  return isa<scf::YieldOp>(owner) ? owner->getParentOp()->getResult(use.getOperandNumber())
                                  : Value();
}
} // namespace

bool tile::crossesWaves(const Layout &source, const Projection &projection) {
  return llvm::any_of(source.waves, [&](Coord basis) { return basis && !projection(basis); });
}

bool tile::writesWholeSectors(RankedTensorType tile, const Layout &layout) {
  constexpr unsigned kSectorBits = 256;
  unsigned bits = bitsPerElement(tile), minor = tile.getRank() - 1;
  Bases atOnce = planPlainAccess(layout, minor, ~0U, bits).elements;
  atOnce.append(layout.lanes);
  int64_t sector = std::min<int64_t>(kSectorBits / bits, tile.getDimSize(minor));
  return llvm::all_of(bitsAlong(minor, 1, sector),
                      [&](Coord bit) { return llvm::is_contained(atOnce, bit); });
}

std::optional<Layout> LayoutAnalysis::getFixed(Value value) const {
  auto found = fixed.find(value);
  return found == fixed.end() ? std::nullopt : std::optional(found->second);
}

Layout LayoutAnalysis::neededFor(OpOperand &use, const Layout &layout) {
  Value small = use.get();
  return llvm::TypeSwitch<Operation *, Layout>(use.getOwner())
      .Case([&](BroadcastOp op) { return project(op, small, op.getDims())(layout); })
      .Case<RescaleOp, DequantOp, QuantizeOp>([&](auto op) {
        return use.getOperandNumber() ? project(op, small, op.getDims())(layout) : layout;
      })
      .Case([&](GlobalAccess op) {
        return Projection::leading(op.getTileType().getShape(), shapeOf(small).size())(layout);
      })
      .Default(layout);
}

std::optional<Layout> LayoutAnalysis::getNeeded(OpOperand &use) const {
  if (auto found = needed.find(&use); found != needed.end())
    return found->second;
  if (Value carried = carriedBy(use))
    return getFixed(carried);
  Operation *op = use.getOwner();
  if (isa<ReduceOp, ScanOp>(op) || op->getNumResults() != 1)
    return std::nullopt;
  std::optional<Layout> result = getFixed(op->getResult(0));
  return result ? std::optional(neededFor(use, *result)) : std::nullopt;
}

Layout LayoutAnalysis::repeated(Value value, unsigned run, unsigned waves) const {
  Layout layout = blockedLayout(shapeOf(value), run, target.lanes, waves);
  layout.waves.resize(llvm::Log2_32(getSchedule(crew).getWaves()));
  return layout;
}

/// Of three warpgroups, each holds the whole tile.
Layout LayoutAnalysis::blocked(Value value) const {
  unsigned run = 8 * kAccessBytes / std::max(bitsPerElement(value.getType()), 4U);
  return repeated(value, run, 1U << llvm::countr_zero(countWaves(crew)));
}

Layout LayoutAnalysis::withinWave(Value value) const { return repeated(value, kAccessBytes, 1); }

bool LayoutAnalysis::fix(Value value, const std::optional<Layout> &layout) {
  if (!layout || !fixed.try_emplace(value, *layout).second)
    return false;
  if (auto loop = value.getDefiningOp<scf::ForOp>())
    fixed.try_emplace(loop.getRegionIterArg(cast<OpResult>(value).getResultNumber()), *layout);
  return true;
}

LogicalResult LayoutAnalysis::seedDot(DotOp dot) {
  FailureOr<DotMapping> mapping = chooseDotMapping(dot, target, getFixed(originOf(dot.getLhs())));
  if (failed(mapping))
    return failure();
  dot.setAtom(mapping->atom->name);
  for (const DotOperand &operand : getDotOperands(dot, *mapping->atom)) {
    OpOperand *use = operand.operand;
    bool inRegisters = !mapping->atom->shared || use == &dot.getAccMutable() ||
                       (mapping->atom->isSwapped() && use == &dot.getRhsMutable());
    needed[use] = inRegisters ? mapping->layoutFor(operand) : blocked(use->get());
    if (!inRegisters)
      sharedOperands.push_back(use);
  }
  fix(dot, needed[&dot.getAccMutable()]);
  // What has left its buffer by then must stay in registers.
  if (auto read = dot.getLhs().getDefiningOp<ReadOp>();
      read && mapping->atom->shared && !mapping->atom->isSwapped() && !lastsUntil(read, dot))
    fix(read, lhsLayoutFor(dot, *mapping->atom, withLayout(dot.getType(), fixed[dot])));
  return success();
}

/// Each thread loads 16 bytes, which take more room once they are widened. So that lanes still
/// write to different banks, the first few of them take neighbouring rows of one line of the
/// buffer.
Layout LayoutAnalysis::layoutOfWidened(Value load, unsigned wideBits) const {
  ArrayRef<int64_t> shape = shapeOf(load);
  unsigned bits = bitsPerElement(load.getType()),
           lineBits = 32 * target.getBankRule(kAccessBytes, /*write=*/true).banks;
  int64_t run = std::min<int64_t>(8 * kAccessBytes / bits, shape[1]);
  Bases rows = bitsAlong(0, 1, shape[0]);
  Layout layout{bitsAlong(1, 1, run),
                bitsAlong(1, run, std::min<int64_t>(lineBits / wideBits, shape[1])),
                {}};
  layout.lanes.append(takeFront(rows, llvm::Log2_32(wideBits / bits)));
  layout.lanes.append(
      bitsAlong(1, lineBits / wideBits, std::min<int64_t>(lineBits / bits, shape[1])));
  layout.lanes.resize(std::min<size_t>(layout.lanes.size(), llvm::Log2_32(target.lanes)));
  layout.lanes.append(takeFront(rows, llvm::Log2_32(target.lanes) - layout.lanes.size()));
  layout.waves = takeFront(rows, llvm::Log2_32(getSchedule(crew).getWaves()));
  layout.fillRegisters(shape);
  return layout;
}

/// Each thread transposes a block of its own: it loads some words of as many rows as one write
/// takes. Neighbouring lanes then write one line, and the others load whole sectors.
Layout LayoutAnalysis::layoutOfTransposed(LoadOp load) const {
  ArrayRef<int64_t> shape = shapeOf(load);
  unsigned run = 8 * kAccessBytes / bitsPerElement(load.getType()),
           waves = getSchedule(crew).getWaves();
  int64_t width = std::clamp<int64_t>(
      load.getType().getNumElements() / (run * target.lanes * waves), run / 4, run);
  Bases rest =
      bitsAlong(0, run, std::min<int64_t>(shape[0], run * target.copyPanelBytes / kAccessBytes));
  rest.append(bitsAlong(1, width, shape[1]));
  Layout layout{bitsAlong(1, 1, width), takeFront(rest, llvm::Log2_32(target.lanes)), {}};
  layout.waves = takeFront(rest, llvm::Log2_32(waves));
  layout.fillRegisters(shape);
  return layout;
}

/// A thread takes one block of a row, and the lanes of a wave the rows that will share a scale.
Layout LayoutAnalysis::layoutOfRescaled(LoadOp load) const {
  ArrayRef<int64_t> shape = shapeOf(load);
  int64_t run = std::min<int64_t>(DotOp::kScaleBlock, shape[1]),
          rows = std::min<int64_t>(DotOp::kScaleBlock, shape[0]);
  Bases rest = bitsAlong(0, 1, rows);
  rest.append(bitsAlong(1, run, shape[1]));
  rest.append(bitsAlong(0, rows, shape[0]));
  Layout layout{bitsAlong(1, 1, run), takeFront(rest, llvm::Log2_32(target.lanes)), {}};
  layout.waves = takeFront(rest, llvm::Log2_32(getSchedule(crew).getWaves()));
  layout.fillRegisters(shape);
  return layout;
}

/// A transposing read leaves each lane two columns of many rows, so each word takes one
/// permutation. Of the lanes that write together, two bits go to runs of a line that the swizzle
/// keeps apart.
Layout LayoutAnalysis::layoutOfTransposed(ReadOp read) const {
  ArrayRef<int64_t> shape = shapeOf(read);
  Bases runs = bitsAlong(0, kAccessBytes, shape[0]);
  if (runs.size() > 2)
    std::swap(runs[1], runs[2]);
  while (runs.size() < 2)
    runs.push_back(along(0, 4 >> runs.size()));
  Layout layout{{}, takeFront(runs, 2), {}};
  Bases rest = bitsAlong(1, 2, shape[1]);
  layout.lanes.append(takeFront(rest, llvm::Log2_32(target.lanes) - layout.lanes.size()));
  runs.append(rest);
  layout.waves = takeFront(runs, llvm::Log2_32(getSchedule(crew).getWaves()));
  layout.registers = {along(1, 1), along(0, 1), along(0, 8)};
  layout.fillRegisters(shape);
  return layout;
}

/// A thread loads all runs that its writes take their elements from. Lanes that write together
/// differ in rows too, and a wave takes whole rows.
Layout LayoutAnalysis::layoutOfReordered(LoadOp load, SharedType buffer) const {
  ArrayRef<int64_t> shape = shapeOf(load);
  auto runOf = [](RankedTensorType tile) { return 8 * kAccessBytes / bitsPerElement(tile); };
  Bases stored = sharedLayoutOf(buffer).storageOrder(), rows = bitsAlong(0, 1, shape[0]),
        columns = bitsAlong(1, std::min<int64_t>(runOf(load.getType()), shape[1]), shape[1]);
  for (Coord bit : takeFront(stored, llvm::Log2_32(runOf(buffer.getTile()))))
    llvm::erase(columns, bit);
  Layout layout{{}, takeFront(columns, 1), {}};
  size_t waveBits = llvm::Log2_32(getSchedule(crew).getWaves());
  std::rotate(rows.begin(), rows.end() - std::min(waveBits, rows.size()), rows.end());
  layout.waves = takeFront(rows, waveBits);
  layout.lanes.append(takeFront(rows, std::min<size_t>(rows.size(), 2)));
  layout.lanes.append(takeFront(columns, llvm::Log2_32(target.lanes) - layout.lanes.size()));
  layout.fillRegisters(shape);
  return layout;
}

/// A producer converts bytes that it has copied.
void LayoutAnalysis::seedWrite(WriteOp write, ReadOp read) {
  if (!RingOp::of(write.getBuffer()) || shapeOf(read).size() != 2 ||
      bitsPerElement(read.getType()) != 8)
    return;
  if (write.getBuffer().getType().isTransposed())
    fix(read, layoutOfTransposed(read));
  else if (unsigned wideBits = bitsPerElement(write.getValue().getType()); wideBits == 16)
    fix(read, layoutOfWidened(read, wideBits));
}

void LayoutAnalysis::seedWrite(WriteOp write) {
  if (auto read = originOf(write.getValue()).getDefiningOp<ReadOp>())
    return seedWrite(write, read);
  auto load = originOf(write.getValue()).getDefiningOp<LoadOp>();
  if (!load || shapeOf(load).size() != 2 || !hasRuns(load))
    return;
  if (SharedType buffer = write.getBuffer().getType();
      buffer.getSwizzle() && !buffer.isTransposed() && !buffer.getSwizzle().getOrder().empty()) {
    fix(load, layoutOfReordered(load, buffer));
    return;
  }
  unsigned wideBits = bitsPerElement(write.getValue().getType());
  // Waves that do not share rows may also multiply a tile as they load it.
  ScheduleAttr schedule = getSchedule(crew);
  bool widensCopy = copiesThroughRegisters(schedule, &target) && schedule.getRowWaves() > 1 &&
                    bitsPerElement(load.getType()) < wideBits;
  if (!widensCopy && !RingOp::of(write.getBuffer()))
    return;
  if (write.getValue().getDefiningOp<QuantizeOp>())
    fix(load, widensCopy ? std::optional(layoutOfRescaled(load)) : std::nullopt);
  else if (write.getBuffer().getType().isTransposed())
    fix(load, layoutOfTransposed(load));
  else if (bitsPerElement(load.getType()) <= wideBits && wideBits == 16)
    fix(load, layoutOfWidened(load, wideBits));
}

/// A sum across waves passes through shared memory anyway. If it is large, all threads share it.
Layout LayoutAnalysis::layoutOfSum(ReduceOp reduce, const Layout &source) const {
  Projection projection = reduce.getProjection();
  bool large = cast<ShapedType>(reduce.getType()).getNumElements() >=
               target.lanes * getSchedule(crew).getWaves();
  return large && crossesWaves(source, projection) ? blocked(reduce) : projection(source);
}

/// Passes the fixed layouts of `op`'s operands on to its results. Returns whether that fixed any.
bool LayoutAnalysis::propagate(Operation *op) {
  bool changed = false;
  for (OpOperand &use : op->getOpOperands()) {
    std::optional<Layout> layout = getFixed(use.get());
    if (!layout)
      continue;
    if (isa<scf::YieldOp>(op)) {
      changed |= fix(carriedBy(use), layout);
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      needed.try_emplace(&use, *layout);
      changed |= isTile(reduce.getType()) && fix(reduce, layoutOfSum(reduce, *layout));
    } else if (op->getNumResults() == 1 && !isa<BroadcastOp, ScanOp, scf::ForOp>(op) &&
               shapeOf(op->getResult(0)) == shapeOf(use.get()) &&
               neededFor(use, *layout) == *layout) {
      changed |= fix(op->getResult(0), layout);
    }
  }
  return changed;
}

/// Of the layouts that are asked of `value`, directly or through free values, the one with the
/// fewest registers.
std::optional<Layout> LayoutAnalysis::findWish(Value value, DenseSet<Value> &visited) const {
  if (!visited.insert(value).second)
    return std::nullopt;
  std::optional<Layout> best;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    std::optional<Layout> wish = getNeeded(use);
    if (!wish && user->getNumResults() == 1 && !user->getNumRegions() &&
        !isa<ReduceOp, ScanOp>(user))
      if (std::optional<Layout> later = findWish(user->getResult(0), visited))
        wish = neededFor(use, *later);
    if (wish && (!best || wish->size() < best->size()))
      best = wish;
  }
  return best;
}

/// A load goes straight to the layout of its use, unless that scatters its accesses or more than
/// doubles a thread's work on it. Nor is work doubled that would fill the registers, if shared
/// memory has room to hand the result over.
Layout LayoutAnalysis::layoutOfLoad(LoadOp load) const {
  constexpr unsigned kFewRegisters = 8, kAllRegisters = 256;
  for (OpOperand &use : load->getUses())
    if (std::optional<Layout> own = isa<DotOp>(use.getOwner()) ? getNeeded(use) : std::nullopt)
      return wastesAccesses(load, *own) || scattersNarrow(load, *own) ? blocked(load) : *own;
  DenseSet<Value> visited;
  std::optional<Layout> wish = findWish(load, visited);
  if (!wish || scattersNarrow(load, *wish) ||
      wish->size() > std::max(2 * blocked(load).size(), kFewRegisters))
    return blocked(load);
  bool crowds = wish->size() > blocked(load).size() && wish->size() >= kAllRegisters;
  return crowds && fitsBesideRings(load.getType(), load->getParentOfType<GridOp>(), target)
             ? blocked(load)
             : *wish;
}

/// A value is stored as it lies, unless that writes parts of sectors and it is small enough for a
/// pass through shared memory. Roles leave no room for one.
Layout LayoutAnalysis::layoutOfStored(Operation *op) const {
  constexpr unsigned kMostBits = 8 * 16 * 1024;
  Value value = op->getOperand(0);
  Layout layout = getFixed(value).value_or(blocked(value));
  auto tile = cast<RankedTensorType>(value.getType());
  bool passes = isa<StoreOp>(op) && !isa<RoleOp>(crew) && tile.getRank() > 1 &&
                tile.getNumElements() * bitsPerElement(tile) <= kMostBits;
  return passes && !writesWholeSectors(tile, layout) ? blocked(value) : layout;
}

/// Settles one thing that must have a layout but that propagation has not reached.
bool LayoutAnalysis::decideOneMore() {
  auto decided = [](bool changed) {
    return changed ? WalkResult::interrupt() : WalkResult::advance();
  };
  auto loads = [&](LoadOp load) {
    return decided(hasRuns(load) && !fixed.contains(load) && fix(load, layoutOfLoad(load)));
  };
  auto sums = [&](ReduceOp reduce) {
    Value source = reduce.getSource();
    Layout layout = shapeOf(source).size() == 1 ? withinWave(source) : blocked(source);
    return decided(needed.try_emplace(&reduce.getSourceMutable(), layout).second &&
                   isTile(reduce.getType()) && fix(reduce, layoutOfSum(reduce, layout)));
  };
  auto carried = [&](Operation *op) {
    for (OpResult result : op->getResults()) {
      if (!op->getNumRegions() || !isTile(result.getType()) || fixed.contains(result))
        continue;
      DenseSet<Value> visited;
      auto loop = dyn_cast<scf::ForOp>(op);
      Value inside = loop ? loop.getRegionIterArg(result.getResultNumber()) : Value(result);
      return decided(fix(result, findWish(inside, visited).value_or(blocked(result))));
    }
    return WalkResult::advance();
  };
  return crew->walk(loads).wasInterrupted() || crew->walk(sums).wasInterrupted() ||
         crew->walk(carried).wasInterrupted();
}

LogicalResult LayoutAnalysis::run() {
  if (crew->walk([&](DotOp dot) { return WalkResult(seedDot(dot)); }).wasInterrupted())
    return failure();
  crew->walk([&](WriteOp write) { seedWrite(write); });
  crew->walk([&](ScanOp scan) { fix(scan, needed[&scan.getSourceMutable()] = withinWave(scan)); });
  // A list that a branch gives and all waves then sum up is handed round inside that branch.
  crew->walk([&](ReduceOp reduce) {
    Value list = reduce.getSource();
    if (list.getDefiningOp<scf::IfOp>() && shapeOf(list).size() == 1)
      fix(list, withinWave(list));
  });
  crew->walk([&](ConvertLayoutOp anchor) { fix(anchor, layoutOf(anchor.getType())); });

  for (bool changed = true; changed;) {
    changed = false;
    crew->walk([&](Operation *op) { changed |= propagate(op); });
    changed = changed || decideOneMore();
  }

  for (OpOperand *use : sharedOperands)
    needed[use] = getFixed(use->get()).value_or(needed[use]);
  crew->walk([&](Operation *op) {
    if (!isa<StoreOp, WriteOp, CopyAsyncOp, AnyOp>(op))
      return;
    auto copy = dyn_cast<CopyAsyncOp>(op);
    Layout layout = copy ? copyLayout(copy, target) : layoutOfStored(op);
    for (OpOperand &use : op->getOpOperands())
      if (isTile(use.get().getType()))
        needed[&use] = neededFor(use, layout);
  });
  return success();
}
