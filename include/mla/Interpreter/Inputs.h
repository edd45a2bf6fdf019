// Where an entry point's tensors come from: a file, or a seed.

#ifndef MLA_INTERPRETER_INPUTS_H
#define MLA_INTERPRETER_INPUTS_H

#include "mla/Interpreter/Interpreter.h"

namespace mlac::eval {

/// The tensors of a safetensors file that `entry` has arguments for, in those arguments' types.
/// With `takesAll`, any other tensor is an error.
FailureOr<Arrays> loadArrays(const std::string &path, const Entry &entry, bool takesAll = false);
/// Leaves whatever was at `path` as it was if it fails.
LogicalResult saveArrays(Location loc, const std::string &path, const Arrays &arrays);

struct Recipe {
  uint64_t seed = 0;
  /// The cached tokens and the query tokens of each request. No `qLengths` means one each.
  std::vector<int64_t> lengths, qLengths;
  /// The query tokens that come after those of the last request.
  int64_t padding = 0;
  /// For arguments by name, what to fill them with: `zero`, `iota`, integers `LOW..HIGH`, or the
  /// bytes of random `e8m0`, `fp8`, `bf16`, `f16` or `f32`.
  std::map<std::string, std::string, std::less<>> fills;
  /// Tensors to take as they are.
  Arrays given = {};
};

/// Makes a tensor for each argument that `entry` reads.
FailureOr<Arrays> makeInputs(const Entry &entry, const Recipe &recipe, const Sizes &sizes);

} // namespace mlac::eval

#endif
