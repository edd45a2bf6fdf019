//===- Chip.h - What tells one chip from another --------------------------===//
//
// Hardware.h has what they share. Which encodings a chip has is left to LLVM's
// disassembler for it.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SIMULATOR_CHIP_H
#define MLA_SIMULATOR_CHIP_H

#include "Hardware.h"
#include "Model/Parameters.h"

#include <span>
#include <string_view>

namespace mla::sim {

/// What the mnemonics call fp8 and bf8.
enum class Fp8Encoding : uint8_t { Ocp, Fnuz };

/// LDS serves one group of lanes in a cycle, if their banks differ.
struct LdsService {
  unsigned banks;
  std::span<const LaneMask> groups;
};

struct LdsDescription {
  /// Of one compute unit.
  unsigned bytes;
  unsigned allocationUnit;
  /// By the dwords that a lane accesses, from one to four. Atomics are served as writes.
  std::array<LdsService, 4> reads;
  std::array<LdsService, 4> writes;
  /// For loads to LDS: the most bytes of a lane, the bits of M0 that count, and their rate.
  unsigned widestLoad;
  uint32_t loadBaseMask;
  unsigned loadBytesPerCycle;
};

/// The errata that are not looked for on every chip.
enum Erratum : uint8_t { PackedF32OpSel = 1 << 0, NarrowingSources = 1 << 1 };

/// The near misses that are only known from the kernels of some chips. Elsewhere they are errors.
enum NearMiss : uint8_t { EarlyResultRegister = 1 << 0, ClippedRegisterLoad = 1 << 1 };

struct Chip {
  const char *name;
  /// Its number in the flags of an ELF header.
  unsigned elfMachine;
  unsigned computeUnitsPerXcd;
  LdsDescription lds;
  Fp8Encoding fp8;
  /// Beyond its passes, the wait states until the result of an MFMA on narrow inputs can be read.
  unsigned matrixResultDelay;
  unsigned errata;
  unsigned nearMisses;
  /// For how long these keep other work off the VALU.
  unsigned transcendentalCycles;
  unsigned matrixIssueCycles;
  /// The defaults of the timing model.
  ModelParameters model;

  unsigned computeUnits() const { return computeUnitsPerXcd * numXcds; }
  bool has(Erratum erratum) const { return (errata & erratum) != 0; }
  bool has(NearMiss nearMiss) const { return (nearMisses & nearMiss) != 0; }
};

/// The first is the default.
std::span<const Chip> chips();

/// Fails, listing the chips, if none has that name.
const Chip &chipNamed(std::string_view name);

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHIP_H
