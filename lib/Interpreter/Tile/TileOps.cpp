// The `tile` ops that compute. Tiles are row-major arrays, whatever their layouts say.

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "Frame.h"

#include <cmath>
#include <numeric>

namespace mlac::eval {
namespace {
using tile::shapeOf;

/// For each element of `large`, the element of `small` that stands for it.
std::vector<uint32_t> projectElements(Value large, Value small, ArrayRef<int64_t> dims,
                                      bool strided = false) {
  ArrayRef<int64_t> largeShape = shapeOf(large), smallShape = shapeOf(small);
  std::vector<uint32_t> places = {0};
  for (int64_t axis = largeShape.size(); axis-- > 0;) {
    int64_t block = largeShape[axis], size = 1, stride = 0;
    if (size_t own = llvm::find(dims, axis) - dims.begin(); own < dims.size()) {
      size = smallShape[own];
      block = strided ? 1 : block / size;
      stride = ShapedType::getNumElements(smallShape.drop_front(own + 1));
    }
    size_t inner = places.size();
    places.resize(inner * largeShape[axis]);
    for (int64_t position = 1; position < largeShape[axis]; ++position)
      for (size_t i = 0, step = position / block % size * stride; i < inner; ++i)
        places[position * inner + i] = places[i] + step;
  }
  return places;
}

void iota(tile::IotaOp op, Frame &frame) {
  MutableArrayRef<Bits> result = frame.define(op);
  std::iota(result.begin(), result.end(), 0);
}

void any(tile::AnyOp op, Frame &frame) {
  frame.fill(op, llvm::is_contained(frame.get(op.getMask()), 1));
}

void identity(Operation *op, Frame &frame) {
  frame.set(op->getResult(0), frame.get(op->getOperand(0)));
}

void broadcast(tile::BroadcastOp op, Frame &frame) {
  ArrayRef<Bits> source = frame.get(op.getSource());
  llvm::transform(projectElements(op, op.getSource(), op.getDims()), frame.define(op).begin(),
                  [&](uint32_t place) { return source[place]; });
}

void reduce(tile::ReduceOp op, Frame &frame) {
  bool floats = isa<FloatType>(op.getSource().getType().getElementType());
  std::vector<double> source = floats ? frame.getReals(op.getSource()) : std::vector<double>();
  if (!floats)
    for (Bits bits : frame.get(op.getSource()))
      source.push_back(static_cast<int32_t>(bits));

  // A double holds any sum of a tile of i32 exactly, and fmax and fmin pass over NaN.
  tile::Combiner combiner = op.getCombiner();
  std::vector<double> totals(frame.define(op).size(), combiner == tile::Combiner::add ? 0 : NAN);
  for (auto [x, place] :
       llvm::zip(source, projectElements(op.getSource(), op, op.getDims(), op.getStrided()))) {
    double &total = totals[place];
    if (combiner == tile::Combiner::add)
      total += x;
    else
      total = combiner == tile::Combiner::max ? std::fmax(total, x) : std::fmin(total, x);
  }
  if (floats)
    return frame.setReals(op, totals);
  llvm::transform(totals, frame.define(op).begin(),
                  [](double x) { return std::llround(x) & ones(32); });
}

void scan(tile::ScanOp op, Frame &frame) {
  ArrayRef<Bits> source = frame.get(op.getSource());
  std::partial_sum(source.begin(), source.end(), frame.define(op).begin(),
                   [](Bits x, Bits y) { return static_cast<uint32_t>(x + y); });
}

/// Combines each element of the first operand with the element of the second that stands for it.
template <typename Op, typename Combine>
void scale(Op op, Frame &frame) {
  Value source = op->getOperand(0), factor = op->getOperand(1);
  std::vector<double> values = frame.getReals(source), factors = frame.getReals(factor);
  for (auto [value, place] : llvm::zip(values, projectElements(source, factor, op.getDims())))
    value = Combine()(value, factors[place]);
  frame.setReals(op, values);
}

/// The real values of an operand of a dot.
std::vector<double> operandOf(Frame &frame, Value operand, Value scales) {
  std::vector<double> values = frame.getReals(operand);
  if (scales) {
    std::vector<double> factors = frame.getReals(scales);
    auto axes = llvm::to_vector(llvm::seq<int64_t>(shapeOf(operand).size()));
    for (auto [value, place] : llvm::zip(values, projectElements(operand, scales, axes)))
      value *= factors[place];
  }
  return values;
}

std::vector<double> transpose(ArrayRef<double> values, int64_t rows, int64_t columns) {
  std::vector<double> transposed(values.size());
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      transposed[column * rows + row] = values[row * columns + column];
  return transposed;
}

void multiply(tile::DotLike op, Frame &frame, ArrayRef<double> lhs, std::vector<double> rhs) {
  if (!op.getTransposed())
    rhs = transpose(rhs, op.getK(), op.getN());
  const NumberCodec &codec = NumberCodec::of(op.getAccTile());
  std::vector<double> sums = codec.decode(frame.get(op.getAcc()));
  int64_t m = op.getM(), n = op.getN(), k = op.getK();
  int64_t groupWidth = n / op.getGroups(), partLength = k / op.getParts();
  double *sum = sums.data();
  for (int64_t first = 0; first < k; first += partLength) {
    for (int64_t row = 0; row < m; ++row) {
      for (int64_t column = 0; column < n; ++column, ++sum) {
        const double *x = &lhs[(column / groupWidth * m + row) * k + first];
        *sum = std::inner_product(x, x + partLength, &rhs[column * k + first], *sum);
      }
    }
  }
  frame.set(op->getResult(0), llvm::map_to_vector(sums, [&](double x) { return codec.encode(x); }));
}

void dot(tile::DotOp op, Frame &frame) {
  multiply(op, frame, operandOf(frame, op.getLhs(), op.getLhsScale()),
           operandOf(frame, op.getRhs(), op.getRhsScale()));
}

/// Each operand may be a tile or a buffer.
template <typename Op>
LogicalResult dotShared(Op op, Frame &frame) {
  auto fetch = [&](Value operand, Value slot) -> FailureOr<std::vector<Bits>> {
    return tile::isTile(operand.getType()) ? frame.get(operand).vec()
                                           : readSlot(op, frame, operand, slot);
  };
  FailureOr<std::vector<Bits>> lhs = fetch(op.getLhs(), op.getLhsSlot());
  if (failed(lhs))
    return failure();
  FailureOr<std::vector<Bits>> rhs = fetch(op.getRhs(), op.getRhsSlot());
  if (failed(rhs))
    return failure();
  multiply(op, frame, NumberCodec::of(op.getLhsTile()).decode(*lhs),
           NumberCodec::of(op.getRhsTile()).decode(*rhs));
  return success();
}

/// Computes at once, since any write to its buffers before the wait is an error.
LogicalResult dotAsync(tile::DotAsyncOp op, Frame &frame) {
  if (failed(dotShared(op, frame)))
    return failure();
  SharedTiles::Dot dot{op, {}};
  for (auto [operand, slot] :
       {std::pair<Value, Value>{op.getRhs(), op.getRhsSlot()}, {op.getLhs(), op.getLhsSlot()}})
    if (!tile::isTile(operand.getType()))
      dot.slots.push_back(*findSlot(op, frame, Access::Read, operand, slot));
  frame.tiles.getRole(op).dots.push_back(std::move(dot));
  return success();
}

void dotWait(tile::DotWaitOp op, Frame &frame) {
  std::vector<SharedTiles::Dot> &dots = frame.tiles.getRole(op).dots;
  Operation *awaited = op.getPending().getDefiningOp();
  auto last = llvm::find_if(dots, [&](const SharedTiles::Dot &dot) { return dot.op == awaited; });
  if (last != dots.end())
    dots.erase(dots.begin(), std::next(last));
  identity(op, frame);
}

} // namespace

void addTileOps(Semantics &semantics) {
  semantics
      .add<iota, broadcast, reduce, scan, dot, dotShared<tile::DotSharedOp>, dotAsync, dotWait, any,
           scale<tile::RescaleOp, std::multiplies<>>, scale<tile::DequantOp, std::multiplies<>>,
           scale<tile::QuantizeOp, std::divides<>>>();
  semantics.share<identity, tile::ConvertLayoutOp, tile::RoundableOp>();
}

} // namespace mlac::eval
