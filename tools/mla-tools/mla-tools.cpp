// The compiler's tools as one binary, so that a wheel holds LLVM once: `mla-tools mla-opt ...`.

#include "../mla-gen/Flags.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/WithColor.h"

namespace cl = llvm::cl;

using Main = int(int argc, char **argv);
// NOLINTNEXTLINE(readability-identifier-naming): the build makes these names from the tools'.
Main mla_eval_main, mla_gen_main, mla_lsp_server_main, mla_opt_main, mla_translate_main;

/// mla-gen's flags register themselves before `main`, and its -o would clash with the others'.
static void removeGeneratorFlags() {
  llvm::SmallVector<cl::Option *> flags;
  for (const auto &entry : cl::getRegisteredOptions())
    if (llvm::is_contained(entry.second->Categories, &mlac::gen::getFlagCategory()))
      flags.push_back(entry.second);
  for (cl::Option *flag : flags)
    flag->removeArgument();
}

int main(int argc, char **argv) {
  Main *tool = llvm::StringSwitch<Main *>(argc > 1 ? argv[1] : "")
                   .Case("mla-eval", mla_eval_main)
                   .Case("mla-gen", mla_gen_main)
                   .Case("mla-lsp-server", mla_lsp_server_main)
                   .Case("mla-opt", mla_opt_main)
                   .Case("mla-translate", mla_translate_main)
                   .Default(nullptr);
  if (!tool) {
    llvm::WithColor::error(llvm::errs(), "mla-tools")
        << "the first argument must be mla-eval, mla-gen, mla-lsp-server, mla-opt or "
           "mla-translate\n";
    return 1;
  }
  if (tool != mla_gen_main)
    removeGeneratorFlags();
  return tool(argc - 1, argv + 1);
}
