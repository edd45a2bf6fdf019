//===- Call.h - One call of a kernel, on the host and a device --*- C++ -*-===//

#ifndef MLA_TOOLS_RUN_CALL_H
#define MLA_TOOLS_RUN_CALL_H

#include "Inputs.h"
#include "Options.h"

namespace mla::run {

/// A call that has passed every check. Its outputs have shapes but no memory.
struct Call {
  Call(MlaDevice *device, const MlaObject *object, const MlaKernel *kernel, Inputs &inputs,
       const Options &options);

  MlaArguments argumentsFor(std::vector<MlaTensor> &placed) const;

  MlaDevice *device;
  const MlaKernel *kernel;
  const Inputs &inputs;
  const Options &options;
  std::vector<MlaParameter> parameters;
  std::vector<MlaTensor> tensors;
  size_t workspaceBytes = 0;
};

/// Owns allocations on a device.
class DeviceMemory {
public:
  explicit DeviceMemory(MlaDevice *device) : device(device) {}
  DeviceMemory(const DeviceMemory &) = delete;
  DeviceMemory &operator=(const DeviceMemory &) = delete;
  ~DeviceMemory();

  void *allocate(size_t bytes);
  /// Filled with 0xFF, so that whatever a kernel leaves unwritten shows.
  void *allocatePoisoned(size_t bytes);

private:
  MlaDevice *device;
  std::vector<void *> allocations;
};

/// The call's tensors where the device can reach them.
std::vector<MlaTensor> place(const Call &call, DeviceMemory &memory);

struct Results {
  safetensors::Tensors tensors;
  std::list<std::vector<std::byte>> storage;
};

/// Runs the call once and fetches every tensor that it writes.
Results execute(const Call &call);

} // namespace mla::run

#endif // MLA_TOOLS_RUN_CALL_H
