//===- Tensors.h - From DLPack's tensors to the runtime's -------*- C++ -*-===//

#ifndef MLA_PYTHON_TENSORS_H
#define MLA_PYTHON_TENSORS_H

#include "Exchange.h"
#include "mla/Runtime/Runtime.h"

#include <span>
#include <variant>

namespace mlac::python {
bool isAt(const View &view, Place place);

/// Checks the device and the type, and drops surplus axes of size 1. The runtime checks the rest.
MlaTensor adapt(const View &view, const MlaParameter &parameter, Place place);

using Scalar = std::variant<bool, int32_t, int64_t, float, double>;
/// A Python number as a scalar argument, whose value lies in `storage`.
MlaTensor adaptScalar(nb::handle number, const MlaParameter &parameter, Scalar &storage);

/// Refuses a result that lies on another tensor, which a kernel would read while it overwrites it.
/// A strided tensor may have others in its gaps, so only its first element counts.
void checkApart(const MlaObject *object, std::span<const MlaTensor> tensors);
} // namespace mlac::python

#endif // MLA_PYTHON_TENSORS_H
