// The scalar code of a score region, on one tile of scores.

#ifndef MLA_LIB_CONVERSION_MLATOTILE_SCOREREGION_H
#define MLA_LIB_CONVERSION_MLATOTILE_SCOREREGION_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// Each value is computed along only the axes that it depends on, and only once. So after
/// `emitKeep` in a branch, nothing else may be asked for. An op without a region keeps all as it
/// is.
class ScoreRegion {
public:
  /// The masks of a `memref.load`: the scores that count, and the rows that have one, or null.
  using EmitMask = function_ref<Value()>;
  ScoreRegion(Emitter &e, AttendOp op, const TokenRun &run, EmitMask emitSeen, EmitMask emitRows);

  /// Whether the region changes the scores, or needs them for its mask.
  bool readsScore() const { return needsScore; }
  bool mayHide() const { return keep != nullptr; }

  /// Needed first, if `readsScore`.
  Value emitScore(Value scores);
  /// A scalar that, if it holds, spares this tile `emitKeep`. Null if there is none.
  Value emitKeepsAll();
  /// Needs `mayHide`. It leaves out `emitKeepsAll`.
  Value emitKeep();

private:
  enum Axes : uint8_t { kNone, kRows, kTokens, kBoth };

  Value emit(Value value, Axes wanted);
  Value lookUp(Value value, Axes wanted);
  Value emitOp(Operation *inner, Axes own);
  Value emitGather(GatherOp gather, SmallVector<Value> indices, ArrayRef<int64_t> shape);

  Emitter &e;
  AttendOp op;
  TokenRun run;
  EmitMask emitSeen, emitRows;
  /// The region yields `score`, and `keepsAll` or `keep`.
  Value score, keepsAll, keep;
  bool needsScore = false;
  DenseMap<Value, Axes> axes;
  IRMapping emitted;
};

} // namespace mlac::mla

#endif
