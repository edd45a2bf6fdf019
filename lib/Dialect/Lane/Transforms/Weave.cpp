// A wave issues in order, and has time for a few other instructions between two products. So all
// else that a run of products needs is spread among them.

#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Runs.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlac;
using namespace mlac::lane;

namespace {
/// A run, and what is to go before each of its products.
class Weaver {
public:
  Weaver(Run ops, unsigned ahead, bool transposes)
      : run(std::move(ops)), products(llvm::filter_to_vector(run, llvm::IsaPred<MmaOp>)),
        before(products.size() + 1), ahead(ahead) {
    int64_t passed = 0;
    for (Operation *op : orderBy(products, run)) {
      if (isa<ReadOp>(op))
        add(op, passed - ahead);
      if (isa<ReadOp>(op) && passed < ahead)
        leadingReads.emplace_back(cast<ReadOp>(op), passed);
      // What a lane has just transposed, a product must wait for.
      if (auto product = dyn_cast<MmaOp>(op); product && transposes)
        add(product.getRhs().getDefiningOp(), passed - 1);
      passed += isa<MmaOp>(op);
    }
    spreadCopies();
  }

  bool multiplies() const { return !products.empty(); }
  bool startsBlock() const { return !run.front()->getPrevNode(); }
  bool endsBlock() const { return run.back()->getNextNode()->hasTrait<OpTrait::IsTerminator>(); }

  /// Has `last`, the run that ends the body of `loop`, make this run's first reads for the next
  /// iteration. The last iteration makes them in vain, so they may not step with the loop.
  void readAcross(scf::ForOp loop, Weaver &last) {
    auto isSteady = [&](std::pair<ReadOp, int64_t> leading) {
      Run slice = sliceOf(leading.first.getResult(), loop.getBody());
      return llvm::none_of(slice, [&](Operation *op) {
        return llvm::is_contained(op->getOperands(), loop.getInductionVar()) ||
               (op != leading.first && !isPure(op));
      });
    };
    if (leadingReads.empty() || !llvm::all_of(leadingReads, isSteady))
      return;
    SmallVector<Value> reads = llvm::map_to_vector(llvm::make_first_range(leadingReads),
                                                   [](ReadOp read) { return read.getResult(); });
    IRRewriter b(loop);
    auto readFor = [&](ValueRange carried) {
      IRMapping mapping;
      mapping.map(loop.getRegionIterArgs(), carried);
      return cloneSlice(b, reads, loop.getBody(), mapping);
    };
    SmallVector<Value> initial = readFor(loop.getInitArgs());
    Operation *yield = loop.getBody()->getTerminator();
    b.setInsertionPoint(yield);
    SmallVector<Value> next = readFor(yield->getOperands());
    while (last.run.back()->getNextNode() != yield)
      last.run.push_back(last.run.back()->getNextNode());
    for (auto [read, user] : llvm::zip_equal(next, llvm::make_second_range(leadingReads)))
      last.add(read.getDefiningOp(), static_cast<int64_t>(last.products.size()) + user - ahead);

    auto grown = loop.replaceWithAdditionalYields(
        b, initial, false, [&](OpBuilder &, Location, ArrayRef<BlockArgument>) { return next; });
    for (auto [read, carried] :
         llvm::zip_equal(reads, grown->getRegionIterArgs().take_back(reads.size()))) {
      read.replaceAllUsesWith(carried);
      llvm::erase(run, read.getDefiningOp());
      llvm::erase(before.front(), read.getDefiningOp());
      read.getDefiningOp()->erase();
    }
  }

  void apply() {
    Run leaders;
    for (auto [ops, product] : llvm::zip(before, products)) {
      leaders.append(ops);
      leaders.push_back(product);
    }
    Operation *next = run.back()->getNextNode();
    run = reorder(leaders, run);
    Operation *first = next, *lastWrite = nullptr;
    for (; isa<WaitOp, WriteOp>(next) || (isMovable(next) && !isa<MmaOp, ReadOp>(next));
         next = next->getNextNode())
      lastWrite = isa<WriteOp>(next) ? next : lastWrite;
    if (!isa<PhaseOp>(next) || ahead < 2 || products.size() < ahead)
      return;
    Run conversions;
    for (Operation *op = first; lastWrite && op != lastWrite; op = op->getNextNode())
      if (isa<ConvertOp>(op))
        conversions.push_back(op);
    // The last products fill the time in which the other waves wait for their first reads. Their
    // own reads have had half of their lead to arrive in. Those before fill the time of the writes,
    // and of the conversions for these.
    size_t count = std::min<size_t>(ahead + ahead / 2, products.size());
    size_t gaps = std::min(count - ahead / 2 - 1, conversions.size());
    for (size_t gap = 0; gap < gaps; ++gap)
      finishAfter(conversions[gap * conversions.size() / gaps], count--);
    if (lastWrite)
      finishAfter(lastWrite, count);
    finishAfter(next, ahead / 2);
    if (gaps)
      addressEarly(next);
  }

private:
  void add(Operation *op, int64_t product) { before[std::max<int64_t>(product, 0)].push_back(op); }

  /// A copy's start and its limit each take several instructions, and so a gap of their own.
  void spreadCopies() {
    Run copies = llvm::filter_to_vector(run, llvm::IsaPred<CopyAsyncOp, CommitOp>);
    for (auto [number, op] : llvm::enumerate(copies)) {
      auto product = static_cast<int64_t>(number * products.size() / copies.size());
      if (auto copy = dyn_cast<CopyAsyncOp>(op)) {
        add(copy.getOffset().getDefiningOp(), product - 2);
        add(copy.getLimit().getDefiningOp(), product - 1);
      }
      add(op, product);
    }
  }

  /// The loads behind `phase` would hold up the arithmetic there, so their scalars are computed
  /// among the products.
  void addressEarly(Operation *phase) {
    SmallVector<Value> scalars;
    for (Operation *op = phase->getNextNode(); isa<LoadOp>(op) || isMovable(op);
         op = op->getNextNode())
      if (auto load = dyn_cast<LoadOp>(op); load && load.getPosition())
        scalars.append({load.getOffset(), load.getLimit()});
    Run early = sliceOf(scalars, phase->getBlock());
    llvm::erase_if(early, [&](Operation *op) { return op->isBeforeInBlock(products.front()); });
    ArrayRef<Operation *> gaps = ArrayRef(products).drop_back(ahead / 2).drop_front();
    if (gaps.empty() || !llvm::all_of(early, isPure) || llvm::any_of(early, llvm::IsaPred<MmaOp>))
      return;
    for (auto [number, op] : llvm::enumerate(early))
      if (Operation *gap = gaps[number * gaps.size() / early.size()]; gap->isBeforeInBlock(op))
        op->moveBefore(gap);
  }

  /// Moves the last `count` products, and the arithmetic among them, behind `point`.
  void finishAfter(Operation *point, size_t count) {
    auto isAfter = [&](Operation *user) {
      return point->isBeforeInBlock(point->getBlock()->findAncestorOpInBlock(*user));
    };
    ArrayRef<Operation *> tail(llvm::find(run, products[products.size() - count]), run.end());
    for (Operation *op : llvm::reverse(tail))
      if (isMemoryEffectFree(op) && llvm::all_of(op->getUsers(), isAfter))
        op->moveAfter(point);
  }

  Run run, products;
  SmallVector<Run> before;
  /// The reads that too few products precede, each with the number of the one that needs it.
  SmallVector<std::pair<ReadOp, int64_t>> leadingReads;
  unsigned ahead;
};

/// Whether `run` may take `op` in, to issue it later. No read may then be left behind it. A gather
/// stays, since on gfx950 it has to wait for all reads.
bool mayDelay(Operation *op, ArrayRef<Operation *> run) {
  auto copy = dyn_cast<CopyAsyncOp>(op);
  return (copy ? static_cast<bool>(copy.getPosition()) : isa<CommitOp>(op)) &&
         llvm::none_of(run, llvm::IsaPred<ReadOp>);
}
} // namespace

void lane::weave(Block *block, unsigned ahead, const Target &target) {
  SmallVector<Run> runs(1);
  for (Operation &op : *block) {
    if (isMovable(&op) || mayDelay(&op, runs.back()))
      runs.back().push_back(&op);
    else
      runs.emplace_back();
  }
  std::vector<Weaver> weavers;
  for (Run &run : runs)
    if (Weaver weaver(std::move(run), ahead, target.reads.empty()); weaver.multiplies())
      weavers.push_back(std::move(weaver));
  auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
  if (loop && weavers.size() > 1 && weavers.front().startsBlock() && weavers.back().endsBlock())
    weavers.front().readAcross(loop, weavers.back());
  for (Weaver &weaver : llvm::reverse(weavers))
    weaver.apply();
}
