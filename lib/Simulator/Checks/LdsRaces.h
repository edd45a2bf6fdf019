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
#include "Machine/LdsAccess.h"

namespace mla::sim {

struct Dispatch;

class LdsRaceCheck {
public:
  LdsRaceCheck(const Dispatch &dispatch, const BarrierRecord &barriers,
               std::span<const uint8_t> contents);

  void reset();
  void read(const Wave &wave, const LdsAccess &access);
  /// `data` is null for an atomic. A write that changes no byte races with nothing before it.
  void write(const Wave &wave, const LdsAccess &access, const LaneData *data);

private:
  struct Write {
    /// In its wave's queue; zero if the cell has not been written.
    uint32_t number = 0;
    uint32_t instruction : 24 = 0;
    /// See `originOf`.
    uint32_t origin : 7 = 0;
    uint32_t atomic : 1 = 0;
  };
  /// For each origin, the last operation that is ordered before the current access.
  using Horizon = std::array<uint32_t, size_t{2} * maxWavesPerWorkgroup>;

  Horizon horizonOf(const Wave &wave, Queue queue) const;
  void checkOverwrite(const Wave &wave, const Horizon &horizon, uint32_t cell, bool atomic) const;
  [[noreturn]] void diagnose(const Wave &wave, uint32_t cell, const char *verb, unsigned origin,
                             uint32_t number, const std::string &earlier) const;

  const Dispatch &dispatch;
  const BarrierRecord &barriers;
  std::span<const uint8_t> contents;
  unsigned waves;
  /// A cell is a dword, or a byte if the program can address less than a dword.
  unsigned cellShift;
  std::vector<Write> lastWrite;
  /// The number of each wave's last read, cell by cell.
  std::vector<uint32_t> lastReads;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_LDSRACES_H
