// The steps that all targets share: export to LLVM, the manifest, optimization, code generation.

#include "mla/Target/Object.h"

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Backend.h"
#include "Contraction.h"
#include "Manifest.h"
#include "ReadBack.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlac;

namespace {
void embedManifest(llvm::Module &module, StringRef text) {
  constexpr unsigned kGlobalSpace = 1;
  llvm::Constant *bytes = llvm::ConstantDataArray::getString(module.getContext(), text);
  auto *manifest = new llvm::GlobalVariable(
      module, bytes->getType(), /*isConstant=*/true, llvm::GlobalValue::ExternalLinkage, bytes,
      "mla_manifest", nullptr, llvm::GlobalValue::NotThreadLocal, kGlobalSpace);
  manifest->setAlignment(llvm::Align(1));
}

/// Collects the errors of LLVM's back end, whose default is to exit.
struct ErrorCollector : llvm::DiagnosticHandler {
  explicit ErrorCollector(std::string &errors) : os(errors) {}
  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    llvm::DiagnosticPrinterRawOStream printer(os);
    if (info.getSeverity() == llvm::DS_Error)
      info.print(printer);
    return true;
  }
  llvm::raw_string_ostream os;
};

llvm::Error optimize(llvm::Module &module, llvm::TargetMachine &machine, StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(callGraphs);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, callGraphs, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    return error;
  passes.run(module, modules);
  return llvm::Error::success();
}

llvm::Expected<std::string> generate(const llvm::Module &source, const Backend &backend,
                                     StringRef chip, const Attempt &attempt, OutputKind kind,
                                     std::vector<Resources> &resources) {
  std::unique_ptr<llvm::Module> copy = llvm::CloneModule(source);
  llvm::Module &module = *copy;
  std::string errors;
  llvm::Triple triple(backend.triple);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.MCOptions.AsmVerbose = true;
  std::unique_ptr<llvm::TargetMachine> machine(
      llvm::TargetRegistry::lookupTarget(triple, errors)
          ->createTargetMachine(triple, chip, backend.features, options, llvm::Reloc::PIC_,
                                std::nullopt, llvm::CodeGenOptLevel::Aggressive));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  module.getContext().setDiagnosticHandler(std::make_unique<ErrorCollector>(errors));
  if (llvm::Error error = backend.prepare(module, chip))
    return error;
  if (llvm::Error error = optimize(module, *machine, attempt.pipeline))
    return error;
  allowContraction(module);

  llvm::SmallString<0> code;
  llvm::raw_svector_ostream os(code);
  if (kind == OutputKind::LLVMIR) {
    os << module;
    return code.str().str();
  }
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, os, nullptr,
                               kind == OutputKind::Assembly ? llvm::CodeGenFileType::AssemblyFile
                                                            : backend.linkInput);
  passes.run(module);
  if (!errors.empty())
    return llvm::createStringError(errors);
  return kind == OutputKind::Assembly ? code.str().str() : backend.link(code, attempt, resources);
}

/// Products that wait for each other cost more than a spill, so they compare first.
struct Faults {
  explicit Faults(ArrayRef<Resources> resources) {
    for (const Resources &used : resources) {
      serializedKernels += used.serialized;
      spilledBytes += used.spilledBytes;
    }
  }
  auto operator<=>(const Faults &) const = default;

  unsigned serializedKernels = 0, spilledBytes = 0;
};

/// Whether a kernel that nearly fills its registers spills depends on small things, such as what
/// LLVM has hoisted. So a module that spills is generated in the back end's other ways too.
llvm::Expected<std::string> generateWithFewestSpills(const llvm::Module &module,
                                                     const Backend &backend, StringRef chip,
                                                     OutputKind kind, bool hurries,
                                                     std::vector<Resources> &resources) {
  // So few bytes cost the variants of the benchmark next to no time.
  constexpr unsigned kSmallSpill = 32;
  std::optional<std::string> best;
  for (const Attempt &attempt : hurries ? backend.attempts.take_front(2) : backend.attempts) {
    std::vector<Resources> used;
    llvm::Expected<std::string> output = generate(module, backend, chip, attempt, kind, used);
    if (!output)
      return output;
    if (!best || Faults(used) < Faults(resources)) {
      best = std::move(*output);
      resources = std::move(used);
    }
    if (Faults(resources).spilledBytes <= (hurries ? kSmallSpill : 0))
      break;
  }
  return best.value_or("");
}

void report(ModuleOp kernels, const Resources &used, const Target &target, bool remarks) {
  Operation *kernel = kernels.lookupSymbol(used.kernel);
  auto figure = [&](StringRef name) {
    auto value = kernel->getAttrOfType<IntegerAttr>(name);
    return value ? value.getInt() : 0;
  };
  if (used.spilledBytes)
    emitWarning(kernel->getLoc()) << used.kernel << " spills " << used.spilledBytes
                                  << " bytes of registers a thread";
  if (used.serialized)
    emitWarning(kernel->getLoc()) << used.kernel << " waits for each matrix instruction in turn";
  if (!remarks)
    return;
  constexpr unsigned kRegisterUnit = 8, kThreadsPerUnit = 2048;
  int64_t threads = std::max<int64_t>(figure(lane::kThreadsAttr), 1),
          shared = figure(lane::kSharedBytesAttr);
  auto resident = std::min<int64_t>(
      {target.registers / (llvm::alignTo(std::max(used.registers, 1U), kRegisterUnit) * threads),
       target.sharedBytes / std::max<int64_t>(shared, 1), kThreadsPerUnit / threads});
  emitRemark(kernel->getLoc()) << used.kernel << ": " << threads << " threads, " << used.registers
                               << " registers, " << shared << " bytes of shared memory, "
                               << resident << " workgroups a compute unit";
}

/// Only the back end knows all the waits, so this generates the code once more, as text.
llvm::Error warnOfDrains(ModuleOp kernels, const llvm::Module &module, const Backend &backend,
                         StringRef chip) {
  std::vector<Resources> unused;
  llvm::Expected<std::string> assembly =
      generate(module, backend, chip, backend.attempts.front(), OutputKind::Assembly, unused);
  if (!assembly)
    return assembly.takeError();
  for (const std::string &kernel : backend.findDrains(*assembly))
    emitWarning(kernels.lookupSymbol(kernel)->getLoc())
        << kernel
        << " drains its pipeline: a loop that copies to shared memory waits for all its loads";
  return llvm::Error::success();
}

/// The runtime's reader and LLVM know no locations. So this points at the argument that `error`
/// names, or else at the only entry point.
LogicalResult refuse(ModuleOp module, llvm::Error error) {
  std::string message = llvm::toString(std::move(error));
  auto entries =
      llvm::filter_to_vector(module.getOps<FunctionOpInterface>(), [](FunctionOpInterface any) {
        return any.isPublic() && !any.isExternal();
      });
  SmallVector<Location> named;
  for (FunctionOpInterface entry : entries)
    for (BlockArgument argument : entry.getArguments())
      if (auto name = entry.getArgAttrOfType<StringAttr>(argument.getArgNumber(), host::kNameAttr);
          name && StringRef(message).contains("'" + name.str() + "'"))
        named.push_back(argument.getLoc());
  return emitError(named.size() == 1     ? named.front()
                   : entries.size() == 1 ? entries.front().getLoc()
                                         : module.getLoc(),
                   message);
}

LogicalResult checkKind(ModuleOp module, const Target &target, OutputKind kind) {
  bool nvidia = target.family == Family::NVPTX;
  if (kind == (nvidia ? OutputKind::Hsaco : OutputKind::Cubin))
    return emitError(module.getLoc()) << "the module is for " << target.name << ", which needs "
                                      << (nvidia ? "--mla-to-cubin" : "--mla-to-hsaco");
  return success();
}
} // namespace

LogicalResult mlac::translate(ModuleOp module, OutputKind kind, bool remarks, raw_ostream &os,
                              bool hurries) {
  // As it is when the tool before it in a pipe has failed.
  if (module.getBody()->empty())
    return emitError(module.getLoc()) << "the input is empty, and so has no lowered kernel";
  auto kernels = module.lookupSymbol<ModuleOp>(lane::kKernelModule);
  if (!kernels || kernels.getOps<LLVM::LLVMFuncOp>().empty())
    return emitError(module.getLoc())
           << "the module has no lowered kernel; run mla-opt --mla-lower first";
  const Target *target = tile::getTarget(module);
  if (!target || failed(checkKind(module, *target, kind)))
    return failure();
  FailureOr<std::string> manifest = writeManifest(module, *target);
  if (failed(manifest))
    return failure();
  if (llvm::Error error = readBackManifest(*manifest))
    return refuse(module, std::move(error));
  if (kind == OutputKind::Manifest) {
    os << *manifest;
    return success();
  }

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> exported = translateModuleToLLVMIR(kernels, context, "kernels");
  if (!exported)
    return failure();
  embedManifest(*exported, *manifest);
  const Backend &backend = target->family == Family::NVPTX ? getNVPTXBackend() : getAMDGPUBackend();
  if (remarks && backend.findDrains)
    if (llvm::Error error = warnOfDrains(kernels, *exported, backend, target->name))
      return refuse(module, std::move(error));
  std::vector<Resources> resources;
  llvm::Expected<std::string> output =
      generateWithFewestSpills(*exported, backend, target->name, kind, hurries, resources);
  if (!output)
    return refuse(module, output.takeError());
  // A linker or an assembler may have met a full disk without saying so.
  if (kind == OutputKind::Hsaco || kind == OutputKind::Cubin)
    if (llvm::Error error = readBackObject(*output, target->name, *manifest))
      return refuse(module, std::move(error));
  for (const Resources &used : resources)
    report(kernels, used, *target, remarks);
  os << *output;
  return success();
}

void mlac::registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
}
