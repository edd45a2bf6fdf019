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
    return runRoles(frame, *op.getBody());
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
    if (!isa<MemRefType, host::TensorMapType>(passed))
      return passed == taken;
    auto pointer = dyn_cast<LLVM::LLVMPointerType>(taken);
    return pointer && (pointer.getAddressSpace() == 0) == isa<host::TensorMapType>(passed);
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

LogicalResult tensorMap(host::TensorMapOp op, Frame &frame) {
  Buffer &tensor = frame.getBuffer(op.getTensor());
  if (failed(tensor.requireAllocated(op)))
    return failure();
  for (unsigned axis = 0, rank = tensor.getShape().size(); axis < rank; ++axis) {
    int64_t bytes = tensor.getStride(axis) * tensor.getElementBytes();
    if (axis + 1 < rank ? bytes % kAccessBytes != 0 : tensor.getStride(axis) != 1)
      return op.emitOpError() << "axis " << axis << " of " << tensor.getName()
                              << " has a stride of " << bytes << " bytes, but rows must be dense "
                              << "and aligned to " << kAccessBytes;
  }
  frame.fill(op, frame.machine.tensorMaps.size());
  frame.machine.tensorMaps.push_back({tensor, op.getAlong(), op.getHeight(), op.getBytes()});
  return success();
}

LogicalResult launch(host::LaunchOp op, Frame &frame) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, op.getKernel());
  const Target *target = tile::getTarget(op);
  if (!target || failed(checkKernel(op, kernel, *target)))
    return failure();

  SmallVector<std::unique_ptr<Frame>> frames;
  for (unsigned number = 0; number < op.getThreads() / target->lanes; ++number) {
    if (!frames.emplace_back(Frame::create(kernel, frame.machine, target)))
      return failure();
    for (auto [taken, passed] : llvm::zip(kernel.getArguments(), op.getArguments()))
      frames.back()->fill(taken, frame.get(passed).front());
  }

  int64_t occupancy =
      std::clamp<int64_t>(getIntAttr(kernel, lane::kOccupancyAttr, 1), 1, target->registers);
  return forEachWorkgroup(op, frame, op.getWorkgroups(), [&](unsigned number) {
    Workgroup group(*target, number, frames.size(), occupancy,
                    getIntAttr(kernel, lane::kSharedBytesAttr, 0));
    return group.run(frames, kernel.front(), frame.machine.options.reversed);
  });
}

} // namespace

void addGridOps(Semantics &semantics) { semantics.add<grid, tensorMap, launch>(); }

} // namespace mlac::eval
