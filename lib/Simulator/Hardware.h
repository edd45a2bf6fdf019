//===- Hardware.h - Sizes that all the simulated chips share --------------===//

#ifndef MLA_SIMULATOR_HARDWARE_H
#define MLA_SIMULATOR_HARDWARE_H

#include <array>
#include <bit>
#include <cstdint>

namespace mla::sim {

constexpr unsigned waveSize = 64;
constexpr unsigned maxWavesPerWorkgroup = 16;
/// The dies of the chip, each with an L2 cache of its own.
constexpr unsigned numXcds = 8;
constexpr unsigned simdsPerComputeUnit = 4;
constexpr unsigned maxWavesPerSimd = 8;

/// VGPRs and AGPRs are one file. v0 is its first register, and a kernel's descriptor says which is
/// a0. An instruction can name this many of each kind.
constexpr unsigned numVectorRegisters = 512;
constexpr unsigned numNamedRegisters = 256;

/// Scalar registers, numbered as instructions encode them.
constexpr unsigned numScalarRegisters = 128;
constexpr unsigned numGeneralScalarRegisters = 102;
constexpr unsigned vccRegister = 106;
constexpr unsigned m0Register = 124;
constexpr unsigned execRegister = 126;

/// Flat addresses in these 4 GiB windows reach LDS and scratch. No host address lies in them.
constexpr uint64_t sharedAperture = uint64_t{1} << 60;
constexpr uint64_t privateAperture = uint64_t{2} << 60;

/// One 32-bit value for each lane of a wave.
using Lanes = std::array<uint32_t, waveSize>;

/// Up to 16 bytes for each lane, on their way between registers and a memory.
using LaneData = std::array<std::array<uint32_t, 4>, waveSize>;

using LaneMask = uint64_t;
constexpr LaneMask allLanes = ~LaneMask{0};

constexpr bool hasLane(LaneMask mask, unsigned lane) { return ((mask >> lane) & 1) != 0; }

template <typename Fn>
void forEachLane(LaneMask mask, Fn fn) {
  for (; mask != 0; mask &= mask - 1)
    fn(static_cast<unsigned>(std::countr_zero(mask)));
}

/// Compiles a hot function twice and picks the AVX2 version at load time if the host has it.
#if defined(__x86_64__) && defined(__ELF__)
#define MLA_SIM_HOT [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define MLA_SIM_HOT
#endif

} // namespace mla::sim

#endif // MLA_SIMULATOR_HARDWARE_H
