#include "mla/Dialect/Tile/Transforms/Passes.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Accumulator.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::tile {
#define GEN_PASS_DEF_TILEDEFERSUMS
#include "mla/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
void deferSum(ReduceOp reduce) {
  auto add = reduce->hasOneUse() ? dyn_cast<arith::AddFOp>(*reduce->user_begin()) : arith::AddFOp();
  if (!add || reduce.getCombiner() != Combiner::add || reduce.getStrided())
    return;
  Value before = add.getLhs() == reduce ? add.getRhs() : add.getLhs();
  std::optional<Accumulator> sum = Accumulator::match(before, add);
  if (!sum)
    return;

  Value terms = reduce.getSource();
  Type wide = terms.getType();
  ImplicitLocOpBuilder b(reduce.getLoc(), sum->loop);
  sum->loop.getInitArgsMutable()[sum->index].set(Emitter(b).constant(wide, 0));
  sum->loop.getRegionIterArg(sum->index).setType(wide);
  sum->loop.getResult(sum->index).setType(wide);
  for (RescaleOp rescale : sum->rescales) {
    rescale.getResult().setType(cast<RankedTensorType>(wide));
    rescale.setDims(
        llvm::map_to_vector(rescale.getDims(), [&](int64_t dim) { return reduce.getDims()[dim]; }));
  }
  reduce.replaceAllUsesWith(reduce.getSource());
  add.getResult().setType(wide);
  sum->finishWith(b, [&](Value result) {
    return ReduceOp::create(b, reduce.getType(), Combiner::add, result, reduce.getDims());
  });
  reduce.erase();

  // A product adds by itself.
  if (auto dot = terms.getDefiningOp<DotOp>(); dot && dot->hasOneUse() && isZero(dot.getAcc())) {
    dot.getAccMutable().assign(before);
    dot->moveBefore(sum->loop.getBody()->getTerminator());
    add.replaceAllUsesWith(dot.getResult());
  }
}

bool isPartialSum(Value terms) {
  if (auto branch = terms.getDefiningOp<scf::IfOp>())
    terms = branch.thenYield().getOperand(cast<OpResult>(terms).getResultNumber());
  auto reduce = terms.getDefiningOp<ReduceOp>();
  return reduce ? reduce.getStrided() : isa_and_nonnull<DotOp>(terms.getDefiningOp());
}

struct TileDeferSums : impl::TileDeferSumsBase<TileDeferSums> {
  void runOnOperation() override {
    SmallVector<ReduceOp> sums;
    getOperation().walk([&](ReduceOp reduce) {
      // Within one wave, a sum costs less than the registers that would put it off, unless each
      // thread has added up its own terms already.
      ScheduleAttr schedule = getSchedule(reduce);
      if ((!hasLeadRole(reduce) && schedule.getRowWaves() < schedule.getWaves()) ||
          isPartialSum(reduce.getSource()))
        sums.push_back(reduce);
    });
    llvm::for_each(sums, deferSum);
    eraseDeadOps(getOperation());
  }
};
} // namespace
} // namespace mlac::tile
