//===- Replay.h - Repeating a call without its Python -----------*- C++ -*-===//
//
// A call's signature is all that its arguments say, apart from the tensors' addresses and contents.
// Calls with one signature allocate and launch alike. mlac/_replay.py finds out how from one of
// them, and this repeats it for the others.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_PYTHON_REPLAY_H
#define MLA_PYTHON_REPLAY_H

#include "Kernel.h"

#include <optional>
#include <unordered_map>

namespace mlac::python {
/// A call's operands are its arguments, then the tensors that it allocates.
struct Operands {
  static constexpr size_t kMost = 48;

  /// `address` is null for what is no tensor.
  void add(nb::handle object, char *address) {
    objects[count] = object.ptr();
    addresses[count++] = address;
  }

  size_t count = 0;
  std::array<PyObject *, kMost> objects;
  std::array<char *, kMost> addresses;
};

/// One launch, in terms of operands. Made from an mlac._replay.Recipe, which describes the fields.
class Recording {
public:
  explicit Recording(nb::handle recipe);

  /// The call's result, or nothing if it has not run.
  std::optional<nb::object> repeat(Operands &operands) const;

private:
  struct Source {
    size_t tensor, operand;
    ptrdiff_t offset;
  };

  nb::object makeResult(const Operands &operands) const;

  nb::object owner, allocate, results, values;
  nb::tuple allocations;
  const Kernel &kernel;
  std::vector<MlaTensor> tensors;
  std::vector<Source> sources;
  uint32_t splits;
  bool batchInvariant, hasScratch;
  size_t workspaceBytes;
};

/// The recordings of one function.
class Replays {
public:
  /// An instance of any other class counts by its identity, unless it is a number.
  Replays(nb::handle tensorClass, nb::handle parameterClass);

  /// The call's result. If nothing has run, an int: how often this signature has found no
  /// recording, or 0 if one would not help.
  nb::object replay(const nb::tuple &positional, const nb::dict &keywords);
  void keep(const nb::tuple &positional, const nb::dict &keywords, nb::handle recipe);

private:
  struct Entry {
    size_t misses = 0;
    /// Shared, since another thread may forget a recording that is being repeated.
    std::shared_ptr<const Recording> recording;
  };

  /// That of `signature`, new if need be.
  Entry &findEntry();
  /// Fills `signature` and `operands`. False if the call has no signature.
  bool sign(const nb::tuple &positional, const nb::dict &keywords, Operands &operands);
  bool signArgument(nb::handle argument, Operands &operands);
  bool signTensor(nb::handle tensor, Operands &operands);

  Exchange exchange;
  nb::object tensorClass, parameterClass;
  /// A member only to keep its memory. Describing a tensor may let another thread run.
  static inline thread_local std::string signature;
  std::unordered_map<std::string, Entry> entries;
};
} // namespace mlac::python

#endif // MLA_PYTHON_REPLAY_H
