// The tile-assign-layouts pass: carries out what LayoutAnalysis decides.

#include "mla/Dialect/Tile/Transforms/LaneExchange.h"
#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "LayoutAnalysis.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEASSIGNLAYOUTS
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
class Assigner {
public:
  Assigner(Operation *crew, const LayoutAnalysis &analysis, const Target &target)
      : crew(crew), analysis(analysis), target(target) {}

  void rewrite() {
    SmallVector<Operation *> ops;
    crew->walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      for (OpOperand &use : op->getOpOperands())
        if (std::optional<Layout> needed =
                isTile(use.get().getType()) ? analysis.getNeeded(use) : std::nullopt)
          use.set(isa<CopyAsyncOp>(op) ? materializeIndex(use.get(), *needed)
                                       : materialize(use.get(), *needed));
      retype(op->getResults());
      for (Region &region : op->getRegions())
        if (!region.empty())
          retype(region.getArguments());
    }
  }

private:
  void retype(ValueRange values) {
    for (Value value : values)
      if (std::optional<Layout> layout = analysis.getFixed(value))
        value.setType(withLayout(value.getType(), *layout));
  }

  /// `value` in `layout`: itself, a conversion of it, or a copy of the ops that compute it.
  Value materialize(Value value, const Layout &layout) {
    RankedTensorType type = withLayout(value.getType(), layout);
    if (type == value.getType())
      return value;
    if (Value known = versions.lookup({value, type}))
      return known;
    OpBuilder b(value.getContext());
    b.setInsertionPointAfterValue(value);
    // Canonicalization hoists constants out of the grid, but a kernel cannot be passed a tile.
    if (!crew->isAncestor(value.getParentBlock()->getParentOp()))
      b.setInsertionPointToStart(&crew->getRegion(0).front());
    Value version = analysis.getFixed(value)
                        ? ConvertLayoutOp::create(b, value.getLoc(), type, value)
                        : recompute(b, value.getDefiningOp(), type);
    return versions[{value, type}] = version;
  }

  /// The lanes that copy a row all need its index. Where they copy several rows, they share the
  /// work of loading those, and then exchange them.
  Value materializeIndex(Value index, const Layout &layout) {
    auto swap = llvm::find_if(target.swaps, [&](LaneSwap swap) {
      return !swap.isShuffle && !combine(layout.lanes, swap.distance);
    });
    if (!index.getDefiningOp<LoadOp>() || analysis.getFixed(index) || layout.registers.empty() ||
        swap == target.swaps.end())
      return materialize(index, layout);
    Value loaded = materialize(index, beforeExchange(layout, layout.registers[0], swap->distance));
    OpBuilder b(index.getContext());
    b.setInsertionPointAfterValue(loaded);
    return ConvertLayoutOp::create(b, index.getLoc(), withLayout(index.getType(), layout), loaded);
  }

  Value recompute(OpBuilder &b, Operation *op, RankedTensorType type) {
    if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat))) {
      Value scalar = arith::ConstantOp::create(b, op->getLoc(), splat.getSplatValue<TypedAttr>());
      return BroadcastOp::create(b, op->getLoc(), type, scalar, ArrayRef<int64_t>());
    }
    Operation *copy = b.clone(*op);
    for (OpOperand &use : copy->getOpOperands())
      if (isTile(use.get().getType()))
        use.set(materialize(use.get(), LayoutAnalysis::neededFor(use, *layoutOf(type))));
    copy->getResult(0).setType(type);
    return copy->getResult(0);
  }

  Operation *crew;
  const LayoutAnalysis &analysis;
  const Target &target;
  DenseMap<std::pair<Value, Type>, Value> versions;
};

/// Reduces within each wave first, then hands each thread all the partial results that it needs.
void splitReduction(ReduceOp reduce) {
  Value source = reduce.getSource();
  Layout layout = *layoutOf(source.getType());
  Projection projection = reduce.getProjection();
  if (!crossesWaves(layout, projection))
    return;

  // Keep, along each axis, the bits that the result keeps or that tell the waves apart.
  ArrayRef<int64_t> whole = shapeOf(source), result = shapeOf(reduce);
  SmallVector<int64_t> shape(whole.size(), 1),
      axes = llvm::to_vector(llvm::seq<int64_t>(whole.size()));
  for (auto [size, dim] : llvm::zip_equal(result, reduce.getDims()))
    shape[dim] = reduce.getStrided() ? whole[dim] : size;
  for (Coord basis : layout.waves)
    for (int64_t axis : axes)
      if (int64_t position = positionOf(basis, axis))
        shape[axis] = std::max(shape[axis], whole[axis] / position);

  ImplicitLocOpBuilder b(reduce.getLoc(), reduce);
  Type partial = RankedTensorType::get(shape, reduce.getSource().getType().getElementType());
  if (ArrayRef(shape) != whole)
    source = ReduceOp::create(b, withLayout(partial, Projection(whole, shape, axes)(layout)),
                              reduce.getCombiner(), source, axes);
  Layout gathered = layoutOf(reduce.getType()).value_or(projection(layout)).map([&](Coord basis) {
    Coord lifted = 0;
    for (auto [axis, dim] : llvm::enumerate(reduce.getDims()))
      lifted |= along(dim, positionOf(basis, axis) *
                               (reduce.getStrided() ? 1 : shape[dim] / result[axis]));
    return lifted;
  });
  gathered.fillRegisters(shape);
  reduce.getSourceMutable().assign(
      ConvertLayoutOp::create(b, withLayout(partial, gathered), source));
}

/// A store that would write parts of sectors gets longer runs from its neighbours.
void widenRuns(StoreOp store, const Target &target) {
  RankedTensorType tile = store.getTileType();
  Layout layout = *layoutOf(tile);
  if (runAlignment(store) < kAccessBytes || writesWholeSectors(tile, layout) ||
      cast<GlobalAccess>(store.getOperation()).getIndexRank() >= tile.getRank())
    return;
  ImplicitLocOpBuilder b(store.getLoc(), store);
  for (const Layout &step : exchangeIntoRuns(tile, layout, target))
    store.getValueMutable().assign(
        ConvertLayoutOp::create(b, withLayout(tile, step), store.getValue()));
}

void remarkOnRepeatedDot(DotOp dot) {
  if (size_t copies = llvm::count(layoutOf(dot.getType())->waves, 0))
    remarkMissed(
        dot.getLoc(), "tile-assign-layouts", "RepeatedDot",
        llvm::formatv("every {0} waves compute the same part of a dot of {1} by {2}, which "
                      "is too small for the schedule's waves and row_waves",
                      1U << copies, dot.getM(), dot.getN()));
}

/// Refuses what has no rule here, before anything is changed.
LogicalResult checkGrid(GridOp grid, const Target &target) {
  if (grid.countWaves() > target.maxWaves)
    return emitError(grid.getLoc())
           << "the schedule asks for " << grid.countWaves() << " waves, but " << target.name
           << " allows " << target.maxWaves;
  WalkResult result = grid.walk([&](Operation *op) -> WalkResult {
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
      SplatElementsAttr splat;
      if (!isa<TensorType>(value.getType()) || matchPattern(value, m_Constant(&splat)))
        continue;
      if (matchPattern(value, m_Constant()))
        return value.getDefiningOp()->emitOpError(
            "is not supported: pass a table as an argument of the function");
      if (!grid->isAncestor(value.getParentBlock()->getParentOp()))
        return op->emitOpError("uses a tile from outside its grid");
    }
    auto isTensor = llvm::IsaPred<TensorType>;
    if (llvm::none_of(op->getResultTypes(), isTensor) &&
        llvm::none_of(op->getOperandTypes(), isTensor))
      return success();
    bool known = isa<TileDialect>(op->getDialect()) ||
                 isa<scf::ForOp, scf::IfOp, scf::YieldOp>(op) ||
                 (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1) ||
                 matchPattern(op, m_Constant());
    if (!known || llvm::any_of(op->getResultTypes(),
                               [&](Type type) { return isTensor(type) && !isTile(type); }))
      return op->emitOpError("has no rule for layouts: it is not a tile op, an elementwise op on "
                             "tiles, scf.for or scf.if");
    for (Type type : llvm::make_filter_range(op->getResultTypes(), isTensor))
      if (unsigned bits = bitsPerElement(type); !llvm::isPowerOf2_32(bits) || bits > 64)
        return op->emitOpError() << "gives elements of " << bits
                                 << " bits, but a layout needs a power of two up to 64";
    return success();
  });
  return failure(result.wasInterrupted());
}

/// Whether the pass has been here before: every tile has a layout, and every dot an instruction.
bool isAssigned(GridOp grid) {
  auto lacksLayout = [](Type type) { return isa<TensorType>(type) && !layoutOf(type); };
  WalkResult result = grid.walk([&](Operation *op) {
    bool lacksAtom = isa<DotOp>(op) && !cast<DotOp>(op).getAtom();
    return WalkResult(failure(lacksAtom || llvm::any_of(op->getOperandTypes(), lacksLayout) ||
                              llvm::any_of(op->getResultTypes(), lacksLayout)));
  });
  return !result.wasInterrupted();
}

struct TileAssignLayouts : impl::TileAssignLayoutsBase<TileAssignLayouts> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    SmallVector<GridOp> grids;
    getOperation().walk([&](GridOp grid) { grids.push_back(grid); });
    for (GridOp grid : grids) {
      if (failed(checkGrid(grid, *target)))
        return signalPassFailure();
      if (isAssigned(grid))
        continue;
      if (getSchedule(grid).getSwap() > 1 && !swapsOperands(grid))
        remarkMissed(grid.getLoc(), getArgument(), "NoSwap",
                     "the schedule's swap is ignored, since its mma has no swapped form");
      for (Operation *crew : grid.getCrews()) {
        LayoutAnalysis analysis(crew, *target);
        if (failed(analysis.run()))
          return signalPassFailure();
        Assigner(crew, analysis, *target).rewrite();
      }
      eraseDeadOps(grid);
      grid.walk(remarkOnRepeatedDot);
      grid.walk(splitReduction);
      grid.walk([&](StoreOp store) { widenRuns(store, *target); });
    }
  }
};
} // namespace
} // namespace mlac::tile
