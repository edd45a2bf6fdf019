//===- ScalarMemory.cpp - Scalar loads ------------------------------------===//

#include "ISA/Opcodes.h"

#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/BufferResource.h"
#include "Machine/Workgroup.h"

#include <algorithm>
#include <cstring>

namespace mla::sim {
namespace {

void bindLoad(Instruction &inst, Syntax &syntax) {
  inst.results[0] = syntax.takeOperand();
  inst.sources[0] = syntax.takeOperand();
  inst.sources[1] = syntax.takeOperand();
  inst.memory.offsets[0] = static_cast<int32_t>(syntax.takeInteger("offset").value_or(0));
  inst.memory.coherent = syntax.takeFlag("glc");
}

uint64_t offsetOf(const Wave &wave, const Instruction &inst) {
  return wave.read(inst.sources[1]) + inst.memory.offsets[0];
}

/// Loads `bytes` and fills the rest of the result with zeros.
void load(Wave &wave, const Instruction &inst, uint64_t address, unsigned bytes) {
  Workgroup &group = *wave.group;
  if (address % 4 != 0 && group.dispatch.checks(MLA_SIM_CHECK_ADDRESSES))
    fail("misaligned access: a scalar load from ", hex(address), ", which must be a multiple of 4");
  address -= address % 4;
  wave.waits.issue(Queue::Scalar, inst);
  uint32_t *result = &wave.sgprs[inst.results[0].reg];
  std::fill_n(result, inst.results[0].count, 0);
  if (bytes == 0)
    return;

  GlobalAccess::Range range{.buffer = &group.dispatch.memory.find(address, bytes, false),
                            .address = address,
                            .bytes = bytes};
  auto lock = group.coherence.access(wave, {.inst = inst,
                                            .kind = GlobalAccess::Kind::ScalarLoad,
                                            .ranges = {&range, range.buffer->writable ? 1U : 0U}});
  std::memcpy(result, Memory::pointer(address), bytes);
  wave.traffic.bytesRead = bytes;
  wave.traffic.bytesMissed = group.cache.touch(range.buffer->toModel(address), bytes);
}

void loadDirect(Wave &wave, const Instruction &inst) {
  load(wave, inst, wave.read(inst.sources[0]) + offsetOf(wave, inst), 4 * inst.results[0].count);
}

void loadFromBuffer(Wave &wave, const Instruction &inst) {
  BufferResource resource(wave, inst.sources[0]);
  uint64_t size = uint64_t{resource.records} * std::max(resource.stride, 1U);
  uint64_t offset = offsetOf(wave, inst);
  uint64_t dwords = std::min<uint64_t>(inst.results[0].count, (size - std::min(offset, size)) / 4);
  load(wave, inst, resource.base + offset, 4 * dwords);
}

} // namespace

void defineScalarMemory(OpcodeTable &table) {
  for (const char *width : {"", "x2", "x4", "x8", "x16"}) {
    table[concat("s_load_dword", width)] = {
        .bind = bindLoad, .execute = loadDirect, .kind = InstructionClass::Smem};
    table[concat("s_buffer_load_dword", width)] = {
        .bind = bindLoad, .execute = loadFromBuffer, .kind = InstructionClass::Smem};
  }
  table["s_dcache_inv"] = {.bind = [](Instruction &, Syntax &) {},
                           .execute =
                               [](Wave &wave, const Instruction &) {
                                 wave.group->coherence.invalidate(wave, /*scalarCache=*/true);
                               }};
}

} // namespace mla::sim
