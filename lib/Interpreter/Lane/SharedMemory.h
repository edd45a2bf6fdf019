#ifndef MLA_LIB_INTERPRETER_LANE_SHAREDMEMORY_H
#define MLA_LIB_INTERPRETER_LANE_SHAREDMEMORY_H

#include "mla/Target/Target.h"

#include "Lane/Clock.h"

namespace mlac::eval {

struct Wave;

/// The shared memory of a workgroup at the lane level. It remembers the last write to each byte and
/// the reads since, so a race is found whatever the order in which the waves run.
class SharedMemory {
public:
  /// Starts as 0xFF bytes.
  explicit SharedMemory(size_t size)
      : bytes(size, 0xFF), granules(llvm::divideCeil(size, kAccessBytes)) {}

  /// The `count` bytes at `address`, which must be a multiple of `count`; or null, with an error.
  /// `wave` starts the access now, and it is over at `access`.
  const uint8_t *read(const Wave &wave, const Epoch &access, int64_t address, int64_t count);
  uint8_t *write(const Wave &wave, const Epoch &access, int64_t address, int64_t count);
  /// A read of one granule by a matrix instruction.
  const uint8_t *readOperand(const Wave &wave, const Epoch &access, int64_t address);
  /// A write, after which any access to the bytes is an error.
  LogicalResult reserveForMbarrier(const Wave &wave, const Epoch &access, int64_t address,
                                   int64_t count);

private:
  struct History {
    Epoch write;
    /// The last of each track.
    SmallVector<Epoch, 2> reads;
    bool isMbarrier = false;
  };
  /// The histories of the equal parts of `kAccessBytes` bytes. A narrower access splits them.
  using Granule = SmallVector<History, 1>;

  /// The histories of just these bytes; or none, with an error, if the access is not allowed.
  MutableArrayRef<History> admit(const Wave &wave, const Epoch &access, int64_t address,
                                 int64_t count, bool writes);

  std::vector<uint8_t> bytes;
  std::vector<Granule> granules;
};

} // namespace mlac::eval

#endif
