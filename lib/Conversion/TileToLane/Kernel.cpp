#include "Kernel.h"

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlac;
using namespace mlac::lane;

Kernel::Kernel(tile::GridOp grid, func::FuncOp function, const Target &target,
               Alignments &alignments)
    : target(target), b(grid.getLoc(), grid.getContext()), e(b), function(function),
      alignments(alignments), host(grid.getLoc(), grid), entry(b), roleEntry(b) {
  b.setInsertionPointToStart(function.addEntryBlock());
  thread = gridThread = ThreadOp::create(b);
  wave = gridWave = WaveOp::create(b);
  auto workgroup = WorkgroupOp::create(b);
  define(grid.getWorkgroup(), workgroup);
  entry.setInsertionPoint(workgroup);
  roleEntry.setInsertionPoint(workgroup);
  b.setInsertionPoint(func::ReturnOp::create(b));
}

void Kernel::enterRole(tile::RoleOp next) {
  role = next;
  positions.clear();
  thread = e.sub(gridThread, role.getFirst() * target.lanes);
  wave = e.sub(gridWave, role.getFirst());
  // What every part of the role may use goes before this op, which nothing uses.
  roleEntry.setInsertionPoint(WorkgroupOp::create(b));
}

Value Kernel::mapOf(Value memref, unsigned along, unsigned height, unsigned bytes) {
  Value &map = maps[{memref, along, height, bytes}];
  if (!map) {
    map = addArgument(host::TensorMapOp::create(host, memref, along, height, bytes),
                      LLVM::LLVMPointerType::get(b.getContext()));
    function.setArgAttr(function.getNumArguments() - 1, kTensorMapAttr, b.getUnitAttr());
  }
  return map;
}

Value Kernel::addArgument(Value hostValue, Type type) {
  hostArguments.push_back(hostValue);
  (void)function.insertArgument(function.getNumArguments(), type, {}, hostValue.getLoc());
  return function.getArguments().back();
}

Value Kernel::scalar(Value value) {
  if (Value known = scalars.lookup(value))
    return known;
  Type type = value.getType();
  Value inside;
  if (matchPattern(value, m_Constant()))
    inside = entry.clone(*value.getDefiningOp())->getResult(0);
  else if (isa<MemRefType>(type))
    inside = addArgument(value, LLVM::LLVMPointerType::get(b.getContext(), 1));
  else if (type.isInteger(1))
    inside = Emitter(entry).ne(
        addArgument(Emitter(host).convert(value, b.getI32Type()), b.getI32Type()), 0);
  else
    inside = addArgument(value, type);
  return scalars[value] = inside;
}

Fragment Kernel::fragment(Value value) {
  if (tile::isTile(value.getType()))
    return fragments.at(value);
  return {Layout(), value.getType(), {{scalar(value)}}};
}

void Kernel::define(Value value, const Fragment &fragment) {
  if (tile::isTile(value.getType()))
    fragments[value] = fragment;
  else
    scalars[value] = pack(e, fragment.elements, fragment.type);
}

Value Kernel::bitSum(Value number, ArrayRef<unsigned> weights) {
  // Bits that move by the same distance move together.
  llvm::MapVector<int, unsigned> bitsByShift;
  for (auto [bit, weight] : llvm::enumerate(weights))
    for (unsigned rest = weight; rest; rest &= rest - 1)
      bitsByShift[llvm::countr_zero(rest) - static_cast<int>(bit)] |= 1U << bit;
  Emitter atEntry(roleEntry);
  Value sum = atEntry.i32(0);
  for (auto [shift, bits] : bitsByShift) {
    Value part = atEntry.bitAnd(number, bits);
    sum = atEntry.bitXor(sum, shift < 0 ? atEntry.shr(part, -shift) : atEntry.shl(part, shift));
  }
  return sum;
}

Value Kernel::threadPosition(const Layout &layout, unsigned axis) {
  return threadSum(llvm::map_to_vector(layout.threads(), [&](Coord basis) {
    return static_cast<unsigned>(positionOf(basis, axis));
  }));
}

Value Kernel::threadLacks(unsigned bits) {
  Emitter atEntry(roleEntry);
  return bits ? atEntry.eq(atEntry.bitAnd(thread, bits), 0) : Value();
}

unsigned lane::copyBits(ArrayRef<Coord> bases) {
  unsigned bits = 0;
  for (auto [bit, basis] : llvm::enumerate(bases))
    bits |= static_cast<unsigned>(!basis) << bit;
  return bits;
}

/// ptxas would rather spill than recompute what LLVM hoists out of the loop over the items. So each
/// stretch between loops works out the thread's addresses anew.
void Kernel::pinThread() {
  thread = PinOp::create(b, thread);
  roleEntry.setInsertionPoint(WorkgroupOp::create(b));
}

LogicalResult Kernel::lowerBlock(Block &block) {
  // A skewed loop stands in a branch.
  auto hasLoop = [](Operation &op) {
    auto branch = dyn_cast<scf::IfOp>(op);
    return isa<scf::ForOp>(op) ||
           (branch && branch.elseBlock() && !branch.thenBlock()->getOps<scf::ForOp>().empty());
  };
  bool pins = target.family == Family::NVPTX && llvm::any_of(block, hasLoop);
  llvm::SaveAndRestore outerThread(thread);
  OpBuilder::InsertionGuard outerEntry(roleEntry);
  for (Operation &op : block) {
    if (pins && (!op.getPrevNode() || hasLoop(*op.getPrevNode())))
      pinThread();
    if (failed(lowerOp(&op)))
      return failure();
  }
  return success();
}

/// Only the host knows a size, so a kernel that asks for one gets it as an argument.
LogicalResult Kernel::passDim(Operation *dim) {
  if (!isa<func::FuncOp>(dim->getOperand(0).getParentRegion()->getParentOp()))
    return dim->emitOpError("needs a memref from outside its grid");
  define(dim->getResult(0), scalar(host.clone(*dim)->getResult(0)));
  return success();
}

LogicalResult Kernel::lowerOp(Operation *op) {
  b.setLoc(op->getLoc());
  auto emits = [](auto &&...) { return success(); };
  if (isAlias(op))
    return emits(scalars[op->getResult(0)] = baseOfAlias(op));
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<tile::IotaOp, tile::BroadcastOp, tile::ConvertLayoutOp, tile::ReduceOp, tile::ScanOp,
            tile::RescaleOp, tile::AnyOp, tile::DequantOp, tile::QuantizeOp, tile::DotOp,
            tile::DotSharedOp, tile::LoadOp, tile::PrefetchOp, tile::StoreOp, tile::ArriveOp,
            tile::CopyAsyncOp, tile::ReadOp, tile::WriteOp, tile::BarrierOp, memref::LoadOp,
            memref::StoreOp, scf::ForOp, scf::IfOp, tile::DotAsyncOp, tile::DotWaitOp,
            tile::CopyTensorOp, tile::AcquireOp, tile::PublishOp, tile::AwaitOp, tile::ReleaseOp,
            tile::TakeTurnOp, tile::PassTurnOp>([&](auto known) { return lower(*this, known); })
      .Case([&](host::DimOp) { return passDim(op); })
      .Case([&](tile::CommitOp) { return emits(CommitOp::create(b)); })
      .Case([&](tile::WaitOp wait) { return emits(WaitOp::create(b, wait.getPending())); })
      .Case([&](tile::PhaseOp phase) { return emits(PhaseOp::create(b, phase.getPriority())); })
      .Case<tile::AllocOp, tile::RingOp, tile::RoleOp, scf::YieldOp>(emits)
      .Default([&](Operation *) { return lowerElementwise(*this, op); });
}
