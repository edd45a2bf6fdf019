#include "Work.h"

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <limits>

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

/// The op that gives `state` to `user` alone, if it is an `mla.attend` that has not been tiled.
AttendOp findAttend(Value state, Operation *user) {
  auto attend = state.getDefiningOp<AttendOp>();
  bool found =
      attend && attend->hasOneUse() && !attend.getLimit() && attend->getBlock() == user->getBlock();
  return found ? attend : AttendOp();
}

AttendOp findAttend(FinalizeOp finalize) {
  return finalize ? findAttend(finalize.getState(), finalize) : AttendOp();
}

bool startsEmpty(AttendOp attend) { return attend && attend.getState().getDefiningOp<InitOp>(); }

/// Whether `liftSlice` can compute the values.
bool areLiftable(ValueRange values, Block *block) {
  return llvm::all_of(sliceOf(values, block), [](Operation *op) {
    return isa<memref::LoadOp>(op) ||
           (isa<arith::ArithDialect>(op->getDialect()) && op->getNumResults() == 1);
  });
}

void wrapInWork(tile::GridOp grid) {
  auto finalize = onlyEffectOf<FinalizeOp>(grid.getBody());
  AttendOp attend = findAttend(finalize);
  if (!startsEmpty(attend) || !areLiftable({attend.getBegin(), attend.getEnd()}, grid.getBody()))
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
  AttendOp attend = findAttend(finalize);
  AttendOp earlier = attend && op.getGang() ? findAttend(attend.getState(), attend) : AttendOp();
  if (!startsEmpty(earlier ? earlier : attend) || !areLiftable(op->getOperands(), grid.getBody()))
    return std::nullopt;
  return Work{grid, op, earlier, attend, finalize};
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
  SmallVector<std::tuple<AttendOp, Value, Value>> ranges;
  for (AttendOp attend : {work.earlier, work.attend}) {
    if (!attend)
      continue;
    SmallVector<Value> own = emitAll({attend.getBegin(), attend.getEnd()});
    Value first = e.max(begin, own[0]);
    ranges.emplace_back(attend, first, e.min(end, own[1]));
    if (attend == work.earlier) {
      begin = e.sub(begin, own[1]);
      end = e.sub(end, own[1]);
    }
  }
  Value state = emitAll(work.finalize->getOperands()).front();
  for (auto [attend, first, last] : ranges) {
    auto copy = mapping.lookup(attend.getResult()).getDefiningOp<AttendOp>();
    copy.getBeginMutable().assign(first);
    copy.getEndMutable().assign(last);
  }
  return state;
}

FinalizeOp WorkCopy::emitFinalize(Value state) {
  emitAll(work.finalize->getOperands().drop_front());
  auto finalize = cast<FinalizeOp>(e.b.clone(*work.finalize, mapping));
  finalize.getStateMutable().assign(state);
  return finalize;
}

Value mla::emitMustPad(Emitter &e, PadOp pad) {
  return pad && pad.getCondition() ? e.select(pad.getCondition(), e.i32(1), 0) : e.i32(pad ? 1 : 0);
}

void mla::emitPadding(Emitter &e, PadOp pad, Value worker, Value workers,
                      function_ref<void()> emitMeanwhile) {
  constexpr int64_t kRows = 16;
  ImplicitLocOpBuilder hostBuilder(pad.getLoc(), pad);
  Emitter onHost(hostBuilder);
  Value last = onHost.sub(host::DimOp::create(onHost.b, pad.getIndptr(), 0), 1);
  Value begin = loadEntry(e.b, pad.getIndptr(), e.i32(0));
  Value used = e.sub(loadEntry(e.b, pad.getIndptr(), last), begin);
  emitMeanwhile();
  for (Value tensor : pad.getTensors()) {
    auto type = cast<MemRefType>(tensor.getType());
    int64_t heads = type.getDimSize(1);
    // Rows are numbered as if the tokens of the requests were cut out.
    Value rows = e.mul(e.sub(host::DimOp::create(onHost.b, tensor, 0), used), heads);
    if (pad.getCondition())
      rows = e.select(pad.getCondition(), rows, 0);
    e.emitFor(e.mul(worker, kRows), rows, e.mul(workers, kRows), [&](Value first) {
      Value row = e.add(e.iota(kRows), first), token = e.div(row, heads), mask = e.lt(row, rows);
      token = e.select(e.lt(token, begin), token, e.add(token, used));
      auto fill = [&](double value, ArrayRef<int64_t> shape, ValueRange indices) {
        Value tile =
            e.constant(RankedTensorType::get(shape, tileElementOf(type.getElementType())), value);
        tile::StoreOp::create(e.b, tile, tensor, indices, mask, Value());
      };
      if (type.getRank() == 2)
        return fill(-std::numeric_limits<double>::infinity(), kRows, {token, e.rem(row, heads)});
      for (auto [channel, width] : cutHead(type.getDimSize(2)))
        fill(0, {kRows, width}, {token, e.rem(row, heads), e.i32(channel)});
    });
  }
}
