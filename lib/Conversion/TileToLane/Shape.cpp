// Ops that relate elements at different places of a tile.

#include "mla/Dialect/Tile/Transforms/LaneExchange.h"

#include "Kernel.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlac;
using namespace mlac::lane;
using tile::Combiner;

Fragment lane::expand(const Fragment &small, Type large, const Projection &projection) {
  Fragment result = Fragment::zeros(large);
  result.type = small.type;
  for (auto [number, element] : llvm::enumerate(result.elements))
    element = small.at(projection(result.coordOf(number)));
  return result;
}

LogicalResult lane::lower(Kernel &k, tile::IotaOp op) {
  Fragment result = Fragment::zeros(op.getType());
  Value start = k.threadPosition(result.layout, 0);
  for (auto [number, element] : llvm::enumerate(result.elements))
    element = {k.e.add(start, result.coordOf(number))};
  k.define(op, result);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::BroadcastOp op) {
  k.define(op, expand(k.fragment(op.getSource()), op.getType(),
                      tile::project(op, op.getSource(), op.getDims())));
  return success();
}

static Fragment exchangeLanes(Kernel &k, const Fragment &source, Type type,
                              const tile::LaneExchange &exchange) {
  Fragment result = Fragment::zeros(type);
  Bases words = source.layout.registers;
  llvm::erase(words, exchange.toLanes);
  unsigned perWord = kWordBits / tile::bitsPerElement(source.type);
  Bases inWord = takeFront(words, llvm::Log2_32(perWord));
  for (unsigned number = 0; number < 1U << words.size(); ++number) {
    Coord start = combine(words, number);
    Elements pair = source.gather(start, inWord);
    pair.append(source.gather(start | exchange.toLanes, inWord));
    Value packed = pack(k.e, pair, source.type);
    Value swapped = SwapOp::create(
        k.b, k.b.createOrFold<vector::BitCastOp>(VectorType::get(2, k.b.getI32Type()), packed),
        exchange.distance);
    pair = unpack(k.e, k.b.createOrFold<vector::BitCastOp>(packed.getType(), swapped));
    result.scatter(start, inWord, ArrayRef(pair).take_front(perWord));
    result.scatter(start | exchange.toRegisters, inWord, ArrayRef(pair).take_back(perWord));
  }
  return result;
}

LogicalResult lane::lower(Kernel &k, tile::ConvertLayoutOp op) {
  Fragment source = k.fragment(op.getSource());
  if (std::optional<tile::LaneExchange> exchange = tile::findExchange(op, k.target))
    source = exchangeLanes(k, source, op.getType(), *exchange);
  if (!source.layout.sameThreads(*tile::layoutOf(op.getType())))
    return op.emitOpError("moves data between threads; run --tile-plan-shared first");
  k.define(op, expand(source, op.getType(),
                      Projection::leading(tile::shapeOf(op), op.getType().getRank())));
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::ReduceOp op) {
  Fragment source = k.fragment(op.getSource()), result = Fragment::zeros(op.getType());
  Projection projection = op.getProjection();
  auto vanishes = [&](Coord basis) { return basis && !projection(basis); };
  if (llvm::any_of(source.layout.waves, vanishes))
    return op.emitOpError("combines elements of different waves, which --tile-assign-layouts "
                          "arranges only in a grid that has no layouts yet");

  SmallVector<SmallVector<Value>> chains(result.elements.size());
  for (auto [number, element] : llvm::enumerate(source.elements)) {
    // The chain that has waited longest goes on.
    SmallVector<Value> &own = chains[result.layout.registerOf(projection(source.coordOf(number)))];
    own.push_back(pack(k.e, element, source.type));
    if (own.size() > k.target.reductionChains) {
      own.back() = k.e.combine(op.getCombiner(), own.front(), own.back());
      own.erase(own.begin());
    }
  }
  for (auto [element, own] : llvm::zip_equal(result.elements, chains)) {
    for (size_t next = 0; next + 1 < own.size(); next += 2)
      own.push_back(k.e.combine(op.getCombiner(), own[next], own[next + 1]));
    element = {own.back()};
  }
  for (auto [bit, basis] : llvm::enumerate(source.layout.lanes))
    if (vanishes(basis))
      for (Element &element : result.elements)
        element = {ReduceOp::create(k.b, op.getCombiner(), element.packed, 1U << bit)};
  if (!tile::isTile(op.getType()))
    result.elements.front() = {UniformOp::create(k.b, result.elements.front().packed)};
  k.define(op, result);
  return success();
}

/// Doubles the blocks within which the sums are complete, one bit of the position at a time. Each
/// element of an upper half gains the total of the lower half.
LogicalResult lane::lower(Kernel &k, tile::ScanOp op) {
  Emitter &e = k.e;
  Fragment sums = k.fragment(op.getSource());
  const Layout &layout = sums.layout;
  if (llvm::any_of(layout.waves, [](Coord basis) { return basis != 0; }))
    return op.emitOpError("needs a layout in which each wave holds the whole tile");
  SmallVector<Value> totals = llvm::map_to_vector(
      sums.elements, [&](Element element) { return pack(e, element, sums.type); });
  for (auto [element, total] : llvm::zip_equal(sums.elements, totals)) {
    // A role has no registers to keep the shuffles of an earlier sum for this one.
    if (k.getRole() && sums.type.isInteger(32))
      total = PinOp::create(k.b, total);
    element = {total};
  }

  for (Coord bit : bitsOf(tile::shapeOf(op))) {
    unsigned lane = Layout{layout.lanes, {}, {}}.registerOf(bit), other = layout.registerOf(bit);
    SmallVector<Value> before = totals;
    for (auto [number, sum, total] : llvm::enumerate(sums.elements, totals)) {
      if (lane) {
        total = ReduceOp::create(k.b, Combiner::add, before[number], lane);
        sum = {e.add(sum.packed, e.select(k.threadLacks(lane), 0, e.sub(total, before[number])))};
        continue;
      }
      total = e.add(before[number & ~other], before[number | other]);
      if (number & other)
        sum = {e.add(sum.packed, before[number & ~other])};
    }
  }
  k.define(op, sums);
  return success();
}
