// The partial results of items that were split: where they are kept, and how they are merged.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_PARTIALS_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_PARTIALS_H

#include "Work.h"

namespace mlac::mla {

/// The slots of the workspace that hold an item's partials, and among them that of one worker.
struct Slots {
  Value first, own, end;
};

/// With the schedule's `launches = 1`, the worker that arrives last merges an item. Otherwise a
/// second grid does. For that, each worker that takes over an item from the one before leaves a
/// *merge descriptor*. So the grid's size does not depend on the batch, and an item with many
/// partials is merged by many workgroups.
class Partials {
public:
  /// Emits the host code for the workspace.
  Partials(Emitter &e, const Work &work, Value workers, Value slots);

  /// What every worker does before its first item.
  void begin(Value worker);
  /// Attends to the item's tokens from `begin` up to `end`. That finishes it, if it `isWhole`.
  void emitPart(WorkCopy item, Value begin, Value end, Value worker, Value isWhole,
                function_ref<Slots()> emitSlots);
  /// Emits the second grid, if there is one. If it is seldom needed, it is kept small.
  void emitMergeGrid(Value workers, bool oftenNeeded);

private:
  class Merger;

  Emitter &e;
  Work work;
  StateType type;
  Value out, lse, rowScales;
  /// One of these is null.
  Value descriptors, arrivals;
};

} // namespace mlac::mla

#endif
