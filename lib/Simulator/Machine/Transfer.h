//===- Transfer.h - Moving data between registers and memories ------------===//

#ifndef MLA_SIMULATOR_MACHINE_TRANSFER_H
#define MLA_SIMULATOR_MACHINE_TRANSFER_H

#include "Machine/Wave.h"

#include <cstring>

namespace mla::sim {

/// Fills registers, LDS and scratch at the start: a NaN in every format that has one.
constexpr uint8_t poisonByte = 0xff;

/// How the data of a load or store sits in a lane's registers.
struct DataShape {
  unsigned bytes = 4;
  bool signExtend = false;
  /// For the d16 forms, which half of the register.
  enum class Half : uint8_t { None, Low, High } half = Half::None;

  unsigned dwords() const { return (bytes + 3) / 4; }
};

/// memcpy, with the common sizes inlined.
inline void copyBytes(void *to, const void *from, unsigned bytes) {
  if (bytes == 16)
    std::memcpy(to, from, 16);
  else if (bytes == 8)
    std::memcpy(to, from, 8);
  else if (bytes == 4)
    std::memcpy(to, from, 4);
  else
    std::memcpy(to, from, bytes);
}

inline void setLowPair(LaneData::value_type &dwords, uint64_t value) {
  std::memcpy(dwords.data(), &value, sizeof value);
}

/// Extends the loaded byte or short in the low bits of `loaded` to a register.
inline uint32_t widenLoaded(uint32_t loaded, DataShape shape) {
  unsigned unused = 32 - 8 * shape.bytes;
  uint32_t top = loaded << unused;
  uint32_t value =
      shape.signExtend ? static_cast<uint32_t>(static_cast<int32_t>(top) >> unused) : top >> unused;
  // With ECC on, as it is on these chips, a d16 load zeroes the other half.
  if (shape.half == DataShape::Half::High)
    return value << 16;
  return shape.half == DataShape::Half::Low ? value & 0xffff : value;
}

/// Writes loaded data to the active lanes of the registers from `reg` on.
inline void writeLoaded(Wave &wave, unsigned reg, DataShape shape, const LaneData &data) {
  LaneMask lanes = wave.exec();
  if (shape.bytes < 4) {
    forEachLane(lanes,
                [&](unsigned lane) { wave.vgprs[reg][lane] = widenLoaded(data[lane][0], shape); });
    return;
  }
  for (unsigned dword = 0; dword < shape.dwords(); ++dword) {
    Lanes &target = wave.vgprs[reg + dword];
    if (lanes == allLanes)
      for (unsigned lane = 0; lane < waveSize; ++lane)
        target[lane] = data[lane][dword];
    else
      forEachLane(lanes, [&](unsigned lane) { target[lane] = data[lane][dword]; });
  }
}

/// Collects the data of a store from the registers from `reg` on.
inline void readStored(const Wave &wave, unsigned reg, DataShape shape, LaneData &data) {
  unsigned shift = shape.half == DataShape::Half::High ? 16 : 0;
  for (unsigned dword = 0; dword < shape.dwords(); ++dword)
    for (unsigned lane = 0; lane < waveSize; ++lane)
      data[lane][dword] = wave.vgprs[reg + dword][lane] >> shift;
}

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_TRANSFER_H
