// A ring as two barriers in memory for each slot, and a position for each role that uses it. The
// low bits of the position are a slot, and the next is the parity of its barriers' phase.

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;
using tile::RingOp;

namespace {
enum class Side { Full, Empty };

Value barrierOf(Kernel &k, RingOp ring, Side side, Value slot) {
  int64_t first = *ring.getOffset() + (side == Side::Empty ? ring.getBytes() / 2 : 0);
  return k.e.add(k.e.mul(slot, RingOp::kBarrierBytes), first);
}

/// Whether `crew` has an `Op` on a buffer of `ring`.
template <typename Op>
bool has(RingOp ring, Operation *crew) {
  return llvm::any_of(ring.getBuffers(), [&](Value buffer) {
    return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
      return isa<Op>(user) && tile::getCrew(user) == crew;
    });
  });
}

/// How the role of `op` arrives at the barriers of one side of a ring.
struct Arrivals {
  Arrivals(Operation *op, Side side) {
    auto ring = op->getOperand(0).getDefiningOp<RingOp>();
    Operation *crew = tile::getCrew(op);
    copies = side == Side::Full && has<tile::CopyAsyncOp>(ring, crew);
    lanes = side == Side::Full ? has<tile::WriteOp>(ring, crew) : has<tile::ReadOp>(ring, crew);
    bool tensors = side == Side::Full && has<tile::CopyTensorOp>(ring, crew);
    firstWave = tensors && !lanes && !copies;
    atOnce = lanes || tensors || !copies;
  }

  unsigned count(unsigned waves, unsigned width) const {
    return firstWave ? 1 : waves * (copies * width + atOnce * (lanes ? width : 1));
  }

  /// Each lane arrives when its `copies` have landed. Each wave arrives `atOnce`, or all its
  /// `lanes` do. With `firstWave`, the other waves have no part in the ring, and must not wait for
  /// it either.
  bool copies, atOnce, lanes, firstWave;
};

/// Those of all roles that use `ring` in an `Op`.
template <typename Op>
unsigned countArrivals(RingOp ring, Side side, const Target &target) {
  DenseMap<Operation *, unsigned> crews;
  for (Operation *user : llvm::make_filter_range(ring->getUsers(), llvm::IsaPred<Op>))
    crews[tile::getCrew(user)] = Arrivals(user, side).count(tile::countWaves(user), target.lanes);
  return std::max(llvm::sum_of(llvm::make_second_range(crews), 0U), 1U);
}

RingOp ringOf(Operation *op) { return op->getOperand(0).getDefiningOp<RingOp>(); }

/// Gives `op` its slot, and returns the parity of that slot's use.
Value advance(Kernel &k, Operation *op) {
  Emitter &e = k.e;
  unsigned slots = ringOf(op).getSlots(), round = llvm::PowerOf2Ceil(slots);
  Value position = k.getPosition(Kernel::endOf(op)), slot = e.rem(position, round);
  k.define(op->getResult(0), slot);
  Value step = slots == round ? e.i32(1) : e.select(e.eq(slot, slots - 1), round - slots + 1, 1);
  k.setPosition(Kernel::endOf(op), e.rem(e.add(position, step), 2 * round));
  return e.div(position, round);
}

void arrive(Kernel &k, Operation *op, Side side, Value slot, bool fenced) {
  if (!k.target.specialization)
    return;
  Arrivals by(op, side);
  Value barrier = barrierOf(k, ringOf(op), side, k.scalar(slot));
  if (by.copies)
    MbarrierArriveOp::create(k.b, barrier, /*copies=*/true);
  if (by.atOnce)
    k.e.emitIf(by.firstWave ? k.isWaveBelow(1) : Value(),
               [&] { MbarrierArriveOp::create(k.b, barrier, /*copies=*/false, by.lanes, fenced); });
}
} // namespace

LogicalResult lane::initializeRings(Kernel &k, tile::GridOp grid) {
  auto rings = grid.getOps<RingOp>();
  if (rings.empty() || !k.target.specialization)
    return success();
  for (RingOp ring : rings)
    if (!ring.getOffset())
      return ring.emitOpError("has no place for its barriers; run --tile-synchronize first");
  k.e.emitIf(k.isWaveBelow(1), [&] {
    for (RingOp ring : rings) {
      for (unsigned slot = 0; slot < ring.getSlots(); ++slot) {
        MbarrierInitOp::create(k.b, barrierOf(k, ring, Side::Full, k.e.i32(slot)),
                               countArrivals<tile::PublishOp>(ring, Side::Full, k.target));
        MbarrierInitOp::create(k.b, barrierOf(k, ring, Side::Empty, k.e.i32(slot)),
                               countArrivals<tile::ReleaseOp>(ring, Side::Empty, k.target));
      }
    }
  });
  BarrierOp::create(k.b, /*global=*/false, /*fenced=*/true);
  return success();
}

// Without barriers in memory, tile-synchronize has ordered the accesses, and only the slots are
// left.

LogicalResult lane::lower(Kernel &k, tile::AcquireOp op) {
  RingOp ring = ringOf(op);
  Value parity = advance(k, op);
  // A slot's first use waits for the phase before the first, which counts as over.
  if (k.target.specialization)
    k.e.emitIf(Arrivals(op, Side::Full).firstWave ? k.isWaveBelow(1) : Value(), [&] {
      MbarrierWaitOp::create(k.b, barrierOf(k, ring, Side::Empty, k.scalar(op)),
                             k.e.bitXor(parity, 1));
    });
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::PublishOp op) {
  arrive(k, op, Side::Full, op.getSlot(), op.getFenced());
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::AwaitOp op) {
  Value parity = advance(k, op);
  if (k.target.specialization)
    MbarrierWaitOp::create(k.b, barrierOf(k, ringOf(op), Side::Full, k.scalar(op)), parity);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::ReleaseOp op) {
  arrive(k, op, Side::Empty, op.getSlot(), /*fenced=*/false);
  return success();
}

Value lane::fullBarrier(Kernel &k, Value buffer, Value slot) {
  return barrierOf(k, RingOp::of(buffer), Side::Full, slot ? k.scalar(slot) : k.e.i32(0));
}
