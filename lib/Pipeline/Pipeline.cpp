// The order of the passes.

#include "mla/Pipeline/Pipeline.h"

#include "mla/Conversion/Passes.h"
#include "mla/Dialect/Lane/Transforms/Passes.h"
#include "mla/Dialect/MLA/Transforms/Passes.h"
#include "mla/Dialect/Tile/IR/TileDialect.h"
#include "mla/Dialect/Tile/Transforms/Passes.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlac;

namespace {
struct Stage {
  StringRef name;
  std::string passes;
};

/// After mla-expand. A stage is one of our passes, and the upstream ones that tidy up after it.
const Stage kSharedStages[] = {
    {"tile-inline", "tile-inline"},
    {"mla-split-kv", "mla-split-kv,cse"},
    {"mla-tile", "mla-tile"},
    {"convert-mla-to-tile", "convert-mla-to-tile,canonicalize,cse,loop-invariant-code-motion"},
    {"tile-defer-sums", "tile-defer-sums"},
    {"tile-quantize", "tile-quantize,cse,loop-invariant-code-motion"},
    {"tile-split-k", "tile-split-k"},
    // No CSE here: until they have layouts, the reads for different uses look the same.
    {"tile-stage-shared", "tile-stage-shared"},
    {"tile-specialize", "tile-specialize"},
    {"tile-assign-layouts", "tile-assign-layouts,cse"},
    {"tile-overlap", "tile-overlap"},
    {"tile-stagger", "tile-stagger"},
    {"tile-pipeline", "tile-pipeline,cse,canonicalize"},
    {"tile-stage-operands", "tile-stage-operands"},
    {"tile-plan-shared", "tile-plan-shared"},
    {"tile-synchronize", "tile-synchronize"},
    {"convert-tile-to-lane", "convert-tile-to-lane,cse"},
    {"lane-interleave", "lane-interleave"},
    {"lane-schedule", "lane-schedule"},
};

/// Rollback takes a third of the conversions' time, and CSE halves the text that is handed on.
constexpr StringLiteral kToLLVM = "convert-scf-to-cf{allow-pattern-rollback=false},"
                                  "convert-to-llvm{allow-pattern-rollback=false},"
                                  "reconcile-unrealized-casts,cse";

/// An unknown target is left for mla-expand to refuse.
SmallVector<Stage> stagesFor(StringRef name) {
  SmallVector<Stage> stages(ArrayRef<Stage>{kSharedStages});
  const Target *target = findTarget(name);
  if (target && target->family == Family::NVPTX)
    stages.append({{"convert-lane-to-nvvm", "convert-lane-to-nvvm"}, {"llvm", ""}});
  else
    stages.append(
        {{"convert-lane-to-amdgpu", "convert-lane-to-amdgpu"},
         {"llvm", ("convert-amdgpu-to-rocdl{chipset=" + (target ? name : "") + "},").str()}});
  return stages;
}

struct LowerOptions : PassPipelineOptions<LowerOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("gfx942, gfx950 or sm_90a"),
                             llvm::cl::init("gfx950")};
  Option<std::string> schedule{*this, "schedule",
                               llvm::cl::desc("Choices, such as 'tile = 64, depth = 3'")};
  Option<std::string> table{*this, "table",
                            llvm::cl::desc("A tuning table, as mla-tune writes it")};
  Option<std::string> stopAfter{*this, "stop-after", llvm::cl::desc("The last pass to run")};
};

using ErrorHandler = function_ref<LogicalResult(const Twine &)>;

LogicalResult buildLowering(OpPassManager &manager, StringRef text, ErrorHandler refuse) {
  LowerOptions options;
  if (failed(options.parseFromString(text)))
    return refuse("mla-lower takes the options target, schedule, table and stop-after, but got '" +
                  text + "'");
  manager.addPass(mla::createMLAExpand({options.target, options.schedule, options.table}));
  manager.addPass(createCSEPass());

  SmallVector<StringRef> done = {"mla-expand"};
  for (const Stage &stage : stagesFor(options.target)) {
    if (done.back() == options.stopAfter)
      return success();
    // The host's code stays as it is; mla-translate makes the manifest of it.
    std::string passes = stage.name == "llvm"
                             ? "builtin.module(" + stage.passes + kToLLVM.str() + ")"
                             : stage.passes;
    if (failed(parsePassPipeline(passes, manager)))
      return failure();
    done.push_back(stage.name);
  }
  if (options.stopAfter.empty())
    return success();
  return refuse("stop-after is '" + options.stopAfter + "', but must be one of " +
                llvm::join(ArrayRef(done).drop_back(), ", "));
}
} // namespace

void mlac::registerPasses() {
  registerAllPasses();
  mla::registerMLAPasses();
  tile::registerTilePasses();
  lane::registerLanePasses();
  registerConversionPasses();
  registerPassPipeline(
      "mla-lower", "Lower mla or tile IR to what mla-translate takes", buildLowering,
      [](function_ref<void(const detail::PassOptions &)> describe) { describe(LowerOptions()); });
}
