// What the two ways of sharing out an `mla.work` have in common.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_WORK_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_WORK_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

namespace mlac::mla {

/// The most workers that read the same tokens together. Larger gangs leave more compute units over.
constexpr int64_t kMostInGang = 8;
/// The most rows in a block of a grid that is shaped for short requests.
constexpr int64_t kMostShapedRows = 64;

/// Whether the members of a gang are neighbours in the grid. With a producer they then read so
/// nearly in step that L2 need not keep a tile. A list of slots is read faster apart (measured).
inline bool hasAdjacentGangs(tile::ScheduleAttr schedule, Value keys) {
  return schedule.getRoles() > 1 && !keys.getDefiningOp<SparseOp>();
}

/// What the caller asks of a launch. The constructor emits host code.
struct LaunchOptions {
  explicit LaunchOptions(Emitter &e);

  /// The caller's split count, or 0.
  Value splits;
  Value invariant;
  /// Whether either is given. Each request is then planned without regard to the others.
  Value apart;
  Value computeUnits;
};

/// A grid over requests whose only effect is an `mla.work`, each item of which attends once, from
/// `mla.init` to `mla.finalize`. With a stream, it may attend twice.
struct Work {
  tile::GridOp grid;
  WorkOp op;
  /// `earlier` is null unless there are two.
  AttendOp earlier, attend;
  FinalizeOp finalize;

  /// A grid that itself attends once is first given an `mla.work` of one item.
  static std::optional<Work> match(tile::GridOp grid);
  /// Computes operands of `op` for a tile of requests, reading only where `mask` holds.
  SmallVector<Value> lift(Emitter &e, ValueRange values, Value requests, Value mask);
};

struct Item {
  Value request, head, block;
};

/// Computes values of a work again, for one request or one of its items. Each is emitted once, so a
/// branch takes a copy of this.
class WorkCopy {
public:
  WorkCopy(Emitter &e, const Work &work, Value request);
  WorkCopy forItem(Value head, Value block) const;

  SmallVector<Value> emitAll(ValueRange values);
  Value emit(Value value) { return emitAll(value).front(); }
  /// The item's state after those of its tokens that lie from `begin` up to `end`.
  Value emitAttend(Value begin, Value end);
  FinalizeOp emitFinalize(Value state);
  const Item &getItem() const { return item; }

private:
  Emitter &e;
  Work work;
  Item item;
  IRMapping mapping;
};

/// 1 if there is padding to write, so that a grid must run even without work; else 0. `pad` may be
/// null.
Value emitMustPad(Emitter &e, PadOp pad);

/// Has one of `workers` write its share of an `mla.pad`. `emitMeanwhile` runs while the offsets
/// are loaded.
void emitPadding(Emitter &e, PadOp pad, Value worker, Value workers,
                 function_ref<void()> emitMeanwhile);

/// Each emits a persistent grid before that of `work`. `pad` may be null.
void emitStreamK(const Work &work, PadOp pad);
void emitDealing(const Work &work, PadOp pad);

} // namespace mlac::mla

#endif
