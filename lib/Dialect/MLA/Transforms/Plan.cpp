#include "Plan.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;

namespace {
/// Every wave measures the whole line. A short one is read once and kept; a long one is read twice,
/// this many items at a time.
constexpr int64_t kShortLine = 64, kItemsPerStep = 128;

using Values = SmallVector<Value>;

class Planner {
public:
  Planner(Emitter &e, const Team &team, Value worker, Value begin, EmitLengths emitLengths)
      : e(e), team(team), worker(worker), begin(begin), end(e.add(begin, team.items)),
        zero(e.i32(0)), emitLengths(emitLengths) {}

  Values planShortLine() {
    Step only = read(begin, kShortLine);
    return plan([&](ValueRange initial, Fold fold) { return fold(only, initial); });
  }

  Values planLongLine() {
    return plan([&](ValueRange initial, Fold fold) {
      auto loop = scf::ForOp::create(e.b, begin, end, e.i32(kItemsPerStep), initial);
      OpBuilder::InsertionGuard guard(e.b);
      e.b.setInsertionPointToStart(loop.getBody());
      Step step = read(loop.getInductionVar(), kItemsPerStep);
      scf::YieldOp::create(e.b, fold(step, loop.getRegionIterArgs()));
      return Values(loop.getResults());
    });
  }

private:
  /// Some consecutive items. Those past the end of the line are masked off, and have no length.
  struct Step {
    Value lengths, mask;
  };
  using Fold = function_ref<Values(Step, ValueRange carried)>;
  using OverLine = function_ref<Values(ValueRange initial, Fold)>;

  Step read(Value first, int64_t count) {
    Value items = e.add(e.iota(count), first), mask = e.lt(items, end);
    return {e.select(mask, emitLengths(e.min(items, e.sub(end, 1))), 0), mask};
  }

  Values plan(OverLine overLine) {
    Values measured = overLine({zero, zero}, [&](Step step, ValueRange carried) {
      return Values{e.add(carried[0], e.reduce(Combiner::add, step.lengths)),
                    e.max(carried[1], e.reduce(Combiner::max, step.lengths))};
    });
    Value total = measured[0], longest = measured[1];
    return e.emitChoice(
        e.both(team.cutsAtItems, e.eq(e.mul(longest, team.items), total)),
        [&] { return cutAtItems(longest); }, [&] { return cutAnywhere(total, overLine); });
  }

  /// Here each run of items is a line of its own.
  Values cutAtItems(Value length) {
    Value first = e.add(begin, e.mul(e.div(worker, team.workersPerRun), team.itemsPerRun));
    Value span = e.mul(length, team.itemsPerRun), share = e.ceilDiv(span, team.workersPerRun);
    Value from = e.mul(e.rem(worker, team.workersPerRun), share);
    Value last = e.select(e.lt(from, span), e.min(e.add(first, team.itemsPerRun), end), first);
    return {from, e.add(from, share), first, last, zero};
  }

  /// The longest share sets the time, so all get that one. Fewer workers mean fewer pieces.
  Values cutAnywhere(Value total, OverLine overLine) {
    Value share = e.ceilDiv(total, team.workers);
    Value from = e.mul(worker, share), to = e.add(from, share);
    Values found = overLine({zero, begin, begin, zero}, [&](Step step, ValueRange carried) {
      Value ends = e.add(tile::ScanOp::create(e.b, step.lengths), carried[0]);
      Value passed = e.both(step.mask, e.le(ends, from)),
            reached = e.both(step.mask, e.lt(e.sub(ends, step.lengths), to));
      auto plusSum = [&](Value sum, Value where, Term what) {
        return e.add(sum, e.reduce(Combiner::add, e.select(where, what, 0)));
      };
      return Values{e.add(carried[0], e.reduce(Combiner::add, step.lengths)),
                    plusSum(carried[1], passed, 1), plusSum(carried[2], reached, 1),
                    plusSum(carried[3], passed, step.lengths)};
    });
    return {from, to, found[1], found[2], found[3]};
  }

  Emitter &e;
  const Team &team;
  Value worker, begin, end, zero;
  EmitLengths emitLengths;
};
} // namespace

Team mla::formTeam(Emitter &e, Value workers, Value items) {
  // Memory stays busy with an eighth of the workers idle, but not with many more.
  constexpr int kMayIdle = 8;
  Value some = e.max(items, 1);
  Value itemsPerRun = e.ceilDiv(some, workers), workersPerRun = e.max(e.div(workers, some), 1);
  Value idle = e.sub(workers, e.mul(e.ceilDiv(some, itemsPerRun), workersPerRun));
  return {workers, items, itemsPerRun, workersPerRun, e.le(e.mul(idle, kMayIdle), workers)};
}

Stretch mla::emitStretch(Emitter &e, const Team &team, Value worker, Value begin,
                         EmitLengths emitLengths) {
  Planner planner(e, team, worker, begin, emitLengths);
  Values plan = e.emitChoice(
      e.le(team.items, kShortLine), [&] { return planner.planShortLine(); },
      [&] { return planner.planLongLine(); });
  return {plan[0], plan[1], plan[2], plan[3], plan[4]};
}
