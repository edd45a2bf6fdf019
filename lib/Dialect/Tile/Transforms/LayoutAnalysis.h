// Decides which tiles of a grid have one layout of their own. All others are *free*: cheap enough
// to compute again in whatever layout is asked of them.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_LAYOUTANALYSIS_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_LAYOUTANALYSIS_H

#include "mla/Dialect/Tile/Transforms/DotLayout.h"

namespace mlac::tile {

class LayoutAnalysis {
public:
  LayoutAnalysis(Operation *crew, const Target &target) : crew(crew), target(target) {}

  /// Also names each dot's instruction.
  LogicalResult run();

  /// Nothing for a free value.
  std::optional<Layout> getFixed(Value value) const;
  /// The layout that an op with a fixed result, or with none, needs of a tile operand.
  std::optional<Layout> getNeeded(OpOperand &use) const;
  /// The layout that an op needs of a tile operand, to give its result in `layout`.
  static Layout neededFor(OpOperand &use, const Layout &layout);

private:
  LogicalResult seedDot(DotOp dot);
  bool fix(Value value, const std::optional<Layout> &layout);
  bool propagate(Operation *op);
  bool decideOneMore();
  std::optional<Layout> findWish(Value value, DenseSet<Value> &visited) const;
  Layout layoutOfTransposed(LoadOp load) const;
  Layout layoutOfTransposed(ReadOp read) const;
  Layout layoutOfWidened(Value load, unsigned wideBits) const;
  Layout layoutOfReordered(LoadOp load, SharedType buffer) const;
  Layout layoutOfRescaled(LoadOp load) const;
  void seedWrite(WriteOp write);
  void seedWrite(WriteOp write, ReadOp read);
  Layout layoutOfLoad(LoadOp load) const;
  Layout layoutOfStored(Operation *op) const;
  Layout layoutOfSum(ReduceOp reduce, const Layout &source) const;
  /// Blocked over some `waves`, which the others repeat.
  Layout repeated(Value value, unsigned run, unsigned waves) const;
  Layout blocked(Value value) const;
  Layout withinWave(Value value) const;

  /// A grid or a role.
  Operation *crew;
  const Target &target;
  DenseMap<Value, Layout> fixed;
  /// The needed layouts that do not follow from a result's layout.
  DenseMap<OpOperand *, Layout> needed;
  /// Operands of dots that go to shared memory, and so may keep whatever layout they have.
  SmallVector<OpOperand *> sharedOperands;
};

/// Whether a reduction combines elements that different waves hold.
bool crossesWaves(const Layout &source, const Projection &projection);
/// Whether each instruction of a store does. Memory is slow to put parts of a sector together.
bool writesWholeSectors(RankedTensorType tile, const Layout &layout);

} // namespace mlac::tile

#endif
