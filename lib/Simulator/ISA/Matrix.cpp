//===- Matrix.cpp - The MFMA opcodes --------------------------------------===//
//
// The chip's order of accumulation is not documented. Here the products of each
// 32 values of k are summed in f32, and those sums are scaled and added to C in
// f64, so results can differ from the chip's in their last bits.
//
//===----------------------------------------------------------------------===//

#include "ISA/Opcodes.h"

#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/LaneRules.h"
#include "ISA/SmallFloat.h"
#include "Machine/Wave.h"

#include <cstring>
#include <utility>

namespace mla::sim {
namespace {

/// The first five are numbered as cbsz and blgp encode them.
enum class Format : uint8_t {
  E4M3,
  E5M2,
  E2M3,
  E3M2,
  E2M1,
  E4M3Fnuz,
  E5M2Fnuz,
  F16,
  BF16,
  F32,
  XF32,
  I8
};
constexpr std::array<unsigned, 12> formatBits{8, 8, 6, 6, 4, 8, 8, 16, 16, 32, 32, 8};

unsigned bitsOf(Format format) { return formatBits[static_cast<unsigned>(format)]; }
Format formatOf(const Instruction &inst, unsigned side) {
  return static_cast<Format>(inst.matrix.formats[side]);
}

constexpr unsigned maxRows = 32;
constexpr unsigned maxElementsPerLane = 32;
constexpr unsigned blockDepth = 32;

enum Source : uint8_t { A, B, C, ScaleA, ScaleB, SparseIndex = ScaleA };

/// An operand as [k][row].
using Panel = std::array<float, size_t{maxElementsPerLane} * waveSize>;
/// C or D as [row][column].
using Sums = std::array<double, size_t{maxRows} * maxRows>;
using RowScales = std::array<double, maxRows>;

/// One shape of MFMA, with the lane rules worked out for it.
struct Shape {
  Shape(unsigned rows, unsigned depth) : rows(rows), depth(depth) {
    for (unsigned format = 0; format < formatBits.size(); ++format)
      for (unsigned element = 0; element < elementsPerLane(); ++element)
        for (unsigned group = 0; group < groups(); ++group)
          depthOf[format].push_back(operandDepth(rows, depth, formatBits[format], group, element));
  }

  unsigned groups() const { return waveSize / rows; }
  unsigned elementsPerLane() const { return depth / groups(); }
  unsigned resultRegisters() const { return rows / groups(); }

  unsigned rows;
  unsigned depth;
  /// For each format, the k of [element][group].
  std::array<std::vector<uint8_t>, formatBits.size()> depthOf;
};

template <typename Decode>
[[gnu::always_inline]] inline void unpackAs(const Lanes *registers, const Shape &shape,
                                            Format format, float *__restrict panel, Decode decode) {
  constexpr unsigned run = 16;
  unsigned bits = bitsOf(format);
  const uint8_t *depthOf = shape.depthOf[static_cast<unsigned>(format)].data();
  unsigned rows = shape.rows;
  unsigned groups = shape.groups();
  for (unsigned element = 0, end = shape.elementsPerLane(); element < end; ++element) {
    const uint32_t *words = registers[element * bits / 32].data();
    unsigned shift = element * bits % 32;
    for (unsigned group = 0; group < groups; ++group) {
      float *target = panel + size_t{*depthOf++} * rows;
      for (unsigned row = 0; row < rows; row += run, words += run, target += run)
#pragma clang loop vectorize(assume_safety) unroll(disable) interleave_count(2)
        for (size_t i = 0; i < run; ++i)
          target[i] = decode(words[i] >> shift);
    }
  }
}

/// These elements can lie across two registers.
void unpackSixBit(const Lanes *registers, const Shape &shape, Format format, float *panel) {
  const SmallFloat &type = format == Format::E2M3 ? e2m3 : e3m2;
  const std::vector<uint8_t> &depthOf = shape.depthOf[static_cast<unsigned>(format)];
  for (unsigned element = 0; element < shape.elementsPerLane(); ++element) {
    const Lanes *words = &registers[element * 6 / 32];
    for (unsigned lane = 0; lane < waveSize; ++lane) {
      uint64_t pair = words[0][lane] | uint64_t{words[1][lane]} << 32;
      unsigned k = depthOf[element * shape.groups() + lane / shape.rows];
      panel[k * shape.rows + lane % shape.rows] = type.decode(pair >> (element * 6 % 32));
    }
  }
}

MLA_SIM_HOT void unpack(const Lanes *registers, const Shape &shape, Format format, float *panel) {
  switch (format) {
  case Format::E4M3:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e4m3.decode(bits); });
  case Format::E5M2:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e5m2.decode(bits); });
  case Format::E4M3Fnuz:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e4m3fnuz.decode(bits); });
  case Format::E5M2Fnuz:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e5m2fnuz.decode(bits); });
  case Format::E2M3:
  case Format::E3M2:
    return unpackSixBit(registers, shape, format, panel);
  case Format::I8:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return static_cast<float>(static_cast<int8_t>(bits)); });
  case Format::E2M1:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e2m1.decode(bits); });
  case Format::F16:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e5m10.decode(bits); });
  case Format::BF16:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return bf16ToFloat(bits); });
  case Format::XF32: // Only ten bits of the mantissa count.
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return fromBits<float>(bits & 0xffffe000); });
  default:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return fromBits<float>(bits); });
  }
}

/// Adds the scaled products of `depth` values of k to `sums`, in tiles that fit the host's
/// registers.
MLA_SIM_HOT void accumulate(const float *a, const float *b, size_t rows, size_t depth,
                            const RowScales &scalesA, const RowScales &scalesB,
                            double *__restrict sums) {
#pragma clang fp contract(fast)
  constexpr size_t tileRows = 4;
  constexpr size_t tileColumns = 16;
  using Floats = float __attribute__((vector_size(tileColumns * sizeof(float))));
  using Doubles = double __attribute__((vector_size(tileColumns * sizeof(double))));
  for (size_t column = 0; column < rows; column += tileColumns) {
    Doubles columnScales;
    std::memcpy(&columnScales, &scalesB[column], sizeof columnScales);
    for (size_t row = 0; row < rows; row += tileRows) {
      Floats tile[tileRows] = {};
      for (size_t k = 0; k < depth; ++k) {
        Floats columns;
        std::memcpy(&columns, &b[k * rows + column], sizeof columns);
        for (size_t i = 0; i < tileRows; ++i)
          tile[i] += a[k * rows + row + i] * columns;
      }
      for (size_t i = 0; i < tileRows; ++i) {
        Doubles sum;
        std::memcpy(&sum, &sums[(row + i) * rows + column], sizeof sum);
        sum += __builtin_convertvector(tile[i], Doubles) * scalesA[row + i] * columnScales;
        std::memcpy(&sums[(row + i) * rows + column], &sum, sizeof sum);
      }
    }
  }
}

void readScales(const Wave &wave, const Instruction &inst, unsigned rows, unsigned side,
                unsigned block, RowScales &scales) {
  const Operand &operand = inst.sources[ScaleA + side];
  if (!operand.isPresent()) {
    scales.fill(1);
    return;
  }
  for (unsigned row = 0; row < rows; ++row) {
    // A constant is a float, whose exponent is the scale.
    uint32_t code = operand.isVector() ? wave.vgprs[operand.reg][scaleLane(rows, row, block)] >>
                                             (8 * inst.matrix.scaleBytes[side])
                                       : operand.value >> 23;
    scales[row] = decodeScale(code);
  }
}

/// Calls `visit` with a register of C or D, the first lane of a group, and that group's row.
template <typename Fn>
void forEachResultRow(const Shape &shape, Sums &sums, Fn visit) {
  for (unsigned reg = 0; reg < shape.resultRegisters(); ++reg)
    for (unsigned group = 0; group < shape.groups(); ++group)
      visit(reg, group * shape.rows, &sums[size_t{resultRow(shape.rows, group, reg)} * shape.rows]);
}

void readAccumulator(const Wave &wave, const Instruction &inst, const Shape &shape, Sums &sums) {
  const Operand &c = inst.sources[C];
  auto readAs = [&](auto decode) {
    forEachResultRow(shape, sums, [&](unsigned reg, unsigned lane, double *row) {
      const uint32_t *words = &wave.vgprs[c.reg + reg][lane];
      if (c.isVector())
        std::transform(words, words + shape.rows, row, decode);
      else
        std::fill_n(row, shape.rows, decode(c.value));
    });
  };
  if (formatOf(inst, A) == Format::I8)
    readAs([](uint32_t bits) { return fromBits<int32_t>(bits); });
  else
    readAs([](uint32_t bits) { return fromBits<float>(bits); });
}

void writeResult(Wave &wave, const Instruction &inst, const Shape &shape, Sums &sums) {
  auto writeAs = [&](auto encode) {
    forEachResultRow(shape, sums, [&](unsigned reg, unsigned lane, const double *row) {
      std::transform(row, row + shape.rows, &wave.vgprs[inst.results[0].reg + reg][lane], encode);
    });
  };
  if (formatOf(inst, A) == Format::I8)
    writeAs([](double sum) { return static_cast<uint32_t>(static_cast<int64_t>(sum)); });
  else
    writeAs([](double sum) { return toBits(static_cast<float>(sum)); });
}

void multiply(Wave &wave, const Instruction &inst, const Shape &shape) {
  alignas(64) std::array<Panel, 2> panels;
  for (Source side : {A, B})
    unpack(&wave.vgprs[inst.sources[side].reg], shape, formatOf(inst, side), panels[side].data());

  size_t rows = shape.rows;
  alignas(64) Sums sums;
  readAccumulator(wave, inst, shape, sums);
  std::array<RowScales, 2> scales;
  for (unsigned k = 0; k < shape.depth; k += blockDepth) {
    for (Source side : {A, B})
      readScales(wave, inst, rows, side, k / blockDepth, scales[side]);
    accumulate(&panels[A][k * rows], &panels[B][k * rows], rows, std::min(blockDepth, shape.depth),
               scales[A], scales[B], sums.data());
  }
  writeResult(wave, inst, shape, sums);
}

/// A has the shape `packed`: two of every four values of k. For each of them, two bits in the same
/// lane of the index register say which of the four it is.
void multiplySparse(Wave &wave, const Instruction &inst, const Shape &packed, const Shape &shape) {
  alignas(64) std::array<Panel, 2> panels;
  unpack(&wave.vgprs[inst.sources[A].reg], packed, formatOf(inst, A), panels[A].data());
  unpack(&wave.vgprs[inst.sources[B].reg], shape, formatOf(inst, B), panels[B].data());

  size_t rows = shape.rows;
  Sums sums;
  readAccumulator(wave, inst, shape, sums);
  const Lanes &indices = wave.vgprs[inst.sources[SparseIndex].reg];
  for (size_t place = 0; place < packed.depth; ++place) {
    size_t firstLane = place / packed.elementsPerLane() * rows;
    size_t shift = inst.matrix.firstIndexBit + place % packed.elementsPerLane() * 2;
    for (size_t row = 0; row < rows; ++row) {
      size_t k = place / 2 * 4 + (indices[firstLane + row] >> shift) % 4;
      for (size_t column = 0; column < rows; ++column)
        sums[row * rows + column] +=
            double{panels[A][place * rows + row]} * panels[B][k * rows + column];
    }
  }
  writeResult(wave, inst, shape, sums);
}

void bindOperands(Instruction &inst, Syntax &syntax) {
  inst.results[0] = syntax.takeOperand();
  for (unsigned i = 0; i <= ScaleB && syntax.operandsLeft() != 0; ++i) {
    Operand &source = inst.sources[i] = syntax.takeOperand();
    if (i <= B ? !source.isVector() : source.isScalar())
      fail("source ", i, " of an MFMA must be in vector registers");
  }
  inst.sources[C].role = Role::Accumulator;
}

void defineShape(OpcodeTable &table, const std::string &name, const Shape &shape,
                 std::function<void(Instruction &, Syntax &)> bind, unsigned traits = 0) {
  table[name] = {
      .bind = std::move(bind),
      .execute = [shape](Wave &wave, const Instruction &inst) { multiply(wave, inst, shape); },
      .kind = InstructionClass::Mfma,
      .traits = traits};
}

/// The formats of A and B, and how a mnemonic spells them.
struct Types {
  const char *name;
  Format a;
  Format b;

  MatrixModifiers modifiers(unsigned rows) const {
    return {.formats = {static_cast<uint8_t>(a), static_cast<uint8_t>(b)},
            .cycles = static_cast<uint8_t>(rows * (a == Format::F32 ? 2 : 1))};
  }
};

std::string mnemonic(const char *prefix, const Shape &shape, const Types &types) {
  return concat(prefix, types.a == Format::I8 ? "_i32_" : "_f32_", shape.rows, "x", shape.rows, "x",
                shape.depth, "_", types.name);
}

void defineDense(OpcodeTable &table, const Shape &shape, const Types &types) {
  auto bind = [matrix = types.modifiers(shape.rows)](Instruction &inst, Syntax &syntax) {
    bindOperands(inst, syntax);
    inst.matrix = matrix;
  };
  defineShape(table, mnemonic("v_mfma", shape, types), shape, bind,
              types.a == Format::F32 ? unsigned{SinglePrecisionMatrix} : 0U);
}

/// The index register stands where C does in a dense MFMA, and the result accumulates in place.
void defineSparse(OpcodeTable &table, const Shape &packed, const Types &types) {
  Shape shape(packed.rows, 2 * packed.depth);
  auto bind = [matrix = types.modifiers(shape.rows),
               setBits = shape.elementsPerLane()](Instruction &inst, Syntax &syntax) {
    bindOperands(inst, syntax);
    inst.sources[SparseIndex] = std::exchange(inst.sources[C], inst.results[0]);
    std::swap(inst.sources[SparseIndex].role, inst.sources[C].role);
    int64_t set = syntax.takeInteger("abid").value_or(0);
    bool choosesSet = syntax.takeInteger("cbsz").value_or(0) % 4 == 0;
    inst.matrix = matrix;
    inst.matrix.firstIndexBit = choosesSet ? set * setBits % 32 : 0;
  };
  table[mnemonic("v_smfmac", shape, types)] = {
      .bind = bind,
      .execute = [=](Wave &wave,
                     const Instruction &inst) { multiplySparse(wave, inst, packed, shape); },
      .kind = InstructionClass::Mfma};
}

/// The f8f6f4 opcodes name their operands' formats in modifiers.
void bindMixed(Instruction &inst, Syntax &syntax, unsigned rows) {
  bindOperands(inst, syntax);
  unsigned low = syntax.takeBits("op_sel");
  unsigned high = syntax.takeBits("op_sel_hi", 3);
  inst.matrix.cycles = rows;
  for (Source side : {A, B}) {
    auto format = static_cast<Format>(syntax.takeInteger(side == A ? "cbsz" : "blgp").value_or(0));
    if (format > Format::E2M1)
      fail("there is no operand format ", static_cast<unsigned>(format));
    if (bitsOf(format) == 8)
      inst.matrix.cycles = 2 * rows;
    inst.matrix.formats[side] = static_cast<uint8_t>(format);
    inst.matrix.scaleBytes[side] = ((low >> side) & 1) + 2 * ((high >> side) & 1);
  }
}

} // namespace

void defineMatrix(OpcodeTable &table, const Chip &chip) {
  using enum Format;
  auto [fp8, bf8] =
      chip.fp8 == Fp8Encoding::Fnuz ? std::pair{E4M3Fnuz, E5M2Fnuz} : std::pair{E4M3, E5M2};
  std::array<Types, 7> narrowTypes{{{"f16", F16, F16},
                                    {"bf16", BF16, BF16},
                                    {"i8", I8, I8},
                                    {"fp8_fp8", fp8, fp8},
                                    {"fp8_bf8", fp8, bf8},
                                    {"bf8_fp8", bf8, fp8},
                                    {"bf8_bf8", bf8, bf8}}};
  for (unsigned rows : {16, 32}) {
    auto withElementsPerLane = [&](unsigned elements) {
      return Shape(rows, elements * waveSize / rows);
    };
    defineDense(table, withElementsPerLane(1), {"f32", F32, F32});
    defineDense(table, withElementsPerLane(2), {"xf32", XF32, XF32});
    for (const Types &types : narrowTypes) {
      for (unsigned registers : {2, 4}) {
        Shape shape = withElementsPerLane(registers * 32 / bitsOf(types.a));
        defineSparse(table, shape, types);
        // The f8f6f4 opcodes take the place of wider ones for fp8.
        if (registers == 2 || types.a >= F16)
          defineDense(table, shape, types);
      }
    }
    Shape deep = withElementsPerLane(maxElementsPerLane);
    for (const char *prefix : {"v_mfma", "v_mfma_scale"})
      defineShape(
          table, mnemonic(prefix, deep, {"f8f6f4", E4M3, E4M3}), deep,
          [rows](Instruction &inst, Syntax &syntax) { bindMixed(inst, syntax, rows); },
          MixedMatrix);
  }
}

} // namespace mla::sim
