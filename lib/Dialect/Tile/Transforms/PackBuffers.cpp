#include "PackBuffers.h"

#include "mla/Dialect/Tile/Transforms/SharedOperands.h"
#include "mla/Support/Remarks.h"

using namespace mlac;
using namespace mlac::tile;

namespace {
struct Buffer {
  /// A `tile.alloc`, or a `tile.ring` for its barriers.
  Operation *alloc;
  int64_t bytes;
  /// The first and last op, in program order, during which it is in use.
  unsigned first, last;
  int64_t offset = 0, alignment = kAccessBytes;
};

/// How `user` needs a buffer to be laid out; null if it does not mind.
const OperandRule *findRule(Operation *user, const Target &target) {
  if (isa<CopyTensorOp>(user) && target.specialization)
    return &target.specialization->copies;
  auto name = user->getAttrOfType<StringAttr>("atom");
  const Atom *atom = name ? findSharedAtom(cast<DotLike>(user), name, target) : nullptr;
  return atom ? &*atom->shared : nullptr;
}

SmallVector<Buffer> findBuffers(GridOp grid, const Target &target) {
  DenseMap<Operation *, unsigned> ends;
  grid.walk([&](Operation *op) { ends.try_emplace(op, ends.size()); });
  SmallVector<Buffer> buffers;
  grid.walk([&](AllocOp alloc) {
    Buffer buffer{alloc,
                  static_cast<int64_t>(llvm::alignTo(alloc.getType().getBytes(), kAccessBytes)),
                  ends[alloc], ends[alloc]};
    for (Operation *user : alloc->getUsers()) {
      // A copy lands at no fixed time, and other roles keep no step.
      if (isa<CopyAsyncOp, RingOp>(user))
        std::tie(buffer.first, buffer.last) = std::pair(0U, ~0U);
      // A dot reads until its wait.
      Operation *end = user;
      while (isa<DotAsyncOp>(end))
        end = *end->user_begin();
      buffer.last = std::max(buffer.last, ends[alloc->getBlock()->findAncestorOpInBlock(*end)]);
      if (const OperandRule *rule = findRule(user, target))
        buffer.alignment = operandAlignment(*rule, alloc.getType());
    }
    buffers.push_back(buffer);
  });
  if (target.specialization)
    for (RingOp ring : grid.getOps<RingOp>())
      buffers.push_back({ring, ring.getBytes(), 0, ~0U});
  // Sizes are powers of two or small multiples, so largest first also keeps each aligned.
  llvm::sort(buffers, [&](const Buffer &x, const Buffer &y) {
    return std::tuple(x.last == ~0U, x.bytes, ends.at(y.alloc)) >
           std::tuple(y.last == ~0U, y.bytes, ends.at(x.alloc));
  });
  return buffers;
}

/// Which buffers may share space, if they are never in use together. Each step costs more barriers.
enum class Reuse { Never, AcrossBlocks, AwayFromDots, Always };

bool mayShare(const Buffer &x, const Buffer &y, Reuse reuse) {
  Block *block = x.alloc->getBlock();
  Reuse needed = block != y.alloc->getBlock()       ? Reuse::AcrossBlocks
                 : block->getOps<DotLike>().empty() ? Reuse::AwayFromDots
                                                    : Reuse::Always;
  return needed <= reuse && getCrew(x.alloc) == getCrew(y.alloc) &&
         (x.last < y.first || y.last < x.first);
}

/// Puts each buffer at the lowest free offset, and returns the bytes needed.
int64_t place(MutableArrayRef<Buffer> buffers, Reuse reuse) {
  int64_t total = 0;
  for (auto [number, buffer] : llvm::enumerate(buffers)) {
    auto clashes = [&](const Buffer &other) {
      return !mayShare(buffer, other, reuse) && other.offset < buffer.offset + buffer.bytes &&
             buffer.offset < other.offset + other.bytes;
    };
    ArrayRef<Buffer> placed = buffers.take_front(number);
    buffer.offset = 0;
    for (const Buffer *other = nullptr; (other = llvm::find_if(placed, clashes)) != placed.end();)
      buffer.offset = llvm::alignTo(other->offset + other->bytes, buffer.alignment);
    total = std::max(total, buffer.offset + buffer.bytes);
  }
  return total;
}

/// Whether the buffer has one slot for each step of the schedule's depth, as `tile-pipeline` gives
/// them to copies. Roles have already given up all the slots that they can.
bool growsWithDepth(AllocOp alloc) {
  return !RingOp::of(alloc) && alloc.getType().getSlots() == getSchedule(alloc).getDepth() &&
         llvm::any_of(alloc->getUsers(), llvm::IsaPred<CopyAsyncOp>);
}

/// What a lower depth would do for buffers that do not fit.
std::string adviseOnDepth(GridOp grid, SmallVector<Buffer> buffers, const Target &target) {
  ScheduleAttr schedule = getSchedule(grid);
  for (unsigned depth = schedule.getDepth() - 1; depth > 0; --depth) {
    for (Buffer &buffer : buffers)
      if (auto alloc = dyn_cast<AllocOp>(buffer.alloc); alloc && growsWithDepth(alloc))
        buffer.bytes = alloc.getType().getSlotBytes() * depth;
    if (place(buffers, Reuse::Always) <= target.sharedBytes)
      return llvm::formatv("depth = {0} would fit", depth);
  }
  // With one slot, such buffers may also follow each other, which only the earlier passes know.
  auto isDoubled = [&](const Buffer &buffer) {
    auto alloc = dyn_cast<AllocOp>(buffer.alloc);
    return alloc && alloc.getType().getSlots() == 2;
  };
  auto isTooLarge = [&](const Buffer &buffer) {
    return buffer.bytes / (isDoubled(buffer) ? 2 : 1) > target.sharedBytes;
  };
  if (schedule.getDepth() > 2 && copiesThroughRegisters(schedule, &target) &&
      llvm::any_of(buffers, isDoubled) && llvm::none_of(buffers, isTooLarge))
    return "depth = 2 would need less, since its tiles would have one slot and not two";
  return "no depth would fit, so its buffers must be smaller";
}

LogicalResult refuseSize(GridOp grid, MutableArrayRef<Buffer> buffers, int64_t total,
                         const Target &target) {
  constexpr size_t kMostShown = 3;
  InFlightDiagnostic error = emitError(grid.getLoc())
                             << "the schedule " << grid.getSchedule() << " needs " << total
                             << " bytes of shared memory (LDS), but " << target.name << " has "
                             << target.sharedBytes << "; "
                             << adviseOnDepth(grid, llvm::to_vector(buffers), target);
  llvm::sort(buffers, [](const Buffer &x, const Buffer &y) {
    return std::pair(x.bytes, x.offset) > std::pair(y.bytes, y.offset);
  });
  for (const Buffer &buffer : buffers.take_front(kMostShown))
    if (auto alloc = dyn_cast<AllocOp>(buffer.alloc))
      error.attachNote(alloc.getLoc())
          << buffer.bytes << " bytes hold " << alloc.getType().getSlots() << " of "
          << alloc.getType().getTile();
  return error;
}
} // namespace

LogicalResult tile::packBuffers(GridOp grid, const Target &target) {
  SmallVector<Buffer> buffers = findBuffers(grid, target);
  int64_t total = place(buffers, Reuse::Never);
  const int64_t occupancy = getSchedule(grid).getOccupancy(), room = target.sharedBytes / occupancy;
  int64_t before = total;
  for (Reuse reuse : {Reuse::AcrossBlocks, Reuse::AwayFromDots, Reuse::Always})
    before = std::exchange(total, total > room ? place(buffers, reuse) : total);
  if (total > target.sharedBytes)
    return refuseSize(grid, buffers, total, target);
  if (total < before)
    remarkMissed(
        grid.getLoc(), "tile-synchronize", "SharedBuffers",
        llvm::formatv("buffers beside the dots share space, which costs barriers, since they "
                      "would need {0} bytes of {1}",
                      before, room));
  if (total > room)
    remarkMissed(
        grid.getLoc(), "tile-synchronize", "LowerOccupancy",
        llvm::formatv("a compute unit holds {0} workgroups and not {1}, since each needs {2} "
                      "bytes of shared memory",
                      target.sharedBytes / total, occupancy, total));
  for (Buffer &buffer : buffers)
    buffer.alloc->setAttr("offset", Builder(grid).getI32IntegerAttr(buffer.offset));
  return success();
}
