// The matrix instructions of a warpgroup. Each wave computes its own rows when it starts one; its
// clock says when the instruction counts as finished.

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Lane/Fragment.h"
#include "Lane/Wave.h"

#include <cstring>

namespace mlac::eval {
namespace {

/// An operand in shared memory.
struct Matrix {
  int64_t start;
  unsigned rows, columns, pitch, stride;
};

/// One wave's run of an instruction.
struct Product {
  lane::SharedProduct op;
  Frame &frame;
  const Atom &atom;
  /// When its reads are over.
  Epoch finished;
};

/// A matrix starts in the first row of the swizzle's pattern, and that row does not wrap.
LogicalResult checkStart(lane::SharedProduct op, const OperandRule &rule, const Matrix &matrix) {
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

/// Reads `rows` rows from `first` on. Unless `reals` is empty it gets their values, row after row
/// or, if `transposed`, column after column.
LogicalResult fetch(Product &product, const Matrix &matrix, unsigned first, unsigned rows,
                    MutableArrayRef<double> reals, bool transposed) {
  const OperandRule &rule = *product.atom.shared;
  if (failed(checkStart(product.op, rule, matrix)))
    return failure();
  Wave &wave = *product.frame.wave;
  const NumberCodec &codec = NumberCodec::of(product.op.getElement());
  unsigned width = widthOf(product.op.getElement()), chunkLength = 8 * kAccessBytes / width;
  unsigned rowStep = transposed ? 1 : matrix.columns, columnStep = transposed ? rows : 1;
  for (unsigned column = 0; column < matrix.columns; column += chunkLength) {
    int64_t byte = column * width / 8;
    int64_t top = matrix.start + byte % matrix.pitch + byte / matrix.pitch * matrix.stride;
    for (unsigned row = 0; row < rows; ++row) {
      const uint8_t *chunk = wave.group.shared.readOperand(
          wave, product.finished, rule.swizzle(top + (first + row) * matrix.pitch, matrix.pitch));
      if (!chunk)
        return failure();
      for (unsigned index = 0; !reals.empty() && index < chunkLength; ++index)
        reals[row * rowStep + (column + index) * columnStep] =
            codec.decode(readBits(chunk, index, width));
    }
  }
  return success();
}

/// The wave's own rows of the lhs.
FailureOr<std::vector<double>> fetchLhs(Product &product, int64_t start) {
  const Atom &atom = product.atom;
  unsigned rows = atom.m / atom.getWarpgroupSize();
  if (product.op.hasLhsInRegisters())
    return Fragment(atom.lhs, rows, atom.k, false).collect(product.frame, product.op.getLhs());
  Matrix matrix{start, atom.m, atom.k, product.op.getLhsPitch(), 0};
  if (isa<lane::MmaSharedOp>(product.op) && failed(fetch(product, matrix, 0, atom.m, {}, false)))
    return failure();
  unsigned first = positionOf(combine(atom.acc.waves, product.frame.wave->number), 0);
  std::vector<double> reals(rows * atom.k);
  if (failed(fetch(product, matrix, first, rows, reals, false)))
    return failure();
  return reals;
}

/// sums[m, n] += lhs[m, k] * rhs[k, n], where n is a multiple of 8.
void multiply(MutableArrayRef<double> sums, ArrayRef<double> lhs, ArrayRef<double> rhs, size_t n) {
  constexpr size_t kRun = 8;
  using Run = double __attribute__((vector_size(kRun * sizeof(double))));
  size_t m = sums.size() / n, k = rhs.size() / n;
  for (size_t column = 0; column < n; column += kRun) {
    for (size_t row = 0; row < m; ++row) {
      const double *x = &lhs[row * k], *y = &rhs[column];
      Run sum, factors;
      std::memcpy(&sum, &sums[row * n + column], sizeof sum);
      for (size_t i = 0; i < k; ++i) {
        std::memcpy(&factors, y + i * n, sizeof factors);
        sum += x[i] * factors;
      }
      std::memcpy(&sums[row * n + column], &sum, sizeof sum);
    }
  }
}

LogicalResult run(lane::SharedProduct op, Frame &frame, const Epoch &finished) {
  Wave &wave = *frame.wave;
  const Atom *atom = op.findAtom(wave.target);
  bool inRegisters = op.hasLhsInRegisters();
  if (!atom || failed(requireWholeWave(op, frame)) ||
      (!inRegisters && failed(frame.getUniform(op, "the address of the lhs", op.getLhs()))) ||
      failed(frame.getUniform(op, "the address of the rhs", op.getRhs())))
    return failure();
  int64_t lhsStart = inRegisters ? 0 : frame.getInt(op.getLhs()) + op.getLhsImmediate();
  int64_t rhsStart = frame.getInt(op.getRhs()) + op.getRhsImmediate();
  Warpgroup *mates = joinWarpgroup(op, frame, atom->getWarpgroupSize(), {lhsStart, rhsStart});
  if (!mates)
    return failure();

  Product product{op, frame, *atom, finished};
  FailureOr<std::vector<double>> lhs = fetchLhs(product, lhsStart);
  unsigned n = atom->n, k = atom->k;
  bool transposed = op.getTransposed();
  Matrix rhs{rhsStart, transposed ? n : k, transposed ? k : n, op.getRhsPitch(), op.getStride()};
  MutableArrayRef<double> undecoded;
  if (mates->firstWave == wave.number) {
    mates->rhs.resize(k * n);
    undecoded = mates->rhs;
  }
  if (failed(lhs) || failed(fetch(product, rhs, 0, rhs.rows, undecoded, transposed)))
    return failure();

  Fragment acc(atom->acc, atom->m / atom->getWarpgroupSize(), n, false);
  std::vector<double> sums =
      op.getAcc() ? acc.collect(frame, op.getAcc()) : std::vector<double>(acc.size);
  multiply(sums, *lhs, mates->rhs, n);
  acc.spread(frame, op->getResult(0), sums);
  return success();
}

LogicalResult mmaShared(lane::MmaSharedOp op, Frame &frame) {
  return run(op, frame, frame.wave->now(op));
}

LogicalResult mmaFence(lane::MmaFenceOp op, Frame &frame) {
  for (auto [result, value] : llvm::zip_equal(op->getResults(), op.getValues())) {
    frame.set(result, frame.get(value));
    frame.wave->handedOver[result] = {};
  }
  frame.wave->ranMmaFence = true;
  return joinWarpgroup(op, frame);
}

LogicalResult mmaAsync(lane::MmaAsyncOp op, Frame &frame) {
  Wave &wave = *frame.wave;
  for (auto [name, value] : {std::pair<StringRef, Value>{"lhs", op.getLhs()}, {"acc", op.getAcc()}})
    if (value && isa<VectorType>(value.getType()) && !wave.handedOver.contains(value))
      return op.emitOpError() << name << " comes from neither a 'lane.mma_fence' nor a "
                              << "'lane.mma_async' in wave " << wave.number;
  // A new sum overwrites registers that other instructions have used, which the PTX ISA fences too.
  if (!op.getAcc() && !wave.ranMmaFence)
    return op.emitOpError() << "starts a sum in wave " << wave.number
                            << " with no 'lane.mma_fence' "
                            << "since the last 'lane.mma_wait' or the kernel's start";
  Epoch finished = wave.at(op, Track::Products, ++wave.startedProducts);
  wave.products.start(finished);
  wave.handedOver[op] = finished;
  return run(op, frame, finished);
}

LogicalResult mmaCommit(lane::MmaCommitOp op, Frame &frame) {
  frame.wave->products.commit();
  return joinWarpgroup(op, frame);
}

/// Fails if `operand` is the sum of an instruction that is in flight.
LogicalResult checkReady(OpOperand &operand, const Wave &wave, StringRef cause) {
  if (!isa<VectorType>(operand.get().getType()))
    return success();
  Epoch ready = wave.handedOver.lookup(operand.get());
  if (wave.clock.covers(ready))
    return success();
  InFlightDiagnostic error = operand.getOwner()->emitOpError();
  error << "in wave " << wave.number << " takes a sum as operand " << operand.getOperandNumber()
        << cause;
  error.attachNote(ready.op->getLoc()) << "the sum is from here";
  return error;
}

LogicalResult mmaWait(lane::MmaWaitOp op, Frame &frame) {
  Wave &wave = *frame.wave;
  wave.ranMmaFence = false;
  wave.products.wait(op.getPending(), [&](const Epoch &finished) { wave.clock.add(finished); });
  for (auto [result, operand] : llvm::zip_equal(op->getResults(), op->getOpOperands())) {
    if (failed(checkReady(operand, wave, ", but does not cover its group")))
      return failure();
    frame.set(result, frame.get(operand.get()));
  }
  return joinWarpgroup(op, frame);
}

} // namespace

LogicalResult checkSumsReady(Operation *op, const Wave &wave) {
  // The only operand of a `lane.mma_async` that can be a sum is its acc.
  if (isa<lane::MmaAsyncOp, lane::MmaWaitOp>(op))
    return success();
  for (OpOperand &operand : op->getOpOperands())
    if (failed(checkReady(operand, wave, " before a 'lane.mma_wait' covers it")))
      return failure();
  return success();
}

void addSharedProductOps(Semantics &semantics) {
  semantics.add<mmaShared, mmaFence, mmaAsync, mmaCommit, mmaWait>();
}

} // namespace mlac::eval
