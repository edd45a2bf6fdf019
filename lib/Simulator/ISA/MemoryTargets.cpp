//===- MemoryTargets.cpp - Where each lane of a memory instruction points -===//

#include "ISA/MemoryTargets.h"

#include "Error.h"
#include "ISA/BufferResource.h"
#include "Machine/Workgroup.h"

namespace mla::sim {

using Kind = GlobalAccess::Kind;

MemoryTargets::MemoryTargets(Wave &wave, const Instruction &inst, AddressSpace space, Kind kind,
                             unsigned bytes)
    : wave(wave), inst(inst), kind(kind), bytes(bytes) {
  // Drivers run the chip in unaligned mode, which covers ordinary loads and stores only.
  if (wave.group->dispatch.checks(MLA_SIM_CHECK_ADDRESSES) &&
      (kind == Kind::Atomic || inst.memory.toLds))
    alignment = inst.memory.toLds ? std::min(bytes, 4U) : bytes;
  switch (space) {
  case AddressSpace::Buffer:
    resolveBuffer();
    break;
  case AddressSpace::Global:
    resolveGlobal();
    break;
  case AddressSpace::Flat:
    resolveFlat();
    break;
  case AddressSpace::Scratch:
    resolveScratch();
    break;
  }
}

std::unique_lock<std::mutex> MemoryTargets::acquire() const {
  return wave.group->coherence.access(
      wave, {.inst = inst, .kind = kind, .ranges = {writableRanges.data(), numWritableRanges}});
}

void MemoryTargets::add(unsigned lane, uint8_t *pointer, unsigned valid) {
  lanes |= LaneMask{1} << lane;
  pointers[lane] = pointer;
  validBytes[lane] = valid;
  totalBytes += valid;
}

void MemoryTargets::addGlobal(unsigned lane, uint64_t address, unsigned valid) {
  if ((address & (alignment - 1)) != 0)
    fail("misaligned access: lane ", lane, " uses address ", hex(address),
         ", which must be a multiple of ", alignment);
  if (buffer == nullptr || !buffer->contains(address, valid))
    buffer = &wave.group->dispatch.memory.find(address, valid, kind != Kind::Load);
  if (buffer->writable)
    writableRanges[numWritableRanges++] = {.buffer = buffer, .address = address, .bytes = valid};
  if (kind == Kind::Load)
    wave.traffic.bytesMissed += wave.group->cache.touch(buffer->toModel(address), valid);
  add(lane, Memory::pointer(address), valid);
}

void MemoryTargets::addScratch(unsigned lane, uint32_t address) {
  size_t size = wave.scratch.size() / waveSize;
  if (uint64_t{address} + bytes > size)
    fail("out of range: lane ", lane, " accesses ", bytes, " bytes at scratch address ",
         hex(address), ", but the kernel has ", size, " bytes a lane");
  add(lane, &wave.scratch[lane * size + address], bytes);
}

/// Shipped kernels load their last tile this way.
void MemoryTargets::reportClippedBySoffset(unsigned lane, uint32_t size, uint32_t offset,
                                           uint32_t scalarOffset) const {
  auto describe = [&] {
    return concat("out of range: lane ", lane, " passes the end of its ", size,
                  "-byte buffer only once soffset (", scalarOffset, ") is added to its offset (",
                  offset, "); sources disagree on whether the chip clips it");
  };
  bool isLoad = kind == GlobalAccess::Kind::Load;
  if (!inst.memory.toLds && !(isLoad && wave.group->dispatch.chip.has(ClippedRegisterLoad)))
    fail(describe());
  wave.group->nearMisses.add(inst, describe);
}

void MemoryTargets::resolveBuffer() {
  BufferResource resource(wave, inst.sources[ScalarBase]);
  if (resource.isSwizzled)
    fail("unknown instruction: swizzled buffers are not implemented");
  if (resource.isUnbound && resource.records != 0 &&
      wave.group->dispatch.checks(MLA_SIM_CHECK_ADDRESSES))
    fail("out of range: the buffer descriptor's data format is 0, which marks it as unbound");
  const MemoryModifiers &modifiers = inst.memory;
  const Lanes *vgpr = &wave.vgprs[inst.sources[VectorAddress].reg];
  auto scalarOffset = static_cast<uint32_t>(wave.read(inst.sources[ScalarOffset]));
  bool structured = modifiers.hasIndex && resource.stride != 0;

  // Dwords are checked one by one, and atomics as a whole.
  unsigned unit = kind == Kind::Atomic ? bytes : std::min(bytes, 4U);
  auto bytesInRange = [&](uint64_t offset) -> unsigned {
    if (offset + bytes <= resource.records)
      return bytes;
    return offset < resource.records ? (resource.records - offset) / unit * unit : 0;
  };
  forEachLane(wave.exec(), [&](unsigned lane) {
    uint32_t index = modifiers.hasIndex ? vgpr[0][lane] : 0;
    uint32_t offset =
        (modifiers.hasOffset ? vgpr[modifiers.hasIndex ? 1 : 0][lane] : 0) + modifiers.offsets[0];
    uint64_t total = uint64_t{offset} + scalarOffset;
    unsigned valid = structured ? (index < resource.records ? bytes : 0) : bytesInRange(total);
    if (valid != bytes && !structured && valid != bytesInRange(offset) &&
        wave.group->dispatch.checks(MLA_SIM_CHECK_ADDRESSES))
      reportClippedBySoffset(lane, resource.records, offset, scalarOffset);
    if (valid != 0)
      addGlobal(lane, resource.base + uint64_t{index} * resource.stride + total, valid);
  });
}

void MemoryTargets::resolveGlobal() {
  unsigned reg = inst.sources[VectorAddress].reg;
  bool hasBase = inst.sources[ScalarBase].isPresent();
  uint64_t base = wave.read(inst.sources[ScalarBase]) + inst.memory.offsets[0];
  forEachLane(wave.exec(), [&](unsigned lane) {
    addGlobal(lane, base + (hasBase ? wave.vgprs[reg][lane] : wave.lanePair(reg, lane)), bytes);
  });
}

void MemoryTargets::resolveFlat() {
  forEachLane(wave.exec(), [&](unsigned lane) {
    uint64_t address =
        wave.lanePair(inst.sources[VectorAddress].reg, lane) + inst.memory.offsets[0];
    uint64_t window = address >> 32 << 32;
    if (window == sharedAperture) {
      ldsLanes |= LaneMask{1} << lane;
      ldsAddresses[lane] = static_cast<uint32_t>(address);
    } else if (window == privateAperture) {
      addScratch(lane, static_cast<uint32_t>(address));
    } else {
      addGlobal(lane, address, bytes);
    }
  });
}

void MemoryTargets::resolveScratch() {
  const Operand &vector = inst.sources[VectorAddress];
  uint32_t base = wave.read(inst.sources[ScalarBase]) + inst.memory.offsets[0];
  forEachLane(wave.exec(), [&](unsigned lane) {
    addScratch(lane, base + (vector.isPresent() ? wave.vgprs[vector.reg][lane] : 0));
  });
}

} // namespace mla::sim
