// `lane.mma_shared`. Each wave of a warpgroup computes its own rows, in its own turn.

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Frame.h"
#include "Lane/Wave.h"

namespace mlac::eval {
namespace {

/// An operand in shared memory.
struct Matrix {
  int64_t start;
  unsigned rows, columns, pitch, stride;
};

/// A matrix starts in the first row of the swizzle's pattern, and that row does not wrap.
LogicalResult checkStart(lane::MmaSharedOp op, const OperandRule &rule, const Matrix &matrix) {
  unsigned period = rule.getPeriod(matrix.pitch);
  unsigned length = std::min(matrix.columns * widthOf(op.getElement()) / 8, matrix.pitch);
  if (matrix.start < 0 || matrix.start % length || matrix.start % period >= matrix.pitch ||
      matrix.stride % period)
    return op.emitOpError() << "has an operand at byte " << matrix.start << " with stride "
                            << matrix.stride << ", but needs a multiple of " << length
                            << " in the first " << matrix.pitch << " of " << period
                            << " bytes, and a stride that is a multiple of " << period;
  return success();
}

/// The real values, row after row.
FailureOr<std::vector<double>> fetch(lane::MmaSharedOp op, Wave &wave, const Atom &atom,
                                     const Matrix &matrix) {
  if (failed(checkStart(op, *atom.shared, matrix)))
    return failure();
  unsigned width = widthOf(op.getElement());
  std::vector<Bits> elements;
  for (unsigned row = 0; row < matrix.rows; ++row) {
    for (unsigned byte = 0; byte < matrix.columns * width / 8; byte += kAccessBytes) {
      int64_t plain = matrix.start + row * matrix.pitch + byte % matrix.pitch +
                      byte / matrix.pitch * matrix.stride;
      const uint8_t *chunk =
          wave.shared.readOperand({op, wave.number}, atom.getWarpgroupSize(),
                                  atom.shared->swizzle(plain, matrix.pitch), kAccessBytes);
      if (!chunk)
        return failure();
      for (unsigned index = 0; index < 8 * kAccessBytes / width; ++index)
        elements.push_back(readBits(chunk, index, width));
    }
  }
  return FloatCodec::of(op.getElement()).decode(elements);
}

LogicalResult mmaShared(lane::MmaSharedOp op, Frame &frame) {
  Wave &wave = *frame.wave;
  const Atom *atom = lane::SharedProduct(op).findAtom(wave.target);
  if (!atom || failed(requireWholeWave(op, frame)) ||
      failed(frame.getUniform(op, "the address of the lhs", op.getLhs())) ||
      failed(frame.getUniform(op, "the address of the rhs", op.getRhs())))
    return failure();
  int64_t lhsStart = frame.getInt(op.getLhs()) + op.getLhsImmediate();
  int64_t rhsStart = frame.getInt(op.getRhs()) + op.getRhsImmediate();
  wave.products.push_back({op, atom->getWarpgroupSize(), lhsStart, rhsStart});

  unsigned n = atom->n, k = atom->k;
  bool transposed = op.getTransposed();
  auto lhs = fetch(op, wave, *atom, {lhsStart, atom->m, k, op.getLhsPitch(), 0});
  if (failed(lhs))
    return failure();
  auto rhs =
      fetch(op, wave, *atom,
            {rhsStart, transposed ? n : k, transposed ? k : n, op.getRhsPitch(), op.getStride()});
  if (failed(rhs))
    return failure();

  std::vector<double> sums = frame.getReals(op.getAcc());
  Coord own = combine(atom->acc.waves, wave.number);
  for (auto [index, sum] : llvm::enumerate(sums)) {
    Coord at = own | combine(atom->acc.lanes, index % frame.lanes) |
               combine(atom->acc.registers, index / frame.lanes);
    uint64_t row = positionOf(at, 0), column = positionOf(at, 1);
    for (unsigned i = 0; i < k; ++i)
      sum += (*lhs)[row * k + i] * (*rhs)[transposed ? column * k + i : i * n + column];
  }
  frame.setReals(op, sums);
  return success();
}

} // namespace

void addSharedProductOps(Semantics &semantics) { semantics.add<mmaShared>(); }

} // namespace mlac::eval
