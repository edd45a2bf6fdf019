#include "Exchange.h"

#include <cstring>

using namespace mlac::python;
using nb::dlpack::dltensor;

/// DLPackExchangeAPI. Each function returns 0 on success.
struct Exchange::Table {
  using Report = void (*)(void *context, const char *kind, const char *message);
  uint32_t major, minor;
  const Table *older;
  int (*allocate)(dltensor *prototype, OwnedTensor **result, void *context, Report report);
  int (*fromPython)(void *object, OwnedTensor **result);
  int (*toPython)(OwnedTensor *tensor, void **result);
  int (*view)(void *object, dltensor *result);
  int (*currentStream)(int32_t deviceType, int32_t deviceId, void **stream);
};

void mlac::python::refuse(const char *tensor, const std::string &expected,
                          const std::string &found) {
  throw ArgumentError(std::string("tensor '") + tensor + "': expected " + expected + ", found " +
                      found);
}

[[noreturn]] static void refuseWorkspace(size_t bytes, const char *cause) {
  PyErr_Format(PyExc_MemoryError, "no workspace of %zu bytes: %s", bytes, cause);
  throw nb::python_error();
}

/// Passes on an exception such as KeyboardInterrupt, which says nothing about a tensor.
static void throwUnlessFailure() {
  if (!PyErr_ExceptionMatches(PyExc_Exception))
    throw nb::python_error();
}

Exchange::Exchange(nb::handle tensorClass) : tensorClass(nb::borrow(tensorClass)) {
  nb::object capsule = nb::getattr(tensorClass, "__dlpack_c_exchange_api__", nb::none());
  table = static_cast<const Table *>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  PyErr_Clear();
  while (table && table->major != 1)
    table = table->older;
  if (table && table->view)
    return;
  table = nullptr;
  helpers = nb::module_::import_("mlac._exchange");
}

bool Exchange::describe(nb::handle tensor, View &view) const {
  if (table)
    return table->view(tensor.ptr(), &view) == 0;
  nb::object function = helpers.attr("describe");
  view.description = nb::steal(PyObject_CallFunctionObjArgs(function.ptr(), tensor.ptr(), nullptr));
  if (!view.description)
    return false;
  auto *fields = reinterpret_cast<int64_t *>(PyBytes_AsString(view.description.ptr()));
  view.data = reinterpret_cast<void *>(*fields++);
  view.device.device_type = *fields++;
  view.device.device_id = *fields++;
  view.dtype.code = *fields++;
  view.dtype.bits = *fields++;
  view.dtype.lanes = *fields++;
  view.ndim = *fields++;
  view.shape = fields;
  view.strides = fields + view.ndim;
  view.byte_offset = 0;
  return true;
}

View Exchange::view(const char *name, nb::handle tensor) const {
  if (!PyObject_TypeCheck(tensor.ptr(), reinterpret_cast<PyTypeObject *>(tensorClass.ptr())))
    refuse(name, "a tensor", nb::inst_name(tensor).c_str());
  View view;
  if (describe(tensor, view))
    return view;
  throwUnlessFailure();
  std::string cause = nb::str(nb::python_error().value()).c_str();
  refuse(name, "strided memory on a device", "that " + cause.substr(0, cause.find('\n')));
}

bool Exchange::tryView(nb::handle tensor, View &view) const {
  if (describe(tensor, view))
    return true;
  throwUnlessFailure();
  PyErr_Clear();
  return false;
}

Buffer Exchange::allocate(Place place, size_t bytes) const {
  if (!table)
    return allocateInPython(place, bytes);
  auto size = static_cast<int64_t>(bytes);
  dltensor prototype = {.device = place, .ndim = 1, .dtype = nb::dtype<uint8_t>(), .shape = &size};
  std::string cause;
  auto report = [](void *context, const char *kind, const char *message) {
    // PyTorch appends its C++ stack.
    *static_cast<std::string *>(context) = std::string(message, std::strcspn(message, "\n"));
  };
  OwnedTensor *tensor = nullptr;
  if (table->allocate(&prototype, &tensor, &cause, report) == 0)
    return Buffer(tensor);
  refuseWorkspace(bytes, cause.c_str());
}

Buffer Exchange::allocateInPython(Place place, size_t bytes) const {
  nb::object tensor;
  try {
    tensor = helpers.attr("allocate")(place.device_type, place.device_id, bytes);
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_RuntimeError))
      throw;
    refuseWorkspace(bytes, nb::str(error.value()).c_str());
  }
  dltensor memory = {.data = view("workspace", tensor).data, .device = place, .dtype = {}};
  auto release = [](OwnedTensor *owned) {
    Py_DecRef(static_cast<PyObject *>(owned->owner));
    delete owned;
  };
  return Buffer(new OwnedTensor{1, 0, tensor.release().ptr(), release, 0, memory});
}

void *Exchange::currentStream(Place place) const {
  if (!table)
    return reinterpret_cast<void *>(
        nb::cast<uintptr_t>(helpers.attr("current_stream")(place.device_id)));
  void *stream = nullptr;
  if (table->currentStream(place.device_type, place.device_id, &stream) != 0)
    throw nb::python_error();
  return stream;
}
