// AMD: the ROCm device libraries, and linking with lld in process.

#include "Backend.h"
#include "Gfx950Fixes.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/TargetParser.h"
#include "llvm/Transforms/IPO/Internalize.h"

LLD_HAS_DRIVER(elf)

using namespace mlac;
using llvm::createStringError;
using llvm::Error;

namespace {
constexpr unsigned kCodeObjectVersion = 500;

/// The part of `default<O2>` that pays. Kernels arrive unrolled, vectorized and with no memory to
/// promote, so the rest only takes time.
constexpr StringLiteral kPasses =
    "cgscc(inline),"
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,speculative-execution,"
    "correlated-propagation,reassociate,loop-mssa(licm<no-allowspeculation>,loop-rotate,licm),"
    "simplifycfg,loop(indvars),gvn<no-pre>,vector-combine,instcombine<no-verify-fixpoint>,"
    "amdgpu-uniform-intrinsic-combine,simplifycfg,div-rem-pairs),"
    "amdgpu-attributor,globaldce";
constexpr Attempt kAttempt = {kPasses};

/// The back end would repeat some of `kPasses`, and its schedulers weigh hundreds of candidates for
/// each instruction of a prologue. Only LLVM's flags reach these; any that the user gave stay.
void shortenCodeGeneration() {
  const std::pair<StringRef, StringRef> flags[] = {{"amdgpu-scalar-ir-passes", "false"},
                                                   {"misched-limit", "64"}};
  for (auto [name, value] : flags)
    if (llvm::cl::Option *flag = llvm::cl::getRegisteredOptions().lookup(name);
        flag && !flag->getNumOccurrences())
      flag->addOccurrence(0, name, value);
}

llvm::Expected<std::string> findDeviceLibrary(StringRef name) {
  if (std::optional<std::string> root = llvm::sys::Process::GetEnv("ROCM_PATH");
      root && !root->empty()) {
    std::string path = (*root + "/amdgcn/bitcode/" + name).str();
    if (llvm::sys::fs::exists(path))
      return path;
    return createStringError("a kernel calls the ROCm device libraries, but ROCM_PATH has no " +
                             path);
  }
  for (StringRef folder : {"x86_64-linux-gnu", "aarch64-linux-gnu"})
    if (std::string path = ("/usr/lib/" + folder + "/amdgcn/bitcode/" + name).str();
        llvm::sys::fs::exists(path))
      return path;
  return createStringError(
      "a kernel calls the ROCm device libraries: set ROCM_PATH, or install rocm-device-libs");
}

/// The libraries read their options from constants that the program must define.
void defineLibraryOptions(llvm::Module &module, StringRef chip) {
  auto [major, minor, stepping] = llvm::AMDGPU::getIsaVersion(chip);
  const std::pair<StringRef, unsigned> options[] = {
      {"ISA_version", 1000 * major + 100 * minor + stepping},
      {"ABI_version", kCodeObjectVersion},
      {"wavefrontsize64", 1},
      {"daz_opt", 0},
      {"finite_only_opt", 0},
      {"unsafe_math_opt", 0},
      {"correctly_rounded_sqrt32", 1}};
  for (auto [name, value] : options) {
    if (llvm::GlobalVariable *option = module.getGlobalVariable(("__oclc_" + name).str())) {
      option->setInitializer(llvm::ConstantInt::get(option->getValueType(), value));
      option->setConstant(true);
      option->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
}

Error linkDeviceLibrary(llvm::Module &module, StringRef name) {
  std::string prefix = ("__" + name + "_").str();
  if (llvm::none_of(module, [&](llvm::Function &f) {
        return f.isDeclaration() && f.getName().starts_with(prefix);
      }))
    return Error::success();
  llvm::Expected<std::string> path = findDeviceLibrary((name + ".bc").str());
  if (!path)
    return path.takeError();
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library = llvm::parseIRFile(*path, problem, module.getContext());
  if (!library)
    return createStringError("cannot read " + *path + ": " + problem.getMessage());
  library->setDataLayout(module.getDataLayout());
  library->setTargetTriple(module.getTargetTriple());
  auto hide = [](llvm::Module &linked, const llvm::StringSet<> &names) {
    llvm::internalizeModule(
        linked, [&](const llvm::GlobalValue &value) { return !names.contains(value.getName()); });
  };
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded, hide))
    return createStringError("cannot link " + *path);
  return Error::success();
}

Error prepare(llvm::Module &module, StringRef chip) {
  module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
  for (StringRef library : {"ocml", "ockl"})
    if (Error error = linkDeviceLibrary(module, library))
      return error;
  defineLibraryOptions(module, chip);
  // Nothing here makes a signalling NaN, and IEEE mode would spend an instruction on quieting each
  // operand of a maximum.
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      function.addFnAttr("amdgpu-ieee", "false");
  return Error::success();
}

Error measure(StringRef object, std::vector<Resources> &resources) {
  auto elf = llvm::object::ELF64LEFile::create(object);
  if (!elf)
    return elf.takeError();
  Error error = Error::success();
  for (const auto &section : llvm::cantFail(elf->sections())) {
    if (section.sh_type != llvm::ELF::SHT_NOTE)
      continue;
    for (auto note : elf->notes(section, error)) {
      llvm::msgpack::Document metadata;
      if (note.getType() != llvm::ELF::NT_AMDGPU_METADATA ||
          !metadata.readFromBlob(note.getDescAsStringRef(4), false))
        continue;
      for (llvm::msgpack::DocNode node : metadata.getRoot().getMap()["amdhsa.kernels"].getArray()) {
        llvm::msgpack::MapDocNode kernel = node.getMap();
        resources.push_back(
            {kernel[".name"].getString().str(),
             static_cast<unsigned>(kernel[".vgpr_count"].getUInt()),
             static_cast<unsigned>(kernel[".private_segment_fixed_size"].getUInt())});
      }
    }
  }
  return error;
}

llvm::Expected<std::string> link(StringRef object, const Attempt &,
                                 std::vector<Resources> &resources) {
  TemporaryFile input, output;
  if (Error error = llvm::joinErrors(input.create("o", object), output.create("hsaco")))
    return error;
  std::string messages;
  llvm::raw_string_ostream os(messages);
  const char *arguments[] = {"ld.lld",     "-shared", "--no-undefined", "--threads=1",
                             input.path(), "-o",      output.path()};
  if (lld::lldMain(arguments, os, os, {{lld::Gnu, &lld::elf::link}}).retCode)
    return createStringError("linking failed: " + messages);
  if (Error error = measure(object, resources))
    return error;
  return output.read();
}

/// LLVM's comments say which loop each block belongs to.
std::vector<std::string> findDrains(StringRef assembly) {
  struct Loop {
    StringRef kernel;
    bool innermost = false, copies = false, drains = false;
  };
  llvm::MapVector<StringRef, Loop> loops;
  StringRef kernel, header;
  for (StringRef line : llvm::split(assembly, '\n')) {
    auto [code, comment] = line.split(';');
    if (line.contains("-- Begin function "))
      kernel = line.rsplit(' ').second;
    if (line.starts_with(".LBB") || line.starts_with("; %bb."))
      header = code.split(':').first.substr(strlen(".L"));
    if (comment.contains("in Loop: Header="))
      header = comment.split("Header=").second.split(' ').first;
    Loop &loop = loops.try_emplace(header, Loop{kernel}).first->second;
    loop.innermost |= comment.contains("Inner Loop Header");
    loop.copies |= code.contains("global_load_lds") || code.rtrim().ends_with(" lds");
    loop.drains |= code.contains("vmcnt(0)");
  }
  std::vector<std::string> kernels;
  for (const Loop &loop : llvm::make_second_range(loops))
    if (loop.innermost && loop.copies && loop.drains)
      kernels.push_back(loop.kernel.str());
  return kernels;
}
} // namespace

const Backend &mlac::getAMDGPUBackend() {
  static const Backend backend = [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    gfx950::registerFixes();
    shortenCodeGeneration();
    return Backend{
        "amdgcn-amd-amdhsa", "", llvm::CodeGenFileType::ObjectFile, prepare, kAttempt, link,
        findDrains};
  }();
  return backend;
}
