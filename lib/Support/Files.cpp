#include "mla/Support/Files.h"

#include "mla/Safetensors/Files.h"
#include "mla/Support/Nesting.h"

#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace llvm;
namespace safetensors = ::mla::safetensors;

static LogicalResult refuse(const Twine &message) {
  WithColor::error() << message << '\n';
  return failure();
}

mlac::InitTool::InitTool(int &argc, char **&argv) : InitLLVM(argc, argv) {
  std::signal(SIGXFSZ, SIG_IGN);
}

std::unique_ptr<MemoryBuffer> mlac::readIR(StringRef path, const mlir::DialectRegistry &registry) {
  std::string problem;
  std::unique_ptr<MemoryBuffer> source = mlir::openInputFile(path, &problem);
  if (source)
    problem = toString(checkNesting(*source, registry));
  if (problem.empty())
    return source;
  (void)refuse(problem);
  return nullptr;
}

bool mlac::overwrites(StringRef output, StringRef input) {
  return output != "-" &&
         safetensors::isSameFile(output.str(), input == "-" ? "/dev/stdin" : input.str());
}

LogicalResult mlac::requireOwnFile(StringRef flag, StringRef output, StringRef role,
                                   StringRef input) {
  if (!overwrites(output, input))
    return success();
  return refuse(flag + ": expected a file of its own, found '" + output + "', which is also " +
                role);
}

LogicalResult mlac::writeOutput(StringRef path, StringRef contents) {
  if (path == "-") {
    outs() << contents;
    return flushStandardOutput();
  }
  std::string problem;
  return safetensors::saveBytes(path.str(), std::as_bytes(std::span(contents)), problem)
             ? success()
             : refuse(problem);
}

LogicalResult mlac::flushStandardOutput() {
  outs().flush();
  std::error_code error = outs().error();
  outs().clear_error();
  return error ? refuse("cannot write to standard output: " + error.message()) : success();
}
