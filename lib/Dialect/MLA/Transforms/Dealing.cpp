// Whole items over a persistent grid. Several blocks of one head are neighbours, so they read its
// keys at the same time, and the longest causal blocks come first. If there are fewer items than
// workers, each is split evenly instead.
//
// Items are dealt back and forth. A grid with a producer draws them from a queue instead, since
// that role has time to wait for an atomic.

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "Partials.h"
#include "PrefixSums.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
/// A part with fewer tiles than this saves less than its merge costs.
constexpr int64_t kShortestPart = 4;

class Dealer {
public:
  Dealer(const Work &work, PadOp pad)
      : work(work), pad(pad), schedule(tile::getSchedule(work.grid)),
        b(work.grid->getLoc(), work.grid), e(b) {}

  void emit() {
    LaunchOptions options(e);
    Value resident = e.mul(options.computeUnits, schedule.getOccupancy());
    workers = e.mul(e.max(e.min(work.grid.getCount(), 1), emitMustPad(e, pad)), resident);
    Value usual = e.select(e.lt(emitExpectedItems(), resident), resident, 1);
    mostParts =
        e.select(options.invariant, 1, e.select(e.lt(0, options.splits), options.splits, usual));
    Value mergers = e.select(e.lt(1, mostParts), workers, 0);
    Partials partials(e, work, workers, mergers);

    if (schedule.getRoles() > 1)
      emitCounter();

    auto grid = tile::GridOp::createEmpty(b, workers, work.grid.getSchedule());
    b.setInsertionPointToStart(grid.getBody());
    emitWorker(emitSeat(grid.getWorkgroup()), partials);
    if (pad)
      emitPadding(e, pad, grid.getWorkgroup(), workers, [] {});
    b.setInsertionPoint(work.grid);
    partials.emitMergeGrid(mergers, /*oftenNeeded=*/false);
  }

private:
  /// From shapes alone, so that the merge need not be launched where no item will be split. That
  /// takes half as many items as workers, which leaves room for as much padding as tokens.
  Value emitExpectedItems() {
    TypedValue<MemRefType> out = work.finalize.getOut();
    if (!isa<BlockArgument>(out) || out.getType().isDynamicDim(1))
      return e.i32(0);
    int64_t heads = out.getType().getDimSize(1),
            group = llvm::divideCeilSigned(heads, work.op.getHeads());
    int64_t shortTokens = std::max<int64_t>(kMostShapedRows / group, 1);
    Value tokens = host::DimOp::create(b, out, 0);
    tokens =
        e.sub(tokens, e.mul(e.min(work.grid.getCount(), e.div(tokens, shortTokens)), shortTokens));
    return e.div(e.mul(tokens, heads), schedule.getRows());
  }

  /// Workgroups go to the dies in turn, so this gives each die runs of neighbouring items.
  Value emitSeat(Value workgroup) {
    const Target *target = tile::findTargetOf(work.grid);
    int64_t dies = target ? target->dies : 1, block = dies * kMostInGang;
    if (dies == 1)
      return workgroup;
    Value place = e.rem(workgroup, block), first = e.sub(workgroup, place);
    Value seat = e.add(first, e.add(e.mul(e.rem(place, dies), kMostInGang), e.div(place, dies)));
    return e.select(e.le(e.add(first, block), workers), seat, workgroup);
  }

  /// A small grid clears it sooner than the runtime's fill does.
  void emitCounter() {
    counter = host::ScratchOp::create(b, MemRefType::get({ShapedType::kDynamic}, b.getI32Type()),
                                      e.i32(1), /*zeroed=*/false);
    auto grid = tile::GridOp::createEmpty(b, e.min(workers, 1),
                                          tile::ScheduleAttr::forRows(b.getContext(), 0, 1));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(grid.getBody());
    e.store(e.i32(0), counter, e.i32(0));
  }

  void emitWorker(Value id, Partials &partials) {
    PrefixSums items(e, 1 << llvm::countr_zero(tile::countWaves(work.grid)), e.i32(0),
                     work.grid.getCount(), [&](Value requests, Value mask) {
                       return e.mul(work.lift(e, work.op.getBlocks(), requests, mask).front(),
                                    work.op.getHeads());
                     });
    Value total = items.emitTotal();
    parts = e.min(e.max(e.div(workers, e.max(total, 1)), 1), mostParts);
    Value all = e.mul(total, parts);
    partials.begin(id);
    if (counter)
      return emitQueue(id, all, items, partials);
    mostItems = items.emitLargest();
    e.emitFor(e.i32(0), all, workers, id, [&](Value dealt, ValueRange seat) {
      Value number = e.add(dealt, seat[0]);
      e.emitIf(e.lt(number, all), [&] { emitPart(number, Value(), id, items, partials); });
      return SmallVector{e.sub(e.sub(workers, 1), seat[0])};
    });
  }

  /// A worker's first number is its own. It stops at a multiple of the mean, which bounds the loop.
  void emitQueue(Value id, Value all, PrefixSums &items, Partials &partials) {
    constexpr int64_t kMostTimesMean = 4;
    auto draw = [&] {
      Value drawn =
          tile::ArriveOp::create(b, counter, e.i32(0), e.i32(1), Value(), /*relaxed=*/true);
      return SmallVector{e.add(drawn, e.sub(workers, 1))};
    };
    e.emitFor(e.i32(0), e.mul(e.ceilDiv(all, workers), kMostTimesMean), e.i32(1), id,
              [&](Value turn, ValueRange last) {
                auto takeNext = [&] {
                  Value number =
                      e.emitChoice(e.lt(0, turn), draw, [&] { return SmallVector{id}; }).front();
                  emitPart(e.min(number, e.sub(all, 1)), e.lt(number, all), id, items, partials);
                  return SmallVector{number};
                };
                return e.emitChoice(e.lt(last[0], all), takeNext,
                                    [&] { return SmallVector{last[0]}; });
              });
  }

  /// Dealing back and forth is even only if the lengths fall steadily. So all requests and heads
  /// take turns, with a few blocks each, from the last blocks to the first.
  WorkCopy emitDealtItem(Value position, PrefixSums &items) {
    constexpr int64_t kBlocksInTurn = 4;
    auto [index, turn, offset] =
        items.emitSearchByLayers(position, kBlocksInTurn * work.op.getHeads(), mostItems);
    WorkCopy request(e, work, index);
    Value first = e.mul(turn, kBlocksInTurn);
    Value blocks = e.min(e.sub(request.emit(work.op.getBlocks()), first), kBlocksInTurn);
    return request.forItem(e.div(offset, blocks),
                           e.sub(e.add(first, e.sub(blocks, 1)), e.rem(offset, blocks)));
  }

  /// A queue ends evenly if its last few rounds go from long to short, so only there do several
  /// heads take turns.
  WorkCopy emitDrawnItem(Value position, PrefixSums &items) {
    constexpr int64_t kLastRounds = 3;
    auto [index, start] = items.emitSearch(position);
    WorkCopy request(e, work, index);
    Value offset = e.sub(position, start), blocks = request.emit(work.op.getBlocks());
    int64_t heads = work.op.getHeads();
    Value most = e.min(e.ceilDiv(e.mul(workers, kLastRounds), blocks), heads);
    Value fromEnd = e.sub(e.sub(e.mul(blocks, heads), 1), offset);
    Value first = e.mul(e.div(fromEnd, e.mul(most, blocks)), most);
    Value together = e.min(e.sub(heads, first), most),
          within = e.sub(fromEnd, e.mul(first, blocks));
    Value head = e.add(first, e.rem(within, together));
    return request.forItem(head, e.div(within, together));
  }

  /// Items are split only if one turn deals them all, so a worker's number is its slot. All that is
  /// slow to find comes before the branch, where a producer can do it for the other roles.
  void emitPart(Value number, Value exists, Value id, PrefixSums &items, Partials &partials) {
    Value position = e.div(number, parts), part = e.rem(number, parts);
    WorkCopy item = counter ? emitDrawnItem(position, items) : emitDealtItem(position, items);
    Value begin = item.emit(work.attend.getBegin()), end = item.emit(work.attend.getEnd());
    Value tiles = e.ceilDiv(e.max(e.sub(end, begin), 1), schedule.getTile());
    auto cut = [&] {
      Value share = e.min(e.max(e.ceilDiv(tiles, parts), kShortestPart), tiles);
      return SmallVector{share, e.ceilDiv(tiles, share)};
    };
    // Without a producer, all waves would wait for these divisions.
    SmallVector<Value> cuts =
        counter ? cut()
                : e.emitChoice(e.lt(1, parts), cut, [&] { return SmallVector{tiles, e.i32(1)}; });
    Value share = cuts[0], used = cuts[1];
    e.emitIf(e.both(exists, e.lt(part, used)), [&] {
      Value tokens = e.mul(share, schedule.getTile()), from = e.add(begin, e.mul(part, tokens));
      partials.emitPart(item, from, e.add(from, tokens), id, e.eq(used, 1),
                        [&] { return Slots{e.sub(id, part), id, e.add(e.sub(id, part), used)}; });
    });
  }

  Work work;
  PadOp pad;
  tile::ScheduleAttr schedule;
  ImplicitLocOpBuilder b;
  Emitter e;
  Value workers, mostParts, parts;
  /// Those of the longest request.
  Value mostItems;
  /// How many numbers have been drawn from the queue; null without one.
  Value counter;
};
} // namespace

void mla::emitDealing(const Work &work, PadOp pad) { Dealer(work, pad).emit(); }
