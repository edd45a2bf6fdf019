//===- VectorAlu.cpp - The frame around every VALU opcode -----------------===//

#include "ISA/VectorAlu.h"

#include "Decode/Syntax.h"
#include "Error.h"

namespace mla::sim {
namespace {

using Rest = AluModifiers::Rest;

unsigned bitsOf(Type type) {
  switch (type) {
  case Type::B8:
    return 8;
  case Type::B16:
  case Type::F16:
    return 16;
  case Type::B64:
  case Type::I64:
  case Type::F64:
    return 64;
  default:
    return 32;
  }
}

bool isFloat(Type type) { return type == Type::F16 || type == Type::F32 || type == Type::F64; }

//===----------------------------------------------------------------------===//
// Binding
//===----------------------------------------------------------------------===//

/// The byte or half that `selector` picks for a narrow type, or else the whole register.
BitField selectedField(Type type, unsigned selector) {
  unsigned bits = bitsOf(type);
  if (bits >= 32)
    return {};
  return {.shift = static_cast<uint8_t>(selector * bits % 32), .bits = static_cast<uint8_t>(bits)};
}

/// The text lists one bit for each source and then one for the result, which is bit 3.
void bindOpSel(Instruction &inst, Syntax &syntax, unsigned numSources) {
  std::vector<unsigned> entries = syntax.takeList("op_sel");
  unsigned opSel = 0;
  for (size_t i = 0; i < entries.size(); ++i)
    opSel |= entries[i] << (i + 1 == entries.size() && i >= numSources ? 3 : i);

  unsigned understood = 0;
  auto select = [&](Operand &operand, unsigned halfBit, unsigned firstByteBit) {
    unsigned bits = bitsOf(operand.type);
    unsigned mask = bits == 8 ? 3 << firstByteBit : (bits == 16 ? 1 << halfBit : 0);
    understood |= mask;
    if ((opSel & mask) != 0 || operand.role == Role::Result)
      operand.field =
          selectedField(operand.type, (opSel & mask) >> (bits == 8 ? firstByteBit : halfBit));
  };
  for (unsigned i = 0; i < numSources; ++i)
    select(inst.sources[i], i, 0);
  select(inst.results[0], 3, 2);
  if ((opSel & ~understood) != 0)
    fail("this use of op_sel is not implemented");
}

void bindSdwaField(Operand &operand, Syntax &syntax, std::string_view key) {
  std::optional<std::string_view> selection = syntax.take(key);
  if (!selection)
    return;
  if (*selection == "DWORD")
    operand.field = {};
  else if (selection->starts_with("BYTE_") || selection->starts_with("WORD_"))
    operand.field =
        selectedField(selection->front() == 'B' ? Type::B8 : Type::B16, selection->back() - '0');
  else
    fail("the selection '", *selection, "' is not implemented");
}

void bindSdwa(Instruction &inst, Syntax &syntax) {
  bindSdwaField(inst.sources[0], syntax, "src0_sel");
  bindSdwaField(inst.sources[1], syntax, "src1_sel");
  bindSdwaField(inst.results[0], syntax, "dst_sel");
  std::optional<std::string_view> unused = syntax.take("dst_unused");
  if (unused == "UNUSED_PRESERVE")
    inst.alu.rest = Rest::Keep;
  else if (unused == "UNUSED_SEXT")
    inst.alu.rest = Rest::SignExtend;
}

/// Gives the lane that a lane reads, or a negative number.
using DppRule = std::function<int(int lane)>;

DppRule takeDppRule(Syntax &syntax) {
  auto inRow = [](int lane, int column) {
    return column >= 0 && column < 16 ? lane / 16 * 16 + column : -1;
  };
  if (std::vector<unsigned> quad = syntax.takeList("quad_perm"); quad.size() == 4)
    return [=](int lane) { return lane / 4 * 4 + static_cast<int>(quad[lane % 4]); };
  if (std::optional<int> n = syntax.takeInteger("row_shl"))
    return [=](int lane) { return inRow(lane, lane % 16 + *n); };
  if (std::optional<int> n = syntax.takeInteger("row_shr"))
    return [=](int lane) { return inRow(lane, lane % 16 - *n); };
  if (std::optional<int> n = syntax.takeInteger("row_ror"))
    return [=](int lane) { return inRow(lane, (lane + 16 - *n) % 16); };
  if (std::optional<int> n = syntax.takeInteger("row_newbcast"))
    return [=](int lane) { return inRow(lane, *n); };
  if (std::optional<int> n = syntax.takeInteger("row_bcast"))
    return [=](int lane) { return lane / (*n + 1) * (*n + 1) - 1; };
  if (syntax.takeFlag("row_mirror"))
    return [](int lane) { return lane ^ 15; };
  if (syntax.takeFlag("row_half_mirror"))
    return [](int lane) { return lane ^ 7; };
  if (syntax.takeFlag("wave_shl"))
    return [](int lane) { return lane == 63 ? -1 : lane + 1; };
  if (syntax.takeFlag("wave_shr"))
    return [](int lane) { return lane - 1; };
  if (syntax.takeFlag("wave_rol"))
    return [](int lane) { return (lane + 1) % 64; };
  if (syntax.takeFlag("wave_ror"))
    return [](int lane) { return (lane + 63) % 64; };
  return nullptr;
}

void bindDpp(Instruction &inst, Syntax &syntax) {
  DppRule rule = takeDppRule(syntax);
  if (!rule)
    return;
  int64_t rows = syntax.takeInteger("row_mask").value_or(0xf);
  int64_t banks = syntax.takeInteger("bank_mask").value_or(0xf);
  inst.dpp.missingReadsZero = syntax.takeFlag("bound_ctrl");
  inst.dpp.enabled = 0;
  for (int lane = 0; lane < static_cast<int>(waveSize); ++lane) {
    inst.dpp.sourceLane.push_back(static_cast<int8_t>(rule(lane)));
    inst.dpp.enabled |= static_cast<LaneMask>((rows >> (lane / 16)) & (banks >> (lane / 4 % 4)) & 1)
                        << lane;
  }
  inst.sources[0].role = Role::Permuted;
}

void bindOutputModifiers(Instruction &inst, Syntax &syntax) {
  bool floatResult = isFloat(inst.results[0].type);
  if (floatResult || inst.has(Saturates))
    inst.alu.clamp = syntax.takeFlag("clamp");
  if (inst.results[0].type == Type::F32)
    inst.alu.outputScale = static_cast<float>(syntax.takeInteger("mul").value_or(1)) /
                           static_cast<float>(syntax.takeInteger("div").value_or(1));
}

//===----------------------------------------------------------------------===//
// Execution
//===----------------------------------------------------------------------===//

void flushDenormals(Lanes &values) {
  for (uint32_t &bits : values)
    bits = (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits;
}

bool isReadable(const Wave &wave, int lane) { return lane >= 0 && hasLane(wave.exec(), lane); }

void extractField(Lanes &values, BitField field, bool signExtend) {
  for (uint32_t &bits : values)
    bits = signExtend ? extractBits(static_cast<int32_t>(bits), field.shift, field.bits)
                      : (bits & field.mask()) >> field.shift;
}

void applySignModifiers(Lanes &values, const Operand &operand) {
  uint32_t sign = bitsOf(operand.type) == 16 ? 0x8000 : 0x80000000;
  uint32_t keep = operand.absolute ? ~sign : ~0U;
  uint32_t flip = operand.negate ? sign : 0;
  for (uint32_t &bits : values)
    bits = (bits & keep) ^ flip;
}

template <typename T>
void clampToUnit(LaneResults &results, Mode mode) {
  LaneValues values{.low = results.low.data(), .high = results.high.data()};
  for (unsigned lane = 0; lane < waveSize; ++lane)
    if (T value = values.get<T>(lane); !__builtin_isnan(value) || mode.clampsNanToZero())
      results.set(lane, minNumber<T>(maxNumber<T>(value, 0), 1));
}

void applyOutputModifiers(LaneResults &results, const Instruction &inst, Mode mode) {
  Type type = inst.results[0].type;
  if (type == Type::F32 && mode.flushesF32Results()) {
    if (inst.alu.outputScale != 1 && !mode.isIeee())
      for (uint32_t &bits : results.low)
        bits = toBits(fromBits<float>(bits) * inst.alu.outputScale + 0.0F);
    flushDenormals(results.low);
  }
  if (inst.alu.clamp && type == Type::F16)
    clampToUnit<Half>(results, mode);
  else if (inst.alu.clamp && type == Type::F32)
    clampToUnit<float>(results, mode);
  else if (inst.alu.clamp && type == Type::F64)
    clampToUnit<double>(results, mode);
}

void insertField(Lanes &values, const Lanes &old, BitField field, Rest rest) {
  if (rest == Rest::SignExtend)
    extractField(values, {.shift = 0, .bits = field.bits}, true);
  uint32_t fresh = rest == Rest::SignExtend ? ~0U : field.mask();
  uint32_t kept = rest == Rest::Keep ? ~field.mask() : 0;
  for (unsigned lane = 0; lane < waveSize; ++lane)
    values[lane] = ((values[lane] << field.shift) & fresh) | (old[lane] & kept);
}

MLA_SIM_HOT void multiplyAddLanes(const uint32_t *a, const uint32_t *b, const uint32_t *c,
                                  uint32_t *__restrict result) {
  for (unsigned lane = 0; lane < waveSize; ++lane)
    result[lane] = toBits(__builtin_fmaf(fromBits<float>(a[lane]), fromBits<float>(b[lane]),
                                         fromBits<float>(c[lane])));
}

} // namespace

void bindVectorModifiers(Instruction &inst, Syntax &syntax) {
  bindSdwa(inst, syntax);
  bindDpp(inst, syntax);
  bindOutputModifiers(inst, syntax);
}

void bindVector(Instruction &inst, Syntax &syntax, const VectorSignature &signature) {
  inst.results[0] = syntax.takeOperand(signature.result);
  inst.results[0].role = Role::Result;
  unsigned written = signature.sources.size() - (inst.has(Accumulates) ? 1 : 0);
  for (unsigned i = 0; i < written; ++i)
    inst.sources[i] = syntax.takeOperand(signature.sources[i]);
  if (inst.has(Accumulates))
    inst.sources[written] = inst.results[0];
  if (inst.has(Accumulates | DotProduct))
    inst.sources[signature.sources.size() - 1].role = Role::Accumulator;
  if (inst.has(KeepsOtherBits))
    inst.alu.rest = Rest::Keep;
  if (inst.has(DotProduct) && syntax.takeBits("op_sel_hi", 7) != 7)
    fail("this use of op_sel_hi is not implemented");
  inst.immediate = syntax.takeInteger("bitop3").value_or(0);
  bindOpSel(inst, syntax, written);
  bindVectorModifiers(inst, syntax);
}

void defineVector(OpcodeTable &table, const std::string &name, const VectorSignature &signature,
                  LaneKernel kernel) {
  table[name] = {.bind = [signature](Instruction &inst,
                                     Syntax &syntax) { bindVector(inst, syntax, signature); },
                 .execute =
                     [kernel](Wave &wave, const Instruction &inst) {
                       VectorOperation operation(wave, inst);
                       LaneResults results;
                       kernel(operation, 0, results);
                       operation.write(results);
                     },
                 .kind = InstructionClass::Valu,
                 .traits = signature.traits};
}

void fusedMultiplyAddKernel(VectorOperation &operation, unsigned firstSource,
                            LaneResults &results) {
  multiplyAddLanes(operation.source(firstSource).low, operation.source(firstSource + 1).low,
                   operation.source(firstSource + 2).low, results.low.data());
}

LaneMask VectorOperation::lanesThatDppEnables() const {
  LaneMask lanes = inst.dpp.enabled;
  if (!inst.dpp.missingReadsZero)
    for (unsigned lane = 0; lane < waveSize; ++lane)
      lanes &= isReadable(wave, inst.dpp.sourceLane[lane]) ? allLanes : ~(LaneMask{1} << lane);
  return lanes;
}

const uint32_t *VectorOperation::fetch(unsigned index, unsigned dword, Lanes &buffer) const {
  const Operand &operand = inst.sources[index];
  const Lanes &stored = wave.vgprs[operand.reg + dword];
  bool permutes = index == 0 && inst.usesDpp();
  bool changesSign =
      (operand.negate || operand.absolute) && (dword == 1 || operand.type != Type::F64);
  bool flushes = operand.type == Type::F32 && wave.mode.flushesF32Inputs();
  if (operand.isVector() && !permutes && operand.field.bits == 32 && !changesSign && !flushes)
    return stored.data();

  if (!operand.isVector())
    buffer.fill(static_cast<uint32_t>(wave.read(operand) >> (32 * dword)));
  else if (permutes)
    std::ranges::transform(inst.dpp.sourceLane, buffer.begin(),
                           [&](int lane) { return isReadable(wave, lane) ? stored[lane] : 0; });
  else
    buffer = stored;
  if (operand.field.bits != 32)
    extractField(buffer, operand.field, operand.signExtend);
  if (changesSign)
    applySignModifiers(buffer, operand);
  if (flushes)
    flushDenormals(buffer);
  return buffer.data();
}

LaneValues VectorOperation::source(unsigned index) {
  LaneResults &buffer = buffers[index % buffers.size()];
  bool wide = bitsOf(inst.sources[index].type) == 64;
  return {.low = fetch(index, 0, buffer.low),
          .high = wide ? fetch(index, 1, buffer.high) : nullptr};
}

void VectorOperation::modify(LaneResults &results) const {
  applyOutputModifiers(results, inst, wave.mode);
}

void VectorOperation::write(LaneResults &results) {
  const Operand &result = inst.results[0];
  modify(results);
  if (result.field.bits != 32)
    insertField(results.low, wave.vgprs[result.reg], result.field, inst.alu.rest);
  wave.writeLanes(result.reg, results.low, enabled);
  if (bitsOf(result.type) == 64)
    wave.writeLanes(result.reg + 1, results.high, enabled);
}

} // namespace mla::sim
