// Barriers, and `scf.for` and `scf.if` with each tile that they carry spread over several values.

#include "Signature.h"

using namespace mlac;
using namespace mlac::lane;

LogicalResult lane::lower(Kernel &k, tile::BarrierOp op) {
  if (!tile::runsStaggered(op))
    return emitBarrier(k, op, /*global=*/false, op.getFenced());
  if (op.getFenced())
    return op.emitOpError("cannot be fenced in a staggered loop");
  PhaseOp::create(k.b, 0);
  PhaseOp::create(k.b, 0);
  return success();
}

/// One half of the waves passes a phase more, and so falls behind or lets the other catch up.
static void shiftHalf(Kernel &k, scf::ForOp loop, bool firstHalf) {
  if (tile::isStaggered(loop))
    k.e.emitIf(k.e.eq(k.isWaveBelow(tile::getSchedule(loop).getWaves() / 2), firstHalf),
               [&] { PhaseOp::create(k.b, 0); });
}

LogicalResult lane::lower(Kernel &k, scf::ForOp op) {
  if (k.getRole() && tile::isStaggered(op))
    return op.emitOpError("has phases, which need all waves, but is in a 'tile.role'");
  Signature signature(k, op, op.getInitArgs());
  SmallVector<Value> initial = signature.flatten(op.getInitArgs());
  shiftHalf(k, op, /*firstHalf=*/false);
  auto loop = scf::ForOp::create(
      k.b, k.scalar(op.getLowerBound()), k.scalar(op.getUpperBound()), k.scalar(op.getStep()),
      initial, [](OpBuilder &, Location, Value, ValueRange) {}, op.getUnsignedCmp());
  k.b.setInsertionPointToStart(loop.getBody());
  k.define(op.getInductionVar(), loop.getInductionVar());
  signature.define(op.getRegionIterArgs(), loop.getRegionIterArgs());
  if (failed(k.lowerBlock(*op.getBody())))
    return failure();
  scf::YieldOp::create(k.b, signature.flatten(op.getYieldedValues()));
  k.b.setInsertionPointAfter(loop);
  shiftHalf(k, op, /*firstHalf=*/true);
  signature.define(op.getResults(), loop.getResults());
  return success();
}

LogicalResult lane::lower(Kernel &k, scf::IfOp op) {
  // The result types are known only once a branch is lowered, so the branches come first.
  OpBuilder::InsertPoint point = k.b.saveInsertionPoint();
  Region branches[2];
  std::optional<Signature> signature;
  SmallVector<Type> types;
  SmallVector<Kernel::RingEnd> ends = findRingEnds(op);
  SmallVector<Value> positions =
      llvm::map_to_vector(ends, [&](Kernel::RingEnd end) { return k.getPosition(end); });
  for (auto [source, branch] : llvm::zip_equal(op->getRegions(), branches)) {
    if (source.empty() && ends.empty())
      continue;
    for (auto [end, position] : llvm::zip_equal(ends, positions))
      k.setPosition(end, position);
    k.b.setInsertionPointToStart(&branch.emplaceBlock());
    if (!source.empty() && failed(k.lowerBlock(source.front())))
      return failure();
    // If a store's branch for some lanes ended where the positions are chosen, ptxas would no
    // longer know that all lanes share those.
    if (!source.empty() && !ends.empty())
      k.setPosition(ends.front(), UniformOp::create(k.b, k.getPosition(ends.front())));
    ValueRange yielded =
        source.empty() ? ValueRange() : source.front().getTerminator()->getOperands();
    if (!signature)
      signature.emplace(k, op, yielded);
    types =
        llvm::to_vector(scf::YieldOp::create(k.b, signature->flatten(yielded))->getOperandTypes());
  }
  k.b.restoreInsertionPoint(point);
  auto lowered = scf::IfOp::create(k.b, types, k.scalar(op.getCondition()), false, false);
  for (auto [region, branch] : llvm::zip_equal(lowered->getRegions(), branches))
    region.takeBody(branch);
  signature->define(op.getResults(), lowered.getResults());
  return success();
}
