#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Accumulator.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEDEFERSUMS
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// The loop then carries all the terms, or with `columns` that many sums for each row.
void deferSum(ReduceOp reduce, int64_t columns) {
  auto add = reduce->hasOneUse() ? dyn_cast<arith::AddFOp>(*reduce->user_begin()) : arith::AddFOp();
  if (!add || reduce.getCombiner() != Combiner::add || reduce.getStrided())
    return;
  Value before = add.getLhs() == reduce ? add.getRhs() : add.getLhs();
  std::optional<Accumulator> sum = Accumulator::match(before, add);
  if (!sum)
    return;

  ImplicitLocOpBuilder b(reduce.getLoc(), reduce);
  Value terms = reduce.getSource();
  if (ArrayRef<int64_t> shape = shapeOf(terms); columns)
    terms = ReduceOp::create(b, reduce.getSource().getType().clone({shape[0], std::min(columns, shape[1])}),
                             Combiner::add, terms, {0, 1}, /*strided=*/true);
  Type wide = terms.getType();
  b.setInsertionPoint(sum->loop);
  sum->loop.getInitArgsMutable()[sum->index].set(Emitter(b).constant(wide, 0));
  sum->loop.getRegionIterArg(sum->index).setType(wide);
  sum->loop.getResult(sum->index).setType(wide);
  for (RescaleOp rescale : sum->rescales) {
    rescale.getResult().setType(cast<RankedTensorType>(wide));
    rescale.setDims(
        llvm::map_to_vector(rescale.getDims(), [&](int64_t dim) { return reduce.getDims()[dim]; }));
  }
  reduce.replaceAllUsesWith(terms);
  add.getResult().setType(wide);
  sum->finishWith(b, [&](Value result) {
    return ReduceOp::create(b, reduce.getType(), Combiner::add, result, reduce.getDims());
  });
  reduce.erase();
}

struct TileDeferSums : impl::TileDeferSumsBase<TileDeferSums> {
  void runOnOperation() override {
    // The lanes of one row of a matrix instruction's sums hold this many columns.
    constexpr int64_t kColumnsInLanes = 8;
    SmallVector<ReduceOp> sums;
    getOperation().walk([&](ReduceOp reduce) { sums.push_back(reduce); });
    for (ReduceOp reduce : sums) {
      ScheduleAttr schedule = getSchedule(reduce);
      bool ofRows = shapeOf(reduce.getSource()).size() == 2 && shapeOf(reduce) == shapeOf(reduce.getSource()).take_front() &&
                    reduce.getDims().front() == 0;
      // Within one wave, a sum costs less than the registers that would put it off. Only a role
      // has so few waves that it must wait for the shuffles.
      if (!hasLeadRole(reduce) && schedule.getRowWaves() < schedule.getWaves())
        deferSum(reduce, 0);
      else if (schedule.getRoles() > 1 && ofRows)
        deferSum(reduce, kColumnsInLanes);
    }
    eraseDeadOps(getOperation());
  }
};
} // namespace
} // namespace mlac::tile
