#include "Plan.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;

namespace {
/// Every wave measures the whole line, this many items at a time.
constexpr int64_t kItemsPerStep = 128;

using Step = function_ref<SmallVector<Value>(Value lengths, Value mask, ValueRange carried)>;

ValueRange forEachStep(Emitter &e, Value begin, Value end, EmitLengths emitLengths,
                       ValueRange initial, Step step) {
  auto loop = scf::ForOp::create(e.b, begin, end, e.i32(kItemsPerStep), initial);
  OpBuilder::InsertionGuard guard(e.b);
  e.b.setInsertionPointToStart(loop.getBody());
  Value items = e.add(e.iota(kItemsPerStep), loop.getInductionVar());
  Value mask = e.lt(items, end);
  Value lengths = e.select(mask, emitLengths(e.min(items, e.sub(end, 1))), 0);
  scf::YieldOp::create(e.b, step(lengths, mask, loop.getRegionIterArgs()));
  return loop.getResults();
}
} // namespace

Team mla::formTeam(Emitter &e, Value workers, Value items) {
  // Memory stays busy with an eighth of the workers idle, but not with many more.
  constexpr int kMayIdle = 8;
  Value some = e.max(items, 1), each = e.ceilDiv(some, workers);
  Value even = e.mul(e.ceilDiv(some, each), e.max(e.div(workers, some), 1));
  Value worthwhile = e.le(e.mul(e.sub(workers, even), kMayIdle), workers);
  return {workers, items, e.select(worthwhile, even, workers),
          e.select(worthwhile, e.mul(e.ceilDiv(some, each), each), items)};
}

Stretch mla::emitStretch(Emitter &e, const Team &team, Value worker, Value begin,
                         EmitLengths emitLengths) {
  Value zero = e.i32(0), end = e.add(begin, team.items);
  auto measure = [&](Value lengths, Value, ValueRange carried) {
    return SmallVector{e.add(carried[0], e.reduce(Combiner::add, lengths)),
                       e.max(carried[1], e.reduce(Combiner::max, lengths))};
  };
  ValueRange measured = forEachStep(e, begin, end, emitLengths, {zero, zero}, measure);
  Value total = measured[0], longest = measured[1], even = e.eq(e.mul(longest, team.items), total);
  Value span = e.select(even, e.mul(longest, team.evenItems), total);
  Value busy = e.min(e.select(even, team.evenWorkers, team.workers), span);

  // floor(number * span / busy), without a product that could overflow.
  Value share = e.div(span, busy), left = e.rem(span, busy);
  auto startOf = [&](Value number) {
    number = e.min(number, busy);
    return e.min(e.add(e.mul(number, share), e.div(e.mul(number, left), busy)), total);
  };
  Value from = startOf(worker), to = startOf(e.add(worker, 1));

  auto search = [&](Value lengths, Value mask, ValueRange carried) {
    Value ends = e.add(tile::ScanOp::create(e.b, lengths), carried[0]);
    Value passed = e.both(mask, e.le(ends, from)),
          reached = e.both(mask, e.lt(e.sub(ends, lengths), to));
    auto plusSum = [&](Value sum, Value where, Term what) {
      return e.add(sum, e.reduce(Combiner::add, e.select(where, what, 0)));
    };
    return SmallVector{e.add(carried[0], e.reduce(Combiner::add, lengths)),
                       plusSum(carried[1], passed, 1), plusSum(carried[2], reached, 1),
                       plusSum(carried[3], passed, lengths)};
  };
  ValueRange found = forEachStep(e, begin, end, emitLengths, {zero, begin, begin, zero}, search);
  return {from, to, found[1], found[2], found[3]};
}
