// Runs the IR of any stage above instruction selection on the CPU; see docs/mla-eval.md.

#include "mla/Dialect/AllDialects.h"
#include "mla/Interpreter/Inputs.h"
#include "mla/Support/Files.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlac::eval;
namespace cl = llvm::cl;

namespace {

struct Flags {
  cl::OptionCategory category{"Options of mla-eval"};
  cl::cat ours{category};

  cl::opt<std::string> file{cl::Positional, cl::desc("<IR file>"), cl::init("-"), ours};
  cl::opt<std::string> entry{"entry", cl::desc("The function to run, if there are several"), ours};

  cl::opt<std::string> input{"input", cl::desc("Read the inputs from a safetensors file"), ours};
  cl::opt<std::string> with{"with", cl::desc("Read some inputs from a file, and seed the others"),
                            ours};
  cl::opt<uint64_t> seed{"seed", cl::desc("The seed of the inputs, without --input"), ours};
  cl::list<unsigned> lengths{"lengths", cl::desc("The cached tokens of each request"),
                             cl::CommaSeparated, cl::list_init<unsigned>({0, 1, 127, 300}), ours};
  cl::list<unsigned> qLengths{"q-lengths", cl::desc("The query tokens of each request"),
                              cl::CommaSeparated, ours};
  cl::opt<unsigned> padding{"padding", cl::desc("The query tokens after the last request"), ours};
  cl::list<std::string> fills{
      "fill", cl::desc("Fill an argument with zero, iota, LOW..HIGH, e8m0, fp8, bf16, f16 or f32"),
      cl::value_desc("name:kind"), cl::CommaSeparated, ours};
  cl::list<std::string> shapes{"shape", cl::desc("The shape of an argument with dynamic axes"),
                               cl::value_desc("name:4x64"), cl::CommaSeparated, ours};
  cl::opt<unsigned> size{"size", cl::desc("The size of any other dynamic axis"), ours};

  cl::opt<std::string> output{"output", cl::desc("Write the outputs to a safetensors file"), ours};
  cl::opt<std::string> saveInputs{"save-inputs", cl::desc("Write the inputs to a safetensors file"),
                                  ours};
  cl::opt<int> sample{"sample", cl::desc("Have attention compute one query token in so many"),
                      cl::init(1), ours};
  cl::opt<bool> print{"print", cl::desc("Print the outputs"), ours};
  cl::opt<std::string> compareWith{
      "compare-with", cl::desc("Run a second IR file too, and fail if its outputs differ"), ours};
  cl::opt<double> tolerance{"tolerance", cl::desc("The relative L2 difference that a row may have"),
                            cl::init(0.01), ours};

  cl::opt<int> splits{"splits", cl::desc("The split count; 0 leaves it to the program"), ours};
  cl::opt<bool> batchInvariant{"batch-invariant", cl::desc("Ask for batch invariance"), ours};
  cl::opt<int> units{"units", cl::desc("The number of compute units"), cl::init(8), ours};
  cl::opt<Landing> copies{
      "copies", cl::desc("When the data of a tile-level copy lands"),
      cl::values(clEnumValN(Landing::AtWait, "late", "At the wait that covers it (the default)"),
                 clEnumValN(Landing::AtIssue, "early", "At once")),
      cl::init(Landing::AtWait), ours};
  cl::opt<bool> reverse{"reverse", cl::desc("Run workgroups, roles and waves from last to first"),
                        ours};

  bool needsResults() const { return !output.empty() || !compareWith.empty() || print; }
};

LogicalResult refuse(const Twine &message) {
  llvm::WithColor::error(llvm::errs(), "mla-eval") << message << '\n';
  return failure();
}

LogicalResult checkFlags(const Flags &flags) {
  if (!flags.needsResults() && flags.saveInputs.empty())
    return refuse("nothing to do: pass --output, --compare-with or --print");
  if (flags.splits < 0)
    return refuse("--splits is " + Twine(flags.splits) + ", but must be 0 or more");
  if (flags.units < 1)
    return refuse("--units is " + Twine(flags.units) + ", but must be 1 or more");
  if (flags.sample < 1)
    return refuse("--sample is " + Twine(flags.sample) + ", but must be 1 or more");
  if (flags.sample > 1 && !flags.compareWith.empty())
    return refuse("--sample leaves results unwritten, so it cannot go with --compare-with");
  if (!flags.with.empty() && !flags.input.empty())
    return refuse("--with cannot go with --input");
  if (!(flags.tolerance >= 0))
    return refuse("--tolerance must be 0 or more");
  bool seeded = flags.seed.getNumOccurrences() || flags.lengths.getNumOccurrences() ||
                !flags.qLengths.empty() || flags.padding.getNumOccurrences() ||
                !flags.fills.empty();
  if (seeded && !flags.input.empty())
    return refuse("--seed, --lengths, --q-lengths, --padding and --fill cannot go with --input");
  const std::pair<StringRef, StringRef> inputs[] = {{"the program", flags.file},
                                                    {"--input", flags.input},
                                                    {"--with", flags.with},
                                                    {"--compare-with", flags.compareWith}};
  for (auto [role, path] : inputs)
    if (failed(mlac::requireOwnFile("--output", flags.output, role, path)) ||
        failed(mlac::requireOwnFile("--save-inputs", flags.saveInputs, role, path)))
      return failure();
  return mlac::requireOwnFile("--output", flags.output, "--save-inputs", flags.saveInputs);
}

FailureOr<Options> makeOptions(const Flags &flags, const Entry &entry) {
  Options options{flags.splits, flags.units, flags.batchInvariant, flags.copies, flags.reverse, {}};
  options.sample = flags.sample;
  if (flags.size.getNumOccurrences())
    options.sizes.fallback = flags.size;
  for (StringRef text : flags.shapes) {
    auto [name, sizes] = text.split(':');
    if (!entry.findArgument(name))
      return refuse("--shape names " + name + ", but there is no such argument");
    Shape &shape = options.sizes.shapes[name.str()] = {};
    for (StringRef digits : llvm::split(sizes, 'x')) {
      unsigned size = 0;
      if (digits.getAsInteger(10, size))
        return refuse("--shape is '" + text + "', but must look like name:4x64");
      shape.push_back(size);
    }
  }
  return options;
}

FailureOr<Arrays> getInputs(const Flags &flags, const Entry &entry, const Sizes &sizes) {
  if (!flags.input.empty())
    return loadArrays(flags.input, entry);
  Recipe recipe{flags.seed,
                {flags.lengths.begin(), flags.lengths.end()},
                {flags.qLengths.begin(), flags.qLengths.end()},
                flags.padding,
                {}};
  for (StringRef text : flags.fills) {
    auto [name, kind] = text.split(':');
    recipe.fills[name.str()] = kind;
  }
  if (!flags.with.empty()) {
    FailureOr<Arrays> given = loadArrays(flags.with, entry, /*takesAll=*/true);
    if (failed(given))
      return failure();
    recipe.given = std::move(*given);
  }
  return makeInputs(entry, recipe, sizes);
}

/// The parsed files, with their text for diagnostics.
class Sources {
public:
  explicit Sources(MLIRContext &context) : context(context), handler(manager, &context) {}

  FailureOr<Entry> load(StringRef path, StringRef entry) {
    std::unique_ptr<llvm::MemoryBuffer> text = mlac::readIR(path, context.getDialectRegistry());
    if (!text)
      return failure();
    llvm::SourceMgr own;
    own.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(*text), SMLoc());
    manager.AddNewSourceBuffer(std::move(text), SMLoc());
    if (!modules.emplace_back(parseSourceFile<ModuleOp>(own, &context)))
      return failure();
    return Entry::find(*modules.back(), entry);
  }

private:
  MLIRContext &context;
  llvm::SourceMgr manager;
  SourceMgrDiagnosticHandler handler;
  std::vector<OwningOpRef<ModuleOp>> modules;
};

/// A pass may name arguments that had no name, or lose the ops that named them.
void matchByPosition(const Entry &first, Entry &second) {
  if (first.arguments.size() != second.arguments.size())
    return;
  for (auto [model, argument] : llvm::zip(first.arguments, second.arguments))
    if (!first.findArgument(argument.name) && !second.findArgument(model.name))
      argument.name = model.name;
}

LogicalResult evaluate(const Flags &flags, MLIRContext &context) {
  Sources sources(context);
  FailureOr<Entry> entry = sources.load(flags.file, flags.entry);
  if (failed(entry))
    return failure();
  FailureOr<Options> options = makeOptions(flags, *entry);
  if (failed(options))
    return failure();
  FailureOr<Arrays> inputs = getInputs(flags, *entry, options->sizes);
  if (failed(inputs))
    return failure();
  if (!flags.saveInputs.empty() &&
      failed(saveArrays(UnknownLoc::get(&context), flags.saveInputs, *inputs)))
    return failure();
  if (!flags.needsResults())
    return success();
  FailureOr<Arrays> outputs = run(*entry, *inputs, *options);
  if (failed(outputs))
    return failure();
  if (flags.print)
    print(llvm::outs(), *outputs);

  if (!flags.compareWith.empty()) {
    FailureOr<Entry> second = sources.load(flags.compareWith, flags.entry);
    if (failed(second))
      return failure();
    matchByPosition(*entry, *second);
    FailureOr<Arrays> found = run(*second, *inputs, *options);
    if (failed(found) ||
        failed(compare(second->function.getLoc(), *outputs, *found, flags.tolerance, llvm::outs())))
      return failure();
  }
  if (failed(mlac::flushStandardOutput()))
    return failure();
  if (flags.output.empty())
    return success();
  return saveArrays(UnknownLoc::get(&context), flags.output, *outputs);
}

} // namespace

int main(int argc, char **argv) {
  mlac::InitTool init(argc, argv);
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(argc, argv, "Runs the IR of any stage on the CPU\n");

  DialectRegistry registry;
  mlac::registerDialects(registry);
  registry.insert<ub::UBDialect>();
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  return failed(checkFlags(flags)) || failed(evaluate(flags, context));
}
