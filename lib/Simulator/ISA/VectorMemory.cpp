//===- VectorMemory.cpp - Buffer, global, flat and scratch opcodes --------===//

#include "ISA/Opcodes.h"

#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/Atomics.h"
#include "ISA/MemoryTargets.h"
#include "Machine/Transfer.h"
#include "Machine/Workgroup.h"

namespace mla::sim {
namespace {

using Kind = GlobalAccess::Kind;
using Half = DataShape::Half;

//===----------------------------------------------------------------------===//
// Binding
//===----------------------------------------------------------------------===//

void bindBufferOperands(Instruction &inst, Syntax &syntax, Kind kind, bool returns) {
  inst.memory.hasOffset = syntax.takeFlag("offen");
  inst.memory.hasIndex = syntax.takeFlag("idxen");
  inst.memory.toLds = kind == Kind::Load && syntax.takeFlag("lds");
  Operand data = inst.memory.toLds ? Operand() : syntax.takeOperand();
  if (kind != Kind::Load)
    inst.sources[StoredData] = data;
  if (returns)
    inst.results[0] = data;
  for (MemorySource source : {VectorAddress, ScalarBase, ScalarOffset})
    inst.sources[source] = syntax.takeOperand();
}

void bindFlatOperands(Instruction &inst, Syntax &syntax, AddressSpace space, Kind kind,
                      bool returns) {
  if (returns && !inst.memory.toLds)
    inst.results[0] = syntax.takeOperand();
  inst.sources[VectorAddress] = syntax.takeOperand();
  if (kind != Kind::Load)
    inst.sources[StoredData] = syntax.takeOperand();
  if (space != AddressSpace::Flat)
    inst.sources[ScalarBase] = syntax.takeOperand();
}

void bindAccess(Instruction &inst, Syntax &syntax, AddressSpace space, Kind kind) {
  // On an atomic, sc0 asks for the old value. Elsewhere it and nt only tune the caches.
  bool sc0 = syntax.takeFlag("sc0");
  syntax.take("nt");
  inst.memory.coherent = syntax.takeFlag("sc1");
  inst.memory.offsets[0] = static_cast<int32_t>(syntax.takeInteger("offset").value_or(0));
  bool returns = kind == Kind::Load || (kind == Kind::Atomic && sc0);
  if (space == AddressSpace::Buffer)
    bindBufferOperands(inst, syntax, kind, returns);
  else
    bindFlatOperands(inst, syntax, space, kind, returns);
  inst.sources[StoredData].role = Role::StoreData;
}

//===----------------------------------------------------------------------===//
// Execution
//===----------------------------------------------------------------------===//

/// A flat instruction joins the queue of each memory that it reaches.
void issue(Wave &wave, const Instruction &inst, const MemoryTargets &targets) {
  if (targets.ldsLanes != 0)
    wave.waits.issue(Queue::Lds, inst);
  if (targets.usesMemoryQueue())
    wave.waits.issue(Queue::Memory, inst);
}

LdsAccess flatAccess(const Instruction &inst, const MemoryTargets &targets, LdsAccess::Kind kind,
                     unsigned bytes) {
  return {.inst = inst,
          .kind = kind,
          .addresses = targets.ldsAddresses,
          .lanes = targets.ldsLanes,
          .bytes = bytes,
          .alignment = std::min(bytes, 4U)};
}

/// Lanes land side by side from M0 on, and the instruction's offset moves them too.
void deliverToLds(Wave &wave, const Instruction &inst, AddressSpace space, unsigned bytes,
                  const LaneData &data) {
  if (bytes < 4)
    fail("unknown instruction: where loads of less than a dword land in LDS is not documented");
  uint32_t mask =
      wave.group->dispatch.chip.lds.loadBaseMask & (space == AddressSpace::Buffer ? ~0U : ~3U);
  uint32_t base = (wave.sgprs[m0Register] & mask) + inst.memory.offsets[0];
  unsigned stride = bytes == 4 ? 4 : 16;
  Lanes addresses;
  for (unsigned lane = 0; lane < waveSize; ++lane)
    addresses[lane] = base + lane * stride;
  wave.group->lds.write(wave,
                        {.inst = inst,
                         .kind = LdsAccess::Kind::FromMemory,
                         .addresses = addresses,
                         .lanes = wave.exec(),
                         .bytes = bytes,
                         .alignment = 4},
                        data);
}

void load(Wave &wave, const Instruction &inst, AddressSpace space, DataShape shape) {
  MemoryTargets targets(wave, inst, space, Kind::Load, shape.bytes);
  issue(wave, inst, targets);
  if (targets.usesMemoryQueue())
    wave.waits.countLoad(targets.totalBytes);
  wave.traffic.bytesRead = targets.totalBytes;
  LaneData data{};
  {
    std::unique_lock lock = targets.acquire();
    forEachLane(targets.lanes, [&](unsigned lane) {
      copyBytes(data[lane].data(), targets.pointers[lane], targets.validBytes[lane]);
    });
  }
  if (targets.ldsLanes != 0)
    wave.group->lds.read(wave, flatAccess(inst, targets, LdsAccess::Kind::Read, shape.bytes), data);
  if (inst.memory.toLds)
    deliverToLds(wave, inst, space, shape.bytes, data);
  else
    writeLoaded(wave, inst.results[0].reg, shape, data);
}

void store(Wave &wave, const Instruction &inst, AddressSpace space, DataShape shape) {
  MemoryTargets targets(wave, inst, space, Kind::Store, shape.bytes);
  issue(wave, inst, targets);
  wave.traffic.bytesWritten = targets.totalBytes;
  LaneData data;
  readStored(wave, inst.sources[StoredData].reg, shape, data);
  if (targets.ldsLanes != 0)
    wave.group->lds.write(wave, flatAccess(inst, targets, LdsAccess::Kind::Write, shape.bytes),
                          data);
  std::unique_lock lock = targets.acquire();
  forEachLane(targets.lanes, [&](unsigned lane) {
    copyBytes(targets.pointers[lane], data[lane].data(), targets.validBytes[lane]);
  });
}

void modify(Wave &wave, const Instruction &inst, AddressSpace space,
            const AtomicOperation &operation) {
  MemoryTargets targets(wave, inst, space, Kind::Atomic, operation.bytes);
  issue(wave, inst, targets);
  wave.traffic.bytesWritten = targets.totalBytes;
  unsigned value = inst.sources[StoredData].reg;
  LaneData old{};
  auto update = [&](unsigned lane, uint8_t *target) {
    setLowPair(old[lane], operation(target, wave.lanePair(value, lane),
                                    wave.lanePair(value + operation.bytes / 4, lane)));
  };
  if (targets.ldsLanes != 0)
    wave.group->lds.modify(
        wave, flatAccess(inst, targets, LdsAccess::Kind::Atomic, operation.bytes), update);
  std::unique_lock lock = targets.acquire();
  forEachLane(targets.lanes, [&](unsigned lane) { update(lane, targets.pointers[lane]); });
  if (inst.results[0].isPresent())
    writeLoaded(wave, inst.results[0].reg, {.bytes = operation.bytes}, old);
}

//===----------------------------------------------------------------------===//
// Definitions
//===----------------------------------------------------------------------===//

void defineTransfer(OpcodeTable &table, const Chip &chip, const std::string &name,
                    AddressSpace space, Kind kind, DataShape shape, bool toLds = false) {
  table[name] = {.bind =
                     [=, &chip](Instruction &inst, Syntax &syntax) {
                       inst.memory.toLds = toLds;
                       bindAccess(inst, syntax, space, kind);
                       if (inst.memory.toLds && shape.bytes > chip.lds.widestLoad)
                         fail(chip.name, " loads at most ", chip.lds.widestLoad,
                              " bytes a lane to LDS");
                     },
                 .execute =
                     [=](Wave &wave, const Instruction &inst) {
                       (kind == Kind::Load ? load : store)(wave, inst, space, shape);
                     },
                 .kind = InstructionClass::Vmem,
                 .traits = space == AddressSpace::Scratch ? unsigned{Scratch} : 0U};
}

void defineTransfers(OpcodeTable &table, const Chip &chip, const char *prefix, AddressSpace space) {
  auto defineLoad = [&](const std::string &size, DataShape shape) {
    defineTransfer(table, chip, concat(prefix, "_load_", size), space, Kind::Load, shape);
  };
  auto defineStore = [&](const std::string &size, DataShape shape) {
    defineTransfer(table, chip, concat(prefix, "_store_", size), space, Kind::Store, shape);
  };
  for (unsigned dwords = 1; dwords <= 4; ++dwords) {
    std::string size = dwords == 1 ? "dword" : concat("dwordx", dwords);
    defineLoad(size, {.bytes = 4 * dwords});
    defineStore(size, {.bytes = 4 * dwords});
    if (space == AddressSpace::Global && dwords != 2)
      defineTransfer(table, chip, "global_load_lds_" + size, space, Kind::Load,
                     {.bytes = 4 * dwords},
                     /*toLds=*/true);
  }
  defineLoad("ushort", {.bytes = 2});
  defineLoad("sshort", {.bytes = 2, .signExtend = true});
  defineLoad("short_d16", {.bytes = 2, .half = Half::Low});
  defineLoad("short_d16_hi", {.bytes = 2, .half = Half::High});
  for (auto [suffix, half] :
       {std::pair{"", Half::None}, {"_d16", Half::Low}, {"_d16_hi", Half::High}}) {
    defineLoad(concat("ubyte", suffix), {.bytes = 1, .half = half});
    defineLoad(concat("sbyte", suffix), {.bytes = 1, .signExtend = true, .half = half});
    if (half == Half::Low)
      continue;
    defineStore(concat("byte", suffix), {.bytes = 1, .half = half});
    defineStore(concat("short", suffix), {.bytes = 2, .half = half});
  }
}

void defineAtomics(OpcodeTable &table, const char *prefix, AddressSpace space) {
  for (const AtomicOperation &operation : atomicOperations())
    if (!operation.memoryName.empty())
      table[concat(prefix, "_atomic_", operation.memoryName)] = {
          .bind = [space](Instruction &inst,
                          Syntax &syntax) { bindAccess(inst, syntax, space, Kind::Atomic); },
          .execute = [space,
                      operation](Wave &wave,
                                 const Instruction &inst) { modify(wave, inst, space, operation); },
          .kind = InstructionClass::Vmem};
}

/// Without sc1 these do nothing.
void defineCacheControl(OpcodeTable &table) {
  auto bind = [](Instruction &inst, Syntax &syntax) {
    syntax.take("sc0");
    inst.memory.coherent = syntax.takeFlag("sc1");
  };
  auto writeBack = [](Wave &wave, const Instruction &inst) {
    wave.waits.issue(Queue::Memory, inst);
    if (inst.memory.coherent)
      wave.group->coherence.writeBack(wave);
  };
  auto invalidate = [](Wave &wave, const Instruction &inst) {
    if (inst.memory.coherent)
      wave.group->coherence.invalidate(wave, /*scalarCache=*/false);
  };
  table["buffer_wbl2"] = {bind, writeBack, InstructionClass::Vmem};
  table["buffer_inv"] = {bind, invalidate, InstructionClass::Vmem, Uncounted};
}

} // namespace

void defineVectorMemory(OpcodeTable &table, const Chip &chip) {
  using enum AddressSpace;
  for (auto [prefix, space] :
       {std::pair{"buffer", Buffer}, {"global", Global}, {"flat", Flat}, {"scratch", Scratch}}) {
    defineTransfers(table, chip, prefix, space);
    if (space != Scratch)
      defineAtomics(table, prefix, space);
  }
  defineCacheControl(table);
}

} // namespace mla::sim
