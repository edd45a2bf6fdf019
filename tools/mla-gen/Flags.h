// The list of Flags.def on the command line.

#ifndef MLA_TOOLS_MLA_GEN_FLAGS_H
#define MLA_TOOLS_MLA_GEN_FLAGS_H

#include "Options.h"

#include "llvm/Support/CommandLine.h"

#include <variant>
#include <vector>

namespace mlac::gen {

using Words = std::vector<std::string>;
using FlagValue = std::variant<bool, int, double, std::string>;

/// What a flag may be set to: one of `choices`, or else a number in `range`, or else anything.
struct Domain {
  struct Range {
    int least, most, step;
  };
  Words choices;
  std::optional<Range> range;
  /// What a value that starts with a digit means, if one may stand beside the choices.
  llvm::StringRef other = "";
};

/// One entry of Flags.def.
struct Flag {
  llvm::StringRef name;
  FlagValue initial;
  /// Empty if every op takes it.
  Words ops;
  Domain domain;
};

llvm::cl::OptionCategory &getFlagCategory();
std::vector<Flag> getFlags();

/// The parsed command line. Nothing, after a message, if a flag is out of range, does not apply to
/// the op or contradicts another.
std::optional<Options> readOptions();

/// A Python module that states the same flags.
std::string writePython(llvm::ArrayRef<Flag> flags);

/// Prints an error, and returns false.
bool refuse(const llvm::Twine &cause);

} // namespace mlac::gen

#endif
