// All that the rest of the interpreter asks about attention, besides the semantics of its ops.

#ifndef MLA_LIB_INTERPRETER_MLA_ATTENTION_H
#define MLA_LIB_INTERPRETER_MLA_ATTENTION_H

#include "mla/Interpreter/Inputs.h"

#include "Random.h"

namespace mlac::eval {

/// What an `mla` op does with one of its tensors.
struct Role {
  enum Kind { Read, Written, WrittenAndSized };

  Value tensor;
  StringRef name;
  Kind kind = Read;
};

/// Empty for an op that has no tensors with a standard name.
SmallVector<Role> rolesIn(Operation *op);

/// If `entry` has a cache and a list of requests, makes every tensor that has a standard name.
FailureOr<Arrays> makeAttentionInputs(const Entry &entry, const Recipe &recipe, Random &random);

} // namespace mlac::eval

#endif
