// The expansion of each front-end op. Each builds before the op, and leaves erasing it to the pass.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_EXPAND_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_EXPAND_H

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"

namespace mlac::mla {

/// `longSchedule` is for the requests of many query tokens, and `schedule` for the others. If
/// either is null, all requests take the other.
void expandAttention(AttentionOp op, tile::ScheduleAttr schedule, tile::ScheduleAttr longSchedule);
void expandQuantize(QuantizeOp op);
void expandQuantizeBlocks(QuantizeBlocksOp op);
void expandAppend(AppendOp op);
void expandAppendKV(AppendKVOp op);
void expandMergeResults(MergeResultsOp op);

} // namespace mlac::mla

#endif
