// Work that is seldom needed, behind a branch that each wave takes or not.

#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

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

  Emitter &e = k.e;
  Fragment factor = k.fragment(last.getFactor());
  auto scalarsOf = [&](const Fragment &fragment) {
    return llvm::map_to_vector(fragment.elements,
                               [&](Element element) { return pack(e, element, fragment.type); });
  };
  auto multiply = [&](tile::RescaleOp op, unsigned width) {
    Fragment factors =
        expand(factor, op.getType(), tile::project(op, op.getFactor(), op.getDims()));
    return mapRegisters(k, {k.fragment(op.getSource()), factors}, factor.type, width,
                        [&](ValueRange values) { return e.mul(values[0], values[1]); });
  };
  // The test would cost as much as the products.
  if (ops.size() == 1 &&
      k.fragment(last.getSource()).elements.size() <= 2 * factor.elements.size()) {
    k.define(last, multiply(last, 1));
    return success();
  }
  Value differs = e.constant(k.b.getI1Type(), 0);
  for (Value element : scalarsOf(factor))
    differs = e.bitOr(differs, mayNotBeOne(e, element));
  SmallVector<Value> kept, scaled;
  for (tile::RescaleOp op : ops)
    kept.append(scalarsOf(k.fragment(op.getSource())));

  auto branch =
      scf::IfOp::create(k.b, ValueRange(kept).getTypes(), AnyOp::create(k.b, differs), true);
  OpBuilder::InsertionGuard guard(k.b);
  k.b.setInsertionPointToStart(branch.thenBlock());
  for (tile::RescaleOp op : ops) {
    Fragment source = k.fragment(op.getSource());
    for (auto [element, value] : llvm::zip_equal(source.elements, scalarsOf(multiply(op, 2)))) {
      element = {branch.getResult(scaled.size())};
      scaled.push_back(value);
    }
    k.define(op, source);
  }
  scf::YieldOp::create(k.b, scaled);
  k.b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(k.b, kept);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::AnyOp op) {
  Fragment mask = k.fragment(op.getMask());
  auto hasSameRows = [&](Type type) { return tile::layoutOf(type)->waves == mask.layout.waves; };
  bool isOwn =
      llvm::all_of(mask.layout.waves,
                   [](Coord basis) { return basis == along(0, positionOf(basis, 0)); }) &&
      llvm::all_of(op->getUsers(), [&](Operation *branch) {
        return isMemoryEffectFree(branch) && llvm::all_of(branch->getResultTypes(), hasSameRows);
      });
  bool votes = op.takesVote();
  Value holds = k.e.constant(mask.type, !isOwn && !votes);
  for (Element element : mask.elements)
    holds = k.e.bitOr(holds, pack(k.e, element, mask.type));
  k.define(op, votes ? emitVote(k, op, holds) : AnyOp::create(k.b, holds));
  return success();
}
