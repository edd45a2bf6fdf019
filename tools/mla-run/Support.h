//===- Support.h - The runtime's statuses and handles in C++ ----*- C++ -*-===//

#ifndef MLA_TOOLS_RUN_SUPPORT_H
#define MLA_TOOLS_RUN_SUPPORT_H

#include "mla/Runtime/Runtime.h"

#include <memory>
#include <sstream>
#include <stdexcept>

namespace mla::run {

/// Ends the run with a message made of `parts`.
template <typename... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

inline void check(MlaStatus status) {
  if (status != MLA_OK)
    refuse(mlaLastError());
}

template <auto Destroy>
struct Deleter {
  void operator()(auto *handle) const { Destroy(handle); }
};

using Object = std::unique_ptr<MlaObject, Deleter<mlaObjectDestroy>>;
using Device = std::unique_ptr<MlaDevice, Deleter<mlaDeviceClose>>;
using Kernel = std::unique_ptr<MlaKernel, Deleter<mlaKernelUnload>>;

/// The size of a dense tensor.
inline size_t byteCount(const MlaTensor &tensor) {
  size_t bytes = mlaTypeBytes(tensor.type);
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    bytes *= tensor.shape[axis];
  return bytes;
}

} // namespace mla::run

#endif // MLA_TOOLS_RUN_SUPPORT_H
