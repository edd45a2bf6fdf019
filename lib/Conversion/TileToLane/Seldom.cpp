// Arithmetic that seldom changes anything, behind a branch for each wave.

#include "Kernel.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlac;
using namespace mlac::lane;

namespace {
/// Whether a scalar or a vector holds only finite constants.
bool isFiniteConstant(Value value) {
  if (Operation *op = value.getDefiningOp();
      isa_and_nonnull<vector::FromElementsOp, vector::BroadcastOp>(op))
    return llvm::all_of(op->getOperands(), isFiniteConstant);
  APFloat constant(0.0F);
  return matchPattern(value, m_ConstantFloat(&constant)) && constant.isFinite();
}

/// False only if `factor` is 1. It tests the y of `exp2(y)` or `exp2(y * constant)`, so that LLVM
/// can leave the rest to the branch that needs the factor.
Value mayNotBeOne(Emitter &e, Value factor) {
  auto power = factor.getDefiningOp<math::Exp2Op>();
  if (!power)
    return e.ne(factor, 1);
  Value exponent = power.getOperand();
  auto part = exponent.getDefiningOp<vector::ExtractOp>();
  if (auto product = (part ? part.getSource() : exponent).getDefiningOp<arith::MulFOp>();
      product && isFiniteConstant(product.getRhs()))
    exponent = part ? e.b.createOrFold<vector::ExtractOp>(product.getLhs(), part.getMixedPosition())
                    : product.getLhs();
  return e.ne(exponent, 0);
}

SmallVector<Value> scalarsOf(Emitter &e, const Fragment &fragment) {
  return llvm::map_to_vector(fragment.elements,
                             [&](Element element) { return pack(e, element, fragment.type); });
}

/// Each of `ops` has the same small tile as its second operand. `matters` tests an element of that.
template <typename Op>
void lowerTogether(Kernel &k, MutableArrayRef<Op> ops, Value (Emitter::*apply)(Term, Term),
                   function_ref<Value(Value)> matters) {
  Emitter &e = k.e;
  Fragment small = k.fragment(ops.front()->getOperand(1));
  auto compute = [&](Op op, unsigned width) {
    Fragment spread = expand(small, op.getType(), tile::project(op, op->getOperand(1), op.getDims()));
    return mapRegisters(k, {k.fragment(op.getSource()), spread}, small.type, width,
                        [&](ValueRange values) { return (e.*apply)(values[0], values[1]); });
  };
  // The test would cost as much as the arithmetic.
  if (ops.size() == 1 && k.fragment(ops.front().getSource()).elements.size() <= 2 * small.elements.size())
    return k.define(ops.front(), compute(ops.front(), 1));

  Value differs = e.constant(k.b.getI1Type(), 0);
  for (Value element : scalarsOf(e, small))
    differs = e.bitOr(differs, matters(element));
  SmallVector<Value> kept;
  for (Op op : ops)
    kept.append(scalarsOf(e, k.fragment(op.getSource())));
  auto change = [&] {
    SmallVector<Value> changed;
    for (Op op : ops)
      changed.append(scalarsOf(e, compute(op, 2)));
    return changed;
  };
  SmallVector<Value> results = e.emitChoice(AnyOp::create(k.b, differs), change, [&] { return kept; });
  const Value *next = results.begin();
  for (Op op : ops) {
    Fragment result = k.fragment(op.getSource());
    for (Element &element : result.elements)
      element = {*next++};
    k.define(op, result);
  }
}
} // namespace

/// Neighbouring rescales by one factor share a branch, which the last emits.
LogicalResult lane::lower(Kernel &k, tile::RescaleOp last) {
  auto joins = [](Operation *first, Operation *second) {
    auto isUsedByRescale = [](Operation *op) {
      return llvm::any_of(op->getUsers(), llvm::IsaPred<tile::RescaleOp>);
    };
    return isa_and_nonnull<tile::RescaleOp>(first) && isa_and_nonnull<tile::RescaleOp>(second) &&
           first->getOperand(1) == second->getOperand(1) && !isUsedByRescale(first);
  };
  if (joins(last, last->getNextNode()))
    return success();
  SmallVector<tile::RescaleOp> ops = {last};
  while (joins(ops.back()->getPrevNode(), ops.back()))
    ops.push_back(cast<tile::RescaleOp>(ops.back()->getPrevNode()));
  lowerTogether<tile::RescaleOp>(k, ops, &Emitter::mul, [&](Value factor) { return mayNotBeOne(k.e, factor); });
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::ShiftOp op) {
  lowerTogether<tile::ShiftOp>(k, op, &Emitter::sub, [&](Value term) { return k.e.ne(term, 0); });
  return success();
}
