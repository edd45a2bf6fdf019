//===- BankConflicts.cpp - The cycles that an LDS access takes ------------===//

#include "Model/BankConflicts.h"

#include <algorithm>

namespace mla::sim {
namespace {

constexpr unsigned maxBanks = 64;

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

LdsCost bankCost(const LdsDescription &lds, const LdsAccess &access) {
  // A load to LDS writes consecutive addresses.
  if (access.kind == LdsAccess::Kind::FromMemory)
    return {.cycles = (std::popcount(access.lanes) * access.bytes + lds.loadBytesPerCycle - 1) /
                      lds.loadBytesPerCycle};

  unsigned dwords = (access.bytes + 3) / 4;
  LdsService service = (access.kind == LdsAccess::Kind::Read ? lds.reads : lds.writes)[dwords - 1];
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
