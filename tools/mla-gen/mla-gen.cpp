// Writes the IR of a kernel from flags.

#include "mla/Dialect/AllDialects.h"

#include "Options.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"

using namespace mlac::gen;
namespace cl = llvm::cl;

namespace {
cl::OptionCategory category("Kernel options");

template <typename T>
struct Flag : cl::opt<T> {
  template <typename... More>
  Flag(llvm::StringRef name, const T &initial, llvm::StringRef help, const More &...more)
      : cl::opt<T>(name, cl::init(initial), cl::desc(help), cl::cat(category), more...) {}

  /// Its name, if it has another value than its default.
  llvm::StringRef ifChanged() const {
    return this->getValue() == this->getDefault().getValue() ? "" : this->ArgStr;
  }
};

Flag<Op> op("op", Op::Decode, "The kernel",
            cl::values(clEnumValN(Op::Decode, "decode", "attention over a cache"),
                       clEnumValN(Op::Quantize, "quantize", "fill a cache of a narrow format"),
                       clEnumValN(Op::Append, "append", "write new tokens to their slots"),
                       clEnumValN(Op::Merge, "merge", "combine two results by their lse")));
Flag<int> heads("heads", 16, "Query heads, 1 to 128");
Flag<int> latent("latent-dim", 512, "Channels that are key and value: 512, 256 or 128");
Flag<int> rope("rope-dim", 64, "Channels that are key only: 64, 32 or 0");
Flag<std::string> format("kv-format", "bf16", "bf16, fp16, fp8, mxfp4 or fp8-block");
Flag<std::string> precision("precision", "accurate", "accurate, fast or fp4");
Flag<std::string> qFormat("q-format", "same", "same (16 bits) or fp8");
Flag<bool> splitQ("split-q", false, "Take q as its latent part and q_rope");
Flag<Layout> layout("layout", Layout::Ragged, "How requests own rows of the cache",
                    cl::values(clEnumValN(Layout::Ragged, "ragged", "consecutive slots"),
                               clEnumValN(Layout::Paged, "paged", "a list of pages"),
                               clEnumValN(Layout::BlockTable, "block-table", "a table of pages"),
                               clEnumValN(Layout::Sparse, "sparse", "slots for each query token")));
Flag<int> pageSize("page-size", 1, "Tokens in a page");
Flag<int> maxQLen("max-q-len", 1, "The most query tokens of a request, 1 to 32");
Flag<bool> causal("causal", true, "Hide the keys after a query's position");
Flag<int> window("window", 0, "See only the last N keys");
Flag<int> chunk("chunk", 0, "See only the keys in the query's chunk of N");
Flag<double> softcap("softcap", 0, "Cap scores smoothly at C");
Flag<bool> alibi("alibi", false, "Add alibi_slopes times the distance");
Flag<bool> sinks("sinks", false, "Add exp(sinks) to the denominator");
Flag<std::string> scale("scale", "dynamic", "Of --op=quantize to fp8: dynamic or given");
Flag<int> paddingSlot("padding-slot", -1,
                      "A slot that --op=append skips, as it does negative ones");
Flag<std::string> output("o", "-", "The output file");

bool refuse(const llvm::Twine &cause) {
  llvm::WithColor::error(llvm::errs(), "mla-gen") << cause << '\n';
  return false;
}

template <typename T>
bool isOneOf(const Flag<T> &flag, std::initializer_list<T> choices) {
  return llvm::is_contained(choices, flag.getValue()) ||
         refuse(llvm::formatv("--{0} is {1}, but must be one of {2}", flag.ArgStr, flag.getValue(),
                              llvm::make_range(choices.begin(), choices.end())));
}

template <typename T>
bool isWithin(const Flag<T> &flag, T least, T most) {
  return (flag.getValue() >= least && flag.getValue() <= most) ||
         refuse(llvm::formatv("--{0} is {1}, but must be {2} to {3}", flag.ArgStr, flag.getValue(),
                              least, most));
}

/// Refuses a flag that the op would ignore.
bool checkFlagsApply() {
  auto onlyFor = [](bool applies, llvm::StringRef where, const auto &...flags) {
    return applies || llvm::all_of(std::array{flags.ifChanged()...}, [&](llvm::StringRef name) {
             return name.empty() || refuse("--" + name + " applies only to " + where);
           });
  };
  return onlyFor(op == Op::Decode, "--op=decode", precision, qFormat, splitQ, maxQLen, causal,
                 window, chunk, softcap, alibi, sinks) &&
         onlyFor(op == Op::Decode || op == Op::Append, "--op=decode and --op=append", layout,
                 pageSize) &&
         onlyFor(op == Op::Quantize && format == "fp8", "--op=quantize --kv-format=fp8", scale) &&
         onlyFor(op == Op::Append, "--op=append", paddingSlot);
}

bool checkFlags() {
  constexpr int kLarge = 1 << 30;
  if (format == "fp8-block" && (latent != 512 || rope != 64))
    return refuse("--kv-format=fp8-block needs --latent-dim=512 and --rope-dim=64");
  if (layout == Layout::Ragged && pageSize != 1)
    return refuse("--layout=ragged has no pages, so it takes no --page-size");
  if (layout == Layout::Sparse && alibi)
    return refuse("--layout=sparse has no positions, so it takes no --alibi");
  return isWithin(heads, 1, 128) && isOneOf(latent, {512, 256, 128}) &&
         isOneOf(rope, {64, 32, 0}) &&
         isOneOf<std::string>(format, {"bf16", "fp16", "fp8", "mxfp4", "fp8-block"}) &&
         isOneOf<std::string>(precision, {"accurate", "fast", "fp4"}) &&
         isOneOf<std::string>(qFormat, {"same", "fp8"}) && isWithin(pageSize, 1, 1 << 20) &&
         isWithin(maxQLen, 1, 32) && isWithin(window, 0, kLarge) && isWithin(chunk, 0, kLarge) &&
         isWithin<double>(softcap, 0, kLarge) &&
         isOneOf<std::string>(scale, {"dynamic", "given"}) && isWithin(paddingSlot, -1, INT32_MAX);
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
} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Writes the mla IR of a kernel\n");
  if (!checkFlagsApply() || !checkFlags())
    return 1;
  auto write = op == Op::Decode     ? writeDecode
               : op == Op::Quantize ? writeQuantize
               : op == Op::Append   ? writeAppend
                                    : writeMerge;
  // Each query token of a sparse layout is a request of its own, however many a sequence has.
  std::string text = write({.heads = heads,
                            .latent = latent,
                            .rope = rope,
                            .pageSize = pageSize,
                            .maxQLen = layout == Layout::Sparse ? 1 : maxQLen.getValue(),
                            .window = window,
                            .chunk = chunk,
                            .format = format == "fp8-block" ? "fp8_block" : format.getValue(),
                            .precision = precision,
                            .layout = layout,
                            .fp8Queries = qFormat == "fp8",
                            .splitQueries = splitQ,
                            .causal = causal,
                            .alibi = alibi,
                            .sinks = sinks,
                            .softcap = softcap,
                            .givenScale = scale == "given",
                            .paddingSlot = paddingSlot});
  if (!verifies(text))
    return 1;
  std::string problem;
  std::unique_ptr<llvm::ToolOutputFile> file = mlir::openOutputFile(output, &problem);
  if (!file)
    return !refuse(problem);
  file->os() << text;
  file->keep();
  return 0;
}
