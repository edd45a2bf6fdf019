// The bytes of one token, read and written straight from its format's description. This shares no
// code with the passes that it checks.

#ifndef MLA_LIB_INTERPRETER_MLA_ROWS_H
#define MLA_LIB_INTERPRETER_MLA_ROWS_H

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Frame.h"

namespace mlac::eval {

/// Stored bytes are defined by f32 arithmetic.
using Row = std::vector<float>;

struct TokenBytes {
  /// Token number `offset` of a page that starts at `page`, without bytes in a scale tensor.
  static TokenBytes inPage(mla::FormatAttr format, uint8_t *page, int64_t pageSize, int64_t offset);
  uint8_t *of(const mla::Field &field) const;

  uint8_t *row = nullptr, *tail = nullptr, *scale = nullptr;
};

/// The token at `indices` of `pool`, which is that of `cache` or a part of it.
FailureOr<TokenBytes> locateToken(Operation *op, Frame &frame, Access access, mla::CacheOp cache,
                                  Value pool, Shape indices);

/// Its values, times the scales of their blocks.
std::vector<double> decodeToken(mla::FormatAttr format, TokenBytes bytes);
/// Stores values, which are already divided by the scale of their row, as `mla.quantize` says.
void encodeToken(mla::FormatAttr format, TokenBytes bytes, ArrayRef<float> values);

float largestFinite(ArrayRef<float> values);
/// The f32 scale for values of `element` whose largest finite magnitude is `amax`.
float floatScaleFor(float amax, Type element);
/// The bits of `value`, limited to the range of a narrow `element`.
Bits saturate(double value, Type element);

} // namespace mlac::eval

#endif
