// The text that the functions of mla-gen share.

#ifndef MLA_TOOLS_MLA_GEN_WRITER_H
#define MLA_TOOLS_MLA_GEN_WRITER_H

#include "Options.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlac::gen {

/// Builds the text of one function.
class Writer {
public:
  explicit Writer(const Options &options);

  /// Declares an argument, and returns its type.
  std::string argument(llvm::StringRef name, const std::string &type, bool named = false);

  /// Declares a tensor that is read element by element. `--types` may give it another element type
  /// than `usual`, and `--strided` frees its last stride.
  std::string elements(llvm::StringRef name, llvm::ArrayRef<int> shape, llvm::StringRef usual,
                       bool named = false);
  /// Each declares a tensor, and returns it as an operand: with its type, if that is not the usual.
  std::string list(llvm::StringRef name);
  std::string scalar(llvm::StringRef name);
  /// The type of an argument that has been declared.
  const std::string &typeOf(llvm::StringRef name) const { return types.at(name); }

  template <typename... Values>
  void line(const char *format, Values &&...values) {
    body += "  " + llvm::formatv(format, std::forward<Values>(values)...).str() + "\n";
  }

  /// Declares the pool and its scale, and defines `%cache`. Rows of block scales may have any
  /// padding, unless `exactScales` is set.
  void cache(bool exactScales = false);

  /// Declares the pools `%k` and `%v`, and defines `%k_cache` and `%v_cache`.
  void cachesWithHeads();

  /// Nothing, after a message, if `--types` names what it may not.
  std::optional<std::string> finish() const;

private:
  const Options &options;
  /// What is left of `--types`.
  llvm::SmallVector<llvm::StringRef> choices;
  llvm::StringMap<std::string> types;
  llvm::SmallVector<std::string> arguments;
  std::string body;
};

/// A memref whose first `free` axes may have any stride; a size of -1 is dynamic.
std::string memref(llvm::ArrayRef<int> shape, llvm::StringRef element, size_t free = 0);

} // namespace mlac::gen

#endif
