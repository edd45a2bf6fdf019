// The text that the functions of mla-gen share.

#ifndef MLA_TOOLS_MLA_GEN_WRITER_H
#define MLA_TOOLS_MLA_GEN_WRITER_H

#include "Options.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlac::gen {

/// Builds the text of one function.
class Writer {
public:
  /// Declares an argument, and returns its type.
  std::string argument(llvm::StringRef name, const std::string &type, bool named = false);

  template <typename... Values>
  void line(const char *format, Values &&...values) {
    body += "  " + llvm::formatv(format, std::forward<Values>(values)...).str() + "\n";
  }

  /// Declares the pool and its scale, and defines `%cache`. Rows of block scales may have any
  /// padding, unless `exactScales` is set.
  void cache(const Options &options, bool exactScales = false);

  /// Declares the pools `%k` and `%v`, and defines `%k_cache` and `%v_cache`.
  void cachesWithHeads(const Options &options);

  std::string finish(llvm::StringRef name) const;

private:
  llvm::SmallVector<std::string> arguments;
  std::string body;
};

/// A memref whose first `free` axes may have any stride; a size of -1 is dynamic.
std::string memref(llvm::ArrayRef<int> shape, llvm::StringRef element, size_t free = 0);

} // namespace mlac::gen

#endif
