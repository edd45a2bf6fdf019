// Makes code objects, and their earlier forms. It takes the flags of MLIR's translation driver, but
// opens the files itself, since that driver empties the output before it has read the input.

#include "mla/Dialect/AllDialects.h"
#include "mla/Support/CommandLine.h"
#include "mla/Support/Files.h"
#include "mla/Target/Object.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Support/Timing.h"
#include "mlir/Support/ToolUtilities.h"
#include "mlir/Tools/ParseUtilities.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlac;
using namespace mlir;
namespace cl = llvm::cl;

namespace {
using Level = SourceMgrDiagnosticVerifierHandler::Level;

/// A copy of the flags, which lld resets each time that it links.
struct Options {
  std::string input, output, inputMarker, outputMarker;
  OutputKind kind;
  bool remarks, hurries, lineTables, unregistered, explicitModule, errorsOnly;
  std::optional<Level> verify;
};

struct Flags {
  cl::opt<std::string> input{cl::Positional, cl::desc("<input file>"), cl::init("-")};
  cl::opt<std::string> output{"o", cl::desc("The output file"), cl::init("-")};
  cl::opt<OutputKind> kind{
      cl::desc("What to write"), cl::Required,
      cl::values(clEnumValN(OutputKind::Manifest, "mla-to-manifest",
                            "What the runtime reads from the code object"),
                 clEnumValN(OutputKind::LLVMIR, "mla-to-llvmir", "Optimized LLVM IR"),
                 clEnumValN(OutputKind::Assembly, "mla-to-asm", "AMD's assembly, or PTX"),
                 clEnumValN(OutputKind::Hsaco, "mla-to-hsaco", "A gfx942 or gfx950 code object"),
                 clEnumValN(OutputKind::Cubin, "mla-to-cubin", "An sm_90a code object"))};
  cl::opt<bool> remarks{
      "mla-remarks",
      cl::desc("With a code object, report each kernel's registers, shared memory and occupancy")};
  cl::opt<bool> hurries{
      "mla-hurry", cl::desc("Generate a cubin again at most once, and only after a large spill")};
  cl::opt<bool> lineTables{"g", cl::desc("Write line tables, from the locations of the ops")};

  cl::opt<bool> unregistered{"allow-unregistered-dialect", cl::desc("Parse unknown ops")};
  cl::opt<bool> explicitModule{"no-implicit-module", cl::desc("Require a module at the top")};
  cl::opt<bool> errorsOnly{"error-diagnostics-only", cl::desc("Print no warning or remark")};
  cl::opt<std::string> inputMarker{"split-input-file", cl::ValueOptional,
                                   cl::desc("Translate each part between markers by itself")};
  cl::opt<std::string> outputMarker{"output-split-marker", cl::desc("What goes between the parts")};
  cl::opt<Level> verify{
      "verify-diagnostics", cl::ValueOptional,
      cl::desc("Compare diagnostics with the input's expected-* comments"),
      cl::values(clEnumValN(Level::All, "all", "Every diagnostic"),
                 clEnumValN(Level::All, "", "The same"),
                 clEnumValN(Level::OnlyExpected, "only-expected", "Only those that are expected"))};

  Options read() const {
    bool bareSplit = inputMarker.empty() && inputMarker.getNumOccurrences();
    return {input,
            output,
            bareSplit ? kDefaultSplitMarker : inputMarker.getValue(),
            outputMarker,
            kind,
            remarks,
            hurries,
            lineTables,
            unregistered,
            explicitModule,
            errorsOnly,
            verify.getNumOccurrences() ? std::optional<Level>(verify) : std::nullopt};
  }
};

/// Locations from an earlier tool of a pipe may name that tool's standard input. A message must not
/// quote our own for them.
StringRef nameOf(const llvm::MemoryBuffer &input) {
  StringRef name = input.getBufferIdentifier();
  return name == "<stdin>" && input.getBuffer().contains(name) ? "<stdin of mla-translate>" : name;
}

LogicalResult translatePart(const Options &options, const DialectRegistry &registry,
                            const llvm::MemoryBuffer &part, raw_ostream &os) {
  MLIRContext context(registry);
  context.allowUnregisteredDialects(options.unregistered);
  auto sources = std::make_shared<llvm::SourceMgr>();
  // The parser needs a terminator, which a part of a file lacks.
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(part.getBuffer(), nameOf(part)),
                              SMLoc());
  auto run = [&]() -> LogicalResult {
    OwningOpRef<Operation *> top =
        parseSourceFileForTool(sources, &context, !options.explicitModule);
    if (!top)
      return failure();
    auto module = dyn_cast<ModuleOp>(*top);
    if (!module)
      return top->emitOpError("must be inside a module");
    if (options.lineTables && failed(requestLineTables(module)))
      return failure();
    return translate(module, options.kind, options.remarks, os, options.hurries);
  };
  if (options.verify) {
    context.printOpOnDiagnostic(false);
    SourceMgrDiagnosticVerifierHandler expectations(*sources, &context, *options.verify);
    (void)run();
    return expectations.verify();
  }
  SourceMgrDiagnosticHandler printer(*sources, &context);
  ScopedDiagnosticHandler filter(&context, [&](Diagnostic &diagnostic) {
    return success(options.errorsOnly && diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  return run();
}

LogicalResult translateFile(const Options &options) {
  DialectRegistry registry;
  registerDialects(registry);
  registerTranslations(registry);
  std::unique_ptr<llvm::MemoryBuffer> source = readIR(options.input, registry);
  if (!source)
    return failure();
  DefaultTimingManager timers;
  applyDefaultTimingManagerCLOptions(timers);
  TimingScope timing = timers.getRootScope();

  std::string text;
  llvm::raw_string_ostream os(text);
  LogicalResult result = splitAndProcessBuffer(
      std::move(source),
      [&](std::unique_ptr<llvm::MemoryBuffer> part, raw_ostream &partOutput) {
        return translatePart(options, registry, *part, partOutput);
      },
      os, options.inputMarker, options.outputMarker);
  // Standard output still gets the good parts of a split input.
  if (failed(result) && options.output != "-")
    return failure();
  return failure(failed(writeOutput(options.output, text)) || failed(result));
}
} // namespace

int main(int argc, char **argv) {
  InitTool init(argc, argv);
  hideLLVMFlags();
  Flags flags;
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerDefaultTimingManagerCLOptions();
  cl::ParseCommandLineOptions(argc, argv, "The mla translation driver\n");
  return failed(requireOwnFile("-o", flags.output, "the input", flags.input)) ||
         failed(translateFile(flags.read()));
}
