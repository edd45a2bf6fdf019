#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_SHARE_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_SHARE_H

#include "mla/Dialect/MLA/IR/MLADialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// Relates the positions of a request's keys to their places in the cache of one rank.
class Share {
public:
  Share(Emitter &e, AttentionOp op)
      : e(e), run(op.getInterleave().value_or(1)), round(run * op.getRanks().value_or(1)) {
    if (op.getRank())
      offset = e.mul(loadEntry(e.b, op.getRank(), e.i32(0)), run);
  }

  Value positionOf(Value place) const {
    return offset ? e.add(e.add(e.mul(e.div(place, run), round), e.rem(place, run)), offset)
                  : place;
  }

  /// How many of the rank's `held` keys stand before `position`.
  Value countBefore(Value position, Value held) const {
    if (!offset)
      return position;
    position = e.max(position, 0);
    Value inRound = e.min(e.max(e.sub(e.rem(position, round), offset), 0), run);
    return e.min(e.add(e.mul(e.div(position, round), run), inRound), held);
  }

private:
  Emitter &e;
  int64_t run, round;
  /// The position of the rank's first key. Null if it has all keys.
  Value offset;
};

} // namespace mlac::mla

#endif
