// The mla-split-kv pass: the merging law of `mla.attend`, over a persistent grid.
//
// Items are divided into groups, and each group is one line that a team of workers shares. By
// default all items are one group; with a split count each item is its own. Along a line, item +
// worker rises by at least one from each piece to the next, so it numbers the slots of the
// workspace, and the pieces of one item get consecutive slots.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/MLA/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Pieces.h"
#include "Plan.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::mla {
#define GEN_PASS_DEF_MLASPLITKV
#include "mla/Dialect/MLA/Transforms/Passes.h.inc"

namespace {
constexpr int64_t kMostSplits = 256;
constexpr int64_t kInvariantSplits = 16;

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
  Splitter(tile::GridOp grid, FinalizeOp finalize)
      : grid(grid), finalize(finalize), attend(finalize.getState().getDefiningOp<AttendOp>()),
        schedule(tile::getSchedule(grid)), b(grid.getLoc(), grid), e(b) {}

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
    Value slots = e.select(merges, e.add(e.mul(groups, e.sub(workers, 1)), items), 0);
    Value everyone = e.mul(groups, workers);
    Pieces pieces(e, finalize, slots);
    if (schedule.getLaunches() == 1)
      arrivals = host::ScratchOp::create(b, MemRefType::get(ShapedType::kDynamic, b.getI32Type()),
                                         items, /*zeroed=*/true);
    else
      pieces.allocateOrders(everyone);

    auto persistent = tile::GridOp::createEmpty(b, everyone, grid.getSchedule());
    b.setInsertionPointToStart(persistent.getBody());
    emitWorker(persistent.getWorkgroup(), pieces);
    b.setInsertionPoint(grid);
    if (!arrivals)
      pieces.emitMergeGrid(e.select(merges, everyone, 0));
    grid.erase();
  }

private:
  /// An item's length on the line. Even an empty one needs a worker, to write its zeros.
  Value tilesIn(Value begin, Value end) {
    return e.ceilDiv(e.max(e.sub(end, begin), 1), schedule.getTile());
  }

  void emitWorker(Value id, Pieces &pieces) {
    Value group = e.div(id, workers), worker = e.rem(id, workers),
          firstItem = e.mul(group, groupSize);
    Stretch stretch = emitStretch(e, team, worker, firstItem, [&](Value items) {
      IRMapping mapping;
      mapping.map(grid.getWorkgroup(), items);
      SmallVector<Value> range =
          liftSlice(e, {attend.getBegin(), attend.getEnd()}, grid.getBody(), mapping, Value());
      return tilesIn(range[0], range[1]);
    });
    Value takesNoneOver =
        e.bitOr(e.le(stretch.endItem, stretch.firstItem), e.le(stretch.from, stretch.position));
    if (!arrivals)
      e.emitIf(takesNoneOver, [&] { pieces.leaveNoOrder(id); });
    Value firstSlot = e.add(e.mul(group, e.sub(workers, 1)), worker);
    auto loop =
        scf::ForOp::create(b, stretch.firstItem, stretch.endItem, e.i32(1), stretch.position);
    b.setInsertionPointToStart(loop.getBody());
    Value item = loop.getInductionVar(), position = loop.getRegionIterArg(0);
    Piece piece{id, item, e.add(firstSlot, item), e.sub(stretch.from, position),
                e.sub(stretch.to, position)};
    scf::YieldOp::create(b, e.add(position, emitPiece(piece, pieces)));
  }

  /// What a worker does of one item. Its stretch counts from the item's start.
  struct Piece {
    Value worker, item, slot, from, to;
  };

  /// Returns how many tiles the whole item has.
  Value emitPiece(const Piece &piece, Pieces &pieces) {
    IRMapping mapping;
    mapping.map(grid.getWorkgroup(), piece.item);
    SmallVector<Value> range =
        cloneSlice(b, {attend.getBegin(), attend.getEnd()}, grid.getBody(), mapping);
    Value tiles = tilesIn(range[0], range[1]);
    Value from = e.max(piece.from, 0), to = e.min(piece.to, tiles);
    Value firstRow = cloneSlice(b, finalize.getFirst(), grid.getBody(), mapping).front();
    Value rows = cloneSlice(b, finalize.getCount(), grid.getBody(), mapping).front();
    // All stretches are equally long, which tells how many others share the item.
    auto describe = [&] {
      Value share = e.sub(piece.to, piece.from);
      return SplitItem{piece.item, firstRow, rows, e.sub(piece.slot, e.ceilDiv(from, share)),
                       e.add(e.add(piece.slot, 1), e.ceilDiv(e.sub(tiles, to), share))};
    };
    if (!arrivals)
      e.emitIf(e.lt(0, from), [&] { pieces.leaveOrder(piece.worker, describe(), piece.slot); });

    Value begin = e.add(range[0], e.mul(from, schedule.getTile()));
    Value end = e.min(e.add(range[0], e.mul(to, schedule.getTile())), range[1]);
    Value state = cloneSlice(b, finalize->getOperands(), grid.getBody(), mapping).front();
    state.getDefiningOp<AttendOp>().getBeginMutable().assign(begin);
    state.getDefiningOp<AttendOp>().getEndMutable().assign(end);

    auto handOn = [&] {
      pieces.keep(state, piece.slot, rows);
      if (!arrivals)
        return;
      Value arrived = tile::ArriveOp::create(b, arrivals, piece.item, e.sub(to, from), Value());
      e.emitIf(e.eq(arrived, tiles), [&] { pieces.mergeHere(describe()); });
    };
    e.emitIf(e.eq(e.sub(to, from), tiles), [&] { b.clone(*finalize, mapping); }, handOn);
    return tiles;
  }

  tile::GridOp grid;
  FinalizeOp finalize;
  AttendOp attend;
  tile::ScheduleAttr schedule;
  ImplicitLocOpBuilder b;
  Emitter e;

  Value workers, groupSize;
  Team team;
  /// How many tiles of each item are done.
  Value arrivals;
};

struct MLASplitKV : impl::MLASplitKVBase<MLASplitKV> {
  void runOnOperation() override {
    SmallVector<tile::GridOp> grids;
    getOperation().walk([&](tile::GridOp grid) { grids.push_back(grid); });
    for (tile::GridOp grid : grids)
      if (FinalizeOp finalize = matchSingleAttend(grid))
        Splitter(grid, finalize).split();
  }
};
} // namespace
} // namespace mlac::mla
