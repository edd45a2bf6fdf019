//===- Instruction.h - An instruction, decoded once and ready to run ------===//

#ifndef MLA_SIMULATOR_DECODE_INSTRUCTION_H
#define MLA_SIMULATOR_DECODE_INSTRUCTION_H

#include "Hardware.h"

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace mla::sim {

struct Instruction;
struct Wave;
class Syntax;

/// The vector ones come first.
enum class InstructionClass : uint8_t { Mfma, Valu, Lds, Vmem, Smem, Salu, Wait, Nop, Barrier };
constexpr unsigned numInstructionClasses = 9;

/// How an instruction interprets an operand's bits. Signs matter only to 64-bit literals.
enum class Type : uint8_t { B8, B16, B32, B64, I64, F16, F32, F64, PairF16, PairBF16 };

/// Some bits of a 32-bit register, as chosen by SDWA or op_sel.
struct BitField {
  uint8_t shift = 0;
  uint8_t bits = 32;

  uint32_t mask() const { return (~0U >> (32 - bits)) << shift; }
};

/// What an instruction does with a register, as far as waits and hazards care.
enum class Role : uint8_t { Source, Result, Accumulator, CarryIn, LaneSelect, Permuted, StoreData };

struct Operand {
  enum class Kind : uint8_t { None, Scalar, Vector, Constant };

  Kind kind = Kind::None;
  Type type = Type::B32;
  Role role = Role::Source;
  bool negate = false;
  bool absolute = false;
  bool signExtend = false;
  bool isAgpr = false;
  BitField field;
  /// For vector registers, the place in the file.
  uint16_t reg = 0;
  uint16_t count = 0;
  uint64_t value = 0;

  static Operand scalar(uint16_t reg, uint16_t count) {
    Operand operand;
    operand.kind = Kind::Scalar;
    operand.reg = reg;
    operand.count = count;
    return operand;
  }

  bool isPresent() const { return kind != Kind::None; }
  bool isScalar() const { return kind == Kind::Scalar; }
  bool isVector() const { return kind == Kind::Vector; }
};

/// A run of registers in one numbering: the scalar ones, then the vector ones.
struct RegisterUse {
  uint16_t first;
  uint16_t count;
  Role role;
};
constexpr unsigned numRegisters = numScalarRegisters + numVectorRegisters;

/// Properties of an opcode that code outside its handler needs.
enum Trait : uint32_t {
  Transcendental = 1 << 0,
  DotProduct = 1 << 1,
  /// readlane, readfirstlane and writelane.
  LaneAccess = 1 << 2,
  LaneSwap = 1 << 3,
  PackedF32 = 1 << 4,
  /// The destination is also the last source.
  Accumulates = 1 << 5,
  /// A result narrower than the register leaves the other bits alone.
  KeepsOtherBits = 1 << 6,
  /// An integer operation that honours `clamp`.
  Saturates = 1 << 7,
  ReadsVcc = 1 << 8,
  WritesExec = 1 << 9,
  /// An MFMA on f32 inputs, which has shorter hazards.
  SinglePrecisionMatrix = 1 << 10,
  Scratch = 1 << 11,
  /// Never falls through to the next instruction.
  Jumps = 1 << 12,
  /// A vector memory instruction that vmcnt does not count.
  Uncounted = 1 << 13,
  /// An MFMA that names its operands' formats in modifiers.
  MixedMatrix = 1 << 14,
  /// A conversion to a format of 8 bits or fewer, which writes part of a register.
  Narrowing = 1 << 15,
  ScaledConversion = 1 << 16,
  SetsPriority = 1 << 17,
};

struct Opcode {
  /// Moves operands and modifiers from the text into the instruction.
  std::function<void(Instruction &, Syntax &)> bind;
  std::function<void(Wave &, const Instruction &)> execute;
  InstructionClass kind = InstructionClass::Salu;
  unsigned traits = 0;
};

struct AluModifiers {
  bool clamp = false;
  /// What fills the destination outside its field.
  enum class Rest : uint8_t { Zero, SignExtend, Keep } rest = Rest::Zero;
  float outputScale = 1;
};

/// Data-parallel primitives: the first source comes from another lane.
struct DppModifiers {
  /// For each lane, the lane it reads, or -1. Empty without DPP.
  std::vector<int8_t> sourceLane;
  LaneMask enabled = allLanes;
  bool missingReadsZero = false;
};

struct MemoryModifiers {
  std::array<int32_t, 2> offsets{};
  bool hasOffset = false;
  bool hasIndex = false;
  bool toLds = false;
  /// Goes past the caches that other compute units cannot see: sc1, or glc on scalar loads.
  bool coherent = false;
};

struct MatrixModifiers {
  std::array<uint8_t, 2> formats{};
  std::array<uint8_t, 2> scaleBytes{};
  uint8_t cycles = 0;
  /// For a sparse MFMA, the first bit of its index register that counts.
  uint8_t firstIndexBit = 0;
};

struct Instruction {
  static constexpr uint32_t noTarget = ~0U;

  const Opcode *opcode = nullptr;
  std::array<Operand, 2> results;
  /// Packed operations keep the sources of their high half in the last three.
  std::array<Operand, 6> sources;
  AluModifiers alu;
  DppModifiers dpp;
  MemoryModifiers memory;
  MatrixModifiers matrix;
  /// A truth table, wait counts, a packed operation's op_sel or the like.
  uint32_t immediate = 0;
  /// Wait states that the instruction provides to those around it.
  uint32_t waitStates = 1;

  /// Position in the program, and that of a branch's target.
  uint32_t index = 0;
  uint32_t target = noTarget;
  uint64_t address = 0;
  uint32_t bytes = 0;
  std::vector<RegisterUse> uses;
  /// Where a0 is in the register file.
  uint16_t firstAgpr = 0;
  /// How far into that file it reaches under the names of VGPRs, and under any name.
  uint16_t vgprsNeeded = 0;
  uint16_t registersNeeded = 0;
  std::string text;
  /// "file:line", if the object says.
  std::string source;
  /// Why the simulator cannot run it, if so.
  std::string defect;

  InstructionClass kind() const { return opcode->kind; }
  bool has(unsigned traits) const { return (opcode->traits & traits) != 0; }
  /// With the suffix that names the encoding.
  std::string_view mnemonic() const { return std::string_view(text).substr(0, text.find(' ')); }
  bool isVector() const { return kind() <= InstructionClass::Vmem; }
  bool usesDpp() const { return !dpp.sourceLane.empty(); }

  /// Derives `uses` and the registers needed from the operands.
  void findUses();
  /// Moves a0 to register `first` of the file.
  void placeAgprs(unsigned first);
  /// What this instruction calls a register in the numbering of `uses`.
  std::string nameOf(unsigned id) const;
  /// The text, address and source line, for a diagnosis.
  std::string describe() const;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_DECODE_INSTRUCTION_H
