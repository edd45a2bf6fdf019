// Caches and views, read straight from their ops' descriptions. This shares no code with the passes
// that it checks.

#ifndef MLA_LIB_INTERPRETER_MLA_CACHE_H
#define MLA_LIB_INTERPRETER_MLA_CACHE_H

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Frame.h"

namespace mlac::eval {

/// The channels that share a scale in `mxfp4`.
constexpr int64_t kMXBlock = 32;

/// A row of `fp8_block`. Offsets are in bytes.
struct BlockRow {
  static constexpr int64_t kLatent = 512, kBlock = 128, kRope = 64;
  static constexpr int64_t kScaleOffset = 512, kRopeOffset = 528, kBytes = 656;
};

/// Reads the tokens of a view. A bad access is an error of `reader`.
class ViewReader {
public:
  struct Request {
    int64_t origin, length;
  };

  /// `head` counts if the cache has heads, and `view` is not an `mla.head` of it.
  ViewReader(Operation *reader, Frame &frame, Value view, int64_t head = 0);

  /// From entry `number` of a list of offsets up to the next.
  FailureOr<Request> findSpan(Value offsets, int64_t number);
  FailureOr<Request> findRequest(int64_t number);
  /// A token's real values, without the cache's per-tensor scale. Empty if the view skips it.
  FailureOr<std::vector<double>> readToken(int64_t origin, int64_t position);
  double readTensorScale();

private:
  FailureOr<int64_t> lookUp(Value table, ArrayRef<int64_t> indices);
  /// The indices of a token's row in the pool. Empty if the view skips it.
  FailureOr<Shape> findRow(int64_t origin, int64_t position);
  FailureOr<std::vector<double>> readRow(Value part, Shape indices);

  Operation *reader;
  Frame &frame;
  Operation *view;
  mla::CacheOp cache;
  int64_t head;
};

} // namespace mlac::eval

#endif
