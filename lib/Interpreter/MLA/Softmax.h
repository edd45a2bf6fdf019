// What attention and the algebra of its states have in common, in float64.

#ifndef MLA_LIB_INTERPRETER_MLA_SOFTMAX_H
#define MLA_LIB_INTERPRETER_MLA_SOFTMAX_H

#include "Frame.h"

#include <cmath>

namespace mlac::eval {

/// One row of a state: its sums l and acc, both divided by exp(peak).
struct Softmax {
  explicit Softmax(int64_t width) : acc(width) {}

  /// Adds exp(score) * weight to l, and exp(score) times the first channels of `value` to acc.
  void add(double score, ArrayRef<double> value, double weight = 1);

  double peak = -INFINITY, l = 0;
  std::vector<double> acc;
};

double product(ArrayRef<double> query, ArrayRef<double> key);

/// The score after a score region, if there is one: -inf where the region drops the key, unless
/// that `isKept`.
FailureOr<double> modifyScore(Frame &frame, Region &region, double score, ArrayRef<int64_t> facts,
                              bool isKept);

/// Appends the row `tensor[token, head]` to `values`. Two axes of tokens count as one.
LogicalResult readRow(Operation *op, Buffer &tensor, int64_t token, int64_t head,
                      std::vector<double> &values);

/// The tensors that an op writes its rows to.
struct Results {
  /// Writes `row` as `mla.finalize` describes.
  LogicalResult write(Frame &frame, int64_t token, int64_t head, Softmax row,
                      double scale = 1) const;

  Operation *op;
  Value out, lse;
  /// Either may be null.
  Value sinks, rowScales;
  bool keysOnly = false, base2 = false;
};

/// Fills an `out` or an `lse` as `mla.pad` describes.
LogicalResult writePadding(Operation *op, Frame &frame, Value tensor, Value offsets);

} // namespace mlac::eval

#endif
