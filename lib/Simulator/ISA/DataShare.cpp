//===- DataShare.cpp - LDS reads, writes and atomics ----------------------===//

#include "ISA/Opcodes.h"

#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/Atomics.h"
#include "ISA/LaneRules.h"
#include "Machine/Transfer.h"
#include "Machine/Workgroup.h"

namespace mla::sim {
namespace {

using Kind = LdsAccess::Kind;
using Half = DataShape::Half;

/// The address is source 0, and data follows. `pairUnit` scales the offsets of the two-address
/// forms.
auto makeBinder(bool hasResult, unsigned pairUnit = 0) {
  return [=](Instruction &inst, Syntax &syntax) {
    if (hasResult)
      inst.results[0] = syntax.takeOperand();
    for (unsigned i = 0; i < 3 && syntax.operandsLeft() != 0; ++i)
      inst.sources[i] = syntax.takeOperand();
    auto take = [&](const char *key, unsigned unit) {
      return static_cast<int32_t>(syntax.takeInteger(key).value_or(0) * unit);
    };
    if (pairUnit == 0)
      inst.memory.offsets[0] = take("offset", 1);
    else
      inst.memory.offsets = {take("offset0", pairUnit), take("offset1", pairUnit)};
  };
}

Lanes addressesOf(const Wave &wave, const Instruction &inst, unsigned part) {
  Lanes addresses = wave.vgprs[inst.sources[0].reg];
  for (uint32_t &address : addresses)
    address += inst.memory.offsets[part];
  return addresses;
}

LdsAccess accessOf(const Wave &wave, const Instruction &inst, Kind kind, const Lanes &addresses,
                   unsigned bytes) {
  return {.inst = inst,
          .kind = kind,
          .addresses = addresses,
          .lanes = wave.exec(),
          .bytes = bytes,
          .alignment = kind == Kind::Atomic ? bytes : std::min(bytes, 4U)};
}

void read(Wave &wave, const Instruction &inst, DataShape shape, unsigned parts) {
  wave.waits.issue(Queue::Lds, inst);
  std::array<LaneData, 2> data;
  for (unsigned part = 0; part < parts; ++part)
    wave.group->lds.read(
        wave, accessOf(wave, inst, Kind::Read, addressesOf(wave, inst, part), shape.bytes),
        data[part]);
  for (unsigned part = 0; part < parts; ++part)
    writeLoaded(wave, inst.results[0].reg + part * shape.dwords(), shape, data[part]);
}

void write(Wave &wave, const Instruction &inst, DataShape shape, unsigned parts) {
  wave.waits.issue(Queue::Lds, inst);
  LaneData data;
  for (unsigned part = 0; part < parts; ++part) {
    readStored(wave, inst.sources[1 + part].reg, shape, data);
    wave.group->lds.write(
        wave, accessOf(wave, inst, Kind::Write, addressesOf(wave, inst, part), shape.bytes), data);
  }
}

void defineTransfer(OpcodeTable &table, const std::string &name, DataShape shape,
                    unsigned pairUnit = 0) {
  bool reads = name.starts_with("ds_read");
  unsigned parts = pairUnit == 0 ? 1 : 2;
  table[name] = {
      .bind = makeBinder(reads, pairUnit),
      .execute = [=](Wave &wave,
                     const Instruction &inst) { (reads ? read : write)(wave, inst, shape, parts); },
      .kind = InstructionClass::Lds};
}

void defineTransfers(OpcodeTable &table) {
  for (const char *verb : {"ds_read", "ds_write"}) {
    for (unsigned bytes : {4, 8, 12, 16})
      defineTransfer(table, concat(verb, "_b", 8 * bytes), {.bytes = bytes});
    for (unsigned bytes : {4, 8}) {
      defineTransfer(table, concat(verb, "2_b", 8 * bytes), {.bytes = bytes}, bytes);
      defineTransfer(table, concat(verb, "2st64_b", 8 * bytes), {.bytes = bytes}, 64 * bytes);
    }
  }
  for (unsigned bytes : {1, 2}) {
    defineTransfer(table, concat("ds_write_b", 8 * bytes), {.bytes = bytes});
    defineTransfer(table, concat("ds_write_b", 8 * bytes, "_d16_hi"),
                   {.bytes = bytes, .half = Half::High});
    for (bool isSigned : {false, true})
      for (auto [suffix, half] :
           {std::pair{"", Half::None}, {"_d16", Half::Low}, {"_d16_hi", Half::High}})
        defineTransfer(table, concat("ds_read_", isSigned ? "i" : "u", 8 * bytes, suffix),
                       {.bytes = bytes, .signExtend = isSigned, .half = half});
  }
}

constexpr unsigned transposeGroup = 16;

/// `sources` has, for [lane of a group][element], the number of the group's element that goes
/// there.
template <unsigned Bits>
void readTransposed(Wave &wave, const Instruction &inst, const std::vector<uint8_t> &sources) {
  constexpr unsigned elements = 64 / Bits;
  if (wave.exec() != allLanes)
    fail("partial EXEC: a transposing read needs every lane, but EXEC is ", hex(wave.exec()));
  wave.waits.issue(Queue::Lds, inst);
  LaneData data;
  Lanes addresses = addressesOf(wave, inst, 0);
  wave.group->lds.read(wave,
                       {.inst = inst,
                        .kind = Kind::Read,
                        .addresses = addresses,
                        .lanes = allLanes,
                        .bytes = 8,
                        .alignment = 8},
                       data);

  for (unsigned first = 0; first < waveSize; first += transposeGroup) {
    std::array<uint16_t, size_t{transposeGroup} * elements> pool;
    for (unsigned lane = 0; lane < transposeGroup; ++lane)
      for (unsigned element = 0; element < elements; ++element)
        pool[lane * elements + element] =
            (data[first + lane][element * Bits / 32] >> (element * Bits % 32)) & ((1U << Bits) - 1);
    for (unsigned lane = 0; lane < transposeGroup; ++lane) {
      uint64_t packed = 0;
      for (unsigned element = 0; element < elements; ++element)
        packed |= uint64_t{pool[sources[lane * elements + element]]} << (element * Bits);
      wave.vgprs[inst.results[0].reg][first + lane] = static_cast<uint32_t>(packed);
      wave.vgprs[inst.results[0].reg + 1][first + lane] = static_cast<uint32_t>(packed >> 32);
    }
  }
}

template <unsigned Bits>
void defineTransposingRead(OpcodeTable &table) {
  constexpr unsigned elements = 64 / Bits;
  std::vector<uint8_t> sources;
  for (unsigned lane = 0; lane < transposeGroup; ++lane) {
    for (unsigned element = 0; element < elements; ++element) {
      LaneElement source = transposeSource(Bits, lane, element);
      sources.push_back(source.lane * elements + source.element);
    }
  }
  table[concat("ds_read_b64_tr_b", Bits)] = {
      .bind = makeBinder(true),
      .execute = [sources](Wave &wave,
                           const Instruction &inst) { readTransposed<Bits>(wave, inst, sources); },
      .kind = InstructionClass::Lds};
}

void modify(Wave &wave, const Instruction &inst, const AtomicOperation &operation) {
  wave.waits.issue(Queue::Lds, inst);
  // Unlike memory, LDS takes the value to compare with first.
  unsigned value = inst.sources[operation.compares ? 2 : 1].reg;
  LaneData old{};
  wave.group->lds.modify(
      wave, accessOf(wave, inst, Kind::Atomic, addressesOf(wave, inst, 0), operation.bytes),
      [&](unsigned lane, uint8_t *target) {
        setLowPair(old[lane], operation(target, wave.lanePair(value, lane),
                                        wave.lanePair(inst.sources[1].reg, lane)));
      });
  if (inst.results[0].isPresent())
    writeLoaded(wave, inst.results[0].reg, {.bytes = operation.bytes}, old);
}

} // namespace

void defineDataShare(OpcodeTable &table) {
  defineTransfers(table);
  defineTransposingRead<16>(table);
  defineTransposingRead<8>(table);
  defineTransposingRead<4>(table);
  for (const AtomicOperation &operation : atomicOperations())
    for (bool returns : {false, true})
      table[concat("ds_", operation.ldsStem, returns ? "_rtn_" : "_", operation.ldsType)] = {
          .bind = makeBinder(returns),
          .execute = [operation](Wave &wave,
                                 const Instruction &inst) { modify(wave, inst, operation); },
          .kind = InstructionClass::Lds};
}

} // namespace mla::sim
