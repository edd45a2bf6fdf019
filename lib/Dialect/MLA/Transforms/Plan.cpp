#include "Plan.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;

namespace {
/// Every wave measures the whole line, this many items at a time.
constexpr int64_t kItemsPerStep = 128;

using Step = function_ref<SmallVector<Value>(Value lengths, Value mask, ValueRange carried)>;

ValueRange forEachStep(Emitter &e, Value begin, Value end, EmitLengths emitLengths, ValueRange initial, Step step) {
  auto loop = scf::ForOp::create(e.b, begin, end, e.i32(kItemsPerStep), initial);
  OpBuilder::InsertionGuard guard(e.b);
  e.b.setInsertionPointToStart(loop.getBody());
  Value items = e.add(e.iota(kItemsPerStep), loop.getInductionVar());
  Value mask = e.lt(items, end);
  Value lengths = e.select(mask, emitLengths(items, mask), 0);
  scf::YieldOp::create(e.b, step(lengths, mask, loop.getRegionIterArgs()));
  return loop.getResults();
}
} // namespace

Stretch mla::emitStretch(Emitter &e, Value begin, Value end, Value worker, Value workers, EmitLengths emitLengths) {
  Value zero = e.i32(0);
  Value total = forEachStep(e, begin, end, emitLengths, zero, [&](Value lengths, Value, ValueRange sum) {
    return SmallVector{e.add(sum.front(), e.reduce(Combiner::add, lengths))};
  }).front();

  // floor(number * total / busy), without a product that could overflow.
  Value busy = e.min(workers, total), share = e.div(total, busy), left = e.rem(total, busy);
  auto startOf = [&](Value number) {
    number = e.min(number, busy);
    return e.add(e.mul(number, share), e.div(e.mul(number, left), busy));
  };
  Value from = startOf(worker), to = startOf(e.add(worker, 1));

  auto search = [&](Value lengths, Value mask, ValueRange carried) {
    Value ends = e.add(tile::ScanOp::create(e.b, lengths), carried[0]);
    Value passed = e.both(mask, e.le(ends, from)), reached = e.both(mask, e.lt(e.sub(ends, lengths), to));
    auto plusSum = [&](Value sum, Value where, Term what) {
      return e.add(sum, e.reduce(Combiner::add, e.select(where, what, 0)));
    };
    return SmallVector{e.add(carried[0], e.reduce(Combiner::add, lengths)), plusSum(carried[1], passed, 1),
                       plusSum(carried[2], reached, 1), plusSum(carried[3], passed, lengths)};
  };
  ValueRange found = forEachStep(e, begin, end, emitLengths, {zero, begin, begin, zero}, search);
  return {from, to, found[1], found[2], found[3]};
}
