#include "ScoreRegion.h"

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlac;
using namespace mlac::mla;

ScoreRegion::ScoreRegion(Emitter &e, AttendOp op, const TokenRun &run, EmitMask emitSeen,
                         EmitMask emitRows)
    : e(e), op(op), run(run), emitSeen(emitSeen), emitRows(emitRows) {
  if (op.getScore().empty())
    return;
  Block &body = op.getScore().front();
  axes = {{body.getArgument(0), kBoth}, {body.getArgument(1), kTokens}};
  for (auto [argument, fact] : llvm::zip_equal(body.getArguments().drop_front(2), op.getFacts())) {
    auto splat = fact.getDefiningOp<tile::BroadcastOp>();
    bool isScalar = splat && !tile::isTile(splat.getSource().getType());
    axes[argument] = isScalar ? kNone : kRows;
    emitted.map(argument, isScalar ? splat.getSource() : fact);
  }
  emitted.map(body.getArgument(1), e.add(e.iota(run.size), run.begin));
  for (Operation &inner : body.without_terminator()) {
    unsigned own = kNone;
    for (Value operand : inner.getOperands())
      own |= axes.lookup(operand);
    // No mask says which tokens some row sees.
    axes[inner.getResult(0)] = own == kTokens && isa<memref::LoadOp>(inner) ? kBoth : Axes(own);
  }

  auto yield = cast<YieldOp>(body.getTerminator());
  score = yield.getScore();
  keep = yield.getKeep();
  needsScore = score != body.getArgument(0) || !score.hasOneUse();
  if (auto either = keep.getDefiningOp<arith::OrIOp>(); either && !axes.lookup(either.getLhs())) {
    keepsAll = either.getLhs();
    keep = either.getRhs();
  }
  if (matchPattern(keep, m_One()))
    keepsAll = keep = nullptr;
}

Value ScoreRegion::emitScore(Value scores) {
  emitted.map(op.getScore().getArgument(0), scores);
  Value result = emit(score, kBoth);
  return tile::isTile(result.getType()) ? result : e.broadcast(result, tile::shapeOf(scores));
}

Value ScoreRegion::emitKeepsAll() { return keepsAll ? emit(keepsAll, kNone) : Value(); }

Value ScoreRegion::emitKeep() { return emit(keep, kBoth); }

Value ScoreRegion::emit(Value value, Axes wanted) {
  for (Operation *inner : sliceOf(value, &op.getScore().front()))
    if (Value result = inner->getResult(0); !emitted.contains(result))
      emitted.map(result, emitOp(inner, axes.lookup(result)));
  return lookUp(value, wanted);
}

/// A scalar stays one.
Value ScoreRegion::lookUp(Value value, Axes wanted) {
  Axes own = axes.lookup(value);
  Value found = emitted.lookupOrDefault(value);
  if (own == kNone || own == wanted)
    return found;
  return e.broadcast(found, {op.getType().getRows(), run.size}, own == kTokens);
}

Value ScoreRegion::emitOp(Operation *inner, Axes own) {
  SmallVector<int64_t> shape;
  if (own & kRows)
    shape.push_back(op.getType().getRows());
  if (own & kTokens)
    shape.push_back(run.size);
  SmallVector<Value> operands =
      llvm::map_to_vector(inner->getOperands(), [&](Value value) { return lookUp(value, own); });
  if (auto gather = dyn_cast<GatherOp>(inner))
    return emitGather(gather, {operands.begin() + 1, operands.end()}, shape);
  if (own == kNone)
    return e.b.clone(*inner, emitted)->getResult(0);
  Value mask = !isa<memref::LoadOp>(inner) ? Value() : own == kRows ? emitRows() : emitSeen();
  return liftOp(e, inner, operands, shape, mask);
}

Value ScoreRegion::emitGather(GatherOp gather, SmallVector<Value> indices,
                              ArrayRef<int64_t> shape) {
  Value tensor = gather.getTensor();
  auto onHost = ImplicitLocOpBuilder::atBlockBegin(gather.getLoc(), tensor.getParentBlock());
  auto lesser = [&](Value x, Value y) -> Value {
    return arith::MinUIOp::create(e.b, x, x.getType() == y.getType() ? y : e.broadcast(y, shape));
  };
  for (auto [axis, index] : llvm::enumerate(indices)) {
    Value size = host::DimOp::create(onHost, tensor, axis);
    index = lesser(lesser(index, e.add(index, size)), e.sub(size, 1));
  }
  if (shape.empty())
    return e.load(tensor, indices);
  return tile::LoadOp::create(e.b, RankedTensorType::get(shape, gather.getType()), tensor, indices,
                              Value(), Value());
}
