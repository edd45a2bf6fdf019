// Writes the IR of a kernel from flags.

#include "mla/Dialect/AllDialects.h"
#include "mla/Support/Files.h"

#include "Flags.h"
#include "Writer.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlac::gen;
namespace cl = llvm::cl;

namespace {
cl::opt<std::string> output("o", cl::init("-"), cl::desc("The output file"),
                            cl::cat(getFlagCategory()));
cl::opt<bool> printPython("print-python", cl::desc("Write the flags as a Python module instead"),
                          cl::cat(getFlagCategory()));

std::optional<std::string> writeKernel(const Options &options) {
  Writer w(options);
  llvm::StringSwitch<void (*)(Writer &, const Options &)>(options.op)
      .Case("decode", writeDecode)
      .Case("attention", writeAttention)
      .Case("quantize", writeQuantize)
      .Case("append", writeAppend)
      .Case("append-kv", writeAppendKV)
      .Case("merge", writeMerge)
      .DefaultUnreachable("an op of Flags.def has no writer")(w, options);
  return w.finish();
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

bool save(const std::string &text) { return succeeded(mlac::writeOutput(output, text)); }
} // namespace

int main(int argc, char **argv) {
  mlac::InitTool init(argc, argv);
  cl::HideUnrelatedOptions(getFlagCategory());
  cl::ParseCommandLineOptions(argc, argv, "Writes the mla IR of a kernel\n");
  if (printPython)
    return !save(writePython(getFlags()));
  std::optional<Options> options = readOptions();
  if (!options)
    return 1;
  std::optional<std::string> text = writeKernel(*options);
  return !(text && verifies(*text) && save(*text));
}
