// The mla-tile pass: the chaining law of `mla.attend`, as a loop.

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/MLA/Transforms/Passes.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::mla {
#define GEN_PASS_DEF_MLATILE
#include "mla/Dialect/MLA/Transforms/Passes.h.inc"

namespace {
void tileAttend(AttendOp attend) {
  ImplicitLocOpBuilder b(attend.getLoc(), attend);
  unsigned step = tile::getSchedule(attend).getTile();
  auto loop = scf::ForOp::create(b, attend.getBegin(), attend.getEnd(), Emitter(b).i32(step),
                                 ValueRange{attend.getState()});
  attend.replaceAllUsesWith(loop.getResult(0));
  attend->moveBefore(loop.getBody(), loop.getBody()->end());
  attend.getStateMutable().assign(loop.getRegionIterArg(0));
  attend.getBeginMutable().assign(loop.getInductionVar());
  attend.setLimit(step);
  b.setInsertionPointAfter(attend);
  scf::YieldOp::create(b, attend.getResult());
}

struct MLATile : impl::MLATileBase<MLATile> {
  void runOnOperation() override {
    getOperation().walk([](AttendOp attend) {
      if (!attend.getLimit())
        tileAttend(attend);
    });
  }
};
} // namespace
} // namespace mlac::mla
