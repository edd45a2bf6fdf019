// The partial results of items that were split: where they are kept, and how they are merged.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_PIECES_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_PIECES_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// An item, its rows of the result, and the slots of the workspace that hold its pieces.
struct SplitItem {
  Value item, firstRow, rows, firstSlot, endSlot;
};

class Pieces {
public:
  /// Emits the host code for the workspace. `finalize` ends the body of the grid that is split.
  Pieces(Emitter &e, FinalizeOp finalize, Value slots);

  /// Writes `count` rows of `state` to a slot.
  void keep(Value state, Value slot, Value count);
  /// Has this workgroup finish an item whose pieces are all there.
  void mergeHere(const SplitItem &split);

  // Or a second grid does. Each worker that takes over an item from the one before leaves an order
  // for it, so the grid's size does not depend on the batch, and an item with many pieces is merged
  // by many workgroups.

  /// Emits host code.
  void allocateOrders(Value workers);
  void leaveNoOrder(Value worker);
  /// `slot` is the worker's own.
  void leaveOrder(Value worker, const SplitItem &split, Value slot);
  void emitMergeGrid(Value workers);

private:
  class Merger;

  Emitter &e;
  FinalizeOp finalize;
  StateType type;
  Value out, lse, units, orders;
};

} // namespace mlac::mla

#endif
