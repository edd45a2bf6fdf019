#include "PrefixSums.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;
using Values = SmallVector<Value>;

constexpr int64_t kChunks = 64;

PrefixSums::PrefixSums(Emitter &e, int64_t waves, Value begin, Value count, EmitWeights emitWeights)
    : e(e), begin(begin), end(e.add(begin, count)), chunkSize(e.max(e.ceilDiv(count, kChunks), 1)),
      emitWeights(std::move(emitWeights)) {
  auto readAll = [&] {
    Value weights = read(e.add(e.iota(kChunks), begin), Value());
    return Values{weights, weights};
  };
  Values chunks = e.emitChoice(e.le(count, kChunks), readAll, [&] { return sumChunks(waves); });
  sums = chunks[0];
  maxima = chunks[1];
}

Value PrefixSums::read(Value indices, Value mask) {
  mask = e.both(mask, e.lt(indices, end));
  return e.select(mask, emitWeights(indices, mask), 0);
}

/// All waves share this work.
Values PrefixSums::sumChunks(int64_t waves) {
  constexpr int64_t kMostAtOnce = 16, kForEachWave = 4;
  int64_t step = std::min(kMostAtOnce, kForEachWave * waves);
  SmallVector<int64_t> shape = {kChunks, step};
  Value zeros = e.broadcast(e.i32(0), shape);
  Values folded = e.emitFor(
      e.i32(0), chunkSize, e.i32(step), {zeros, zeros}, [&](Value done, ValueRange carried) {
        Value within = e.broadcast(e.add(e.iota(step), done), shape, 1);
        Value starts = e.broadcast(e.add(e.mul(e.iota(kChunks), chunkSize), begin), shape, 0);
        Value weights = read(e.add(starts, within), e.lt(within, chunkSize));
        return Values{e.add(carried[0], weights), e.max(carried[1], weights)};
      });
  return {e.reduce(Combiner::add, folded[0], kChunks, 0),
          e.reduce(Combiner::max, folded[1], kChunks, 0)};
}

Value PrefixSums::emitTotal() { return e.reduce(Combiner::add, sums); }
Value PrefixSums::emitLargest() { return e.reduce(Combiner::max, maxima); }

PrefixSums::Place PrefixSums::pass(Place from, Value weights, Value ends, Value mask,
                                   Value position, Term indicesEach) {
  Value passed = e.both(mask, e.le(ends, position));
  auto plusSum = [&](Value sum, Term what) {
    return e.add(sum, e.reduce(Combiner::add, e.select(passed, what, 0)));
  };
  return {plusSum(from.index, indicesEach), plusSum(from.start, weights)};
}

PrefixSums::Place PrefixSums::emitSearch(Value position) {
  Place chunk =
      pass({begin, e.i32(0)}, sums, tile::ScanOp::create(e.b, sums), Value(), position, chunkSize);
  Value chunkEnd = e.add(chunk.index, e.select(e.lt(1, chunkSize), chunkSize, 0));
  Values found =
      e.emitFor(chunk.index, chunkEnd, e.i32(kChunks), {chunk.index, chunk.start, chunk.start},
                [&](Value first, ValueRange carried) {
                  Value indices = e.add(e.iota(kChunks), first), mask = e.lt(indices, chunkEnd);
                  Value weights = read(indices, mask),
                        ends = e.add(tile::ScanOp::create(e.b, weights), carried[2]);
                  Place place = pass({carried[0], carried[1]}, weights, ends, mask, position, 1);
                  return Values{place.index, place.start,
                                e.add(carried[2], e.reduce(Combiner::add, weights))};
                });
  return {found[0], found[1]};
}

PrefixSums::Layer PrefixSums::emitSearchByLayers(Value position, int64_t thickness, Value largest) {
  auto findWindow = [&] {
    auto [index, start] = emitSearch(position);
    Value first = e.sub(index, e.rem(e.sub(index, begin), kChunks));
    Value indices = e.add(e.iota(kChunks), first), weights = read(indices, Value());
    Value before = e.reduce(Combiner::add, e.select(e.lt(indices, index), weights, 0));
    return Values{weights, first, e.add(e.sub(position, start), before)};
  };
  Values window =
      e.emitChoice(e.lt(1, chunkSize), findWindow, [&] { return Values{sums, begin, position}; });
  Value weights = window[0], within = window[2];
  auto from = [&](Value layer) { return e.max(e.sub(weights, e.mul(layer, thickness)), 0); };

  // A binary search, which also gives the sum of all higher layers.
  Value highest = e.div(e.sub(largest, 1), thickness);
  Value steps = e.sub(32, math::CountLeadingZerosOp::create(e.b, highest));
  Values found = e.emitFor(
      e.i32(0), steps, e.i32(1), {e.i32(0), e.i32(0)}, [&](Value step, ValueRange carried) {
        Value layer = e.add(carried[0], e.shl(1, e.sub(e.sub(steps, 1), step)));
        Value sum = e.reduce(Combiner::add, from(e.min(layer, e.add(highest, 1))));
        Value reaches = e.lt(within, sum);
        return Values{e.select(reaches, layer, carried[0]), e.select(reaches, carried[1], sum)};
      });
  Value layers = e.min(from(found[0]), thickness);
  Place place = pass({window[1], found[1]}, layers,
                     e.add(tile::ScanOp::create(e.b, layers), found[1]), Value(), within, 1);
  return {place.index, found[0], e.sub(within, place.start)};
}
