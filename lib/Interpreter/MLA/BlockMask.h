// Block masks, read straight from their ops' descriptions.

#ifndef MLA_LIB_INTERPRETER_MLA_BLOCKMASK_H
#define MLA_LIB_INTERPRETER_MLA_BLOCKMASK_H

#include "Frame.h"

#include "mla/Dialect/MLA/IR/MLADialect.h"

namespace mlac::eval {

/// A token that a row may see. The score region cannot drop one that `isKept`.
struct Candidate {
  int64_t position;
  bool isKept = false;
};

/// Those below `end` that `mask` lists for query token `query` of one of some requests.
FailureOr<std::vector<Candidate>> listTokens(Frame &frame, mla::BlockMaskOp mask, int64_t request,
                                             int64_t requests, int64_t head, int64_t query,
                                             int64_t end);

/// The token at a place of a listed view; its position is -1 if the place is skipped.
FailureOr<Candidate> findListed(Frame &frame, mla::ListedOp listed, int64_t place);

} // namespace mlac::eval

#endif
