// The arithmetic of `tile-quantize`: power-of-two scales, and the ways to make an operand narrow.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_ROUNDING_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_ROUNDING_H

#include "mla/Dialect/Tile/Utils/Emitter.h"

namespace mlac::tile {

/// The real tile `payload` * `scale`, where `scale` is a projection along `dims`, or null for 1.
struct Scaled {
  Value payload, scale;
  SmallVector<int64_t> dims;
};

/// What an f32 operand of a dot is made from.
struct Operand : Scaled {
  /// Set if the payload may be rounded.
  std::optional<Precision> precision;
  /// Whether payload and scale lie in [0, 1].
  bool unit = false;
  /// Whether the payload needs no scale to be rounded to f16.
  bool ranged = false;

  static Operand of(Value value);
  Type element() const;
  bool hasPowerOfTwoScale() const;
  /// How many consecutive elements along `axis` share a scale.
  int64_t blockAlong(int64_t axis) const;
};

/// The `f8E8M0FNU` constant 2^exponent.
Value powerOfTwo(Emitter &e, int exponent);
/// `scale` * 2^exponent, saturating at the smallest normal scale.
Value shiftScale(Emitter &e, Value scale, int exponent);
/// The scales that bring the magnitudes `largest` into [2^top, 2^(top + 1)).
Value scaleFor(Emitter &e, Value largest, int top);
/// The largest magnitude in each row.
Value rowMagnitude(Emitter &e, Value tile);
/// payload * scale in the type `element`.
Value realValue(Emitter &e, const Scaled &value, Type element);

/// Scaling by 2 to this power brings 1 to the top of the range that operands of `fp8` are given.
int getUnitShift(Type fp8);

/// `value` in bf16, by few instructions of a target that has none to round so. Ties go away from 0.
Value roundToBF16(Emitter &e, const Scaled &value);

/// The sum of `terms`, times 2^exponent.
struct Terms {
  SmallVector<Scaled, 2> terms;
  int exponent;
};

/// One or two fp8 or fp4 terms whose sum is `lhs` to its precision. `allowFp4` says whether the
/// instruction would gain from fp4.
Terms roundToTerms(Emitter &e, const Operand &lhs, Type fp8, bool allowFp4);

/// `lhs` as i8, with an f32 scale for each row.
Scaled roundToInt8(Emitter &e, const Operand &lhs);

/// An rhs [k, n] of fp4 with scales along n, as `fp8` whose blocks of k share the largest of their
/// scales. Values keep every bit unless their own scale is under 2^-14 of that one.
Operand scaleAlongRows(Emitter &e, const Operand &fp4, Type fp8);

/// Folds the block scales of an rhs [k, n] into an lhs [m, k] that lies in [0, 1]. The constructor
/// does the work on the two small tiles, `emit` that on their product.
class ScaleFolder {
public:
  ScaleFolder(Emitter &e, const Target &target, Value lhs, Value scales);
  /// bf16 [blocks, m, k] of lhs[m, k] * scales[k, block] * 2^getExponent().
  Value emit(Emitter &e);
  int getExponent() const;

private:
  bool multiplies;
  Value weights, factors;
};

/// A bf16 equal to `scales` * 2^kScaleBias. The bias leaves room for a widening that shrinks.
constexpr int kScaleBias = 64;
Value biasedScale(Emitter &e, Value scales);

} // namespace mlac::tile

#endif
