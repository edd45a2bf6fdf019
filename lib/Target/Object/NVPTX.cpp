// sm_90a: PTX from LLVM, and machine code from NVIDIA's ptxas.

#include "Backend.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/VersionTuple.h"

using namespace mlac;
using llvm::createStringError;
using llvm::Error;

namespace {
/// The first release that takes PTX 8.3.
constexpr llvm::VersionTuple kOldestPtxas(12, 3);

constexpr StringLiteral kUsual = "default<O2>",
                        kSinking =
                            "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,sink)";
/// The short pipelines hoist nothing, so values live less long. The first of them cures most
/// spills. Most that remain are of values which ptxas itself has computed early, to fill a wait.
constexpr Attempt kAttempts[] = {
    {kUsual},
    {"function(early-cse,simplifycfg)"},
    {kSinking},
    {"function(early-cse,reassociate,instcombine<no-verify-fixpoint>,gvn<no-pre>,simplifycfg)"},
    {kSinking, /*sparesRegisters=*/true},
    {kUsual, /*sparesRegisters=*/true}};

/// Empty if the program does not tell.
llvm::Expected<llvm::VersionTuple> readRelease(StringRef ptxas) {
  TemporaryFile log;
  if (Error error = log.create("log"))
    return error;
  llvm::sys::ExecuteAndWait(ptxas, {ptxas, "--version"}, std::nullopt,
                            {StringRef(), StringRef(log.path()), StringRef()});
  llvm::Expected<std::string> text = log.read();
  if (!text)
    return text.takeError();
  llvm::VersionTuple release;
  StringRef number = StringRef(*text).split("release ").second.split(',').first;
  return release.tryParse(number) ? llvm::VersionTuple() : release;
}

/// The one that MLA_PTXAS names, or else the first that is new enough.
llvm::Expected<std::string> findPtxas() {
  using llvm::sys::Process;
  if (std::optional<std::string> named = Process::GetEnv("MLA_PTXAS"); named && !named->empty())
    return *named;
  std::string folders = Process::GetEnv("PATH").value_or("") + ":" +
                        Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin";
  std::string refused;
  for (StringRef folder : llvm::split(folders, ':')) {
    std::string path = (folder + "/ptxas").str();
    if (folder.empty() || !llvm::sys::fs::can_execute(path))
      continue;
    llvm::Expected<llvm::VersionTuple> release = readRelease(path);
    if (!release)
      return release.takeError();
    if (*release >= kOldestPtxas)
      return path;
    refused += "; " + path +
               (release->empty() ? " does not tell its version" : " is " + release->getAsString());
  }
  return createStringError("a cubin needs NVIDIA's ptxas " + kOldestPtxas.getAsString() +
                           " or later: put it on PATH, or set MLA_PTXAS or CUDA_HOME" + refused);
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

llvm::Expected<std::string> assemble(StringRef ptx, const Attempt &attempt,
                                     std::vector<Resources> &resources) {
  llvm::Expected<std::string> ptxas = findPtxas();
  if (!ptxas)
    return ptxas.takeError();
  TemporaryFile input, output, log;
  if (Error error = llvm::joinErrors(
          llvm::joinErrors(input.create("ptx", ptx), output.create("cubin")), log.create("log")))
    return error;
  SmallVector<StringRef> arguments = {*ptxas,       "-arch=sm_90a", "-v",
                                      input.path(), "-o",           output.path()};
  if (attempt.sparesRegisters)
    arguments.push_back("--register-usage-level=3");
  std::string problem;
  int status = llvm::sys::ExecuteAndWait(
      *ptxas, arguments, std::nullopt, {StringRef(), StringRef(log.path()), StringRef(log.path())},
      0, 0, &problem);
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
                   "+ptx83",
                   llvm::CodeGenFileType::AssemblyFile,
                   [](llvm::Module &, StringRef) -> Error { return Error::success(); },
                   kAttempts,
                   assemble};
  }();
  return backend;
}
