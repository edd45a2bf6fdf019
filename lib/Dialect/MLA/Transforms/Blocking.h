#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_BLOCKING_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_BLOCKING_H

#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::mla {

/// How one grid cuts a request's rows into blocks.
struct Blocking {
  int64_t group, rows;
  /// Whether a block may hold several query tokens. If not, all its rows see the same keys.
  bool packs;
  /// If not 0, a new block starts after each so many query tokens.
  int64_t span;

  Blocking(int64_t group, int64_t rows, int64_t tokens, int64_t span = 0)
      : group(group), rows(rows), packs(tokens > 1 && group % rows),
        span(packs && span * group % rows ? span : 0) {}

  int64_t blocksPerSpan() const { return llvm::divideCeilSigned(span * group, rows); }
  int64_t blocksPerToken() const { return llvm::divideCeilSigned(group, rows); }

  Value count(Emitter &e, Value queries) const {
    if (span)
      return e.add(e.mul(e.div(queries, span), blocksPerSpan()),
                   e.ceilDiv(e.mul(e.rem(queries, span), group), rows));
    return packs ? e.ceilDiv(e.mul(queries, group), rows) : e.mul(queries, blocksPerToken());
  }

  /// A block's first row, as a query token and a head of the group, and how many rows it has.
  struct Block {
    Value query, head, rows;
  };
  Block find(Emitter &e, Value block, Value queries) const {
    // Blocks of three warpgroups do not end with the tiles anyway. So the short one comes first,
    // where a causal mask leaves it few keys.
    if (packs && !span && !llvm::isPowerOf2_64(rows)) {
      Value later = e.sub(e.sub(count(e, queries), block), 1);
      Value end = e.sub(e.mul(queries, group), e.mul(later, rows)),
            first = e.max(e.sub(end, rows), 0);
      return {e.div(first, group), e.rem(first, group), e.sub(end, first)};
    }
    if (packs) {
      Value first = e.mul(span ? e.rem(block, blocksPerSpan()) : block, rows);
      if (span) {
        Value start = e.mul(e.div(block, blocksPerSpan()), span);
        first = e.add(first, e.mul(start, group));
        queries = e.min(queries, e.add(start, span));
      }
      return {e.div(first, group), e.rem(first, group),
              e.min(e.sub(e.mul(queries, group), first), rows)};
    }
    Value head = e.mul(e.rem(block, blocksPerToken()), rows);
    return {e.div(block, blocksPerToken()), head, e.min(e.sub(group, head), rows)};
  }
};

} // namespace mlac::mla

#endif
