// The state of a running kernel, beyond its values.

#ifndef MLA_LIB_INTERPRETER_LANE_WAVE_H
#define MLA_LIB_INTERPRETER_LANE_WAVE_H

#include "CommitQueue.h"
#include "Lane/Mbarrier.h"
#include "Lane/SharedMemory.h"

#include <map>

namespace mlac::eval {

class Frame;
struct Workgroup;

struct Wave {
  Wave(Workgroup &group, unsigned number);

  /// What the wave does now, on `Progress` or `Accesses`.
  Epoch now(Operation *op, Track track = Track::Accesses) const {
    return at(op, track, clock.get(number, track));
  }
  Epoch at(Operation *op, Track track, uint32_t time) const {
    return {op, time, static_cast<uint16_t>(number), track, static_cast<uint8_t>(number)};
  }
  /// Sets what the wave does next apart from what it has told others of.
  void tick();

  Workgroup &group;
  const Target &target;
  unsigned number;
  Clock clock;

  CommitQueue<Epoch> copies, products;
  /// How many of each it has started, and how many copies an arrival at an mbarrier covers.
  uint32_t startedCopies = 0, startedProducts = 0, arrivedCopies = 0;
  /// The vectors that a `lane.mma_async` may take, and when each is ready for other uses.
  DenseMap<Value, Epoch> handedOver;
  /// Since the last `lane.mma_wait`.
  bool ranMmaFence = false;
  /// Of each thread, once a `lane.registers` has set it.
  std::optional<unsigned> registers;
};

/// The waves of a warpgroup meet at each of its instructions. That orders no access.
struct Warpgroup {
  /// The instruction that `arrived` waves have run, the first of them, and its addresses.
  Operation *op = nullptr;
  unsigned arrived = 0, firstWave = 0;
  std::pair<int64_t, int64_t> addresses;
  /// How many instructions all have run.
  uint64_t finished = 0;
  /// The rhs of `op` as [k, n], which the first wave decodes for all.
  std::vector<double> rhs;
};

/// What `lane.group_barrier` meets at.
struct NamedBarrier {
  /// Since it last opened, and before that.
  SmallVector<Epoch> arrivals, lastArrivals;
  Clock gathered;
  uint64_t openings = 0;
  /// Whether any lane has voted true since it last opened, and before that.
  bool any = false, lastAny = false;
};

struct Workgroup {
  Workgroup(const Target &target, unsigned number, unsigned waveCount, unsigned occupancy,
            size_t sharedBytes);
  Workgroup(const Workgroup &) = delete;

  /// Runs `body` in each wave. There is a frame for each.
  LogicalResult run(ArrayRef<std::unique_ptr<Frame>> frames, Block &body, bool reversed);

  const Target &target;
  unsigned number, occupancy;
  std::vector<Wave> waves;
  SharedMemory shared;
  /// By first wave, by number and by address.
  std::map<unsigned, Warpgroup> warpgroups;
  std::map<int64_t, NamedBarrier> namedBarriers;
  std::map<int64_t, Mbarrier> mbarriers;
  /// How many `lane.barrier` and `lane.phase` have opened.
  uint64_t openings = 0;
  /// What waves have given up, counted for one thread of each.
  int64_t freeRegisters = 0;
};

/// Fails unless every lane of the wave is active.
LogicalResult requireWholeWave(Operation *op, const Frame &frame);
/// Fails unless the target has the ops of waves that work apart, and every lane is active.
LogicalResult requireSpecialization(Operation *op, const Frame &frame);

/// Counts the wave in at an instruction for `size` waves, after which it waits for the others.
/// Null, with an error, if one of them has run another in its place.
Warpgroup *joinWarpgroup(Operation *op, Frame &frame, unsigned size,
                         std::pair<int64_t, int64_t> addresses = {});
/// Likewise, for the target's own warpgroups.
LogicalResult joinWarpgroup(Operation *op, Frame &frame);

/// Fails if `op` takes the sum of a `lane.mma_async` that is in flight, and may not.
LogicalResult checkSumsReady(Operation *op, const Wave &wave);

} // namespace mlac::eval

#endif
