//===- VectorCompare.cpp - Comparison and selection -----------------------===//

#include "ISA/VectorAlu.h"

#include "Decode/Syntax.h"
#include "Error.h"

namespace mla::sim {
namespace {

/// A predicate is the set of relations for which it holds; so is its place in these lists.
enum Relation : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
constexpr std::array integerPredicates{"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};
constexpr std::array floatPredicates{"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                     "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};

using Comparison = LaneMask (*)(LaneValues a, LaneValues b, unsigned predicate);

template <typename T>
LaneMask compare(LaneValues a, LaneValues b, unsigned predicate) {
  LaneMask mask = 0;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    T x = a.get<T>(lane);
    T y = b.get<T>(lane);
    unsigned relation = (x < y ? Less : 0) | (x == y ? Equal : 0) | (x > y ? Greater : 0);
    mask |=
        static_cast<LaneMask>(((relation == 0 ? unsigned{Unordered} : relation) & predicate) != 0)
        << lane;
  }
  return mask;
}

/// The bit of a class mask that stands for this float: signalling NaN, quiet NaN, then from
/// negative infinity up to positive infinity.
template <typename T>
unsigned classOf(uint64_t bits) {
  constexpr unsigned mantissaBits = sizeof(T) == 2 ? 10 : (sizeof(T) == 4 ? 23 : 52);
  constexpr uint64_t signBit = uint64_t{1} << (8 * sizeof(T) - 1);
  constexpr uint64_t smallestNormal = uint64_t{1} << mantissaBits;
  constexpr uint64_t infinity = signBit - smallestNormal;
  uint64_t magnitude = bits & (signBit - 1);
  if (magnitude > infinity)
    return (magnitude & smallestNormal / 2) != 0 ? 1 : 0;
  unsigned rank = (magnitude != 0) + (magnitude >= smallestNormal) + (magnitude == infinity);
  return (bits & signBit) != 0 ? 5 - rank : 6 + rank;
}

template <typename T>
LaneMask classify(LaneValues values, LaneValues classes, unsigned) {
  LaneMask mask = 0;
  for (unsigned lane = 0; lane < waveSize; ++lane)
    mask |= LaneMask{(classes.low[lane] >> classOf<T>(toBits(values.get<T>(lane)))) & 1} << lane;
  return mask;
}

/// Defines v_cmp_<suffix>, and v_cmpx_<suffix>, which also writes EXEC.
void defineComparison(OpcodeTable &table, const std::string &suffix, std::array<Type, 2> types,
                      Comparison comparison, unsigned predicate) {
  Opcode opcode{.bind =
                    [types](Instruction &inst, Syntax &syntax) {
                      inst.results[0] = syntax.takeOperand();
                      inst.sources[0] = syntax.takeOperand(types[0]);
                      inst.sources[1] = syntax.takeOperand(types[1]);
                      bindVectorModifiers(inst, syntax);
                    },
                .execute =
                    [comparison, predicate](Wave &wave, const Instruction &inst) {
                      VectorOperation operation(wave, inst);
                      LaneMask mask =
                          comparison(operation.source(0), operation.source(1), predicate);
                      operation.writeMask(inst.results[0], mask);
                      if (inst.has(WritesExec))
                        operation.writeMask(Operand::scalar(execRegister, 2), mask);
                    },
                .kind = InstructionClass::Valu};
  table["v_cmp_" + suffix] = opcode;
  opcode.traits = WritesExec;
  table["v_cmpx_" + suffix] = opcode;
}

template <typename T>
void defineComparisons(OpcodeTable &table, const char *type,
                       std::span<const char *const> predicates) {
  for (unsigned predicate = 0; predicate < predicates.size(); ++predicate)
    defineComparison(table, concat(predicates[predicate], "_", type), {typeOf<T>, typeOf<T>},
                     compare<T>, predicate);
}

void select(Wave &wave, const Instruction &inst) {
  VectorOperation operation(wave, inst);
  LaneResults results;
  std::copy_n(operation.source(0).low, waveSize, results.low.begin());
  const uint32_t *chosen = operation.source(1).low;
  forEachLane(wave.read(inst.sources[2]), [&](unsigned lane) { results.low[lane] = chosen[lane]; });
  operation.write(results);
}

} // namespace

void defineVectorCompare(OpcodeTable &table) {
  defineComparisons<int16_t>(table, "i16", integerPredicates);
  defineComparisons<uint16_t>(table, "u16", integerPredicates);
  defineComparisons<int32_t>(table, "i32", integerPredicates);
  defineComparisons<uint32_t>(table, "u32", integerPredicates);
  defineComparisons<int64_t>(table, "i64", integerPredicates);
  defineComparisons<uint64_t>(table, "u64", integerPredicates);
  defineComparisons<Half>(table, "f16", floatPredicates);
  defineComparisons<float>(table, "f32", floatPredicates);
  defineComparisons<double>(table, "f64", floatPredicates);
  defineComparison(table, "class_f16", {Type::F16, Type::B32}, classify<Half>, 0);
  // Read as bits, since a class test sees denormals whatever MODE says.
  defineComparison(table, "class_f32", {Type::B32, Type::B32}, classify<float>, 0);
  defineComparison(table, "class_f64", {Type::F64, Type::B32}, classify<double>, 0);
  table["v_cndmask_b32"] = {.bind =
                                [](Instruction &inst, Syntax &syntax) {
                                  bindVector(inst, syntax,
                                             {Type::B32, {Type::B32, Type::B32, Type::B64}});
                                  inst.sources[2].role = Role::CarryIn;
                                },
                            .execute = select,
                            .kind = InstructionClass::Valu};
}

} // namespace mla::sim
