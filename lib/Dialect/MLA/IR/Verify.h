#ifndef MLA_LIB_DIALECT_MLA_IR_VERIFY_H
#define MLA_LIB_DIALECT_MLA_IR_VERIFY_H

#include "mla/Dialect/MLA/IR/MLADialect.h"

namespace mlac::mla {

constexpr int64_t kAnySize = ShapedType::kDynamic;

/// Checks a memref operand: one of the element types, the shape, no offset, and a dense last axis.
LogicalResult verifyTensor(Operation *op, StringRef name, Value tensor, ArrayRef<int64_t> shape,
                           ArrayRef<Type> elements);

} // namespace mlac::mla

#endif
