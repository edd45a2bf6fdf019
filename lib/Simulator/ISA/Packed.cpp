//===- Packed.cpp - Packed, mixed-precision and dot-product opcodes -------===//

#include "ISA/VectorAlu.h"

#include "Decode/Syntax.h"
#include "Error.h"

namespace mla::sim {
namespace {

constexpr unsigned firstHighSource = 3;

/// One half of a packed operand, as an operand of its own. A 32-bit constant fills both halves.
Operand halfOf(Operand operand, bool high, bool negate) {
  operand.negate = negate;
  if (operand.type == Type::F32 || operand.type == Type::B32) {
    operand.reg += high && operand.count == 2 ? 1 : 0;
    operand.count = 1;
  } else {
    operand.field = {.shift = static_cast<uint8_t>(high ? 16 : 0), .bits = 16};
  }
  return operand;
}

void bindPacked(Instruction &inst, Syntax &syntax, const VectorSignature &signature) {
  unsigned lowPicks = syntax.takeBits("op_sel");
  unsigned highPicks = syntax.takeBits("op_sel_hi", 7);
  bool isFloat = signature.result == Type::F16 || signature.result == Type::F32;
  unsigned lowNegates = isFloat ? syntax.takeBits("neg_lo") : 0;
  unsigned highNegates = isFloat ? syntax.takeBits("neg_hi") : 0;
  inst.immediate = lowPicks;
  inst.results[0] = syntax.takeOperand(signature.result);
  for (unsigned i = 0; i < signature.sources.size(); ++i) {
    Operand operand = syntax.takeOperand(signature.sources[i]);
    inst.sources[i] = halfOf(operand, hasLane(lowPicks, i), hasLane(lowNegates, i));
    inst.sources[firstHighSource + i] =
        halfOf(operand, hasLane(highPicks, i), hasLane(highNegates, i));
  }
  if (isFloat || inst.has(Saturates))
    inst.alu.clamp = syntax.takeFlag("clamp");
}

void executePacked(Wave &wave, const Instruction &inst, LaneKernel kernel) {
  VectorOperation operation(wave, inst);
  LaneResults low;
  LaneResults high;
  kernel(operation, 0, low);
  kernel(operation, firstHighSource, high);
  operation.modify(low);
  operation.modify(high);
  unsigned reg = inst.results[0].reg;
  if (inst.results[0].count == 2) {
    wave.writeLanes(reg + 1, high.low, wave.exec());
  } else {
    for (unsigned lane = 0; lane < waveSize; ++lane)
      low.low[lane] |= high.low[lane] << 16;
  }
  wave.writeLanes(reg, low.low, wave.exec());
}

void defineHalves(OpcodeTable &table, const std::string &name, const VectorSignature &signature,
                  LaneKernel kernel) {
  table[name] = {
      .bind = [signature](Instruction &inst,
                          Syntax &syntax) { bindPacked(inst, syntax, signature); },
      .execute = [kernel](Wave &wave,
                          const Instruction &inst) { executePacked(wave, inst, kernel); },
      .kind = InstructionClass::Valu,
      .traits = signature.traits};
}

/// Defines an opcode that applies a lambda to both halves.
template <typename Fn>
void defineHalves(OpcodeTable &table, const std::string &name, Fn, unsigned traits = 0) {
  using Shape = Lanewise<SignatureOf<Fn>>;
  defineHalves(table, name, Shape::signature(traits), Shape::template compute<Fn>);
}

template <typename T>
void definePackedIntegers(OpcodeTable &table, const char *type) {
  defineHalves(table, concat("v_pk_add_", type), [](T a, T b) { return Clampable<T>{a + b}; });
  defineHalves(table, concat("v_pk_sub_", type), [](T a, T b) { return Clampable<T>{a - b}; });
  defineHalves(table, concat("v_pk_mad_", type),
               [](T a, T b, T c) { return Clampable<T>{int64_t{a} * b + c}; });
  defineHalves(table, concat("v_pk_min_", type), [](T a, T b) { return std::min(a, b); });
  defineHalves(table, concat("v_pk_max_", type), [](T a, T b) { return std::max(a, b); });
}

void definePackedMath(OpcodeTable &table) {
  definePackedIntegers<int16_t>(table, "i16");
  definePackedIntegers<uint16_t>(table, "u16");
  defineHalves(table, "v_pk_mul_lo_u16",
               [](uint16_t a, uint16_t b) { return static_cast<uint16_t>(uint32_t{a} * b); });
  defineHalves(table, "v_pk_lshlrev_b16",
               [](uint16_t count, uint16_t a) { return static_cast<uint16_t>(a << (count % 16)); });
  defineHalves(table, "v_pk_lshrrev_b16",
               [](uint16_t count, uint16_t a) { return static_cast<uint16_t>(a >> (count % 16)); });
  defineHalves(table, "v_pk_ashrrev_i16",
               [](uint16_t count, int16_t a) { return static_cast<uint16_t>(a >> (count % 16)); });

  defineHalves(table, "v_pk_add_f16", [](Half a, Half b) -> Half { return a + b; });
  defineHalves(table, "v_pk_mul_f16", [](Half a, Half b) -> Half { return a * b; });
  defineHalves(table, "v_pk_fma_f16",
               [](Half a, Half b, Half c) { return fusedMultiplyAdd(a, b, c); });
  defineHalves(table, "v_pk_min_f16", [](Half a, Half b) { return minNumber(a, b); });
  defineHalves(table, "v_pk_max_f16", [](Half a, Half b) { return maxNumber(a, b); });
  defineHalves(table, "v_pk_minimum3_f16",
               [](Half a, Half b, Half c) { return minimum(minimum(a, b), c); });
  defineHalves(table, "v_pk_maximum3_f16",
               [](Half a, Half b, Half c) { return maximum(maximum(a, b), c); });

  defineHalves(table, "v_pk_add_f32", [](float a, float b) { return a + b; }, PackedF32);
  defineHalves(table, "v_pk_mul_f32", [](float a, float b) { return a * b; }, PackedF32);
  defineHalves(table, "v_pk_fma_f32", {Type::F32, std::vector(3, Type::F32), PackedF32},
               fusedMultiplyAddKernel);

  // Unlike the others, this takes its low half from one source and its high half from the other.
  defineHalves(table, "v_pk_mov_b32", [](uint32_t a) { return a; });
  table["v_pk_mov_b32"].bind = [](Instruction &inst, Syntax &syntax) {
    unsigned picks = syntax.takeBits("op_sel");
    syntax.take("op_sel_hi");
    inst.results[0] = syntax.takeOperand();
    inst.sources[0] = halfOf(syntax.takeOperand(), hasLane(picks, 0), false);
    inst.sources[firstHighSource] = halfOf(syntax.takeOperand(), hasLane(picks, 1), false);
  };
}

/// op_sel_hi says which sources are halves, and op_sel which half.
void bindMixed(Instruction &inst, Syntax &syntax, Type result, BitField field) {
  unsigned picks = syntax.takeBits("op_sel");
  unsigned halves = syntax.takeBits("op_sel_hi");
  inst.results[0] = syntax.takeOperand(result);
  inst.results[0].field = field;
  inst.alu.rest = result == Type::F16 ? AluModifiers::Rest::Keep : AluModifiers::Rest::Zero;
  for (unsigned i = 0; i < 3; ++i) {
    Operand &source = inst.sources[i] =
        syntax.takeOperand(hasLane(halves, i) ? Type::F16 : Type::F32);
    if (source.type == Type::F16)
      source = halfOf(source, hasLane(picks, i), source.negate);
  }
  inst.alu.clamp = syntax.takeFlag("clamp");
}

template <typename Result>
void computeMixed(VectorOperation &operation, unsigned, LaneResults &results) {
  std::array<LaneValues, 3> sources{operation.source(0), operation.source(1), operation.source(2)};
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    auto value = [&](unsigned i) {
      return operation.inst.sources[i].type == Type::F16 ? halfToFloat(sources[i].low[lane])
                                                         : sources[i].get<float>(lane);
    };
    results.set(lane, static_cast<Result>(std::fma(value(0), value(1), value(2))));
  }
}

template <typename Result>
void defineMixed(OpcodeTable &table, const char *name, BitField field) {
  defineVector(table, name, {typeOf<Result>, {}}, computeMixed<Result>);
  table[name].bind = [field](Instruction &inst, Syntax &syntax) {
    bindMixed(inst, syntax, typeOf<Result>, field);
  };
}

template <typename Pair>
void defineFloatDot(OpcodeTable &table, const char *type) {
  auto dot = [](Pair a, Pair b, float c) {
    return static_cast<float>(double{a.low()} * b.low() + double{a.high()} * b.high() + c);
  };
  defineVector(table, concat("v_dot2_f32_", type), dot, DotProduct);
  defineVector(table, concat("v_dot2c_f32_", type), dot, DotProduct | Accumulates);
}

template <typename T, unsigned Count>
void defineIntegerDot(OpcodeTable &table) {
  constexpr unsigned bits = 32 / Count;
  auto dot = [](T a, T b, T c) {
    int64_t sum = c;
    for (unsigned offset = 0; offset < 32; offset += bits)
      sum += int64_t{extractBits(a, offset, bits)} * extractBits(b, offset, bits);
    return Clampable<T>{sum};
  };
  std::string types = std::is_signed_v<T> ? concat("_i32_i", bits) : concat("_u32_u", bits);
  defineVector(table, concat("v_dot", Count, types), dot, DotProduct);
  if (std::is_signed_v<T>)
    defineVector(table, concat("v_dot", Count, "c", types), dot, DotProduct | Accumulates);
}

} // namespace

void definePacked(OpcodeTable &table) {
  definePackedMath(table);
  defineMixed<float>(table, "v_fma_mix_f32", {});
  defineMixed<Half>(table, "v_fma_mixlo_f16", {.shift = 0, .bits = 16});
  defineMixed<Half>(table, "v_fma_mixhi_f16", {.shift = 16, .bits = 16});
  defineFloatDot<PairF16>(table, "f16");
  defineFloatDot<PairBF16>(table, "bf16");
  defineIntegerDot<int32_t, 2>(table);
  defineIntegerDot<int32_t, 4>(table);
  defineIntegerDot<int32_t, 8>(table);
  defineIntegerDot<uint32_t, 2>(table);
  defineIntegerDot<uint32_t, 4>(table);
  defineIntegerDot<uint32_t, 8>(table);
}

} // namespace mla::sim
