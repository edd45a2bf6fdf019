//===- Call.cpp - One call of a kernel, on the host and a device ----------===//

#include "Call.h"

using namespace mla;
using namespace mla::run;

Call::Call(MlaDevice *device, const MlaObject *object, const MlaKernel *kernel, Inputs &inputs,
           const Options &options)
    : device(device), kernel(kernel), inputs(inputs), options(options) {
  for (uint32_t i = 0; i < mlaObjectParameterCount(object); ++i) {
    const MlaParameter &parameter = parameters.emplace_back(*mlaObjectParameter(object, i));
    tensors.push_back(parameter.direction == MLA_OUT ? MlaTensor{} : inputs.take(parameter));
  }
  MlaArguments arguments = argumentsFor(tensors);
  check(mlaKernelInferOutputs(kernel, &arguments));
  check(mlaKernelWorkspaceSize(kernel, &arguments, &workspaceBytes));
  check(mlaKernelCheckContents(kernel, &arguments));
}

MlaArguments Call::argumentsFor(std::vector<MlaTensor> &placed) const {
  return {placed.data(), static_cast<uint32_t>(placed.size()), options.splits,
          options.batchInvariant};
}

DeviceMemory::~DeviceMemory() {
  for (void *allocation : allocations)
    mlaDeviceFree(device, allocation);
}

void *DeviceMemory::allocate(size_t bytes) {
  void *allocation = nullptr;
  check(mlaDeviceAllocate(device, bytes, &allocation));
  return allocations.emplace_back(allocation);
}

void *DeviceMemory::allocatePoisoned(size_t bytes) {
  void *allocation = allocate(bytes);
  check(mlaDeviceFill(device, allocation, 0xFF, bytes));
  return allocation;
}

static void *placeTensor(const Call &call, const MlaParameter &parameter, const MlaTensor &host,
                         DeviceMemory &memory) {
  if (parameter.byValue)
    return host.data;
  size_t bytes = byteCount(host);
  if (parameter.direction == MLA_OUT)
    return memory.allocatePoisoned(bytes);
  bool sharesHostMemory = mlaDeviceKind(call.device) == MLA_DEVICE_SIM;
  bool aligned = reinterpret_cast<uintptr_t>(host.data) % parameter.alignment == 0;
  if (sharesHostMemory && aligned && parameter.direction == MLA_IN)
    return host.data;
  void *copy = memory.allocate(bytes);
  if (sharesHostMemory)
    call.inputs.copyOut(host, copy);
  else
    check(mlaDeviceUpload(call.device, copy, host.data, bytes));
  return copy;
}

std::vector<MlaTensor> mla::run::place(const Call &call, DeviceMemory &memory) {
  std::vector<MlaTensor> placed = call.tensors;
  for (size_t i = 0; i < placed.size(); ++i)
    placed[i].data = placeTensor(call, call.parameters[i], call.tensors[i], memory);
  return placed;
}

/// A tensor that is updated in place goes back spelled as it came, unless it was narrowed.
static safetensors::Tensor describeResult(const Call &call, const MlaParameter &parameter,
                                          const MlaTensor &tensor) {
  if (parameter.direction == MLA_OUT)
    return {dtypeOf(tensor.type), {tensor.shape, tensor.shape + tensor.rank}, {}};
  const safetensors::Tensor &stored = call.inputs.stored(parameter);
  bool isIndex = tensor.type == MLA_I32 || tensor.type == MLA_I64;
  return {isIndex ? dtypeOf(tensor.type) : stored.dtype, stored.shape, {}};
}

Results mla::run::execute(const Call &call) {
  DeviceMemory memory(call.device);
  std::vector<MlaTensor> placed = place(call, memory);
  MlaArguments arguments = call.argumentsFor(placed);
  void *workspace = memory.allocatePoisoned(call.workspaceBytes);
  check(mlaKernelLaunch(call.kernel, &arguments, workspace, call.workspaceBytes, nullptr));
  check(mlaDeviceSynchronize(call.device, nullptr));

  Results results;
  for (size_t i = 0; i < placed.size(); ++i) {
    const MlaParameter &parameter = call.parameters[i];
    if (parameter.direction == MLA_IN)
      continue;
    std::vector<std::byte> &data = results.storage.emplace_back(byteCount(placed[i]));
    check(mlaDeviceDownload(call.device, data.data(), placed[i].data, data.size()));
    safetensors::Tensor &result = results.tensors[parameter.name];
    result = describeResult(call, parameter, placed[i]);
    result.data = data;
  }
  return results;
}
