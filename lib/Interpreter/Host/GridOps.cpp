// The two ways to start workgroups: `tile.grid` and `host.launch`. Workgroups run one after
// another.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Frame.h"
#include "Lane/Wave.h"

namespace mlac::eval {
namespace {

LogicalResult forEachWorkgroup(Operation *op, Frame &frame, Value countValue,
                               function_ref<LogicalResult(unsigned)> runWorkgroup) {
  int64_t count = frame.getInt(countValue);
  if (count < 0)
    return op->emitOpError() << "has " << count << " workgroups, but needs 0 or more";
  for (int64_t turn = 0; turn < count; ++turn) {
    int64_t workgroup = frame.machine.options.reversed ? count - 1 - turn : turn;
    if (failed(runWorkgroup(workgroup))) {
      emitRemark(op->getLoc()) << "in workgroup " << workgroup << " of " << count;
      return failure();
    }
  }
  return success();
}

LogicalResult grid(tile::GridOp op, Frame &frame) {
  SharedTiles outer = std::move(frame.tiles);
  LogicalResult result = forEachWorkgroup(op, frame, op.getCount(), [&](unsigned workgroup) {
    frame.tiles = {};
    frame.fill(op.getWorkgroup(), workgroup);
    return runBlock(frame, *op.getBody());
  });
  frame.tiles = std::move(outer);
  return result;
}

int64_t getIntAttr(func::FuncOp kernel, StringRef name, int64_t otherwise) {
  auto attribute = kernel->getAttrOfType<IntegerAttr>(name);
  return attribute ? attribute.getValue().getSExtValue() : otherwise;
}

LogicalResult checkKernel(host::LaunchOp op, func::FuncOp kernel, const Target &target) {
  if (!kernel || !kernel.getBody().hasOneBlock())
    return op.emitOpError() << "kernel " << op.getKernel()
                            << " must be a 'func.func' of one block: "
                            << "mla-eval runs only the stages above instruction selection";
  auto arrivesAs = [](Type passed, Type taken) {
    return isa<MemRefType>(passed) ? isa<LLVM::LLVMPointerType>(taken) : passed == taken;
  };
  if (!llvm::equal(op.getArguments().getTypes(), kernel.getArgumentTypes(), arrivesAs))
    return op.emitOpError() << "passes (" << op.getArguments().getTypes()
                            << "), but the kernel takes (" << kernel.getArgumentTypes() << ")";
  int64_t threads = op.getThreads();
  if (int64_t needed = getIntAttr(kernel, lane::kThreadsAttr, threads); threads != needed)
    return op.emitOpError() << "starts " << threads << " threads, but the kernel needs " << needed;
  if (threads == 0 || threads % target.lanes || threads / target.lanes > target.maxWaves)
    return op.emitOpError() << "starts " << threads << " threads, but " << target.name
                            << " needs 1 to " << target.maxWaves << " waves of " << target.lanes;
  int64_t bytes = getIntAttr(kernel, lane::kSharedBytesAttr, 0);
  if (bytes < 0 || bytes > target.sharedBytes)
    return op.emitOpError() << "the kernel takes " << bytes << " bytes of shared memory, but "
                            << target.name << " has " << target.sharedBytes;
  return success();
}

/// Runs each wave up to its next barrier in turn, until all have ended.
LogicalResult runWaves(ArrayRef<std::unique_ptr<Frame>> frames, Block &body,
                       std::deque<Wave> &waves, SharedMemory &shared) {
  std::vector<Cursor> cursors;
  for (const std::unique_ptr<Frame> &frame : frames)
    cursors.emplace_back(*frame, body);
  while (true) {
    SmallVector<Operation *> stops;
    for (Cursor &cursor : cursors) {
      FailureOr<Operation *> stop = cursor.resume();
      if (failed(stop))
        return failure();
      stops.push_back(*stop);
    }
    if (failed(settleProducts(waves)))
      return failure();
    auto *barrier = llvm::find_if(stops, [](Operation *stop) { return stop; });
    if (barrier == stops.end())
      return success();
    if (!llvm::all_equal(stops) && !llvm::all_of(stops, llvm::IsaAndPresentPred<lane::PhaseOp>))
      return (*barrier)->emitOpError() << "is reached by " << llvm::count(stops, *barrier)
                                       << " waves, but needs all " << stops.size();
    auto whole = dyn_cast<lane::BarrierOp>(*barrier);
    shared.passBarrier(whole && whole.getFenced());
  }
}

LogicalResult launch(host::LaunchOp op, Frame &frame) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, op.getKernel());
  const Target *target = tile::getTarget(op);
  if (!target || failed(checkKernel(op, kernel, *target)))
    return failure();

  SharedMemory shared(0);
  std::deque<Wave> waves;
  SmallVector<std::unique_ptr<Frame>> frames;
  for (unsigned number = 0; number < op.getThreads() / target->lanes; ++number) {
    waves.push_back({*target, shared, number});
    if (!frames.emplace_back(Frame::create(kernel, frame.machine, &waves.back())))
      return failure();
    for (auto [taken, passed] : llvm::zip(kernel.getArguments(), op.getArguments()))
      frames.back()->fill(taken, frame.get(passed).front());
  }
  if (frame.machine.options.reversed)
    std::reverse(frames.begin(), frames.end());

  return forEachWorkgroup(op, frame, op.getWorkgroups(), [&](unsigned workgroup) {
    shared = SharedMemory(getIntAttr(kernel, lane::kSharedBytesAttr, 0));
    for (Wave &wave : waves) {
      wave.workgroup = workgroup;
      wave.copies = {};
    }
    return runWaves(frames, kernel.front(), waves, shared);
  });
}

} // namespace

void addGridOps(Semantics &semantics) { semantics.add<grid, launch>(); }

} // namespace mlac::eval
