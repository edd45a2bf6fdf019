// sm_90a: PTX from LLVM, and machine code from NVIDIA's ptxas.

#include "Backend.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlac;
using llvm::createStringError;
using llvm::Error;

namespace {
llvm::Expected<std::string> findPtxas() {
  using llvm::sys::Process;
  if (std::optional<std::string> named = Process::GetEnv("MLA_PTXAS"); named && !named->empty())
    return *named;
  if (llvm::ErrorOr<std::string> onPath = llvm::sys::findProgramByName("ptxas"))
    return *onPath;
  std::string inToolkit = Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin/ptxas";
  if (llvm::sys::fs::can_execute(inToolkit))
    return inToolkit;
  return createStringError(
      "a cubin needs NVIDIA's ptxas: put it on PATH, or set MLA_PTXAS or CUDA_HOME");
}

/// Reads the figures out of what `ptxas -v` prints.
void measure(StringRef log, std::vector<Resources> &resources) {
  llvm::Regex entry("Compiling entry function '([^']*)'"), spills("([0-9]+) bytes spill stores"),
      used("Used ([0-9]+) registers");
  for (StringRef line : llvm::split(log, '\n')) {
    SmallVector<StringRef> groups;
    if (entry.match(line, &groups))
      resources.push_back({groups[1].str()});
    else if (!resources.empty() && spills.match(line, &groups))
      llvm::to_integer(groups[1], resources.back().spilledBytes);
    else if (!resources.empty() && used.match(line, &groups))
      llvm::to_integer(groups[1], resources.back().registers);
  }
  for (Resources &kernel : resources)
    kernel.serialized = llvm::any_of(llvm::split(log, '\n'), [&](StringRef line) {
      return line.contains("instructions are serialized") &&
             line.contains("'" + kernel.kernel + "'");
    });
}

llvm::Expected<std::string> assemble(StringRef ptx, std::vector<Resources> &resources) {
  llvm::Expected<std::string> ptxas = findPtxas();
  if (!ptxas)
    return ptxas.takeError();
  TemporaryFile input, output, log;
  if (Error error = llvm::joinErrors(
          llvm::joinErrors(input.create("ptx", ptx), output.create("cubin")), log.create("log")))
    return error;
  std::string problem;
  int status = llvm::sys::ExecuteAndWait(
      *ptxas, {*ptxas, "-arch=sm_90a", "-v", input.path(), "-o", output.path()}, std::nullopt,
      {StringRef(), StringRef(log.path()), StringRef(log.path())}, 0, 0, &problem);
  llvm::Expected<std::string> messages = log.read();
  if (!messages)
    return messages.takeError();
  if (status)
    return createStringError(*ptxas + " failed: " + problem + *messages);
  measure(*messages, resources);
  return output.read();
}
} // namespace

const Backend &mlac::getNVPTXBackend() {
  static const Backend backend = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return Backend{"nvptx64-nvidia-cuda",
                   "sm_90a",
                   "+ptx83",
                   llvm::CodeGenFileType::AssemblyFile,
                   [](llvm::Module &) -> Error { return Error::success(); },
                   "default<O2>",
                   assemble};
  }();
  return backend;
}
