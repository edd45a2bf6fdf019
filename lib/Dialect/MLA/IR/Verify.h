#ifndef MLA_LIB_DIALECT_MLA_IR_VERIFY_H
#define MLA_LIB_DIALECT_MLA_IR_VERIFY_H

#include "mla/Dialect/MLA/IR/MLADialect.h"

namespace mlac::mla {

constexpr int64_t kAnySize = ShapedType::kDynamic;

/// Checks a memref operand: one of the element types, the shape, no offset, and a dense last axis.
LogicalResult verifyTensor(Operation *op, StringRef name, Value tensor, ArrayRef<int64_t> shape,
                           ArrayRef<Type> elements);
/// The same for a tensor that is read or written element by element, and so may have any strides.
LogicalResult verifyElements(Operation *op, StringRef name, Value tensor, ArrayRef<int64_t> shape,
                             ArrayRef<Type> elements);
/// Such a tensor, of any type of float with 16 bits or more.
LogicalResult verifyFloats(Operation *op, StringRef name, Value tensor, ArrayRef<int64_t> shape);
/// The scales of whole rows, for so many heads.
LogicalResult verifyScales(Operation *op, StringRef name, Value tensor, Scaling scaling,
                           int64_t heads);
/// What an `out` may hold.
SmallVector<Type> getResultElements(Builder b);

LogicalResult verifyRange(Operation *op, StringRef name, int64_t found, int64_t least,
                          int64_t most);
LogicalResult verifyChoice(Operation *op, StringRef name, int64_t found, ArrayRef<int64_t> choices);

/// Checks an `out` of [tokens, heads, width], and the `lse` that goes with it, which may
/// hold pairs if the results are `partial`.
LogicalResult verifyResults(Operation *op, Value out, Value lse, int64_t heads, int64_t width,
                            bool partial = false);
LogicalResult verifySinks(Operation *op, Value sinks, int64_t heads);

LogicalResult verifyHeadDim(Operation *op, const Twine &name, int64_t found);
/// That of a head, or a latent size.
LogicalResult verifyResultDim(Operation *op, const Twine &name, int64_t found);
/// For an op that has no scale for an 8-bit `out`.
LogicalResult verifyWideResult(Operation *op, Value out);
/// Checks separate caches of keys and of values against each other.
LogicalResult verifyCachePair(Operation *op, CacheOp keys, CacheOp values);
LogicalResult verifyView(Operation *op, StringRef name, Value view);
/// A score region takes the score and `integers` more values, and is pure scalar code.
LogicalResult verifyScoreRegion(Operation *op, Region &region, unsigned integers);

} // namespace mlac::mla

#endif
