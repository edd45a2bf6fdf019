//===- BankConflicts.cpp - The cycles that an LDS access takes ------------===//

#include "Model/BankConflicts.h"

#include <algorithm>

namespace mla::sim {
namespace {

constexpr unsigned maxBanks = 64;
constexpr unsigned bytesPerCycle = 256;

template <unsigned Length>
constexpr auto runsOf() {
  std::array<LaneMask, waveSize / Length> runs{};
  for (unsigned i = 0; i < runs.size(); ++i)
    runs[i] = allLanes >> (waveSize - Length) << (i * Length);
  return runs;
}

/// LDS serves one group of lanes in a cycle, if their banks differ.
struct Service {
  unsigned banks;
  std::span<const LaneMask> groups;
};

Service serviceOf(const LdsAccess &access) {
  static constexpr auto whole = runsOf<64>();
  static constexpr auto halves = runsOf<32>();
  static constexpr auto quarters = runsOf<16>();
  static constexpr auto eighths = runsOf<8>();
  static constexpr std::array<LaneMask, 4> interleaved{0x0ff0f00f, 0xf00f0ff0, 0x0ff0f00fULL << 32,
                                                       0xf00f0ff0ULL << 32};
  bool reads = access.kind == LdsAccess::Kind::Read;
  if (access.bytes <= 4)
    return reads ? Service{64, whole} : Service{32, halves};
  if (access.bytes == 8)
    return reads ? Service{64, halves} : Service{32, quarters};
  return reads && access.bytes == 16 ? Service{64, interleaved} : Service{32, eighths};
}

bool banksAllDiffer(const LdsAccess &access, LaneMask lanes, unsigned banks, unsigned dwords) {
  uint64_t used = 0;
  forEachLane(lanes, [&](unsigned lane) {
    used |= std::rotl((uint64_t{1} << dwords) - 1,
                      static_cast<int>(access.addresses[lane] / 4 % maxBanks));
  });
  if (banks < maxBanks)
    used = static_cast<uint32_t>(used | used >> 32);
  return static_cast<unsigned>(std::popcount(used)) == std::popcount(lanes) * dwords;
}

/// Lanes that want the same dword share it.
unsigned busiestBank(const LdsAccess &access, LaneMask lanes, unsigned banks, unsigned dwords) {
  std::array<std::array<uint32_t, waveSize>, maxBanks> wanted;
  std::array<uint8_t, maxBanks> counts{};
  forEachLane(lanes, [&](unsigned lane) {
    for (uint32_t dword = access.addresses[lane] / 4, end = dword + dwords; dword < end; ++dword) {
      unsigned bank = dword & (banks - 1);
      if (uint32_t *last = wanted[bank].data() + counts[bank];
          std::find(wanted[bank].data(), last, dword) == last) {
        *last = dword;
        ++counts[bank];
      }
    }
  });
  return std::ranges::max(counts);
}

} // namespace

LdsCost bankCost(const LdsAccess &access) {
  // A load to LDS writes consecutive addresses.
  if (access.kind == LdsAccess::Kind::FromMemory)
    return {.cycles =
                (std::popcount(access.lanes) * access.bytes + bytesPerCycle - 1) / bytesPerCycle};

  Service service = serviceOf(access);
  unsigned dwords = (access.bytes + 3) / 4;
  LdsCost cost;
  for (LaneMask group : service.groups) {
    LaneMask lanes = group & access.lanes;
    unsigned cycles = banksAllDiffer(access, lanes, service.banks, dwords)
                          ? 1
                          : busiestBank(access, lanes, service.banks, dwords);
    cost.cycles += cycles;
    cost.conflictCycles += cycles - 1;
  }
  return cost;
}

} // namespace mla::sim
