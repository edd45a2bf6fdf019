// The convert-tile-to-lane pass: outlines each grid. Kernel.h has the lowering of its body.

#include "mla/Conversion/Passes.h"
#include "mla/Dialect/Host/IR/EntryPoint.h"
#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Transforms/Upgrade.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Kernel.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlac {
#define GEN_PASS_DEF_CONVERTTILETOLANE
#include "mla/Conversion/Passes.h.inc"

namespace {
/// Gives each argument the name and the access that it lacks.
void describeArguments(func::FuncOp function) {
  Builder b(function);
  for (BlockArgument tensor : function.getArguments()) {
    bool writes = isa<MemRefType>(tensor.getType()) &&
                  llvm::any_of(usersOfMemory(tensor),
                               llvm::IsaPred<tile::StoreOp, memref::StoreOp, tile::ArriveOp>);
    bool reads = llvm::any_of(usersOfMemory(tensor),
                              llvm::IsaPred<tile::LoadOp, tile::CopyAsyncOp, tile::CopyTensorOp,
                                            memref::LoadOp, tile::ArriveOp>);
    host::setDefaultAttr(tensor, host::kAccessAttr,
                         b.getStringAttr(!writes ? "in"
                                         : reads ? "inout"
                                                 : "out"));
    host::setDefaultAttr(tensor, host::kNameAttr,
                         b.getStringAttr("arg" + Twine(tensor.getArgNumber())));
  }
}

/// This comes last, so that no access takes what another needs for something that the user stated.
void raiseAlignments(const lane::Alignments &alignments) {
  for (auto [tensor, bytes] : alignments) {
    auto argument = cast<BlockArgument>(tensor);
    auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
    if (host::getAlignment(tensor) < bytes)
      function.setArgAttr(argument.getArgNumber(), host::kAlignAttr,
                          Builder(function).getI64IntegerAttr(bytes));
  }
}

/// A code object holds no data that its kernels could read.
WalkResult refuseConstantTable(Operation *op) {
  if (!isa<memref::GetGlobalOp, arith::ConstantOp>(op) || op->use_empty() ||
      !isa<MemRefType>(op->getResultTypes().front()))
    return WalkResult::advance();
  return op->emitOpError("is not supported: pass a table as an argument of the function");
}

LogicalResult checkInputs(tile::GridOp grid) {
  LogicalResult result = success();
  visitUsedValuesDefinedAbove(grid.getRegion(), [&](OpOperand *use) {
    Value value = use->get();
    Type type = value.getType();
    bool passes = isa<MemRefType>(type) || type.isInteger(1) || type.isInteger(32) ||
                  type.isInteger(64) ||
                  (isa<BlockArgument>(value) && host::isScalarArgument(type)) ||
                  (type.isIntOrIndexOrFloat() && matchPattern(value, m_Constant()));
    if (!passes && succeeded(result))
      result = use->getOwner()->emitOpError()
               << "uses a value of " << type << " from outside its grid, "
               << "which passes only memrefs, integers, scalar constants and f32 or f64 arguments";
  });
  return result;
}

/// The bytes of shared memory that the grid's buffers reach.
FailureOr<int64_t> measureShared(tile::GridOp grid) {
  int64_t bytes = 0;
  WalkResult result = grid.walk([&](Operation *op) -> WalkResult {
    if (auto ring = dyn_cast<tile::RingOp>(op); ring && ring.getOffset())
      bytes = std::max(bytes, *ring.getOffset() + ring.getBytes());
    for (Value buffer : op->getOperands()) {
      auto alloc = buffer.getDefiningOp<tile::AllocOp>();
      if (!isa<tile::SharedType>(buffer.getType()))
        continue;
      if (!alloc || !alloc.getOffset() || !alloc.getType().getSwizzle())
        return op->emitOpError("uses a buffer without a swizzle or a place; run --tile-plan-shared "
                               "and --tile-synchronize first");
      bytes = std::max(bytes, *alloc.getOffset() + alloc.getType().getBytes());
    }
    return success();
  });
  return result.wasInterrupted() ? FailureOr<int64_t>() : bytes;
}

LogicalResult outline(tile::GridOp grid, ModuleOp kernels, const Target &target,
                      lane::Alignments &alignments) {
  if (grid->getParentOp()->getParentOp() != kernels->getParentOp())
    return grid.emitOpError("is in a nested module, but its function must be at the top level");
  tile::upgradeLeadLayouts(grid);
  FailureOr<int64_t> sharedBytes = measureShared(grid);
  if (failed(sharedBytes) || failed(checkInputs(grid)) ||
      failed(tile::requireLayouts(grid, target)) || failed(lane::checkAbsentWaves(grid)))
    return failure();
  auto b = ImplicitLocOpBuilder::atBlockEnd(grid.getLoc(), kernels.getBody());
  unsigned threads = grid.countWaves() * target.lanes;
  std::string name = (grid->getParentOfType<func::FuncOp>().getName() + "_" +
                      Twine(kernels.getBody()->getOperations().size()))
                         .str();
  auto function = func::FuncOp::create(b, name, b.getFunctionType({}, {}));
  function->setAttr(lane::kThreadsAttr, b.getI32IntegerAttr(threads));
  function->setAttr(lane::kSharedBytesAttr, b.getI32IntegerAttr(*sharedBytes));
  function->setAttr(lane::kOccupancyAttr,
                    b.getI32IntegerAttr(tile::getSchedule(grid).getOccupancy()));
  if (unsigned ahead = tile::getSchedule(grid).getAhead(); ahead > 1)
    function->setAttr(lane::kAheadAttr, b.getI32IntegerAttr(ahead));

  lane::Kernel kernel(grid, function, target, alignments);
  if (failed(lane::initializeRings(kernel, grid)) || failed(kernel.lowerBlock(*grid.getBody())) ||
      failed(lane::lowerRoles(kernel, grid)))
    return failure();
  lane::remarkOnNarrowAccesses(grid, target);
  b.setInsertionPoint(grid);
  host::LaunchOp::create(
      b, SymbolRefAttr::get(kernels.getSymNameAttr(), {SymbolRefAttr::get(function)}),
      grid.getCount(), threads, kernel.getHostArguments());
  grid.erase();
  return success();
}

struct ConvertTileToLane : impl::ConvertTileToLaneBase<ConvertTileToLane> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *target = tile::getTarget(module);
    if (!target)
      return signalPassFailure();
    SmallVector<tile::GridOp> grids;
    module.walk([&](tile::GridOp grid) { grids.push_back(grid); });
    if (grids.empty())
      return;
    if (Operation *taken = module.lookupSymbol(lane::kKernelModule)) {
      emitError(taken->getLoc()) << "the name @" << lane::kKernelModule
                                 << " is reserved for the kernels";
      return signalPassFailure();
    }

    if (module.walk(refuseConstantTable).wasInterrupted())
      return signalPassFailure();

    for (func::FuncOp function : module.getOps<func::FuncOp>())
      describeArguments(function);
    auto b = OpBuilder::atBlockEnd(module.getBody());
    auto kernels = ModuleOp::create(b, module.getLoc(), StringRef(lane::kKernelModule));
    lane::Alignments alignments;
    for (tile::GridOp grid : grids)
      if (failed(outline(grid, kernels, *target, alignments)))
        return signalPassFailure();
    raiseAlignments(alignments);
    eraseDeadOps(module);
  }
};
} // namespace
} // namespace mlac
