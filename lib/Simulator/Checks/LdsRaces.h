//===- LdsRaces.h - Accesses to LDS whose order nothing ensures -----------===//
//
// An access is ordered before another wave's once its own wave has waited for
// it and both have then passed a barrier. Within one wave, LDS instructions
// keep their order and so do loads to LDS, but only a wait orders the two
// kinds. The verdict does not depend on the order in which waves are run.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SIMULATOR_CHECKS_LDSRACES_H
#define MLA_SIMULATOR_CHECKS_LDSRACES_H

#include "Checks/Waits.h"
#include "Checks/Warnings.h"
#include "Machine/LdsAccess.h"

namespace mla::sim {

struct Dispatch;

/// A load to LDS has very likely landed this many instructions later, though no wait says so.
constexpr int64_t overdueInstructions = 128;

class LdsRaceCheck {
public:
  LdsRaceCheck(const Dispatch &dispatch, const BarrierRecord &barriers, Warnings &nearMisses,
               std::span<const uint8_t> contents);

  void reset();
  void passBarrier(std::span<const Wave> arrived);
  void read(const Wave &wave, const LdsAccess &access);
  /// `data` is null for an atomic. A write that changes no byte races with nothing before it.
  void write(const Wave &wave, const LdsAccess &access, const LaneData *data);

private:
  /// A wave and one of its two queues that reach LDS make an origin.
  static constexpr size_t numOrigins = size_t{2} * maxWavesPerWorkgroup;

  struct Operation {
    /// In its queue; zero for none.
    uint32_t number = 0;
    uint32_t instruction : 24 = 0;
    uint32_t origin : 7 = 0;
    uint32_t atomic : 1 = 0;

    bool operator==(const Operation &) const = default;
  };
  /// How many instructions after the last barrier an operation was issued; negative if before.
  struct Position {
    uint32_t number;
    int64_t instructions;
  };
  enum class Clash : uint8_t { ReadAfterWrite, WriteAfterRead, WriteAfterWrite };
  /// For each origin, the last operation that is ordered before the current access.
  using Horizon = std::array<uint32_t, numOrigins>;

  Operation begin(const Wave &wave, const LdsAccess &access);
  Horizon horizonOf(const Wave &wave, Queue queue) const;
  template <typename Fn>
  void forEachCell(uint32_t address, unsigned bytes, Fn visit);
  void splitDword(uint32_t dword);
  bool isOrdered(const Horizon &horizon, uint32_t cell) const;
  void checkOverwrite(const Wave &wave, const Horizon &horizon, Operation write, uint32_t cell,
                      uint32_t address);
  std::optional<int64_t> positionOf(Operation operation) const;
  bool outruns(Operation read, Operation write) const;
  bool isOverdue(Operation load, Operation write) const;
  bool isNearMiss(Operation current, Operation earlier, Clash clash) const;
  void conflict(const Wave &wave, uint32_t address, Operation current, Operation earlier,
                Clash clash);

  const Dispatch &dispatch;
  const BarrierRecord &barriers;
  Warnings &nearMisses;
  std::span<const uint8_t> contents;
  unsigned waves;
  /// A cell is a dword, until part of one is accessed. From then on that dword has a cell for each
  /// byte, after those of all dwords, and this gives the first of them.
  std::vector<uint32_t> byteCells;
  std::vector<Operation> lastWrite;
  /// The number of each wave's last read, cell by cell.
  std::vector<uint32_t> lastReads;
  std::array<std::vector<Position>, numOrigins> positions;
  /// For each wave, the instructions that it had executed at the last barrier.
  std::array<uint64_t, maxWavesPerWorkgroup> executedAtBarrier{};
  std::array<Operation, 2> lastConflict;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_LDSRACES_H
