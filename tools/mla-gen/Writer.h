// The text that the functions of mla-gen share.

#ifndef MLA_TOOLS_MLA_GEN_WRITER_H
#define MLA_TOOLS_MLA_GEN_WRITER_H

#include "Options.h"

#include "mlir/IR/MLIRContext.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlac::gen {

/// Builds the text of one function.
class Writer {
public:
  Writer(const Options &options, mlir::MLIRContext &context);

  mlir::MLIRContext &getContext() const { return context; }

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
  bool has(llvm::StringRef name) const { return types.contains(name); }

  template <typename... Values>
  void line(const char *format, Values &&...values) {
    body += "  " + llvm::formatv(format, std::forward<Values>(values)...).str() + "\n";
  }

  /// Prints the first cause that it is given.
  void fail(const llvm::Twine &cause);

  /// Nothing, after a message, if it has failed or `--types` names what it may not.
  std::optional<std::string> finish() const;

private:
  const Options &options;
  mlir::MLIRContext &context;
  bool failed = false;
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
