// What differs between the families of targets once the IR is LLVM's.

#ifndef MLA_LIB_TARGET_OBJECT_BACKEND_H
#define MLA_LIB_TARGET_OBJECT_BACKEND_H

#include "mla/Target/Target.h"

#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileUtilities.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlac {

/// What a kernel takes of a compute unit.
struct Resources {
  std::string kernel;
  unsigned registers = 0, spilledBytes = 0;
  /// Whether the assembler made each asynchronous matrix instruction wait for the one before.
  bool serialized = false;
};

/// One way to generate code.
struct Attempt {
  /// LLVM's optimizations, as `opt -passes` takes them.
  StringLiteral pipeline;
  /// Whether an assembler that allocates the registers should rather save some than hide latency.
  bool sparesRegisters = false;
};

struct Backend {
  StringRef triple, features;
  /// What `link` takes from LLVM.
  llvm::CodeGenFileType linkInput;
  /// Readies a module for optimization.
  llvm::Error (*prepare)(llvm::Module &module, StringRef chip);
  /// Any after the first are made in turn for as long as the module spills.
  ArrayRef<Attempt> attempts;
  /// Makes the code object, and measures its kernels.
  llvm::Expected<std::string> (*link)(StringRef input, const Attempt &attempt,
                                      std::vector<Resources> &resources);
  /// Names the kernels in commented assembly that have an innermost loop which copies to shared
  /// memory and also waits for every load. Null if the assembly does not show that.
  std::vector<std::string> (*findDrains)(StringRef assembly) = nullptr;
};

const Backend &getAMDGPUBackend();
const Backend &getNVPTXBackend();

/// A file for a tool to read or write, removed with this object.
class TemporaryFile {
public:
  llvm::Error create(StringRef suffix, StringRef contents = "");
  llvm::Expected<std::string> read() const;
  const char *path() const { return name.c_str(); }

private:
  std::string name;
  llvm::FileRemover remover;
};

} // namespace mlac

#endif
