// A ring as two barriers in memory for each slot, and a position for each role that uses it. The
// position counts through the slots twice, which gives the parity of a barrier's phase too.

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

/// Who tells the barrier of a slot that it is full.
struct Filling {
  explicit Filling(RingOp ring) {
    auto has = [&](auto isOfKind) {
      return llvm::any_of(ring.getBuffers(),
                          [&](Value buffer) { return llvm::any_of(buffer.getUsers(), isOfKind); });
    };
    eachLane = has(llvm::IsaPred<tile::CopyAsyncOp>);
    bool writes = has(llvm::IsaPred<tile::WriteOp>),
         tensors = has(llvm::IsaPred<tile::CopyTensorOp>);
    firstWave = tensors && !writes && !eachLane;
    eachWave = !firstWave && (writes || tensors || !eachLane);
  }

  /// With `firstWave`, the other waves have no part in the ring, and must not wait for it either.
  bool eachLane, eachWave, firstWave;
};

/// The waves of all roles that use `ring` in an `Op`.
template <typename Op>
unsigned countWaves(RingOp ring) {
  DenseMap<Operation *, unsigned> crews;
  for (Operation *user : llvm::make_filter_range(ring->getUsers(), llvm::IsaPred<Op>))
    crews[tile::getCrew(user)] = tile::getSchedule(user).getWaves();
  return llvm::sum_of(llvm::make_second_range(crews), 0U);
}

RingOp ringOf(Operation *op) { return op->getOperand(0).getDefiningOp<RingOp>(); }

/// Gives `op` its slot, and returns the parity of that slot's use.
Value advance(Kernel &k, Operation *op) {
  unsigned slots = ringOf(op).getSlots();
  Value position = k.getPosition(Kernel::endOf(op));
  k.define(op->getResult(0), k.e.rem(position, slots));
  k.setPosition(Kernel::endOf(op), k.e.rem(k.e.add(position, 1), 2 * slots));
  return k.e.div(position, slots);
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
      Filling by(ring);
      unsigned fillers =
          countWaves<tile::PublishOp>(ring) * (by.eachLane * k.target.lanes + by.eachWave);
      for (unsigned slot = 0; slot < ring.getSlots(); ++slot) {
        MbarrierInitOp::create(k.b, barrierOf(k, ring, Side::Full, k.e.i32(slot)),
                               std::max(fillers, 1U));
        MbarrierInitOp::create(k.b, barrierOf(k, ring, Side::Empty, k.e.i32(slot)),
                               std::max(countWaves<tile::ReleaseOp>(ring), 1U));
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
    k.e.emitIf(Filling(ring).firstWave ? k.isWaveBelow(1) : Value(), [&] {
      MbarrierWaitOp::create(k.b, barrierOf(k, ring, Side::Empty, k.scalar(op)),
                             k.e.bitXor(parity, 1));
    });
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::PublishOp op) {
  if (!k.target.specialization)
    return success();
  Filling by(ringOf(op));
  Value barrier = barrierOf(k, ringOf(op), Side::Full, k.scalar(op.getSlot()));
  if (by.eachLane)
    MbarrierArriveOp::create(k.b, barrier, /*copies=*/true);
  if (by.eachWave || by.firstWave)
    k.e.emitIf(by.firstWave ? k.isWaveBelow(1) : Value(),
               [&] { MbarrierArriveOp::create(k.b, barrier, /*copies=*/false, op.getFenced()); });
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::AwaitOp op) {
  Value parity = advance(k, op);
  if (k.target.specialization)
    MbarrierWaitOp::create(k.b, barrierOf(k, ringOf(op), Side::Full, k.scalar(op)), parity);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::ReleaseOp op) {
  if (k.target.specialization)
    MbarrierArriveOp::create(k.b, barrierOf(k, ringOf(op), Side::Empty, k.scalar(op.getSlot())),
                             /*copies=*/false);
  return success();
}

Value lane::fullBarrier(Kernel &k, Value buffer, Value slot) {
  return barrierOf(k, RingOp::of(buffer), Side::Full, slot ? k.scalar(slot) : k.e.i32(0));
}
