//===- MemoryTargets.h - Where each lane of a memory instruction points ---===//

#ifndef MLA_SIMULATOR_ISA_MEMORYTARGETS_H
#define MLA_SIMULATOR_ISA_MEMORYTARGETS_H

#include "Checks/Coherence.h"
#include "Machine/Wave.h"

namespace mla::sim {

enum class AddressSpace : uint8_t { Buffer, Global, Flat, Scratch };

/// The places of a vector memory instruction's sources.
enum MemorySource : uint8_t {
  VectorAddress,
  StoredData,
  /// A buffer's descriptor, or the scalar address.
  ScalarBase,
  ScalarOffset,
};

/// Works out and checks the addresses of one execution of a vector memory instruction.
class MemoryTargets {
public:
  MemoryTargets(Wave &wave, const Instruction &inst, AddressSpace space, GlobalAccess::Kind kind,
                unsigned bytes);

  /// Runs the coherence check, once the operation has been issued. Data may be moved while the
  /// result is held.
  std::unique_lock<std::mutex> acquire() const;

  bool usesMemoryQueue() const { return ldsLanes == 0 || lanes != 0; }

  /// Lanes that reach memory or scratch, with where and how much. A buffer's range check can leave
  /// a lane some of its dwords, or none.
  LaneMask lanes = 0;
  std::array<uint8_t *, waveSize> pointers;
  std::array<uint8_t, waveSize> validBytes;
  unsigned totalBytes = 0;

  /// Lanes of a flat instruction that reach LDS instead.
  LaneMask ldsLanes = 0;
  Lanes ldsAddresses;

private:
  void reportClippedBySoffset(unsigned lane, uint32_t size, uint32_t offset,
                              uint32_t scalarOffset) const;
  void resolveBuffer();
  void resolveGlobal();
  void resolveFlat();
  void resolveScratch();
  void addGlobal(unsigned lane, uint64_t address, unsigned valid);
  void addScratch(unsigned lane, uint32_t address);
  void add(unsigned lane, uint8_t *pointer, unsigned valid);

  Wave &wave;
  const Instruction &inst;
  GlobalAccess::Kind kind;
  unsigned bytes;
  unsigned alignment = 1;
  const Buffer *buffer = nullptr;
  std::array<GlobalAccess::Range, waveSize> writableRanges;
  unsigned numWritableRanges = 0;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_MEMORYTARGETS_H
