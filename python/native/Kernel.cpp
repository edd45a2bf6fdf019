#include "Kernel.h"

#include <algorithm>

using namespace mlac::python;

namespace {
void check(MlaStatus status) {
  if (status == MLA_INVALID_ARGUMENT)
    throw ArgumentError(mlaLastError());
  if (status != MLA_OK)
    throw std::runtime_error(mlaLastError());
}

template <typename T, typename Create, typename... Arguments>
Handle<T> own(void (*destroy)(T *), Create create, Arguments... arguments) {
  T *handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, destroy};
}
} // namespace

Device::Device(MlaDeviceKind kind, int ordinal, nb::handle tensorClass)
    : exchange(tensorClass), handle(own(mlaDeviceClose, mlaDeviceOpen, kind, ordinal)),
      place{kind == MLA_DEVICE_SIM   ? nb::device::cpu::value
            : kind == MLA_DEVICE_HIP ? nb::device::rocm::value
                                     : nb::device::cuda::value,
            ordinal} {}

Kernel::Kernel(const Device &device, const nb::bytes &image)
    : device(device), object(own(mlaObjectDestroy, mlaObjectCreate, image.data(), image.size())),
      kernel(own(mlaKernelUnload, mlaKernelLoad, device.handle.get(), object.get())) {
  for (uint32_t i = 0; const MlaParameter *parameter = mlaObjectParameter(object.get(), i); ++i)
    names.push_back(nb::steal<nb::str>(PyUnicode_InternFromString(parameter->name)));
}

size_t Kernel::launch(const nb::dict &given, uint32_t splits, bool batchInvariant) const {
  TensorList tensors;
  gather(given, tensors.data());
  MlaArguments arguments = {tensors.data(), static_cast<uint32_t>(names.size()), splits,
                            batchInvariant};
  size_t bytes = 0;
  check(mlaKernelWorkspaceSize(kernel.get(), &arguments, &bytes));
  Buffer buffer =
      bytes ? device.exchange.allocate(device.place, bytes + MLA_WORKSPACE_ALIGNMENT) : nullptr;
  enqueue(arguments, bytes ? alignWorkspace(buffer->view.data) : nullptr, bytes);
  return bytes;
}

void Kernel::enqueue(const MlaArguments &arguments, void *workspace, size_t bytes) const {
  checkApart(object.get(), {arguments.tensors, arguments.tensorCount});
  if (mlaDeviceKind(device.handle.get()) != MLA_DEVICE_SIM) {
    MlaStream stream = device.exchange.currentStream(device.place);
    return check(mlaKernelLaunch(kernel.get(), &arguments, workspace, bytes, stream));
  }
  nb::gil_scoped_release unlocked;
  check(mlaKernelCheckContents(kernel.get(), &arguments));
  check(mlaKernelLaunch(kernel.get(), &arguments, workspace, bytes, nullptr));
}

void Kernel::gather(const nb::dict &given, MlaTensor *tensors) const {
  for (uint32_t i = 0; i < names.size(); ++i) {
    const MlaParameter &parameter = *mlaObjectParameter(object.get(), i);
    nb::handle tensor = PyDict_GetItem(given.ptr(), names[i].ptr());
    if (!tensor || tensor.is_none())
      refuse(parameter.name, "a tensor", "None");
    tensors[i] = adapt(device.exchange.view(parameter.name, tensor), parameter, device.place);
  }
  size_t count = 0;
  for (auto [name, tensor] : given)
    count += !tensor.is_none();
  if (count != names.size())
    refuseUnused(given);
}

void Kernel::refuseUnused(const nb::dict &given) const {
  for (auto [name, tensor] : given)
    if (!tensor.is_none() &&
        std::ranges::none_of(names, [&](const nb::str &known) { return known.equal(name); }))
      refuse(nb::str(name).c_str(), "None with these other arguments", "a tensor");
}

nb::list Kernel::getResultNames() const {
  nb::list results;
  for (uint32_t i = 0; i < names.size(); ++i)
    if (mlaObjectParameter(object.get(), i)->direction == MLA_OUT)
      results.append(names[i]);
  return results;
}
