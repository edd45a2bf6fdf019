// Writes the IR of a kernel from flags.

#include "mla/Dialect/AllDialects.h"

#include "Flags.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlac::gen;
namespace cl = llvm::cl;

namespace {
cl::opt<std::string> output("o", cl::init("-"), cl::desc("The output file"),
                            cl::cat(getFlagCategory()));
cl::opt<bool> printPython("print-python", cl::desc("Write the flags as a Python module instead"),
                          cl::cat(getFlagCategory()));

std::string writeKernel(const Options &options) {
  return llvm::StringSwitch<std::string (*)(const Options &)>(options.op)
      .Case("decode", writeDecode)
      .Case("attention", writeAttention)
      .Case("quantize", writeQuantize)
      .Case("append", writeAppend)
      .Case("append-kv", writeAppendKV)
      .Case("merge", writeMerge)
      .DefaultUnreachable("an op of Flags.def has no writer")(options);
}

/// The dialect's verifiers know which options go together.
bool verifies(const std::string &text) {
  mlir::DialectRegistry registry;
  mlac::registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  mlir::ScopedDiagnosticHandler handler(
      &context, [](mlir::Diagnostic &diagnostic) { refuse(diagnostic.str()); });
  return static_cast<bool>(mlir::parseSourceString<mlir::ModuleOp>(text, &context));
}

bool save(const std::string &text) {
  std::string problem;
  std::unique_ptr<llvm::ToolOutputFile> file = mlir::openOutputFile(output, &problem);
  if (!file)
    return refuse(problem);
  file->os() << text;
  file->keep();
  return true;
}
} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(getFlagCategory());
  cl::ParseCommandLineOptions(argc, argv, "Writes the mla IR of a kernel\n");
  if (printPython)
    return !save(writePython(getFlags()));
  std::optional<Options> options = readOptions();
  if (!options)
    return 1;
  std::string text = writeKernel(*options);
  return !(verifies(text) && save(text));
}
