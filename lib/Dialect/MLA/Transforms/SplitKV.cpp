// The mla-split-kv pass: the merging law of `mla.attend`, over a persistent grid.
//
// Items are divided into groups, and each group is one line that a team of workers shares. By
// default all items are one group; with a split count each item is its own. Along a line, item +
// worker rises by at least one from each piece to the next, so it numbers the slots of the
// workspace, and the pieces of one item get consecutive slots.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/MLA/Transforms/Passes.h"
#include "mla/Support/Slice.h"

#include "Plan.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::mla {
#define GEN_PASS_DEF_MLASPLITKV
#include "mla/Dialect/MLA/Transforms/Passes.h.inc"

namespace {
constexpr int64_t kMostSplits = 256;
constexpr int64_t kInvariantSplits = 16;
constexpr int64_t kMergersPerUnit = 8;
/// How many rows of partial results a merging workgroup asks for at once.
constexpr int64_t kRowsInFlight = 8, kUnmaskedRowsInFlight = 32;

/// The `mla.finalize` of a grid that attends once from `mla.init` and has no other effect.
FinalizeOp matchSingleAttend(tile::GridOp grid) {
  Block *body = grid.getBody();
  auto finalize = body->empty() ? FinalizeOp() : dyn_cast<FinalizeOp>(body->back());
  auto attend = finalize ? finalize.getState().getDefiningOp<AttendOp>() : AttendOp();
  if (!attend || attend.getLimit() || !attend.getState().getDefiningOp<InitOp>())
    return {};
  auto isScalar = [](Operation *op) {
    return isa<memref::LoadOp>(op) ||
           (isa<arith::ArithDialect>(op->getDialect()) && op->getNumResults() == 1);
  };
  bool others = llvm::any_of(
      *body, [&](Operation &op) { return &op != finalize && !wouldOpBeTriviallyDead(&op); });
  return !others && llvm::all_of(sliceOf({attend.getBegin(), attend.getEnd()}, body), isScalar)
             ? finalize
             : FinalizeOp();
}

class Splitter {
public:
  Splitter(tile::GridOp grid, FinalizeOp finalize, const Target &target)
      : grid(grid), finalize(finalize), attend(finalize.getState().getDefiningOp<AttendOp>()),
        target(target), schedule(tile::getSchedule(grid)), rows(attend.getType().getRows()),
        width(attend.getType().getWidth()), b(grid.getLoc(), grid), e(b) {}

  void split() {
    Value items = grid.getCount(), asked = host::OptionOp::create(b, host::Option::splits);
    Value apart = e.lt(0, e.max(asked, host::OptionOp::create(b, host::Option::batch_invariant)));
    Value splits = e.select(e.lt(0, asked), e.min(asked, kMostSplits), kInvariantSplits);
    Value units = host::OptionOp::create(b, host::Option::units);
    Value resident = e.mul(units, schedule.getOccupancy());
    workers = e.select(apart, splits, resident);
    groupSize = e.select(apart, 1, items);
    Value groups = e.select(apart, items, e.min(items, 1));
    team = formTeam(e, workers, groupSize);
    Value merges = e.lt(1, workers);
    allocate(e.select(merges, e.add(e.mul(groups, e.sub(workers, 1)), items), 0), items);

    emitGrid(e.mul(groups, workers), grid.getSchedule(), [&](Value id) { emitWorker(id); });
    if (!arrivals)
      emitMergeGrid(e.select(merges, e.mul(items, rows), 0), units);
    grid.erase();
  }

private:
  void allocate(Value slots, Value items) {
    auto scratch = [&](Value length, SmallVector<int64_t> shape, Type element,
                       bool zeroed = false) {
      shape.insert(shape.begin(), ShapedType::kDynamic);
      return host::ScratchOp::create(b, MemRefType::get(shape, element), length, zeroed);
    };
    partialOut = scratch(e.mul(slots, rows), {1, width}, b.getF32Type());
    partialLse = scratch(e.mul(slots, rows), {1}, b.getF32Type());
    slotRanges = scratch(items, {2}, b.getI32Type());
    if (schedule.getLaunches() == 1)
      arrivals = scratch(items, {}, b.getI32Type(), /*zeroed=*/true);
  }

  /// One row to a workgroup, and one full access to a thread.
  tile::ScheduleAttr mergeSchedule() {
    unsigned waves = std::max<int64_t>(width * sizeof(float) / (kAccessBytes * target.lanes), 1);
    return b.getAttr<tile::ScheduleAttr>(/*rows=*/1, 0, waves, 0, 0, 0, 0, kMergersPerUnit, 0);
  }

  /// Most rows of a large batch were not split, and are not worth starting a workgroup for.
  void emitMergeGrid(Value allRows, Value units) {
    Value mergers = e.min(allRows, e.mul(units, kMergersPerUnit));
    emitGrid(mergers, mergeSchedule(), [&](Value id) {
      auto loop = scf::ForOp::create(b, id, allRows, mergers);
      b.setInsertionPointToStart(loop.getBody());
      emitMerge(e.div(loop.getInductionVar(), rows), e.rem(loop.getInductionVar(), rows), 1);
    });
  }

  void emitGrid(Value count, tile::ScheduleAttr choices, function_ref<void(Value)> emitBody) {
    auto created = tile::GridOp::createEmpty(b, count, choices);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(created.getBody());
    emitBody(created.getWorkgroup());
  }

  /// An item's length on the line. Even an empty one needs a worker, to write its zeros.
  Value tilesIn(Value begin, Value end) {
    return e.ceilDiv(e.max(e.sub(end, begin), 1), schedule.getTile());
  }

  void emitWorker(Value id) {
    Value group = e.div(id, workers), worker = e.rem(id, workers),
          firstItem = e.mul(group, groupSize);
    Stretch stretch = emitStretch(e, team, worker, firstItem, [&](Value items) {
      IRMapping mapping;
      mapping.map(grid.getWorkgroup(), items);
      SmallVector<Value> range =
          liftSlice(e, {attend.getBegin(), attend.getEnd()}, grid.getBody(), mapping, Value());
      return tilesIn(range[0], range[1]);
    });
    Value firstSlot = e.add(e.mul(group, e.sub(workers, 1)), worker);
    auto loop =
        scf::ForOp::create(b, stretch.firstItem, stretch.endItem, e.i32(1), stretch.position);
    b.setInsertionPointToStart(loop.getBody());
    Value item = loop.getInductionVar(), position = loop.getRegionIterArg(0);
    Value tiles = emitPiece(item, e.sub(stretch.from, position), e.sub(stretch.to, position),
                            e.add(firstSlot, item));
    scf::YieldOp::create(b, e.add(position, tiles));
  }

  /// Does the tiles of `item` that lie in [from, to), and returns how many it has in all.
  Value emitPiece(Value item, Value from, Value to, Value slot) {
    IRMapping mapping;
    mapping.map(grid.getWorkgroup(), item);
    SmallVector<Value> range =
        cloneSlice(b, {attend.getBegin(), attend.getEnd()}, grid.getBody(), mapping);
    Value tiles = tilesIn(range[0], range[1]);
    from = e.max(from, 0);
    to = e.min(to, tiles);
    Value begin = e.add(range[0], e.mul(from, schedule.getTile()));
    Value end = e.min(e.add(range[0], e.mul(to, schedule.getTile())), range[1]);
    Value state = cloneSlice(b, finalize->getOperands(), grid.getBody(), mapping).front();
    state.getDefiningOp<AttendOp>().getBeginMutable().assign(begin);
    state.getDefiningOp<AttendOp>().getEndMutable().assign(end);

    Value starts = e.eq(from, 0), ends = e.eq(to, tiles);
    e.emitIf(starts, [&] { e.store(slot, slotRanges, {item, e.i32(0)}); });
    e.emitIf(ends, [&] { e.store(slot, slotRanges, {item, e.i32(1)}); });
    e.emitIf(
        e.both(starts, ends), [&] { b.clone(*finalize, mapping); },
        [&] {
          FinalizeOp::create(b, state, partialOut, partialLse, e.mul(slot, rows),
                             mapping.lookupOrDefault(finalize.getCount()), Value(), Value());
          if (!arrivals)
            return;
          Value arrived = tile::ArriveOp::create(b, arrivals, item, e.sub(to, from), Value());
          e.emitIf(e.eq(arrived, tiles), [&] { emitMerge(item, e.i32(0), rows); });
        });
    return tiles;
  }

  /// Merges `height` rows of `item` from `row` on, if it was split.
  void emitMerge(Value item, Value row, int64_t height) {
    IRMapping mapping;
    mapping.map(grid.getWorkgroup(), item);
    cloneSlice(b, finalize->getOperands().drop_front(), grid.getBody(), mapping);
    Value count = e.min(e.sub(mapping.lookupOrDefault(finalize.getCount()), row), height);
    Value firstRow = e.add(mapping.lookupOrDefault(finalize.getFirst()), row);
    Value first = e.load(slotRanges, {item, e.i32(0)}), last = e.load(slotRanges, {item, e.i32(1)});
    e.emitIf(e.both(e.lt(first, last), e.lt(0, count)), [&] {
      mapping.map(finalize.getState(), emitMergeLoops(first, last, row, count, height));
      auto merged = cast<FinalizeOp>(b.clone(*finalize, mapping));
      merged.getFirstMutable().assign(firstRow);
      merged.getCountMutable().assign(count);
    });
  }

  /// Where masks cost instructions, many pieces go in long steps that need none.
  Value emitMergeLoops(Value first, Value last, Value row, Value count, int64_t height) {
    Value state = InitOp::create(b, b.getType<StateType>(height, width)), end = e.add(last, 1);
    if (height == 1 && !target.masksForFree) {
      Value rest = e.sub(end, e.rem(e.sub(end, first), kUnmaskedRowsInFlight));
      state = emitMergeLoop(state, first, rest, kUnmaskedRowsInFlight, row,
                            [&](Value) { return e.i32(1); });
      first = rest;
    }
    return emitMergeLoop(state, first, end, std::max<int64_t>(kRowsInFlight / height, 2), row,
                         [&](Value slot) { return e.select(e.le(slot, last), count, 0); });
  }

  Value emitMergeLoop(Value state, Value first, Value end, int64_t unroll, Value row,
                      function_ref<Value(Value slot)> emitCount) {
    auto loop = scf::ForOp::create(b, first, end, e.i32(unroll), state);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    SmallVector<Value> parts;
    for (int64_t offset = 0; offset < unroll; ++offset) {
      Value slot = e.add(loop.getInductionVar(), offset);
      parts.push_back(ReloadOp::create(b, state.getType(), partialOut, partialLse,
                                       e.add(e.mul(slot, rows), row), emitCount(slot)));
    }
    scf::YieldOp::create(b, MergeOp::create(b, loop.getRegionIterArg(0), parts).getResult());
    return loop.getResult(0);
  }

  tile::GridOp grid;
  FinalizeOp finalize;
  AttendOp attend;
  const Target &target;
  tile::ScheduleAttr schedule;
  int64_t rows, width;
  ImplicitLocOpBuilder b;
  Emitter e;

  Value workers, groupSize;
  Team team;
  Value partialOut, partialLse;
  /// The first and last slot of each item, and how many of its tiles are done.
  Value slotRanges, arrivals;
};

struct MLASplitKV : impl::MLASplitKVBase<MLASplitKV> {
  void runOnOperation() override {
    const Target *target = tile::getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    SmallVector<tile::GridOp> grids;
    getOperation().walk([&](tile::GridOp grid) { grids.push_back(grid); });
    for (tile::GridOp grid : grids)
      if (FinalizeOp finalize = matchSingleAttend(grid))
        Splitter(grid, finalize, *target).split();
  }
};
} // namespace
} // namespace mlac::mla
