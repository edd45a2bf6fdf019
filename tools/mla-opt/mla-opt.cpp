// MLIR's optimizer driver with our dialects and passes. It opens the files itself, since MLIR's
// driver empties the output before it has read the input, and removes it after an error.

#include "mla/Dialect/AllDialects.h"
#include "mla/Pipeline/Pipeline.h"
#include "mla/Pipeline/Statistics.h"
#include "mla/Support/CommandLine.h"
#include "mla/Support/Files.h"
#include "mla/Support/Nesting.h"

#include "Help.h"
#include "Plugins.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
namespace cl = llvm::cl;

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

/// One of MLIR's, which it gives no other way to reach.
template <typename Value>
static cl::opt<Value> &findFlag(StringRef name) {
  return *static_cast<cl::opt<Value> *>(cl::getRegisteredOptions().lookup(name));
}

/// What a pipeline has lowered to the end is for mla-translate, whose messages should name the
/// user's lines. So it is printed with its locations, unless a flag says otherwise.
static void keepLocationsIfLowered(PassManager &manager) {
  std::string passes;
  llvm::raw_string_ostream os(passes);
  manager.printAsTextualPipeline(os);
  cl::opt<bool> &flag = findFlag<bool>("mlir-print-debuginfo");
  if (StringRef(passes).split("convert-lane-to-").second.contains("convert-to-llvm") &&
      !flag.getNumOccurrences())
    flag = true;
}

static MlirOptMainConfig configure() {
  auto config = MlirOptMainConfig::createFromCLOptions();
  config.setPassPipelineSetupFn([given = config](PassManager &manager) {
    if (failed(given.setupPassPipeline(manager)))
      return failure();
    keepLocationsIfLowered(manager);
    if (findFlag<bool>("mlir-pass-statistics"))
      mlac::enableOpStatistics(manager, findFlag<PassDisplayMode>("mlir-pass-statistics-display"));
    return success();
  });
  return config;
}

static LogicalResult optimize(StringRef input, StringRef output, DialectRegistry &registry) {
  MlirOptMainConfig config = configure();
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
  mlac::hideLLVMFlags();
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  mlac::registerDialects(registry);
  mlac::registerPasses();
  SmallVector<char *> arguments(argv, argv + argc);
  if (failed(mlac::loadPlugins(arguments, registry)))
    return 1;
  std::string dialects = registerCLIOptions("", registry);
  std::string overview = "The mla optimizer driver\n\n" + mlac::describeOwnPasses() + dialects;
  auto [input, output] = parseCLIOptions(arguments.size(), arguments.data(), overview);
  return failed(checkTables(arguments, output)) || failed(optimize(input, output, registry));
}
