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

/// The dialect's verifiers know which options go together.
std::optional<std::string> writeKernel(const Options &options) {
  mlir::DialectRegistry registry;
  mlac::registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  mlir::ScopedDiagnosticHandler handler(
      &context, [](mlir::Diagnostic &diagnostic) { refuse(diagnostic.str()); });
  Writer w(options, context);
  llvm::StringSwitch<void (*)(Writer &, const Options &)>(options.op)
      .Case("decode", writeDecode)
      .Case("attention", writeAttention)
      .Case("quantize", writeQuantize)
      .Case("quantize-blocks", writeQuantizeBlocks)
      .Case("append", writeAppend)
      .Case("append-kv", writeAppendKV)
      .Case("merge", writeMerge)
      .DefaultUnreachable("an op of Flags.def has no writer")(w, options);
  std::optional<std::string> text = w.finish();
  return text && mlir::parseSourceString<mlir::ModuleOp>(*text, &context) ? text : std::nullopt;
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
  return !(text && save(*text));
}
