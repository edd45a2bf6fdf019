// Reads and writes of shared buffers.

#include "mla/Dialect/Tile/Transforms/SharedAccess.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;

Value lane::slotAddress(Kernel &k, Value buffer, Value slot) {
  auto alloc = buffer.getDefiningOp<tile::AllocOp>();
  Value start = k.e.i32(*alloc.getOffset());
  return slot ? k.e.add(k.e.mul(k.scalar(slot), alloc.getType().getSlotBytes()), start) : start;
}

bool lane::isReused(Operation *copy, Value buffer) {
  auto isInMainLoop = [](Operation *user) {
    auto loop = user->getParentOfType<scf::ForOp>();
    return isa<tile::CopyAsyncOp, tile::CopyTensorOp>(user) && loop && isInnermost(loop);
  };
  unsigned reuse = tile::getSchedule(copy).getReuse();
  return reuse == 2 || reuse == (llvm::any_of(buffer.getUsers(), isInMainLoop) ? 4U : 3U);
}

LogicalResult lane::checkLaidOut(Operation *op, StringRef name, Value buffer,
                                 const OperandRule &rule, tile::SwizzleAttr swizzle,
                                 const Twine &unit) {
  auto alloc = buffer.getDefiningOp<tile::AllocOp>();
  tile::SharedType type = alloc.getType();
  unsigned alignment = tile::operandAlignment(rule, type);
  if (type.getSwizzle() != swizzle || *alloc.getOffset() % alignment ||
      (type.getSlots() > 1 && type.getSlotBytes() % alignment))
    return op->emitOpError() << name << " has " << type.getSwizzle() << " at " << *alloc.getOffset()
                             << ", but " << unit << " needs " << swizzle << " at a multiple of "
                             << alignment;
  return success();
}

namespace {
using EmitAccess =
    function_ref<void(const tile::AccessPlan &, Coord, Value address, unsigned immediate)>;

/// Calls `emit` for each instruction that one thread needs.
LogicalResult forEachAccess(Kernel &k, Operation *op, TypedValue<tile::SharedType> buffer,
                            Value slot, const Layout &layout, EmitAccess emit) {
  SharedLayout shared = tile::sharedLayoutOf(buffer.getType());
  unsigned bits = tile::bitsPerElement(buffer.getType().getTile());
  tile::AccessPlan plan = tile::planAccess(k.target, layout, shared, bits, isa<tile::WriteOp>(op));
  if (plan.runBits < 8)
    return op->emitOpError() << "has a layout in which no thread holds a whole byte of "
                             << buffer.getType();

  auto bytesTo = [&](Coord coord) { return shared.offsetOf(coord) * bits / 8; };
  SmallVector<unsigned> weights = llvm::map_to_vector(plan.addresses.threads(), bytesTo);
  unsigned threadBits = llvm::accumulate(weights, 0U, std::bit_or());
  Value own = k.threadSum(weights), start = slotAddress(k, buffer, slot);
  for (unsigned number = 0; number < plan.addresses.size(); ++number) {
    // Offsets combine by XOR, which is a plain sum wherever the thread's part has no bits.
    Coord coord = combine(plan.addresses.registers, number);
    emit(plan, coord, k.e.add(k.e.bitXor(own, bytesTo(coord) & threadBits), start),
         bytesTo(coord) & ~threadBits);
  }
  return success();
}
} // namespace

LogicalResult lane::lower(Kernel &k, tile::ReadOp op) {
  Fragment result = Fragment::zeros(op.getType());
  auto read = [&](const tile::AccessPlan &plan, Coord coord, Value address, unsigned immediate) {
    Value run =
        ReadOp::create(k.b, packedType(result.type, 1U << plan.elements.size()), address, immediate,
                       plan.instruction ? k.b.getStringAttr(plan.instruction->name) : StringAttr());
    result.scatter(coord, plan.elements, unpack(k.e, run));
  };
  if (failed(forEachAccess(k, op, op.getBuffer(), op.getSlot(), result.layout, read)))
    return failure();
  k.define(op, result);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::WriteOp op) {
  Fragment value = k.fragment(op.getValue());
  unsigned copies = copyBits(value.layout.threads());
  if (!k.target.masksForFree)
    copies &= ~(k.target.lanes - 1);
  LogicalResult result = success();
  k.e.emitIf(k.threadLacks(copies), [&] {
    result = forEachAccess(
        k, op, op.getBuffer(), op.getSlot(), value.layout,
        [&](const tile::AccessPlan &plan, Coord coord, Value address, unsigned immediate) {
          WriteOp::create(k.b, pack(k.e, value.gather(coord, plan.elements), value.type), address,
                          immediate);
        });
  });
  return result;
}
