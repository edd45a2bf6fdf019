// Whole items, dealt in pairs over a persistent grid. A head's longest causal block goes with its
// shortest, and so on inwards, so all its pairs are equally long. They are neighbours, and so read its
// keys at about the same time. If there are fewer items than workers, each is split evenly instead.

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "Partials.h"
#include "PrefixSums.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
/// A part with fewer tiles than this saves less than its merge costs.
constexpr int64_t kShortestPart = 4;
/// A request with no more rows for each KV head may belong to another grid.
constexpr int64_t kMostShortRows = 64;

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
    int64_t shortTokens = std::max<int64_t>(kMostShortRows / group, 1);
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

  void emitWorker(Value id, Partials &partials) {
    PrefixSums items(e, schedule.getWaves(), e.i32(0), work.grid.getCount(),
                     [&](Value requests, Value mask) {
                       return e.mul(work.lift(e, work.op.getBlocks(), requests, mask).front(),
                                    work.op.getHeads());
                     });
    Value total = items.emitTotal();
    Value parts = e.min(e.max(e.div(workers, e.max(total, 1)), 1), mostParts),
          all = e.mul(total, parts);
    partials.begin(id);
    e.emitFor(e.i32(0), e.ceilDiv(all, workers), e.i32(1), [&](Value turn) {
      // If one more turn deals all that are left, they go singly.
      Value second = e.rem(turn, 2), dealt = e.mul(e.sub(turn, second), workers);
      Value number = e.add(dealt, e.select(e.lt(workers, e.sub(all, dealt)), e.add(e.mul(id, 2), second), id));
      e.emitIf(e.lt(number, all), [&] {
        Value position = e.div(number, parts);
        auto [index, start] = items.emitSearch(position);
        WorkCopy request(e, work, index);
        Value blocks = request.emit(work.op.getBlocks()), offset = e.sub(position, start);
        Value place = e.rem(offset, blocks), inwards = e.div(place, 2);
        Value block = e.select(e.eq(e.rem(place, 2), 0), e.sub(e.sub(blocks, 1), inwards), inwards);
        emitPart(request.forItem(e.div(offset, blocks), block), e.rem(number, parts), parts, id,
                 partials);
      });
    });
  }

  /// Items are split only if one turn deals them all, so a worker's number is its slot.
  void emitPart(WorkCopy item, Value part, Value parts, Value id, Partials &partials) {
    Value begin = item.emit(work.attend.getBegin()), end = item.emit(work.attend.getEnd());
    Value tiles = e.ceilDiv(e.max(e.sub(end, begin), 1), schedule.getTile());
    Value share = e.min(e.max(e.ceilDiv(tiles, parts), kShortestPart), tiles),
          used = e.ceilDiv(tiles, share);
    e.emitIf(e.lt(part, used), [&] {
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
  Value workers, mostParts;
};
} // namespace

void mla::emitDealing(const Work &work, PadOp pad) { Dealer(work, pad).emit(); }
