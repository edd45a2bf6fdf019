// MLIR's optimizer driver with our dialects and passes. It opens the files itself, since MLIR's
// driver empties the output before it has read the input, and removes it after an error.

#include "mla/Dialect/AllDialects.h"
#include "mla/Pipeline/Pipeline.h"
#include "mla/Support/Files.h"
#include "mla/Support/Nesting.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

/// Passes read their tuning tables themselves, so only the command line shows which those are.
static LogicalResult checkTables(ArrayRef<char *> arguments, StringRef output) {
  llvm::Regex option(R"re([={ ]table=("[^"]*"|'[^']*'|\{[^}]*\}|[^ }]*))re");
  return success(llvm::all_of(arguments, [&](StringRef argument) {
    SmallVector<StringRef> groups;
    return !option.match(argument, &groups) ||
           succeeded(
               mlac::requireOwnFile("-o", output, "the tuning table", groups[1].trim("\"'{}")));
  }));
}

static LogicalResult optimize(StringRef input, StringRef output, DialectRegistry &registry) {
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return MlirOptMain(llvm::outs(), nullptr, registry, config);
  std::unique_ptr<llvm::MemoryBuffer> source = mlac::readIR(input, registry);
  if (!source)
    return failure();
  std::string text;
  llvm::raw_string_ostream os(text);
  LogicalResult result = failure();
  mlac::runWithStackFor(*source,
                        [&] { result = MlirOptMain(os, std::move(source), registry, config); });
  // Standard output still gets the good parts of a split input.
  if (failed(result) && output != "-")
    return failure();
  if (mlac::overwrites(output, input))
    llvm::WithColor::warning() << "-o replaces the input, '" << output << "'\n";
  return failure(failed(mlac::writeOutput(output, text)) || failed(result));
}

int main(int argc, char **argv) {
  mlac::InitTool init(argc, argv);
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  mlac::registerDialects(registry);
  mlac::registerPasses();
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "The mla optimizer driver\n", registry);
  return failed(checkTables({argv, argv + argc}, output)) ||
         failed(optimize(input, output, registry));
}
