#include "Work.h"

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
/// The last op of `block`, if it is an `Op` and no other has an effect.
template <typename Op>
Op onlyEffectOf(Block *block) {
  if (block->empty() || !llvm::all_of(llvm::drop_end(*block),
                                      [](Operation &op) { return wouldOpBeTriviallyDead(&op); }))
    return {};
  return dyn_cast<Op>(block->back());
}

AttendOp attendsOnce(FinalizeOp finalize) {
  auto attend = finalize ? finalize.getState().getDefiningOp<AttendOp>() : AttendOp();
  bool once = attend && attend->hasOneUse() && !attend.getLimit() &&
              attend.getState().getDefiningOp<InitOp>() &&
              attend->getBlock() == finalize->getBlock();
  return once ? attend : AttendOp();
}

/// Whether `liftSlice` can compute the values.
bool areLiftable(ValueRange values, Block *block) {
  return llvm::all_of(sliceOf(values, block), [](Operation *op) {
    return isa<memref::LoadOp>(op) ||
           (isa<arith::ArithDialect>(op->getDialect()) && op->getNumResults() == 1);
  });
}

void wrapInWork(tile::GridOp grid) {
  auto finalize = onlyEffectOf<FinalizeOp>(grid.getBody());
  AttendOp attend = attendsOnce(finalize);
  if (!attend || !areLiftable({attend.getBegin(), attend.getEnd()}, grid.getBody()))
    return;
  ImplicitLocOpBuilder b(grid.getLoc(), grid);
  Value one = Emitter(b).i32(1);
  b.setInsertionPoint(finalize);
  Block *body = WorkOp::createEmpty(b, 1, one, {attend.getBegin(), attend.getEnd()}, one).getBody();
  finalize->moveBefore(body, body->end());
  attend->moveBefore(finalize);
}
} // namespace

LaunchOptions::LaunchOptions(Emitter &e) {
  constexpr int64_t kMostSplits = 256;
  splits = e.min(host::OptionOp::create(e.b, host::Option::splits), kMostSplits);
  invariant = e.lt(0, host::OptionOp::create(e.b, host::Option::batch_invariant));
  apart = e.bitOr(e.lt(0, splits), invariant);
  computeUnits = host::OptionOp::create(e.b, host::Option::units);
}

std::optional<Work> Work::match(tile::GridOp grid) {
  wrapInWork(grid);
  auto op = onlyEffectOf<WorkOp>(grid.getBody());
  auto finalize = op ? onlyEffectOf<FinalizeOp>(op.getBody()) : FinalizeOp();
  AttendOp attend = attendsOnce(finalize);
  if (!attend || !areLiftable(op->getOperands(), grid.getBody()))
    return std::nullopt;
  return Work{grid, op, attend, finalize};
}

SmallVector<Value> Work::lift(Emitter &e, ValueRange values, Value requests, Value mask) {
  IRMapping mapping;
  mapping.map(grid.getWorkgroup(), requests);
  return liftSlice(e, values, grid.getBody(), mapping, mask);
}

WorkCopy::WorkCopy(Emitter &e, const Work &work, Value request)
    : e(e), work(work), item{request, {}, {}} {
  mapping.map(this->work.grid.getWorkgroup(), request);
}

WorkCopy WorkCopy::forItem(Value head, Value block) const {
  WorkCopy copy = *this;
  copy.item = {item.request, head, block};
  copy.mapping.map(copy.work.op.getBody()->getArguments(), ArrayRef{head, block});
  return copy;
}

SmallVector<Value> WorkCopy::emitAll(ValueRange values) {
  SmallVector<Value> used(values);
  for (Operation *op : sliceOf(values, work.op.getBody()))
    op->walk([&](Operation *inner) { llvm::append_range(used, inner->getOperands()); });
  cloneSlice(e.b, used, work.grid.getBody(), mapping);
  return cloneSlice(e.b, values, work.op.getBody(), mapping);
}

Value WorkCopy::emitAttend(Value begin, Value end) {
  SmallVector<Value> own = emitAll({work.attend.getBegin(), work.attend.getEnd()});
  begin = e.max(begin, own[0]);
  end = e.min(end, own[1]);
  auto attend = emitAll(work.finalize->getOperands()).front().getDefiningOp<AttendOp>();
  attend.getBeginMutable().assign(begin);
  attend.getEndMutable().assign(end);
  return attend;
}

FinalizeOp WorkCopy::emitFinalize(Value state) {
  emitAll(work.finalize->getOperands().drop_front());
  auto finalize = cast<FinalizeOp>(e.b.clone(*work.finalize, mapping));
  finalize.getStateMutable().assign(state);
  return finalize;
}

void mla::emitPadding(Emitter &e, PadOp pad, Value worker, Value workers,
                      function_ref<void()> emitMeanwhile) {
  constexpr int64_t kRows = 16;
  ImplicitLocOpBuilder onHost(pad.getLoc(), pad);
  MemRefType out = pad.getOut().getType();
  Value end = Emitter(onHost).mul(host::DimOp::create(onHost, pad.getOut(), 0), out.getDimSize(1));
  Value last = Emitter(onHost).sub(host::DimOp::create(onHost, pad.getIndptr(), 0), 1);
  Value token = e.load(pad.getIndptr(), last);
  emitMeanwhile();
  Value first = e.add(e.mul(token, out.getDimSize(1)), e.mul(worker, kRows));
  e.emitFor(first, end, e.mul(workers, kRows), [&](Value row) {
    Value nothing = InitOp::create(e.b, e.b.getType<StateType>(kRows, out.getDimSize(2)));
    FinalizeOp::create(e.b, nothing, pad.getOut(), pad.getLse(), row, e.sub(end, row), Value(),
                       Value(), Value());
  });
}
