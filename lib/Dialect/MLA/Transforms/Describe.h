// From an attention op to what a tuning table needs, and back from its schedule.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_DESCRIBE_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_DESCRIBE_H

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "llvm/Support/JSON.h"

namespace mlac::mla {

/// The query tokens a request for which one grid is to be shaped, if the op asks for that.
std::optional<int64_t> shapedQueries(AttentionOp op);

/// Beside a grid for long requests, the most query tokens of a short one, which has `schedule`.
int64_t mostShortQueries(AttentionOp op, tile::ScheduleAttr schedule);

/// Whether the extra cache needs a loop of its own.
bool hasTwoLoops(AttentionOp op);

/// What a tuning table can match on.
llvm::json::Object describe(AttentionOp op, bool isLong, const Target &target,
                            tile::ScheduleAttr chosen);

/// A table knows only the kind of a format, so its tile is halved until it fits. Roles choose the
/// depth of their own.
tile::ScheduleAttr fitTile(AttentionOp op, tile::ScheduleAttr schedule, const Target &target);

} // namespace mlac::mla

#endif
