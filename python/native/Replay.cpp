#include "Replay.h"

#include <algorithm>

using namespace mlac::python;

namespace {
/// A kernel's results, and its scratch.
constexpr size_t kMostAllocations = 4;
/// Beyond that many, all are forgotten.
constexpr size_t kMostSignatures = 1024;

template <typename T>
void append(std::string &signature, const T *items, size_t count) {
  signature.append(reinterpret_cast<const char *>(items), count * sizeof(T));
}

template <typename T>
void append(std::string &signature, char tag, T item) {
  signature.push_back(tag);
  append(signature, &item, 1);
}

char *addressOf(const View &view) { return static_cast<char *>(view.data) + view.byte_offset; }
} // namespace

//===----------------------------------------------------------------------===//
// Recording
//===----------------------------------------------------------------------===//

Recording::Recording(nb::handle recipe)
    : owner(recipe.attr("launch").attr("kernel")), allocate(recipe.attr("allocate")),
      results(recipe.attr("results")), values(recipe.attr("values")),
      allocations(nb::cast<nb::tuple>(recipe.attr("allocations"))),
      kernel(nb::cast<const Kernel &>(owner)), tensors(kernel.getNames().size()),
      splits(nb::cast<uint32_t>(recipe.attr("launch").attr("splits"))),
      batchInvariant(nb::cast<bool>(recipe.attr("launch").attr("batch_invariant"))),
      hasScratch(nb::cast<bool>(recipe.attr("has_scratch"))),
      workspaceBytes(nb::cast<size_t>(recipe.attr("launch").attr("workspace_bytes"))) {
  if (allocations.size() > kMostAllocations)
    throw std::length_error("a recipe has too many allocations");
  kernel.gather(nb::cast<nb::dict>(recipe.attr("launch").attr("tensors")), tensors.data());
  auto named = nb::cast<nb::dict>(recipe.attr("sources"));
  for (size_t i = 0; i < tensors.size(); ++i)
    if (nb::handle source = PyDict_GetItem(named.ptr(), kernel.getNames()[i].ptr()))
      sources.push_back({i, nb::cast<size_t>(source[0]), nb::cast<ptrdiff_t>(source[1])});
}

std::optional<nb::object> Recording::repeat(Operands &operands) const {
  const Device &device = kernel.getDevice();
  std::array<nb::object, kMostAllocations> fresh;
  for (size_t i = 0; i < allocations.size(); ++i) {
    fresh[i] = nb::steal(PyObject_Call(allocate.ptr(), allocations[i].ptr(), nullptr));
    if (!fresh[i])
      throw nb::python_error();
    View view = device.exchange.view("result", fresh[i]);
    if (!isAt(view, device.place)) // The current device has changed.
      return std::nullopt;
    operands.add(fresh[i], addressOf(view));
  }
  char *scratch = nullptr;
  if (hasScratch) {
    char *&last = operands.addresses[operands.count - 1];
    scratch = last = alignWorkspace(last);
  }

  TensorList moved;
  std::ranges::copy(tensors, moved.begin());
  for (const Source &source : sources)
    moved[source.tensor].data = operands.addresses[source.operand] + source.offset;
  try {
    kernel.enqueue({moved.data(), static_cast<uint32_t>(tensors.size()), splits, batchInvariant},
                   scratch, workspaceBytes);
  } catch (const ArgumentError &) {
    return std::nullopt; // The function says it again, in its own names.
  }
  return makeResult(operands);
}

nb::object Recording::makeResult(const Operands &operands) const {
  if (results.is_none())
    return results;
  Py_ssize_t count = PyTuple_Size(results.ptr());
  nb::object result = nb::steal(PyTuple_New(count));
  if (!result)
    throw nb::python_error();
  for (Py_ssize_t i = 0; i < count; ++i) {
    nb::handle index = PyTuple_GetItem(results.ptr(), i);
    PyObject *item = index.is_none() ? Py_None : operands.objects[nb::cast<size_t>(index)];
    PyTuple_SetItem(result.ptr(), i, Py_NewRef(item));
  }
  return result;
}

//===----------------------------------------------------------------------===//
// Replays
//===----------------------------------------------------------------------===//

Replays::Replays(nb::handle tensorClass, nb::handle parameterClass)
    : exchange(tensorClass), tensorClass(nb::borrow(tensorClass)),
      parameterClass(nb::borrow(parameterClass)) {}

bool Replays::signTensor(nb::handle tensor, Operands &operands) {
  View view;
  if (!exchange.tryView(tensor, view))
    return false;
  // Of two arguments at one address, a recipe may have named either.
  char **known = operands.addresses.data();
  ptrdiff_t twin = std::find(known, known + operands.count, addressOf(view)) - known;
  append(signature, 't', static_cast<uint8_t>(twin));
  append(signature, &view.device, 1);
  append(signature, &view.dtype, 1);
  append(signature, &view.ndim, 1);
  append(signature, view.shape, view.ndim);
  append(signature, view.strides, view.ndim);
  operands.add(tensor, addressOf(view));
  return true;
}

bool Replays::signArgument(nb::handle argument, Operands &operands) {
  PyObject *object = argument.ptr();
  if (argument.type().is(tensorClass) || argument.type().is(parameterClass))
    return signTensor(argument, operands);
  operands.add(argument, nullptr);
  int overflow = 0;
  if (PyFloat_CheckExact(object))
    append(signature, 'f', PyFloat_AsDouble(object));
  else if (PyLong_CheckExact(object))
    append(signature, 'i', PyLong_AsLongLongAndOverflow(object, &overflow));
  else
    append(signature, 'o', reinterpret_cast<uintptr_t>(object));
  return overflow == 0;
}

bool Replays::sign(const nb::tuple &positional, const nb::dict &keywords, Operands &operands) {
  if (positional.size() + keywords.size() + kMostAllocations > Operands::kMost)
    return false;
  signature.clear();
  for (nb::handle argument : positional)
    if (!signArgument(argument, operands))
      return false;
  for (auto [name, argument] : keywords) {
    append(signature, 'k', reinterpret_cast<uintptr_t>(name.ptr()));
    if (!signArgument(argument, operands))
      return false;
  }
  return true;
}

Replays::Entry &Replays::findEntry() {
  if (entries.size() >= kMostSignatures && !entries.contains(signature))
    entries.clear();
  return entries[signature];
}

nb::object Replays::replay(const nb::tuple &positional, const nb::dict &keywords) {
  Operands operands;
  if (!sign(positional, keywords, operands))
    return nb::int_(0);
  Entry &entry = findEntry();
  std::shared_ptr<const Recording> recording = entry.recording;
  if (!recording)
    return nb::int_(++entry.misses);
  std::optional<nb::object> result = recording->repeat(operands);
  return result ? *result : nb::int_(0);
}

void Replays::keep(const nb::tuple &positional, const nb::dict &keywords, nb::handle recipe) {
  auto recording = std::make_shared<const Recording>(recipe);
  Operands operands;
  if (sign(positional, keywords, operands))
    findEntry().recording = std::move(recording);
}
