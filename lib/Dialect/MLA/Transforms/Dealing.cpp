// Whole items, dealt back and forth over a persistent grid. The blocks of one head are neighbours,
// so they read its keys at the same time, and the longest causal block comes first. If there are
// fewer items than workers, each is split evenly instead.

#include "Partials.h"
#include "PrefixSums.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
/// A part with fewer tiles than this saves less than its merge costs.
constexpr int64_t kShortestPart = 4;

class Dealer {
public:
  explicit Dealer(const Work &work)
      : work(work), schedule(tile::getSchedule(work.grid)), b(work.grid->getLoc(), work.grid),
        e(b) {}

  void emit() {
    LaunchOptions options(e);
    Value resident = e.mul(options.computeUnits, schedule.getOccupancy());
    workers = e.mul(e.min(work.grid.getCount(), 1), resident);
    mostParts =
        e.select(options.invariant, 1, e.select(e.lt(0, options.splits), options.splits, resident));
    Value mergers = e.select(e.lt(1, mostParts), workers, 0);
    Partials partials(e, work, workers, mergers);

    auto grid = tile::GridOp::createEmpty(b, workers, work.grid.getSchedule());
    b.setInsertionPointToStart(grid.getBody());
    emitWorker(grid.getWorkgroup(), partials);
    b.setInsertionPoint(work.grid);
    partials.emitMergeGrid(mergers, /*oftenNeeded=*/false);
  }

private:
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
    e.emitFor(e.i32(0), all, workers, id, [&](Value dealt, ValueRange seat) {
      Value number = e.add(dealt, seat[0]);
      e.emitIf(e.lt(number, all), [&] {
        Value position = e.div(number, parts);
        auto [index, start] = items.emitSearch(position);
        WorkCopy request(e, work, index);
        Value blocks = request.emit(work.op.getBlocks()), offset = e.sub(position, start);
        Value block = e.sub(e.sub(blocks, 1), e.rem(offset, blocks));
        emitPart(request.forItem(e.div(offset, blocks), block), e.rem(number, parts), parts, id,
                 partials);
      });
      return SmallVector{e.sub(e.sub(workers, 1), seat[0])};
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
  tile::ScheduleAttr schedule;
  ImplicitLocOpBuilder b;
  Emitter e;
  Value workers, mostParts;
};
} // namespace

void mla::emitDealing(const Work &work) { Dealer(work).emit(); }
