//===- Kernel.h - The runtime's handles, on DLPack's tensors ----*- C++ -*-===//

#ifndef MLA_PYTHON_KERNEL_H
#define MLA_PYTHON_KERNEL_H

#include "Tensors.h"

#include <array>
#include <string_view>
#include <vector>

namespace mlac::python {
template <typename T>
using Handle = std::unique_ptr<T, void (*)(T *)>;

/// As many as the object format allows.
using TensorList = std::array<MlaTensor, 32>;

struct Device {
  Device(MlaDeviceKind kind, int ordinal, nb::handle tensorClass);

  Exchange exchange;
  Handle<MlaDevice> handle;
  Place place;
};

class Kernel {
public:
  /// `entry` may be empty if the image has only one.
  Kernel(const Device &device, const nb::bytes &image, const char *entry);

  /// Runs on the tensors and numbers that `given` holds by name. Returns the workspace's size.
  size_t launch(const nb::dict &given, uint32_t splits, bool batchInvariant) const;

  /// Fills one tensor for each of `getNames()`. Scalar arguments need as many `scalars`.
  void gather(const nb::dict &given, MlaTensor *tensors, Scalar *scalars = nullptr) const;
  /// On the current stream. An ArgumentError means that nothing has run.
  void enqueue(const MlaArguments &arguments, void *workspace, size_t bytes) const;

  const Device &getDevice() const { return device; }
  const std::vector<nb::str> &getNames() const { return names; }
  /// Those of the tensors that are written and never read.
  nb::list getResultNames() const;

private:
  void refuseUnused(const nb::dict &given) const;
  void simulate(const MlaArguments &arguments, void *workspace, size_t bytes) const;
  void warnOfErrata(std::string_view errata) const;

  const Device &device;
  Handle<MlaObject> object;
  Handle<MlaKernel> kernel;
  std::vector<nb::str> names;
  mutable bool hasWarned = false;
};

/// The first address from `memory` on at which a workspace may start.
inline char *alignWorkspace(void *memory) {
  return static_cast<char *>(memory) +
         -reinterpret_cast<uintptr_t>(memory) % MLA_WORKSPACE_ALIGNMENT;
}
} // namespace mlac::python

#endif // MLA_PYTHON_KERNEL_H
