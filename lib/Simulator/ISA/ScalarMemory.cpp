//===- ScalarMemory.cpp - Scalar loads, stores and atomics ----------------===//

#include "ISA/Opcodes.h"

#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/Atomics.h"
#include "ISA/BufferResource.h"
#include "Machine/Workgroup.h"

#include <algorithm>
#include <cstring>

namespace mla::sim {
namespace {

using Kind = GlobalAccess::Kind;

enum Source : uint8_t { Base, Offset, Data };

/// On an atomic, glc asks for the old value, which replaces the first of its data.
void bindAccess(Instruction &inst, Syntax &syntax, Kind kind, unsigned bytes) {
  Operand data = syntax.takeOperand();
  inst.sources[Base] = syntax.takeOperand();
  inst.sources[Offset] = syntax.takeOperand();
  inst.memory.offsets[0] = static_cast<int32_t>(syntax.takeInteger("offset").value_or(0));
  inst.memory.coherent = syntax.takeFlag("glc");
  if (kind != Kind::Load)
    inst.sources[Data] = data;
  if (kind == Kind::Load || (kind == Kind::Atomic && inst.memory.coherent))
    inst.results[0] = Operand::scalar(data.reg, bytes / 4);
}

/// Where an access starts, and how many of its `bytes` a buffer's range check leaves.
GlobalAccess::Range resolve(const Wave &wave, const Instruction &inst, Kind kind, unsigned bytes) {
  const Dispatch &dispatch = wave.group->dispatch;
  unsigned unit = kind == Kind::Atomic ? bytes : 4;
  uint64_t base = wave.read(inst.sources[Base]);
  uint64_t offset = wave.read(inst.sources[Offset]) + inst.memory.offsets[0];
  if (bool isDescriptor = inst.sources[Base].count == 4; isDescriptor) {
    BufferResource resource(wave, inst.sources[Base]);
    uint64_t size = uint64_t{resource.records} * std::max(resource.stride, 1U);
    base = resource.base;
    bytes = std::min<uint64_t>(bytes, (size - std::min(offset, size)) / unit * unit);
  }
  uint64_t address = base + offset;
  if (address % unit != 0 && dispatch.checks(MLA_SIM_CHECK_ADDRESSES))
    fail("misaligned access: a scalar ", kind == Kind::Load ? "load from " : "write to ",
         hex(address), ", which must be a multiple of ", unit);
  address -= address % 4;
  return {.buffer =
              bytes == 0 ? nullptr : &dispatch.memory.find(address, bytes, kind != Kind::Load),
          .address = address,
          .bytes = bytes};
}

/// `move` gets the memory, unless all of it is out of range. A result is otherwise zero.
template <typename Fn>
void access(Wave &wave, const Instruction &inst, Kind kind, unsigned bytes, Fn move) {
  GlobalAccess::Range range = resolve(wave, inst, kind, bytes);
  wave.waits.issue(Queue::Scalar, inst);
  std::array<uint32_t, 16> result{};
  if (range.bytes != 0) {
    auto lock = wave.group->coherence.access(
        wave, {.inst = inst, .kind = kind, .ranges = {&range, range.buffer->writable ? 1U : 0U}});
    move(Memory::pointer(range.address), range.bytes, result.data());
    (kind == Kind::Load ? wave.traffic.bytesRead : wave.traffic.bytesWritten) = range.bytes;
    if (kind == Kind::Load)
      wave.traffic.bytesMissed =
          wave.group->cache.touch(range.buffer->toModel(range.address), range.bytes);
  }
  std::copy_n(result.begin(), inst.results[0].count, &wave.sgprs[inst.results[0].reg]);
}

/// Defines the form that takes an address, and the one that takes a buffer's descriptor.
template <typename Fn>
void defineAccess(OpcodeTable &table, const std::string &name, Kind kind, unsigned bytes, Fn move) {
  for (const char *prefix : {"s_", "s_buffer_"})
    table[prefix + name] = {
        .bind = [=](Instruction &inst, Syntax &syntax) { bindAccess(inst, syntax, kind, bytes); },
        .execute =
            [=](Wave &wave, const Instruction &inst) {
              access(wave, inst, kind, bytes, [&](uint8_t *memory, unsigned size, void *result) {
                move(memory, size, &wave.sgprs[inst.sources[Data].reg], result);
              });
            },
        .kind = InstructionClass::Smem};
}

void defineCacheControl(OpcodeTable &table) {
  auto bind = [](Instruction &, Syntax &) {};
  table["s_dcache_inv"] = {bind, [](Wave &wave, const Instruction &) {
                             wave.group->coherence.invalidate(wave, /*scalarCache=*/true);
                           }};
  // Scalar stores reach memory at once here, so there is nothing to write back.
  table["s_dcache_wb"] = {
      bind, [](Wave &wave, const Instruction &inst) { wave.waits.issue(Queue::Scalar, inst); },
      InstructionClass::Smem};
}

} // namespace

void defineScalarMemory(OpcodeTable &table) {
  for (unsigned dwords = 1; dwords <= 16; dwords *= 2) {
    std::string size = dwords == 1 ? "dword" : concat("dwordx", dwords);
    defineAccess(table, "load_" + size, Kind::Load, 4 * dwords,
                 [](const uint8_t *memory, unsigned bytes, const uint32_t *, void *result) {
                   std::memcpy(result, memory, bytes);
                 });
    if (dwords <= 4)
      defineAccess(table, "store_" + size, Kind::Store, 4 * dwords,
                   [](uint8_t *memory, unsigned bytes, const uint32_t *data, void *) {
                     std::memcpy(memory, data, bytes);
                   });
  }
  // The disassembler knows which of these the scalar unit has.
  for (const AtomicOperation &operation : atomicOperations())
    if (!operation.memoryName.empty())
      defineAccess(
          table, "atomic_" + operation.memoryName, Kind::Atomic, operation.bytes,
          [operation](uint8_t *memory, unsigned bytes, const uint32_t *data, void *result) {
            auto pairAt = [&](unsigned i) { return data[i] | uint64_t{data[i + 1]} << 32; };
            uint64_t old = operation(memory, pairAt(0), pairAt(bytes / 4));
            std::memcpy(result, &old, bytes);
          });
  defineCacheControl(table);
}

} // namespace mla::sim
