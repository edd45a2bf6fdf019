// The expansion of each front-end op. Each builds before the op, and leaves erasing it to the pass.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_EXPAND_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_EXPAND_H

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/MLA/IR/MLADialect.h"

namespace mlac::mla {

void expandDecode(DecodeOp op, tile::ScheduleAttr schedule);
void expandQuantize(QuantizeOp op);
void expandAppend(AppendOp op);
void expandMergeResults(MergeResultsOp op);

} // namespace mlac::mla

#endif
