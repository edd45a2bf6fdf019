// mlac._native: the runtime's devices and kernels, on the tensors of a DLPack framework.

#include "Tensors.h"

#include <algorithm>
#include <array>
#include <vector>

using namespace mlac::python;
using namespace nb::literals;

namespace {
/// The object format's limit.
constexpr size_t kMaxTensors = 32;

void check(MlaStatus status) {
  if (status == MLA_INVALID_ARGUMENT)
    throw ArgumentError(mlaLastError());
  if (status != MLA_OK)
    throw std::runtime_error(mlaLastError());
}

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T *)>;

template <typename T, typename Create, typename... Arguments>
Handle<T> own(void (*destroy)(T *), Create create, Arguments... arguments) {
  T *handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, destroy};
}

struct Device {
  Device(MlaDeviceKind kind, int ordinal, nb::handle tensorClass)
      : exchange(tensorClass), handle(own(mlaDeviceClose, mlaDeviceOpen, kind, ordinal)),
        place{kind == MLA_DEVICE_SIM   ? nb::device::cpu::value
              : kind == MLA_DEVICE_HIP ? nb::device::rocm::value
                                       : nb::device::cuda::value,
              ordinal} {}

  Exchange exchange;
  Handle<MlaDevice> handle;
  Place place;
};

class Kernel {
public:
  Kernel(const Device &device, const nb::bytes &image)
      : device(device), object(own(mlaObjectDestroy, mlaObjectCreate, image.data(), image.size())),
        kernel(own(mlaKernelUnload, mlaKernelLoad, device.handle.get(), object.get())) {
    for (uint32_t i = 0; const MlaParameter *parameter = mlaObjectParameter(object.get(), i); ++i)
      names.push_back(nb::steal<nb::str>(PyUnicode_InternFromString(parameter->name)));
  }

  void launch(const nb::dict &given, uint32_t splits, bool batchInvariant) const {
    std::array<MlaTensor, kMaxTensors> tensors;
    gather(given, tensors.data());
    MlaArguments arguments = {tensors.data(), static_cast<uint32_t>(names.size()), splits,
                              batchInvariant};

    size_t bytes = 0;
    check(mlaKernelWorkspaceSize(kernel.get(), &arguments, &bytes));
    checkApart(object.get(), {tensors.data(), names.size()});
    size_t room = bytes + MLA_WORKSPACE_ALIGNMENT;
    Buffer buffer = bytes ? device.exchange.allocate(device.place, room) : nullptr;
    void *workspace = bytes ? buffer->view.data : nullptr;
    std::align(MLA_WORKSPACE_ALIGNMENT, bytes, workspace, room);

    if (mlaDeviceKind(device.handle.get()) != MLA_DEVICE_SIM) {
      MlaStream stream = device.exchange.currentStream(device.place);
      return check(mlaKernelLaunch(kernel.get(), &arguments, workspace, bytes, stream));
    }
    nb::gil_scoped_release unlocked;
    check(mlaKernelCheckContents(kernel.get(), &arguments));
    check(mlaKernelLaunch(kernel.get(), &arguments, workspace, bytes, nullptr));
  }

private:
  void gather(const nb::dict &given, MlaTensor *tensors) const {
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

  void refuseUnused(const nb::dict &given) const {
    for (auto [name, tensor] : given)
      if (!tensor.is_none() &&
          std::ranges::none_of(names, [&](const nb::str &known) { return known.equal(name); }))
        refuse(nb::str(name).c_str(), "None with these other arguments", "a tensor");
  }

  const Device &device;
  Handle<MlaObject> object;
  Handle<MlaKernel> kernel;
  std::vector<nb::str> names;
};
} // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, module) {
  // Kernels stay loaded until the process ends.
  nb::set_leak_warnings(false);
  nb::exception<ArgumentError> argumentError(module, "ArgumentError", PyExc_ValueError);

  nb::enum_<MlaDeviceKind>(module, "DeviceKind")
      .value("SIM", MLA_DEVICE_SIM)
      .value("HIP", MLA_DEVICE_HIP)
      .value("CUDA", MLA_DEVICE_CUDA);

  nb::class_<Device>(module, "Device")
      .def(nb::init<MlaDeviceKind, int, nb::handle>(), "kind"_a, "ordinal"_a, "tensor_class"_a)
      .def_prop_ro("name", [](const Device &self) { return mlaDeviceName(self.handle.get()); })
      .def_prop_ro("target", [](const Device &self) { return mlaDeviceTarget(self.handle.get()); });

  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const Device &, const nb::bytes &>(), "device"_a, "image"_a,
           nb::keep_alive<1, 2>())
      .def("launch", &Kernel::launch, "tensors"_a, "splits"_a = 0, "batch_invariant"_a = false);
}
