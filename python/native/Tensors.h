//===- Tensors.h - From DLPack's tensors to the runtime's -------*- C++ -*-===//

#ifndef MLA_PYTHON_TENSORS_H
#define MLA_PYTHON_TENSORS_H

#include "Exchange.h"
#include "mla/Runtime/Runtime.h"

namespace mlac::python {
/// Checks the device and the type, and drops surplus axes of size 1. The runtime checks the rest.
MlaTensor adapt(const View &view, const MlaParameter &parameter, Place place);
} // namespace mlac::python

#endif // MLA_PYTHON_TENSORS_H
