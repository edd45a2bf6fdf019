#include "mla/Pipeline/Statistics.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;

namespace {
using Counts = std::map<std::string, int64_t>;

/// Our own ops by name, and the others by dialect.
void count(Operation *root, int64_t sign, Counts &counts) {
  DenseMap<OperationName, int64_t> found;
  root->walk([&](Operation *op) { found[op->getName()] += op != root; });
  for (auto [name, number] : found) {
    StringRef dialect = name.getDialectNamespace();
    bool isOurs = llvm::is_contained({"mla", "tile", "lane", "host"}, dialect);
    counts[isOurs ? name.getStringRef().str() : (dialect + ".*").str()] += sign * number;
  }
}

/// The pass manager calls one hook at a time, though passes run in parallel.
class OpStatistics : public PassInstrumentation {
public:
  explicit OpStatistics(PassDisplayMode mode) : mode(mode) {}

  ~OpStatistics() override {
    if (mode == PassDisplayMode::List) {
      std::map<std::string, Counts> merged;
      for (const auto &[name, counts] : llvm::make_second_range(passes))
        for (const auto &[op, change] : counts)
          merged[name][op] += change;
      for (const auto &[name, counts] : merged)
        print(name, counts);
    } else {
      for (const auto &[name, counts] : llvm::make_second_range(passes))
        print(name, counts);
    }
  }

  void runBeforePass(Pass *pass, Operation *op) override { record(pass, op, -1); }
  void runAfterPass(Pass *pass, Operation *op) override { record(pass, op, 1); }
  /// The IR may be broken.
  void runAfterPassFailed(Pass *pass, Operation *) override {
    passes.erase(pass->getThreadingSiblingOrThis());
  }

private:
  void record(Pass *pass, Operation *op, int64_t sign) {
    // An adaptor only runs the passes nested in it.
    if (pass->getArgument().empty())
      return;
    auto &[name, counts] = passes[pass->getThreadingSiblingOrThis()];
    name = pass->getArgument();
    count(op, sign, counts);
  }

  static void print(StringRef pass, const Counts &counts) {
    llvm::errs() << pass << '\n';
    for (const auto &[op, change] : counts)
      if (change)
        llvm::errs() << llvm::formatv("  (S) {0,6} {1} - Ops {2}\n", std::abs(change), op,
                                      change > 0 ? "added" : "removed");
  }

  PassDisplayMode mode;
  llvm::MapVector<const Pass *, std::pair<std::string, Counts>> passes;
};
} // namespace

void mlac::enableOpStatistics(PassManager &manager, PassDisplayMode mode) {
  manager.addInstrumentation(std::make_unique<OpStatistics>(mode));
}
