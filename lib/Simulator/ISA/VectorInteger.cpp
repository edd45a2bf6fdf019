//===- VectorInteger.cpp - Integer and bitwise VALU opcodes ---------------===//

#include "ISA/VectorAlu.h"

#include "Decode/Syntax.h"
#include "Error.h"

namespace mla::sim {
namespace {

int64_t low24(int32_t value) { return extractBits(value, 0, 24); }
int64_t low24(uint32_t value) { return value & 0xffffff; }

template <typename T>
void defineOrdering(OpcodeTable &table, const char *type) {
  unsigned traits = sizeof(T) == 2 ? KeepsOtherBits : 0;
  defineVector(table, concat("v_min_", type), [](T a, T b) { return std::min(a, b); });
  defineVector(table, concat("v_max_", type), [](T a, T b) { return std::max(a, b); });
  defineVector(
      table, concat("v_min3_", type), [](T a, T b, T c) { return std::min(std::min(a, b), c); },
      traits);
  defineVector(
      table, concat("v_max3_", type), [](T a, T b, T c) { return std::max(std::max(a, b), c); },
      traits);
  defineVector(
      table, concat("v_med3_", type),
      [](T a, T b, T c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); }, traits);
}

template <typename T>
void defineSums(OpcodeTable &table, const char *type, unsigned traits = 0) {
  defineVector(
      table, concat("v_add_", type), [](T a, T b) { return Clampable<T>{int64_t{a} + b}; }, traits);
  defineVector(
      table, concat("v_sub_", type), [](T a, T b) { return Clampable<T>{int64_t{a} - b}; }, traits);
  if constexpr (std::is_unsigned_v<T>)
    defineVector(table, concat("v_subrev_", type),
                 [](T a, T b) { return Clampable<T>{int64_t{b} - a}; });
}

/// `sign` is "i" or "u".
template <typename T, typename Short>
void defineProducts(OpcodeTable &table, const char *sign) {
  using Long = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  defineVector(table, concat("v_mul_hi_", sign, "32"),
               [](T a, T b) { return static_cast<T>(Long{a} * b >> 32); });
  defineVector(table, concat("v_mul_", sign, "32_", sign, "24"),
               [](T a, T b) { return Clampable<T>{low24(a) * low24(b)}; });
  defineVector(table, concat("v_mul_hi_", sign, "32_", sign, "24"),
               [](T a, T b) { return static_cast<T>(low24(a) * low24(b) >> 32); });
  defineVector(table, concat("v_mad_", sign, "32_", sign, "24"),
               [](T a, T b, T c) { return Clampable<T>{low24(a) * low24(b) + c}; });
  defineVector(table, concat("v_mad_", sign, "32_", sign, "16"),
               [](Short a, Short b, T c) { return Clampable<T>{int64_t{a} * b + c}; });
  auto multiplyAdd = [](Short a, Short b, Short c) { return Clampable<Short>{int64_t{a} * b + c}; };
  defineVector(table, concat("v_mad_", sign, "16"), multiplyAdd, KeepsOtherBits);
  defineVector(table, concat("v_mad_legacy_", sign, "16"), multiplyAdd);
}

void defineArithmetic(OpcodeTable &table) {
  defineOrdering<int32_t>(table, "i32");
  defineOrdering<uint32_t>(table, "u32");
  defineOrdering<int16_t>(table, "i16");
  defineOrdering<uint16_t>(table, "u16");
  defineSums<int32_t>(table, "i32");
  defineSums<uint32_t>(table, "u32");
  defineSums<int16_t>(table, "i16", KeepsOtherBits);
  defineSums<uint16_t>(table, "u16");
  defineProducts<int32_t, int16_t>(table, "i");
  defineProducts<uint32_t, uint16_t>(table, "u");
  defineVector(table, "v_mul_lo_u32", [](uint32_t a, uint32_t b) { return a * b; });
  defineVector(table, "v_mul_lo_u16",
               [](uint16_t a, uint16_t b) { return static_cast<uint16_t>(uint32_t{a} * b); });
  defineVector(table, "v_add3_u32", [](uint32_t a, uint32_t b, uint32_t c) { return a + b + c; });
  defineVector(table, "v_xad_u32", [](uint32_t a, uint32_t b, uint32_t c) { return (a ^ b) + c; });
  defineVector(table, "v_sad_u32", [](uint32_t a, uint32_t b, uint32_t c) {
    return std::max(a, b) - std::min(a, b) + c;
  });
  defineVector(table, "v_lshl_add_u32",
               [](uint32_t a, uint32_t b, uint32_t c) { return (a << (b % 32)) + c; });
  defineVector(table, "v_add_lshl_u32",
               [](uint32_t a, uint32_t b, uint32_t c) { return (a + b) << (c % 32); });
  // The hardware takes a shift above 4 for none.
  defineVector(table, "v_lshl_add_u64", [](uint64_t a, uint32_t b, uint64_t c) {
    return (a << (b % 8 <= 4 ? b % 8 : 0)) + c;
  });
}

template <typename T>
void defineShifts(OpcodeTable &table) {
  using Signed = std::make_signed_t<T>;
  using Count = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
  constexpr unsigned size = 8 * sizeof(T);
  defineVector(table, concat("v_lshlrev_b", size),
               [](Count count, T value) { return static_cast<T>(value << (count % size)); });
  defineVector(table, concat("v_lshrrev_b", size),
               [](Count count, T value) { return static_cast<T>(value >> (count % size)); });
  defineVector(table, concat("v_ashrrev_i", size),
               [](Count count, Signed value) { return static_cast<T>(value >> (count % size)); });
}

template <typename T>
T lookUpBits(T a, T b, T c, uint32_t truthTable) {
  uint32_t result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    auto match = [&](uint32_t input, unsigned bit) { return input ^ (((row >> bit) & 1) - 1); };
    result |= match(a, 2) & match(b, 1) & match(c, 0) & (0 - ((truthTable >> row) & 1));
  }
  return static_cast<T>(result);
}

uint32_t permuteBytes(uint64_t bytes, uint32_t selectors) {
  uint32_t result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    unsigned selector = (selectors >> shift) & 0xff;
    uint32_t byte = selector == 12 ? 0 : 0xff;
    if (selector < 8)
      byte = (bytes >> (8 * selector)) & 0xff;
    else if (selector < 12)
      byte *= (bytes >> (16 * (selector - 8) + 15)) & 1;
    result |= byte << shift;
  }
  return result;
}

uint64_t join(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

template <typename T>
uint16_t shiftAndPack(int32_t a, int32_t b, uint32_t count) {
  return toBits(saturate<T>(a >> (count % 32))) | toBits(saturate<T>(b >> (count % 32))) << 8;
}

void defineBitwise(OpcodeTable &table) {
  for (const char *name :
       {"v_mov_b32", "v_accvgpr_read_b32", "v_accvgpr_write_b32", "v_accvgpr_mov_b32"})
    defineVector(table, name, [](uint32_t a) { return a; });
  defineVector(table, "v_mov_b64", [](uint64_t a) { return a; });
  defineShifts<uint16_t>(table);
  defineShifts<uint32_t>(table);
  defineShifts<uint64_t>(table);
  defineVector(table, "v_not_b32", [](uint32_t a) { return ~a; });
  defineVector(table, "v_and_b32", [](uint32_t a, uint32_t b) { return a & b; });
  defineVector(table, "v_or_b32", [](uint32_t a, uint32_t b) { return a | b; });
  defineVector(table, "v_xor_b32", [](uint32_t a, uint32_t b) { return a ^ b; });
  defineVector(table, "v_xnor_b32", [](uint32_t a, uint32_t b) { return ~(a ^ b); });
  defineVector(table, "v_or3_b32", [](uint32_t a, uint32_t b, uint32_t c) { return a | b | c; });
  defineVector(table, "v_and_or_b32",
               [](uint32_t a, uint32_t b, uint32_t c) { return (a & b) | c; });
  defineVector(table, "v_lshl_or_b32",
               [](uint32_t a, uint32_t b, uint32_t c) { return a << (b % 32) | c; });
  defineVector(table, "v_bitop3_b32", [](uint32_t a, uint32_t b, uint32_t c, LaneContext context) {
    return lookUpBits(a, b, c, context.immediate);
  });
  defineVector(
      table, "v_bitop3_b16",
      [](uint16_t a, uint16_t b, uint16_t c, LaneContext context) {
        return lookUpBits(a, b, c, context.immediate);
      },
      KeepsOtherBits);
  defineVector(table, "v_bfe_u32",
               [](uint32_t a, uint32_t b, uint32_t c) { return extractBits(a, b, c % 32); });
  defineVector(table, "v_bfe_i32",
               [](int32_t a, uint32_t b, uint32_t c) { return extractBits(a, b, c % 32); });
  defineVector(table, "v_bfi_b32",
               [](uint32_t a, uint32_t b, uint32_t c) { return (a & b) | (~a & c); });
  defineVector(table, "v_bfm_b32",
               [](uint32_t a, uint32_t b) { return ((1U << (a % 32)) - 1) << (b % 32); });
  defineVector(table, "v_bfrev_b32", [](uint32_t a) { return reverseBits(a); });
  defineVector(table, "v_bcnt_u32_b32",
               [](uint32_t a, uint32_t b) { return std::popcount(a) + b; });
  defineVector(table, "v_ffbl_b32", [](uint32_t a) { return firstOneFromBottom(a); });
  defineVector(table, "v_ffbh_u32", [](uint32_t a) { return firstOneFromTop(a); });
  defineVector(table, "v_ffbh_i32", [](int32_t a) { return firstChangeFromTop(a); });
  defineVector(table, "v_alignbit_b32", [](uint32_t a, uint32_t b, uint32_t c) {
    return static_cast<uint32_t>(join(a, b) >> (c % 32));
  });
  defineVector(table, "v_alignbyte_b32", [](uint32_t a, uint32_t b, uint32_t c) {
    return static_cast<uint32_t>(join(a, b) >> (c % 4 * 8));
  });
  defineVector(table, "v_perm_b32",
               [](uint32_t a, uint32_t b, uint32_t c) { return permuteBytes(join(a, b), c); });
  defineVector(
      table, "v_ashr_pk_i8_i32",
      [](int32_t a, int32_t b, uint32_t c) { return shiftAndPack<int8_t>(a, b, c); },
      KeepsOtherBits);
  defineVector(
      table, "v_ashr_pk_u8_i32",
      [](int32_t a, int32_t b, uint32_t c) { return shiftAndPack<uint8_t>(a, b, c); },
      KeepsOtherBits);
}

/// For opcodes whose second result is a mask of carries.
auto bindWithCarry(VectorSignature signature, bool takesCarry) {
  return [signature = std::move(signature), takesCarry](Instruction &inst, Syntax &syntax) {
    inst.results[0] = syntax.takeOperand(signature.result);
    inst.results[1] = syntax.takeOperand();
    for (size_t i = 0; i < signature.sources.size(); ++i)
      inst.sources[i] = syntax.takeOperand(signature.sources[i]);
    if (takesCarry) {
      inst.sources[2] = syntax.takeOperand(Type::B64);
      inst.sources[2].role = Role::CarryIn;
    }
    bindVectorModifiers(inst, syntax);
  };
}

template <typename Fn>
void addWithCarry(Wave &wave, const Instruction &inst) {
  VectorOperation operation(wave, inst);
  LaneValues a = operation.source(0);
  LaneValues b = operation.source(1);
  LaneMask carriesIn = wave.read(inst.sources[2]);
  LaneMask carriesOut = 0;
  LaneResults results;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    int64_t exact = Fn{}(a.low[lane], b.low[lane], (carriesIn >> lane) & 1);
    results.low[lane] = inst.alu.clamp ? saturate<uint32_t>(exact) : static_cast<uint32_t>(exact);
    carriesOut |= static_cast<LaneMask>((exact >> 32) & 1) << lane;
  }
  operation.write(results);
  operation.writeMask(inst.results[1], carriesOut);
}

template <typename Fn>
void defineCarries(OpcodeTable &table, const char *first, const char *chained, Fn) {
  for (const char *name : {first, chained})
    table[name] = {.bind = bindWithCarry({Type::B32, {Type::B32, Type::B32}}, name == chained),
                   .execute = addWithCarry<Fn>,
                   .kind = InstructionClass::Valu,
                   .traits = Saturates};
}

template <typename Narrow, typename Wide>
void multiplyAddWide(Wave &wave, const Instruction &inst) {
  VectorOperation operation(wave, inst);
  std::array sources{operation.source(0), operation.source(1), operation.source(2)};
  LaneMask carries = 0;
  LaneResults results;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    __int128 exact = __int128{Wide{sources[0].get<Narrow>(lane)} * sources[1].get<Narrow>(lane)} +
                     sources[2].get<Wide>(lane);
    results.set(lane, static_cast<uint64_t>(exact));
    carries |= static_cast<LaneMask>((exact >> 64) & 1) << lane;
  }
  operation.write(results);
  operation.writeMask(inst.results[1], carries);
}

} // namespace

void defineVectorInteger(OpcodeTable &table) {
  defineArithmetic(table);
  defineBitwise(table);
  defineCarries(table, "v_add_co_u32", "v_addc_co_u32",
                [](int64_t a, int64_t b, int64_t carry) { return a + b + carry; });
  defineCarries(table, "v_sub_co_u32", "v_subb_co_u32",
                [](int64_t a, int64_t b, int64_t borrow) { return a - b - borrow; });
  defineCarries(table, "v_subrev_co_u32", "v_subbrev_co_u32",
                [](int64_t a, int64_t b, int64_t borrow) { return b - a - borrow; });
  table["v_mad_u64_u32"] = {
      .bind = bindWithCarry({Type::B64, {Type::B32, Type::B32, Type::B64}}, false),
      .execute = multiplyAddWide<uint32_t, uint64_t>,
      .kind = InstructionClass::Valu};
  table["v_mad_i64_i32"] = {
      .bind = bindWithCarry({Type::B64, {Type::B32, Type::B32, Type::I64}}, false),
      .execute = multiplyAddWide<int32_t, int64_t>,
      .kind = InstructionClass::Valu};
}

} // namespace mla::sim
