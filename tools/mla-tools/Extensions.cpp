// lld's link-time optimization refers to the plugins that LLVM was built with, such as Polly. They
// come in another package, and linking a code object runs no pass, so they are left out.

#include "llvm/Plugins/PassPlugin.h"

#define HANDLE_EXTENSION(Name)                                                                     \
  llvm::PassPluginLibraryInfo get##Name##PluginInfo() {                                            \
    return {LLVM_PLUGIN_API_VERSION, #Name, "", [](llvm::PassBuilder &) {}};                       \
  }
#include "llvm/Support/Extension.def"
