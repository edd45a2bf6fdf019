// The state of a running kernel, beyond its values.

#ifndef MLA_LIB_INTERPRETER_LANE_WAVE_H
#define MLA_LIB_INTERPRETER_LANE_WAVE_H

#include "mla/Target/Target.h"

#include "CopyQueue.h"

#include "mlir/IR/Operation.h"

#include <array>

namespace mlac::eval {

/// The shared memory of a workgroup at the lane level. Each byte remembers who has touched it since
/// the last barrier, so a race is found whatever the order in which the waves run.
class SharedMemory {
public:
  /// Who makes an access.
  struct Actor {
    Operation *op;
    unsigned wave;
  };

  /// Starts as 0xFF bytes.
  explicit SharedMemory(size_t size) : bytes(size, 0xFF), histories(size) {}

  /// The `count` bytes at `address`, which must be a multiple of `count`; or null, with an error.
  const uint8_t *read(Actor actor, int64_t address, int64_t count);
  uint8_t *write(Actor actor, int64_t address, int64_t count);
  /// A read by a matrix instruction, on behalf of the `warpgroupSize` waves that the actor is one
  /// of.
  const uint8_t *readOperand(Actor actor, unsigned warpgroupSize, int64_t address, int64_t count);

  /// Reserves bytes for a copy: until it lands, any access to them is an error.
  LogicalResult startCopy(Actor actor, int64_t address, int64_t count);
  /// The bytes count as written now, by the wave that started the copy.
  void landCopy(int64_t address, ArrayRef<uint8_t> data);

  void passBarrier(bool fenced) {
    fencedEpoch = fenced ? epoch : fencedEpoch;
    ++epoch;
  }

private:
  struct History {
    Operation *writer = nullptr, *reader = nullptr;
    /// The number of the epoch between barriers in which the byte was last written and read.
    uint32_t writeEpoch = 0, readEpoch = 0;
    /// One bit for each wave.
    uint32_t readingWaves = 0;
    uint8_t writingWave = 0;
    bool inFlight = false;
  };

  LogicalResult check(Actor actor, int64_t address, int64_t count, bool writes) const;

  std::vector<uint8_t> bytes;
  std::vector<History> histories;
  uint32_t epoch = 1;
  /// The last epoch that ended with a fence.
  uint32_t fencedEpoch = 0;
};

struct Wave {
  /// One lane's share of a `lane.copy_async`.
  struct Copy {
    int64_t address;
    std::array<uint8_t, kAccessBytes> data;
  };

  /// A `lane.mma_shared` that the wave has run.
  struct Product {
    Operation *op;
    unsigned warpgroupSize;
    int64_t lhs, rhs;

    bool operator==(const Product &) const = default;
  };

  const Target &target;
  SharedMemory &shared;
  unsigned number;
  unsigned workgroup = 0;
  CopyQueue<Copy> copies = {};
  /// Since the last barrier.
  std::vector<Product> products = {};
};

/// Fails unless each wave has run the same products as the rest of its warpgroup. Then forgets
/// them.
LogicalResult settleProducts(std::deque<Wave> &waves);

class Frame;

/// Fails unless every lane of the wave is active.
LogicalResult requireWholeWave(Operation *op, const Frame &frame);

} // namespace mlac::eval

#endif
