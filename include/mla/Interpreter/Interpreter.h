// Runs an entry point of any stage above instruction selection on the CPU. A function here that
// fails has emitted a diagnostic.

#ifndef MLA_INTERPRETER_INTERPRETER_H
#define MLA_INTERPRETER_INTERPRETER_H

#include "mla/Interpreter/Array.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <optional>

namespace mlac::eval {

struct Argument {
  bool isScalar() const { return value.getType().isIntOrFloat(); }
  /// A scalar comes as a tensor of rank 0.
  MemRefType getType() const {
    return isScalar() ? MemRefType::get({}, value.getType()) : cast<MemRefType>(value.getType());
  }

  BlockArgument value;
  std::string name;
  /// From `host.access` if `declared`, else from the ops that use the argument.
  bool read = false, written = false, declared = false;
  /// Whether the program gives it a size along every dynamic axis.
  bool sized = false;
};

struct Entry {
  /// The function called `name` or, if that is empty, the module's only public one. The module's
  /// helper functions are inlined first.
  static FailureOr<Entry> find(ModuleOp module, StringRef name);

  /// Null if there is none.
  const Argument *findArgument(StringRef name) const;

  func::FuncOp function;
  std::vector<Argument> arguments;
};

/// The sizes of dynamic axes that nothing else fixes.
struct Sizes {
  FailureOr<Shape> resolve(const Argument &argument) const;

  std::map<std::string, Shape, std::less<>> shapes;
  /// For arguments that `shapes` lacks.
  std::optional<int64_t> fallback;
};

/// When the data of a copy at the tile level arrives.
enum class Landing { AtWait, AtIssue };

struct Options {
  /// What `host.option` gives.
  int32_t splits = 0, units = 8;
  bool batchInvariant = false;

  Landing landing = Landing::AtWait;
  /// Whether workgroups, and the waves or roles of each, run from the last to the first.
  bool reversed = false;
  Sizes sizes;
  /// `mla.attention` and `mla.decode` compute only the query tokens that are multiples of this.
  int64_t sample = 1;
};

/// Gives the arguments that the entry point writes.
FailureOr<Arrays> run(const Entry &entry, const Arrays &inputs, const Options &options);

} // namespace mlac::eval

#endif
