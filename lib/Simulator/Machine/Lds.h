//===- Lds.h - A workgroup's local data share -----------------------------===//

#ifndef MLA_SIMULATOR_MACHINE_LDS_H
#define MLA_SIMULATOR_MACHINE_LDS_H

#include "Checks/LdsRaces.h"

namespace mla::sim {

struct Wave;
struct Dispatch;

/// Every access goes through here, so that each is checked and counted.
class Lds {
public:
  Lds(const Dispatch &dispatch, const BarrierRecord &barriers);

  /// Poisons the contents for a new workgroup.
  void reset();
  void read(Wave &wave, LdsAccess access, LaneData &data);
  void write(Wave &wave, LdsAccess access, const LaneData &data);
  /// Checks an atomic access, then calls `update` with each lane and the bytes it addresses.
  void modify(Wave &wave, LdsAccess access, const std::function<void(unsigned, uint8_t *)> &update);

private:
  /// Drops the lanes that are out of range, or fails if that is being checked.
  void admit(Wave &wave, LdsAccess &access);

  std::vector<uint8_t> bytes;
  bool checksAddresses;
  LdsRaceCheck races;
  bool touched = true;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_LDS_H
