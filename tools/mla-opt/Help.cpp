#include "Help.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

static bool isOwnPass(StringRef name) {
  StringRef stem = name;
  stem.consume_front("convert-");
  return llvm::is_contained({"mla", "tile", "lane"}, stem.split('-').first) &&
         PassInfo::lookup(name);
}

std::string mlac::describeOwnPasses() {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::DenseSet<StringRef> listed;
  auto list = [&](const PassRegistryEntry *entry) {
    if (listed.insert(entry->getPassArgument()).second)
      os << llvm::formatv("  --{0,-24} {1}\n", entry->getPassArgument(),
                          entry->getPassDescription());
  };
  os << "The whole pipeline, as in --mla-lower=\"target=sm_90a schedule='tile = 64' table=FILE "
        "stop-after=PASS\":\n";
  list(PassPipelineInfo::lookup("mla-lower"));

  os << "\nIts passes, in order:\n";
  for (StringRef target : {"gfx950", "sm_90a"}) {
    OpPassManager pipeline;
    if (succeeded(parsePassPipeline(("mla-lower{target=" + target + "}").str(), pipeline)))
      for (Pass &pass : pipeline.getPasses())
        if (isOwnPass(pass.getArgument()))
          list(PassInfo::lookup(pass.getArgument()));
  }

  os << "\nParts of those, to run by themselves:\n";
  SmallVector<StringRef> others;
  for (const auto &flag : llvm::cl::getRegisteredOptions())
    if (isOwnPass(flag.first))
      others.push_back(flag.first);
  llvm::sort(others);
  for (StringRef name : others)
    list(PassInfo::lookup(name));

  os << "\nTo see why a kernel is slow, pass --remarks-filter-missed='.*'; to see what each pass "
        "does, --mlir-pass-statistics.\nMLIR's own dialects, flags and passes follow.\n";
  return text;
}
