#include "Kernel.h"

#include "mla/Runtime/SimulatorDevice.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <utility>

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

Handle<MlaObject> read(const nb::bytes &image, const char *entry) {
  Handle<MlaObject> object = own(mlaObjectDestroy, mlaObjectCreateForEntry, image.data(),
                                 image.size(), *entry ? entry : nullptr);
  if (!*entry && mlaObjectEntryAt(object.get(), 1))
    throw ArgumentError(std::string("entry: expected a name such as '") +
                        mlaObjectEntry(object.get()) + "', since the object has several");
  return object;
}

/// The simulator may be busy with another thread's call.
Handle<MlaKernel> load(MlaDevice *device, const MlaObject *object) {
  nb::gil_scoped_release unlocked;
  return own(mlaKernelUnload, mlaKernelLoad, device, object);
}

bool isMainThread() {
  nb::object main = nb::module_::import_("threading").attr("main_thread")();
  return nb::cast<unsigned long>(main.attr("ident")) == PyThread_get_thread_ident();
}

/// Runs `work` on a thread of its own, so that this one can run the signal handlers, which may do
/// anything. If one raises, `stop` tells the work to end.
void runBesideSignalHandlers(const std::function<void()> &work, std::atomic<bool> &stop) {
  std::future<void> done = std::async(std::launch::async, work);
  auto isDone = [&] {
    nb::gil_scoped_release unlocked;
    return done.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready;
  };
  while (!isDone())
    if (PyErr_CheckSignals() != 0) {
      stop = true;
      done.wait();
      throw nb::python_error();
    }
  done.get();
}
} // namespace

Device::Device(MlaDeviceKind kind, int ordinal, nb::handle tensorClass)
    : exchange(tensorClass), handle(own(mlaDeviceClose, mlaDeviceOpen, kind, ordinal)),
      place{kind == MLA_DEVICE_SIM   ? nb::device::cpu::value
            : kind == MLA_DEVICE_HIP ? nb::device::rocm::value
                                     : nb::device::cuda::value,
            ordinal} {}

Kernel::Kernel(const Device &device, const nb::bytes &image, const char *entry)
    : device(device), object(read(image, entry)), kernel(load(device.handle.get(), object.get())) {
  for (uint32_t i = 0; const MlaParameter *parameter = mlaObjectParameter(object.get(), i); ++i)
    names.push_back(nb::steal<nb::str>(PyUnicode_InternFromString(parameter->name)));
}

size_t Kernel::launch(const nb::dict &given, uint32_t splits, bool batchInvariant) const {
  TensorList tensors;
  std::array<Scalar, std::tuple_size_v<TensorList>> scalars;
  gather(given, tensors.data(), scalars.data());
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
  if (mlaDeviceKind(device.handle.get()) == MLA_DEVICE_SIM)
    return simulate(arguments, workspace, bytes);
  MlaStream stream = device.exchange.currentStream(device.place);
  check(mlaKernelLaunch(kernel.get(), &arguments, workspace, bytes, stream));
}

void Kernel::simulate(const MlaArguments &arguments, void *workspace, size_t bytes) const {
  std::atomic<bool> stop = false;
  std::unique_ptr<char, void (*)(void *)> errata(nullptr, std::free);
  auto work = [&] {
    check(mlaKernelCheckContents(kernel.get(), &arguments));
    MlaSimulation simulation = {
        [](void *flag) -> int { return *static_cast<std::atomic<bool> *>(flag); }, &stop, nullptr};
    MlaStatus status = mlaKernelSimulate(kernel.get(), &arguments, workspace, bytes, &simulation);
    errata.reset(simulation.errata);
    check(status);
  };
  if (isMainThread()) {
    runBesideSignalHandlers(work, stop);
  } else {
    nb::gil_scoped_release unlocked;
    work();
  }
  if (errata)
    warnOfErrata(errata.get());
}

void Kernel::warnOfErrata(std::string_view errata) const {
  if (errata.empty() || std::exchange(hasWarned, true))
    return;
  std::string first(errata.substr(0, errata.find('\n')));
  if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1,
                       "%s may run this code object wrongly, so compile it again: %s",
                       mlaObjectTarget(object.get()), first.c_str()) != 0)
    throw nb::python_error();
}

void Kernel::gather(const nb::dict &given, MlaTensor *tensors, Scalar *scalars) const {
  for (uint32_t i = 0; i < names.size(); ++i) {
    const MlaParameter &parameter = *mlaObjectParameter(object.get(), i);
    nb::handle tensor = PyDict_GetItem(given.ptr(), names[i].ptr());
    if (!tensor || tensor.is_none())
      refuse(parameter.name, parameter.byValue ? "a number" : "a tensor", "None");
    if (parameter.byValue && !scalars)
      throw std::logic_error("a launch with a scalar argument cannot be recorded");
    tensors[i] = parameter.byValue
                     ? adaptScalar(tensor, parameter, scalars[i])
                     : adapt(device.exchange.view(parameter.name, tensor), parameter, device.place);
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
