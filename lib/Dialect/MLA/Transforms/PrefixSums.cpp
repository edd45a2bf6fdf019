#include "PrefixSums.h"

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
