//===- Tensor.h - Matches a tensor with its parameter -------------*- C -*-===//

#ifndef MLA_LIB_RUNTIME_TENSOR_H
#define MLA_LIB_RUNTIME_TENSOR_H

#include "Error.h"

/// How a kernel may address a tensor.
typedef struct Layout {
  /// The caller's strides, but dense wherever they cannot matter: frameworks
  /// leave arbitrary values on axes of size 1 and in empty tensors.
  int64_t strides[MLA_MAX_RANK];
  /// From the first element to the end of the last.
  int64_t extentBytes;
} Layout;

/// Checks the type, the rank, the fixed sizes and the strides.
MlaStatus mlaTensorMatch(const MlaParameter *parameter, const MlaTensor *tensor, Layout *layout);

/// Of a scalar argument that has been matched: an integer's value, 0 or 1, or a float's bits.
int64_t mlaScalarValue(const MlaTensor *scalar);

MlaStatus mlaTensorCheckAddress(const MlaParameter *parameter, const MlaTensor *tensor,
                                const Layout *layout);

/// For example "[4, 16]".
Phrase mlaDescribeList(const int64_t *items, uint32_t count);

#endif // MLA_LIB_RUNTIME_TENSOR_H
