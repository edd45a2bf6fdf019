//===- Exchange.h - A framework's tensors, through DLPack -------*- C++ -*-===//
//
// Since DLPack 1.2 a tensor class carries a table of C functions that describe a tensor, allocate
// one and name the current stream, all without running Python. So this module is not built against
// any version of PyTorch. For a class without the table, mlac/_exchange.py does the same.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_PYTHON_EXCHANGE_H
#define MLA_PYTHON_EXCHANGE_H

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace mlac::python {
namespace nb = nanobind;
using Place = nb::dlpack::device;

struct View : nb::dlpack::dltensor {
  /// Holds the shape and the strides, unless the tensor does.
  nb::object description;
};

/// Becomes mlac.ArgumentError.
struct ArgumentError : std::runtime_error {
  using runtime_error::runtime_error;
};

[[noreturn]] void refuse(const char *tensor, const std::string &expected, const std::string &found);

/// DLManagedTensorVersioned.
struct OwnedTensor {
  uint32_t major, minor;
  void *owner;
  void (*release)(OwnedTensor *);
  uint64_t flags;
  nb::dlpack::dltensor view;
};

struct Release {
  void operator()(OwnedTensor *tensor) const { tensor->release(tensor); }
};

using Buffer = std::unique_ptr<OwnedTensor, Release>;

class Exchange {
public:
  explicit Exchange(nb::handle tensorClass);

  /// Valid for as long as the tensor keeps its shape.
  View view(const char *name, nb::handle tensor) const;
  /// For an instance of the tensor class. False if it has no view.
  bool tryView(nb::handle tensor, View &view) const;
  /// From the framework's allocator, which orders reuse by the current stream.
  Buffer allocate(Place place, size_t bytes) const;
  void *currentStream(Place place) const;

private:
  struct Table;

  /// False, with Python's error set, if the tensor has no view.
  bool describe(nb::handle tensor, View &view) const;
  Buffer allocateInPython(Place place, size_t bytes) const;

  nb::object tensorClass;
  /// Null if the class has none.
  const Table *table;
  /// mlac._exchange, if there is no table.
  nb::object helpers;
};
} // namespace mlac::python

#endif // MLA_PYTHON_EXCHANGE_H
