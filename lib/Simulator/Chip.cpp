//===- Chip.cpp - The chips that can be simulated -------------------------===//
//
// docs/simulator.md and docs/timing-model.md give the source of each value.
//
//===----------------------------------------------------------------------===//

#include "Chip.h"

#include "Error.h"

#include "llvm/BinaryFormat/ELF.h"

namespace mla::sim {
namespace {

template <unsigned Length>
constexpr auto runsOf = [] {
  std::array<LaneMask, waveSize / Length> runs{};
  for (unsigned i = 0; i < runs.size(); ++i)
    runs[i] = allLanes >> (waveSize - Length) << (i * Length);
  return runs;
}();

/// The groups of the first 32 lanes, and the same again for the others.
template <typename... Masks>
constexpr auto inBothHalves(Masks... groups) {
  return std::array{LaneMask{groups}..., LaneMask{groups} << 32 ...};
}

constexpr auto interleavedQuarters = inBothHalves(0x0ff0f00fU, 0xf00f0ff0U);
constexpr auto interleavedEighths =
    inBothHalves(0x00f0000fU, 0x000f00f0U, 0xf0000f00U, 0x0f00f000U);

constexpr std::array<LdsService, 4> ldsWrites{
    {{32, runsOf<32>}, {32, runsOf<16>}, {32, runsOf<8>}, {32, runsOf<8>}}};

/// CDNA4, as in the MI355X.
constexpr Chip gfx950{
    .name = "gfx950",
    .elfMachine = llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX950,
    .computeUnitsPerXcd = 32,
    .lds = {.bytes = 160 * 1024,
            .allocationUnit = 1280,
            .reads =
                {{{64, runsOf<64>}, {64, runsOf<32>}, {32, runsOf<8>}, {64, interleavedQuarters}}},
            .writes = ldsWrites,
            .widestLoad = 16,
            .loadBaseMask = 0x3ffff,
            .loadBytesPerCycle = 256},
    .fp8 = Fp8Encoding::Ocp,
    .matrixResultDelay = 4,
    .errata = PackedF32OpSel,
    .nearMisses = 0,
    .transcendentalCycles = 8,
    .matrixIssueCycles = 8,
    .model = {.clockGhz = 2.4, .matrixClockDrop = 0.68, .memoryTerabytesPerSecond = 6.9}};

/// CDNA3, as in the MI300X.
constexpr Chip gfx942{
    .name = "gfx942",
    .elfMachine = llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX942,
    .computeUnitsPerXcd = 38,
    .lds =
        {.bytes = 64 * 1024,
         .allocationUnit = 512,
         .reads = {{{32, runsOf<32>}, {32, runsOf<16>}, {32, runsOf<8>}, {32, interleavedEighths}}},
         .writes = ldsWrites,
         .widestLoad = 4,
         .loadBaseMask = 0xffff,
         .loadBytesPerCycle = 128},
    .fp8 = Fp8Encoding::Fnuz,
    .matrixResultDelay = 3,
    .errata = NarrowingSources,
    .nearMisses = EarlyResultRegister | ClippedRegisterLoad,
    .transcendentalCycles = 16,
    .matrixIssueCycles = 4,
    .model = {.clockGhz = 2.1, .matrixClockDrop = 0.87, .memoryTerabytesPerSecond = 4.3}};

constexpr std::array allChips{gfx950, gfx942};

} // namespace

std::span<const Chip> chips() { return allChips; }

const Chip &chipNamed(std::string_view name) {
  std::string known;
  for (const Chip &chip : allChips) {
    if (chip.name == name)
      return chip;
    known += concat(known.empty() ? "" : " or ", chip.name);
  }
  fail("the simulator has no chip '", name, "'; expected ", known);
}

} // namespace mla::sim
