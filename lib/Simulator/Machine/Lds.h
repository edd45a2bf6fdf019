//===- Lds.h - A workgroup's local data share -----------------------------===//

#ifndef MLA_SIMULATOR_MACHINE_LDS_H
#define MLA_SIMULATOR_MACHINE_LDS_H

#include "Checks/LdsRaces.h"

#include <deque>

namespace mla::sim {

struct Wave;
struct Dispatch;

/// Every access goes through here, so that each is checked and counted.
class Lds {
public:
  Lds(const Dispatch &dispatch, const BarrierRecord &barriers, Warnings &nearMisses);

  /// Poisons the contents for a new workgroup.
  void reset();
  void passBarrier(std::span<const Wave> waves);
  /// Lands the wave's loads to LDS that are now complete.
  void settle(const Wave &wave);
  void read(Wave &wave, LdsAccess access, LaneData &data);
  void write(Wave &wave, LdsAccess access, const LaneData &data);
  /// Checks an atomic access, then calls `update` with each lane and the bytes it addresses.
  void modify(Wave &wave, LdsAccess access, const std::function<void(unsigned, uint8_t *)> &update);

private:
  struct Arrival {
    uint32_t number;
    /// In instructions of its wave. The age is zero until a barrier follows.
    uint64_t issuedAt;
    uint64_t ageAtBarrier;
    unsigned bytes;
    LaneMask lanes;
    Lanes addresses;
    LaneData data;
  };

  /// Lands every wave's loads that are overdue by the time that `writer` has reached.
  void landOverdue(const Wave &writer);
  void land(std::deque<Arrival> &queue);
  void store(const Lanes &addresses, LaneMask lanes, unsigned size, const LaneData &data);
  /// Drops the lanes that are out of range, or fails if that is being checked.
  void admit(Wave &wave, LdsAccess &access);

  std::vector<uint8_t> bytes;
  bool checksAddresses;
  LdsRaceCheck races;
  /// For each wave, its loads to LDS in flight.
  std::vector<std::deque<Arrival>> arrivals;
  bool touched = true;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_LDS_H
