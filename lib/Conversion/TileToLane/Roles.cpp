// Which waves run which ops. The lead waves have some tiles to themselves, and meanwhile the others
// start the copies. Everything else, barriers included, is run by all.

#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "Signature.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlac;
using namespace mlac::lane;

namespace {
/// Whether `value` follows from constants, positions and scalars alone. Any wave may compute that,
/// and outside a branch LLVM can still see what it is.
bool isCheap(Value value, DenseMap<Value, bool> &known) {
  if (!tile::isTile(value.getType()))
    return true;
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  bool cheap = op && isMemoryEffectFree(op) && !op->getNumRegions() &&
               llvm::all_of(op->getOperands(), [&](Value input) { return isCheap(input, known); });
  return known[value] = cheap;
}

bool isForLeaders(Operation *op, DenseMap<Value, bool> &cheap) {
  auto leads = [&](Type type) { return tile::isLeading(type, op); };
  if (isa<tile::WriteOp, tile::StoreOp>(op))
    return leads(op->getOperand(0).getType());
  if (op->getNumResults() == 0 || !llvm::all_of(op->getResultTypes(), leads))
    return false;
  // A region may hold a barrier, which all must reach.
  return op->getNumRegions() ? isMemoryEffectFree(op) : !isCheap(op->getResult(0), cheap);
}

/// Whether `op`, which all waves run, may go before `others`, which only some of them run.
bool mayOvertake(Operation *op, ArrayRef<Operation *> others) {
  auto isWaiting = [&](Value value) { return llvm::is_contained(others, value.getDefiningOp()); };
  return isa<tile::AllocOp>(op) || (isMemoryEffectFree(op) && !op->getNumRegions() &&
                                    llvm::none_of(op->getOperands(), isWaiting));
}

/// The results of `ops` that other ops use.
SmallVector<Value> escapingFrom(ArrayRef<Operation *> ops) {
  DenseSet<Operation *> inside(ops.begin(), ops.end());
  SmallVector<Value> escaping;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !inside.contains(op->getBlock()->findAncestorOpInBlock(*user));
          }))
        escaping.push_back(result);
  return escaping;
}

/// One branch for all of `ops`. The other waves take zeros for the results, and never use them.
LogicalResult lowerForLeaders(Kernel &k, ArrayRef<Operation *> ops) {
  OpBuilder::InsertPoint point = k.b.saveInsertionPoint();
  Region body;
  k.b.setInsertionPointToStart(&body.emplaceBlock());
  if (!llvm::all_of(ops, [&](Operation *op) { return succeeded(k.lowerOp(op)); }))
    return failure();
  SmallVector<Value> results = escapingFrom(ops);
  Signature signature(k, results);
  TypeRange types = scf::YieldOp::create(k.b, signature.flatten(results))->getOperandTypes();

  k.b.restoreInsertionPoint(point);
  Value leads = k.isWaveBelow(tile::getSchedule(ops.front()).getLeadWaves());
  auto branch = scf::IfOp::create(k.b, types, leads, false, /*addElseBlock=*/false);
  branch.getThenRegion().takeBody(body);
  k.b.setInsertionPointToStart(&branch.getElseRegion().emplaceBlock());
  scf::YieldOp::create(
      k.b, llvm::map_to_vector(types, [&](Type type) { return k.e.constant(type, 0); }));
  k.b.restoreInsertionPoint(point);
  signature.define(results, branch.getResults());
  return success();
}

LogicalResult lowerForCopiers(Kernel &k, ArrayRef<Operation *> copies) {
  unsigned first = firstCopyingThread(k, cast<tile::CopyAsyncOp>(copies.front()));
  bool lowered = false;
  k.e.emitIf(k.e.eq(k.isWaveBelow(first / k.target.lanes), 0), [&] {
    lowered = llvm::all_of(copies, [&](Operation *op) { return succeeded(k.lowerOp(op)); });
  });
  return success(lowered);
}
} // namespace

unsigned lane::firstCopyingThread(Kernel &k, tile::CopyAsyncOp op) {
  unsigned threads = tile::getSchedule(op).getWaves() * k.target.lanes;
  return tile::hasLeadWaves(op) ? threads / 2 : 0;
}

LogicalResult Kernel::lowerBlock(Block &block) {
  enum class Role { All, Leaders, Copiers };
  DenseMap<Value, bool> cheap;
  auto roleOf = [&](Operation *op) {
    if (auto copy = dyn_cast<tile::CopyAsyncOp>(op); copy && firstCopyingThread(*this, copy))
      return Role::Copiers;
    return !amongLeaders && isForLeaders(op, cheap) ? Role::Leaders : Role::All;
  };

  // Ops of one role wait here until an op comes that cannot go before them.
  SmallVector<Operation *> waiting;
  Role waitingRole = Role::All;
  auto flush = [&] {
    SmallVector<Operation *> ops = std::exchange(waiting, {});
    if (ops.empty())
      return success();
    llvm::SaveAndRestore among(amongLeaders, waitingRole == Role::Leaders);
    return amongLeaders ? lowerForLeaders(*this, ops) : lowerForCopiers(*this, ops);
  };
  for (Operation &op : block) {
    Role role = roleOf(&op);
    bool joins = role == Role::All ? mayOvertake(&op, waiting) : role == waitingRole;
    if (!joins && failed(flush()))
      return failure();
    if (role != Role::All) {
      waiting.push_back(&op);
      waitingRole = role;
    } else if (failed(lowerOp(&op))) {
      return failure();
    }
  }
  return flush();
}
