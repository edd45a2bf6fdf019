// Caches and views, read straight from their ops' descriptions. This shares no code with the passes
// that it checks.

#ifndef MLA_LIB_INTERPRETER_MLA_CACHE_H
#define MLA_LIB_INTERPRETER_MLA_CACHE_H

#include "MLA/Rows.h"

namespace mlac::eval {

/// Reads the tokens of a view. A bad access is an error of `reader`.
class ViewReader {
public:
  struct Request {
    int64_t origin, length;
  };

  /// `head` and `request` count if the cache has heads, and `view` is not an `mla.head` of it.
  ViewReader(Operation *reader, Frame &frame, Value view, int64_t head = 0, int64_t request = 0);

  FailureOr<Request> findRequest(int64_t number);
  /// A token's real values, without a scale by tensor or by head. Empty if the view skips it.
  FailureOr<std::vector<double>> readToken(int64_t origin, int64_t position);
  FailureOr<double> readScale();

private:
  FailureOr<int64_t> lookUp(Value table, ArrayRef<int64_t> indices);
  /// The indices of a token's row in the pool. Empty if the view skips it.
  FailureOr<Shape> findRow(int64_t origin, int64_t position);
  FailureOr<std::vector<double>> readRow(Value part, Shape indices);

  Operation *reader;
  Frame &frame;
  Operation *view;
  mla::CacheOp cache;
  int64_t head, request;
};

/// From entry `number` of a list of offsets up to the next.
FailureOr<ViewReader::Request> findSpan(Operation *op, Buffer &offsets, int64_t number);
/// A cache's scale by tensor or by head, or 1.
FailureOr<double> readOneScale(Operation *op, Frame &frame, mla::CacheOp cache, int64_t head);
/// An entry of scales of [requests, heads, blocks]; NaN past the last block.
FailureOr<double> readBlockScale(Operation *op, Buffer &scales, int64_t request, int64_t head,
                                 int64_t block);

} // namespace mlac::eval

#endif
