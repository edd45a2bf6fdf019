// mlac._native: the runtime's devices and kernels, on the tensors of a DLPack framework.

#include "Replay.h"

using namespace mlac::python;
using namespace nb::literals;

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
      .def(nb::init<const Device &, const nb::bytes &, const char *>(), "device"_a, "image"_a,
           "entry"_a = "", nb::keep_alive<1, 2>())
      .def("launch", &Kernel::launch, "tensors"_a, "splits"_a = 0, "batch_invariant"_a = false)
      .def_prop_ro("result_names", &Kernel::getResultNames);

  nb::class_<Replays>(module, "Replays")
      .def(nb::init<nb::handle, nb::handle>())
      .def("replay", &Replays::replay)
      .def("keep", &Replays::keep);

  module.attr("WORKSPACE_ALIGNMENT") = static_cast<int>(MLA_WORKSPACE_ALIGNMENT);
}
