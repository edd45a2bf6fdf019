// Too low a count only waits longer, and too high a one is a race. So whatever LLVM may drop, move
// or merge counts as the least that can be left of it.

#include "Waits.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::lane;

namespace {
/// LLVM merges neighbouring loads of whole words only.
constexpr unsigned kLeastMergeable = 4;

/// What a path has issued, from some point up to the wait.
struct Issued {
  unsigned commits = 0, separate = 0, mergeableBytes = 0;

  void add(Operation *op) {
    commits += isa<CommitOp>(op);
    separate += isa<CopyAsyncOp>(op);
    if (auto load = dyn_cast<LoadOp>(op); load && carriedResultOf(load)) {
      unsigned bytes = bitsOfValue(load.getType()) / 8;
      if (bytes < kLeastMergeable)
        ++separate;
      else
        mergeableBytes += bytes;
    }
  }

  unsigned instructions() const {
    return separate + llvm::divideCeil(mergeableBytes, kAccessBytes);
  }
};

bool hasCommit(Operation *op) {
  return op->walk([](CommitOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Follows each path backwards from `point` until it has passed more than `pending` commits.
unsigned countBefore(Operation *point, unsigned pending, Issued issued) {
  for (Operation *op = point->getPrevNode(); op; op = op->getPrevNode()) {
    issued.add(op);
    if (issued.commits > pending || (op->getNumRegions() && hasCommit(op)))
      return issued.instructions();
  }
  Operation *parent = point->getParentOp();
  auto loop = dyn_cast<scf::ForOp>(parent);
  if (!isa<scf::IfOp>(parent) && (!loop || (hasCommit(loop) && loop.getOps<CommitOp>().empty())))
    return issued.instructions();
  unsigned onEntry = countBefore(parent, pending, issued);
  if (!loop || !hasCommit(loop))
    return onEntry;
  return std::min(onEntry, countBefore(loop.getBody()->getTerminator(), pending, issued));
}
} // namespace

Value lane::carriedResultOf(LoadOp load) {
  if (!load.getPosition())
    return {};
  for (OpOperand &use : load->getUses()) {
    Operation *user = use.getOwner();
    if (auto loop = dyn_cast<scf::ForOp>(user))
      return loop.getTiedLoopResult(&use);
    if (isa<scf::YieldOp>(user) && isa<scf::ForOp>(user->getParentOp()))
      return user->getParentOp()->getResult(use.getOperandNumber());
  }
  return {};
}

unsigned lane::countYoungerLoads(WaitOp wait) {
  // The counter's largest value, 63, waits for nothing.
  constexpr unsigned kMost = 62;
  return std::min(countBefore(wait, std::min(wait.getPending(), kMost), {}), kMost);
}

bool lane::mayFollowAccess(PhaseOp phase) {
  auto check = [](Operation *op) { return WalkResult(failure(isa<ReadOp, WriteOp>(op))); };
  for (Operation *op = phase->getPrevNode(); op && !op->walk(check).wasInterrupted();
       op = op->getPrevNode())
    if (isa<BarrierOp, PhaseOp>(op))
      return false;
  return true;
}
