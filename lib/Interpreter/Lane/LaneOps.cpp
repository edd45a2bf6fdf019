// The `lane` ops that compute, alone or across a wave.

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Lane/Fragment.h"
#include "Lane/Wave.h"

#include <cmath>
#include <numeric>

namespace mlac::eval {
namespace {

void thread(lane::ThreadOp op, Frame &frame) {
  MutableArrayRef<Bits> result = frame.define(op);
  std::iota(result.begin(), result.end(), frame.wave->number * frame.lanes);
}

void wave(lane::WaveOp op, Frame &frame) { frame.fill(op, frame.wave->number); }
void workgroup(lane::WorkgroupOp op, Frame &frame) { frame.fill(op, frame.wave->group.number); }

Bits combineInts(tile::Combiner combiner, int32_t x, int32_t y) {
  if (combiner == tile::Combiner::add)
    return static_cast<uint32_t>(x) + static_cast<uint32_t>(y);
  return static_cast<uint32_t>(combiner == tile::Combiner::max ? std::max(x, y) : std::min(x, y));
}

Bits combineFloats(tile::Combiner combiner, uint32_t xBits, uint32_t yBits) {
  auto x = llvm::bit_cast<float>(xBits), y = llvm::bit_cast<float>(yBits);
  if (combiner == tile::Combiner::add)
    return llvm::bit_cast<uint32_t>(x + y);
  return llvm::bit_cast<uint32_t>(combiner == tile::Combiner::max ? std::fmax(x, y)
                                                                  : std::fmin(x, y));
}

LogicalResult reduce(lane::ReduceOp op, Frame &frame) {
  if (op.getDistance() >= frame.lanes)
    return op.emitOpError() << "distance is " << op.getDistance() << ", but a wave has "
                            << frame.lanes << " lanes";
  ArrayRef<Bits> values = frame.get(op.getValue());
  tile::Combiner combiner = op.getCombiner();
  bool floats = op.getType().isF32();
  unsigned distance = op.getDistance();
  for (auto [lane, result] : llvm::enumerate(frame.define(op))) {
    Bits own = values[lane], other = values[lane ^ distance];
    result = floats ? combineFloats(combiner, own, other) : combineInts(combiner, own, other);
  }
  return requireWholeWave(op, frame);
}

LogicalResult swapWords(lane::SwapOp op, Frame &frame) {
  unsigned distance = op.getDistance();
  if (!frame.wave->target.findSwap(distance))
    return op.emitOpError() << frame.wave->target.name << " has no swap at distance " << distance;
  MutableArrayRef<Bits> words = frame.define(op);
  llvm::copy(frame.get(op.getWords()), words.begin());
  for (unsigned lower = 0; lower < frame.lanes; ++lower)
    if (!(lower & distance))
      std::swap(words[frame.lanes + lower], words[lower + distance]);
  return requireWholeWave(op, frame);
}

LogicalResult any(lane::AnyOp op, Frame &frame) {
  frame.fill(op, llvm::is_contained(frame.get(op.getCondition()), 1U));
  return requireWholeWave(op, frame);
}

LogicalResult uniform(lane::UniformOp op, Frame &frame) {
  frame.set(op, frame.get(op.getValue()));
  return frame.getUniform(op, "the value", op.getValue());
}

void pin(lane::PinOp op, Frame &frame) { frame.set(op, frame.get(op.getValue())); }
void fence(lane::FenceOp, Frame &) {}
void prefetch(lane::PrefetchOp, Frame &) {}
void awaitReads(lane::AwaitReadsOp, Frame &) {}

/// The real values of the lhs or the rhs of `op`, with k as the last axis.
std::vector<double> operandOf(lane::MmaOp op, Frame &frame, const Atom &atom, bool isRhs) {
  constexpr unsigned kBlock = tile::DotOp::kScaleBlock;
  auto collect = [&](Value value, const Layout &layout, unsigned k) {
    return (isRhs ? Fragment(layout, k, atom.n, true) : Fragment(layout, atom.m, k, false))
        .collect(frame, value);
  };
  std::vector<double> values =
      collect(isRhs ? op.getRhs() : op.getLhs(), isRhs ? atom.rhs : atom.lhs, atom.k);
  if (Value scale = isRhs ? op.getRhsScale() : op.getLhsScale()) {
    std::vector<double> scales =
        collect(scale, isRhs ? *atom.rhsScale : *atom.lhsScale, atom.k / kBlock);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] *= scales[i / kBlock];
  }
  return values;
}

LogicalResult checkOperands(lane::MmaOp op, const Atom &atom) {
  auto check = [&](StringRef name, VectorType type, const Layout &layout) -> LogicalResult {
    if (type.getNumElements() != layout.size())
      return op.emitOpError() << name << " has " << type.getNumElements() << " elements, but "
                              << atom.name << " takes " << layout.size();
    return success();
  };
  if ((op.getLhsScale() && !atom.lhsScale) || (op.getRhsScale() && !atom.rhsScale))
    return op.emitOpError() << "has a scale, but " << atom.name << " takes none";
  return failure(failed(check("lhs", op.getLhs().getType(), atom.lhs)) ||
                 failed(check("rhs", op.getRhs().getType(), atom.rhs)) ||
                 failed(check("acc", op.getType(), atom.acc)));
}

LogicalResult mma(lane::MmaOp op, Frame &frame) {
  Type lhsType = op.getLhs().getType().getElementType();
  Type rhsType = op.getRhs().getType().getElementType();
  const Atom *atom = frame.wave->target.findAtom(op.getAtom(), lhsType, rhsType);
  if (!atom || atom->shared)
    return op.emitOpError() << "names " << op.getAtomAttr() << ", but " << frame.wave->target.name
                            << " has no such instruction for " << lhsType << " and " << rhsType;
  if (failed(checkOperands(op, *atom)) || failed(requireWholeWave(op, frame)))
    return failure();

  std::vector<double> lhs = operandOf(op, frame, *atom, false);
  std::vector<double> rhs = operandOf(op, frame, *atom, true);
  std::vector<double> sums = frame.getReals(op.getAcc());
  Fragment acc(atom->acc, atom->m, atom->n, false);
  for (auto [sum, place] : llvm::zip_equal(sums, acc.places)) {
    const double *row = &lhs[place / atom->n * atom->k];
    sum = std::inner_product(row, row + atom->k, &rhs[place % atom->n * atom->k], sum);
  }
  frame.setReals(op, sums);
  return success();
}

LogicalResult convert(lane::ConvertOp op, Frame &frame) {
  std::vector<double> values = frame.getReals(op.getSource()),
                      scales = frame.getReals(op.getScale());
  for (unsigned lane : lanesIn(frame.active)) {
    int exponent = 0;
    if (std::isnormal(scales[lane]) && std::frexp(scales[lane], &exponent) != 0.5)
      return op.emitOpError() << "scale is " << scales[lane] << " in lane " << lane
                              << ", but must be a power of two";
  }
  bool widens = widthOf(op.getType()) > widthOf(op.getSource().getType());
  for (auto [index, value] : llvm::enumerate(values)) {
    double scale = scales[index % frame.lanes];
    value = widens ? value * scale : value / scale;
  }
  frame.setReals(op, values);
  return success();
}

} // namespace

void addLaneOps(Semantics &semantics) {
  semantics.add<thread, wave, workgroup, reduce, swapWords, any, uniform, pin, fence, prefetch,
                awaitReads, mma, convert>();
}

} // namespace mlac::eval
