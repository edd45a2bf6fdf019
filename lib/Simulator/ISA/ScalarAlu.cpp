//===- ScalarAlu.cpp - Scalar arithmetic, logic and comparison ------------===//

#include "ISA/Opcodes.h"

#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/Numbers.h"
#include "Machine/Wave.h"

namespace mla::sim {
namespace {

/// What an opcode does beyond computing its result.
enum Effect : uint8_t {
  None = 0,
  /// SCC = (result != 0).
  TestsResult = 1 << 0,
  /// The destination is also the first source.
  InPlace = 1 << 1,
  /// The last source is a 16-bit immediate that is sign-extended.
  SignedImmediate = 1 << 2,
};

auto makeBinder(bool hasResult, const std::vector<Type> &types, unsigned effects) {
  return [=](Instruction &inst, Syntax &syntax) {
    if (hasResult)
      inst.results[0] = syntax.takeOperand();
    for (size_t i = 0; i < types.size(); ++i)
      inst.sources[i] =
          i == 0 && (effects & InPlace) != 0 ? inst.results[0] : syntax.takeOperand(types[i]);
    if ((effects & SignedImmediate) != 0) {
      uint64_t &immediate = inst.sources[types.size() - 1].value;
      immediate = extractBits(static_cast<int64_t>(immediate), 0, 16);
    }
  };
}

template <typename T>
decltype(auto) argument(Wave &wave, const Operand &operand) {
  if constexpr (std::is_same_v<T, bool &>)
    return (wave.scc);
  else
    return fromBits<T>(wave.read(operand));
}

template <typename Fn, typename Result, typename... Arguments>
Opcode makeOpcode(Result (*)(Arguments...), unsigned effects) {
  constexpr bool isComparison = std::is_same_v<Result, bool>;
  std::vector<Type> types{typeOf<Arguments>...};
  if ((std::is_same_v<Arguments, bool &> || ...))
    types.pop_back();
  return {.bind = makeBinder(!isComparison, types, effects),
          .execute = [effects](Wave &wave, const Instruction &inst) {
            Result result = [&]<size_t... I>(std::index_sequence<I...>) {
              return Fn{}(argument<Arguments>(wave, inst.sources[I])...);
            }(std::index_sequence_for<Arguments...>{});
            if constexpr (!isComparison)
              wave.write(inst.results[0], toBits(result));
            if (isComparison || (effects & TestsResult) != 0)
              wave.scc = result != 0;
          }};
}

/// Defines an opcode by a lambda on its operands. A last parameter `bool &` is SCC, and a `bool`
/// result goes to SCC.
template <typename Fn>
void define(OpcodeTable &table, const std::string &name, Fn, unsigned effects = None) {
  table[name] = makeOpcode<Fn>(static_cast<SignatureOf<Fn> *>(nullptr), effects);
}

uint32_t withCarry(uint64_t wide, bool &scc) {
  scc = wide >> 32 != 0;
  return static_cast<uint32_t>(wide);
}

int32_t withOverflow(int64_t wide, bool &scc) {
  scc = wide != static_cast<int32_t>(wide);
  return static_cast<int32_t>(wide);
}

template <typename T>
void defineMinMax(OpcodeTable &table, const char *type) {
  define(table, concat("s_min_", type), [](T a, T b, bool &scc) {
    scc = a < b;
    return std::min(a, b);
  });
  define(table, concat("s_max_", type), [](T a, T b, bool &scc) {
    scc = a >= b;
    return std::max(a, b);
  });
}

template <unsigned Shift>
void defineShiftAdd(OpcodeTable &table) {
  define(table, concat("s_lshl", Shift, "_add_u32"), [](uint32_t a, uint32_t b, bool &scc) {
    return withCarry((uint64_t{a} << Shift) + b, scc);
  });
}

void defineArithmetic(OpcodeTable &table) {
  auto addSigned = [](int32_t a, int32_t b, bool &scc) {
    return withOverflow(int64_t{a} + b, scc);
  };
  auto multiply = [](uint32_t a, uint32_t b) { return a * b; };
  define(table, "s_add_u32",
         [](uint32_t a, uint32_t b, bool &scc) { return withCarry(uint64_t{a} + b, scc); });
  define(table, "s_sub_u32",
         [](uint32_t a, uint32_t b, bool &scc) { return withCarry(uint64_t{a} - b, scc); });
  define(table, "s_addc_u32",
         [](uint32_t a, uint32_t b, bool &scc) { return withCarry(uint64_t{a} + b + scc, scc); });
  define(table, "s_subb_u32",
         [](uint32_t a, uint32_t b, bool &scc) { return withCarry(uint64_t{a} - b - scc, scc); });
  define(table, "s_add_i32", addSigned);
  define(table, "s_addk_i32", addSigned, InPlace | SignedImmediate);
  define(table, "s_sub_i32",
         [](int32_t a, int32_t b, bool &scc) { return withOverflow(int64_t{a} - b, scc); });
  define(table, "s_mul_i32", multiply);
  define(table, "s_mulk_i32", multiply, InPlace | SignedImmediate);
  define(table, "s_mul_hi_u32", [](uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; });
  define(table, "s_mul_hi_i32", [](int32_t a, int32_t b) { return int64_t{a} * b >> 32; });
  define(table, "s_abs_i32", [](int32_t a) { return std::abs(int64_t{a}); }, TestsResult);
  define(
      table, "s_absdiff_i32",
      [](uint32_t a, uint32_t b) { return std::abs(int64_t{static_cast<int32_t>(a - b)}); },
      TestsResult);
  defineMinMax<int32_t>(table, "i32");
  defineMinMax<uint32_t>(table, "u32");
  defineShiftAdd<1>(table);
  defineShiftAdd<2>(table);
  defineShiftAdd<3>(table);
  defineShiftAdd<4>(table);

  define(table, "s_movk_i32", [](int32_t a) { return a; }, SignedImmediate);
  define(
      table, "s_cmovk_i32", [](int32_t old, int32_t a, bool &scc) { return scc ? a : old; },
      InPlace | SignedImmediate);
  define(table, "s_sext_i32_i8", [](int32_t a) { return extractBits(a, 0, 8); });
  define(table, "s_sext_i32_i16", [](int32_t a) { return extractBits(a, 0, 16); });
  define(table, "s_pack_ll_b32_b16", [](uint32_t a, uint32_t b) { return (a & 0xffff) | b << 16; });
  define(table, "s_pack_lh_b32_b16",
         [](uint32_t a, uint32_t b) { return (a & 0xffff) | (b & 0xffff0000); });
  define(table, "s_pack_hh_b32_b16",
         [](uint32_t a, uint32_t b) { return a >> 16 | (b & 0xffff0000); });
  define(table, "s_flbit_i32", [](int32_t a) { return firstChangeFromTop(a); });
  define(table, "s_flbit_i32_i64", [](int64_t a) { return firstChangeFromTop(a); });
}

/// Calls `visit` with the name and function of each two-input bitwise operation.
template <typename T, typename Visitor>
void forEachLogicOperation(Visitor visit) {
  visit("and", [](T a, T b) { return a & b; });
  visit("or", [](T a, T b) { return a | b; });
  visit("xor", [](T a, T b) { return a ^ b; });
  visit("andn2", [](T a, T b) { return a & ~b; });
  visit("orn2", [](T a, T b) { return a | ~b; });
  visit("nand", [](T a, T b) { return ~(a & b); });
  visit("nor", [](T a, T b) { return ~(a | b); });
  visit("xnor", [](T a, T b) { return ~(a ^ b); });
}

template <typename T>
void defineBitwise(OpcodeTable &table) {
  using Signed = std::make_signed_t<T>;
  constexpr unsigned size = 8 * sizeof(T);
  auto name = [](const char *stem) { return concat("s_", stem, 8 * sizeof(T)); };
  forEachLogicOperation<T>([&](const char *stem, auto fn) {
    define(table, concat("s_", stem, "_b", size), fn, TestsResult);
  });
  define(table, name("not_b"), [](T a) { return ~a; }, TestsResult);
  define(table, name("mov_b"), [](T a) { return a; });
  define(table, name("cmov_b"), [](T old, T a, bool &scc) { return scc ? a : old; }, InPlace);
  define(table, name("cselect_b"), [](T a, T b, bool &scc) { return scc ? a : b; });
  define(table, name("lshl_b"), [](T a, uint32_t b) { return a << (b % size); }, TestsResult);
  define(table, name("lshr_b"), [](T a, uint32_t b) { return a >> (b % size); }, TestsResult);
  define(table, name("ashr_i"), [](Signed a, uint32_t b) { return a >> (b % size); }, TestsResult);
  define(table, name("bfm_b"),
         [](uint32_t a, uint32_t b) { return ((T{1} << (a % size)) - 1) << (b % size); });
  define(
      table, name("bfe_u"), [](T a, uint32_t b) { return extractBits(a, b, (b >> 16) & 127); },
      TestsResult);
  define(
      table, name("bfe_i"), [](Signed a, uint32_t b) { return extractBits(a, b, (b >> 16) & 127); },
      TestsResult);
  define(table, name("brev_b"), [](T a) { return reverseBits(a); });
  define(table, name("bcnt0_i32_b"), [](T a) { return std::popcount(~a); }, TestsResult);
  define(table, name("bcnt1_i32_b"), [](T a) { return std::popcount(a); }, TestsResult);
  define(table, name("ff0_i32_b"), [](T a) { return firstOneFromBottom(~a); });
  define(table, name("ff1_i32_b"), [](T a) { return firstOneFromBottom(a); });
  define(table, name("flbit_i32_b"), [](T a) { return firstOneFromTop(a); });
  define(
      table, name("bitset0_b"), [](T old, uint32_t bit) { return old & ~(T{1} << (bit % size)); },
      InPlace);
  define(
      table, name("bitset1_b"), [](T old, uint32_t bit) { return old | T{1} << (bit % size); },
      InPlace);
  define(table, name("bitcmp0_b"),
         [](T a, uint32_t bit) { return ((a >> (bit % size)) & 1) == 0; });
  define(table, name("bitcmp1_b"),
         [](T a, uint32_t bit) { return ((a >> (bit % size)) & 1) != 0; });
}

template <typename T>
void defineComparisons(OpcodeTable &table, const char *type) {
  auto both = [&](const char *relation, auto fn) {
    define(table, concat("s_cmp_", relation, "_", type), fn);
    define(table, concat("s_cmpk_", relation, "_", type), fn,
           std::is_signed_v<T> ? SignedImmediate : None);
  };
  both("eq", [](T a, T b) { return a == b; });
  both("lg", [](T a, T b) { return a != b; });
  both("gt", [](T a, T b) { return a > b; });
  both("ge", [](T a, T b) { return a >= b; });
  both("lt", [](T a, T b) { return a < b; });
  both("le", [](T a, T b) { return a <= b; });
}

void defineSaveExec(OpcodeTable &table) {
  auto saveExec = [&](const char *stem, LaneMask (*combine)(LaneMask source, LaneMask exec)) {
    table[concat("s_", stem, "_saveexec_b64")] = {
        .bind = makeBinder(true, {Type::B64}, None),
        .execute =
            [combine](Wave &wave, const Instruction &inst) {
              LaneMask saved = wave.exec();
              wave.setPair(execRegister, combine(wave.read(inst.sources[0]), saved));
              wave.write(inst.results[0], saved);
              wave.scc = wave.exec() != 0;
            },
        .traits = WritesExec};
  };
  forEachLogicOperation<LaneMask>(saveExec);
  saveExec("andn1", [](LaneMask a, LaneMask b) { return ~a & b; });
  saveExec("orn1", [](LaneMask a, LaneMask b) { return ~a | b; });
}

} // namespace

void defineScalarAlu(OpcodeTable &table) {
  defineArithmetic(table);
  defineBitwise<uint32_t>(table);
  defineBitwise<uint64_t>(table);
  defineComparisons<int32_t>(table, "i32");
  defineComparisons<uint32_t>(table, "u32");
  define(table, "s_cmp_eq_u64", [](uint64_t a, uint64_t b) { return a == b; });
  define(table, "s_cmp_lg_u64", [](uint64_t a, uint64_t b) { return a != b; });
  defineSaveExec(table);
}

} // namespace mla::sim
