#include "Exchange.h"

using namespace mlac::python;

/// DLPackExchangeAPI. Each function returns 0 on success.
struct Exchange::Table {
  using Report = void (*)(void *context, const char *kind, const char *message);
  uint32_t major, minor;
  const Table *older;
  int (*allocate)(View *prototype, OwnedTensor **result, void *context, Report report);
  int (*fromPython)(void *object, OwnedTensor **result);
  int (*toPython)(OwnedTensor *tensor, void **result);
  int (*view)(void *object, View *result);
  int (*currentStream)(int32_t deviceType, int32_t deviceId, void **stream);
};

void mlac::python::refuse(const char *tensor, const std::string &expected,
                          const std::string &found) {
  throw ArgumentError(std::string("tensor '") + tensor + "': expected " + expected + ", found " +
                      found);
}

Exchange::Exchange(nb::handle tensorClass) : tensorClass(nb::borrow(tensorClass)) {
  nb::object capsule = nb::getattr(tensorClass, "__dlpack_c_exchange_api__", nb::none());
  table = static_cast<const Table *>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  PyErr_Clear();
  while (table && table->major != 1)
    table = table->older;
  if (!table || !table->view)
    throw nb::import_error("mlac needs DLPack's C exchange API, as in PyTorch 2.11 and later");
}

View Exchange::view(const char *name, nb::handle tensor) const {
  if (!PyObject_TypeCheck(tensor.ptr(), reinterpret_cast<PyTypeObject *>(tensorClass.ptr())))
    refuse(name, "a tensor", nb::inst_name(tensor).c_str());
  View view;
  if (table->view(tensor.ptr(), &view) == 0)
    return view;
  std::string cause = nb::str(nb::python_error().value()).c_str();
  refuse(name, "strided memory on a device", "that " + cause.substr(0, cause.find('\n')));
}

bool Exchange::tryView(nb::handle tensor, View &view) const {
  if (table->view(tensor.ptr(), &view) == 0)
    return true;
  PyErr_Clear();
  return false;
}

Buffer Exchange::allocate(Place place, size_t bytes) const {
  auto size = static_cast<int64_t>(bytes);
  View prototype = {.device = place, .ndim = 1, .dtype = nb::dtype<uint8_t>(), .shape = &size};
  std::string cause;
  auto report = [](void *context, const char *kind, const char *message) {
    *static_cast<std::string *>(context) = message;
  };
  OwnedTensor *tensor = nullptr;
  if (table->allocate(&prototype, &tensor, &cause, report) == 0)
    return Buffer(tensor);
  PyErr_Format(PyExc_MemoryError, "no workspace of %zu bytes: %s", bytes, cause.c_str());
  throw nb::python_error();
}

void *Exchange::currentStream(Place place) const {
  void *stream = nullptr;
  if (table->currentStream(place.device_type, place.device_id, &stream) != 0)
    throw nb::python_error();
  return stream;
}
