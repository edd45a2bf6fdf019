#include "Skew.h"

#include "mla/Dialect/Tile/Utils/Slice.h"

using namespace mlac;
using namespace mlac::tile;

namespace {
class Skewer {
  using Values = SmallVector<Value>;

public:
  Skewer(scf::ForOp loop, ArrayRef<Operation *> order, const OpSet &late)
      : loop(loop), b(loop.getLoc(), loop), e(b), order(order), late(late) {
    for (Operation *op : order)
      if (late.contains(op))
        op->walk([&](Operation *inner) {
          for (Value value : inner->getOperands())
            if (value.getParentBlock() == loop.getBody() && !isLate(value))
              handed.insert(value);
        });
  }

  void run() {
    SmallVector<Operation *> releases = findEarlyReleases();
    auto release = [&] {
      for (Operation *op : releases)
        b.clone(*op);
    };
    auto emitSkewed = [&] {
      scf::ForOp steady = emitSteadyState(emitPrologue());
      release();
      return emitEpilogue(steady.getResults());
    };
    auto emitNothing = [&] {
      release();
      return Values(loop.getInitArgs());
    };
    loop.replaceAllUsesWith(e.emitChoice(
        arith::CmpIOp::create(
            b, loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
            loop.getLowerBound(), loop.getUpperBound()),
        emitSkewed, emitNothing));
    loop.erase();
    for (Operation *op : releases)
      op->erase();
  }

private:
  /// Whether the late stage makes `value`, or carries it.
  bool isLate(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      OpOperand *next = loop.getTiedLoopYieldedValue(argument);
      return next && late.contains(next->get().getDefiningOp());
    }
    return late.contains(value.getDefiningOp());
  }

  /// The releases just after the loop, of slots that the late stage does not read.
  SmallVector<Operation *> findEarlyReleases() {
    SmallVector<Operation *> releases;
    for (Operation *op = loop->getNextNode(); isa_and_nonnull<ReleaseOp>(op);
         op = op->getNextNode())
      if (llvm::none_of(op->getOperand(1).getUsers(), [&](Operation *user) {
            return late.contains(loop.getBody()->findAncestorOpInBlock(*user));
          }))
        releases.push_back(op);
    return releases;
  }

  /// What is carried is the loop's own values, and then those that are handed to the late stage.
  IRMapping bind(ValueRange carried, Value index = {}) {
    IRMapping mapping;
    mapping.map(loop.getRegionIterArgs(), carried);
    if (index)
      mapping.map(loop.getInductionVar(), index);
    else
      mapping.map(handed, carried.take_back(handed.size()));
    return mapping;
  }

  /// Runs the stages that have a mapping. The other leaves its carried values as they are.
  Values emitStages(ValueRange before, IRMapping *early, IRMapping *later) {
    for (Operation *op : order)
      if (IRMapping *stage = late.contains(op) ? later : early)
        b.clone(*op, *stage);
    Values after;
    for (auto [inside, next, old] :
         llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues(), before)) {
      IRMapping *stage = isLate(inside) ? later : early;
      after.push_back(stage ? stage->lookupOrDefault(next) : old);
    }
    for (Value value : early ? handed.getArrayRef() : ArrayRef<Value>())
      after.push_back(early->lookup(value));
    return after;
  }

  Values emitPrologue() {
    IRMapping early = bind(loop.getInitArgs(), loop.getLowerBound());
    return emitStages(loop.getInitArgs(), &early, nullptr);
  }

  scf::ForOp emitSteadyState(ValueRange initial) {
    e.emitFor(e.add(loop.getLowerBound(), loop.getStep()), loop.getUpperBound(), loop.getStep(),
              initial, [&](Value index, ValueRange carried) {
                IRMapping early = bind(carried, index), later = bind(carried);
                return emitStages(carried, &early, &later);
              });
    auto steady = cast<scf::ForOp>(*std::prev(b.getInsertionPoint()));
    steady.setUnsignedCmp(loop.getUnsignedCmp());
    return steady;
  }

  Values emitEpilogue(ValueRange carried) {
    IRMapping later = bind(carried);
    return emitStages(carried, nullptr, &later);
  }

  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  Emitter e;
  ArrayRef<Operation *> order;
  const OpSet &late;
  llvm::SetVector<Value> handed;
};
} // namespace

void tile::skew(scf::ForOp loop, ArrayRef<Operation *> order, const OpSet &late) {
  Skewer(loop, order, late).run();
}
