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

namespace mla::sim {
namespace {

/// The first five are numbered as cbsz and blgp encode them.
enum class Format : uint8_t { E4M3, E5M2, E2M3, E3M2, E2M1, F16, BF16, F32 };
constexpr std::array<unsigned, 8> formatBits{8, 8, 6, 6, 4, 16, 16, 32};

constexpr unsigned maxRows = 32;
constexpr unsigned maxElementsPerLane = 32;
constexpr unsigned blockDepth = 32;

enum Source : uint8_t { A, B, C, ScaleA, ScaleB };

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
  unsigned bits = formatBits[static_cast<unsigned>(format)];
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

MLA_SIM_HOT void unpack(const Lanes *registers, const Shape &shape, Format format, float *panel) {
  switch (format) {
  case Format::E4M3:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e4m3.decode(bits); });
  case Format::E5M2:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e5m2.decode(bits); });
  case Format::E2M1:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e2m1.decode(bits); });
  case Format::F16:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return e5m10.decode(bits); });
  case Format::BF16:
    return unpackAs(registers, shape, format, panel,
                    [](uint32_t bits) { return bf16ToFloat(bits); });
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

void multiply(Wave &wave, const Instruction &inst, const Shape &shape) {
  alignas(64) std::array<Panel, 2> panels;
  for (Source side : {A, B})
    unpack(&wave.vgprs[inst.sources[side].reg], shape,
           static_cast<Format>(inst.matrix.formats[side]), panels[side].data());

  size_t rows = shape.rows;
  alignas(64) Sums sums;
  const Operand &c = inst.sources[C];
  forEachResultRow(shape, sums, [&](unsigned reg, unsigned lane, double *row) {
    if (c.isVector())
      std::transform(&wave.vgprs[c.reg + reg][lane], &wave.vgprs[c.reg + reg][lane] + rows, row,
                     fromBits<float>);
    else
      std::fill_n(row, rows, fromBits<float>(c.value));
  });

  std::array<RowScales, 2> scales;
  for (unsigned k = 0; k < shape.depth; k += blockDepth) {
    for (Source side : {A, B})
      readScales(wave, inst, rows, side, k / blockDepth, scales[side]);
    accumulate(&panels[A][k * rows], &panels[B][k * rows], rows, std::min(blockDepth, shape.depth),
               scales[A], scales[B], sums.data());
  }

  forEachResultRow(shape, sums, [&](unsigned reg, unsigned lane, const double *row) {
    std::transform(row, row + rows, &wave.vgprs[inst.results[0].reg + reg][lane],
                   [](double sum) { return toBits(static_cast<float>(sum)); });
  });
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

std::string sizeOf(const Shape &shape) {
  return concat("f32_", shape.rows, "x", shape.rows, "x", shape.depth, "_");
}

void defineFixed(OpcodeTable &table, const Shape &shape, const std::string &types, Format a,
                 Format b) {
  bool single = a == Format::F32;
  MatrixModifiers matrix{.formats = {static_cast<uint8_t>(a), static_cast<uint8_t>(b)},
                         .cycles = static_cast<uint8_t>(shape.rows * (single ? 2 : 1))};
  auto bind = [matrix](Instruction &inst, Syntax &syntax) {
    bindOperands(inst, syntax);
    inst.matrix = matrix;
  };
  defineShape(table, concat("v_mfma_", sizeOf(shape), types), shape, bind,
              single ? SinglePrecisionMatrix : 0);
}

/// The f8f6f4 opcodes name their operands' formats in modifiers.
void bindMixed(Instruction &inst, Syntax &syntax, unsigned rows) {
  bindOperands(inst, syntax);
  unsigned low = syntax.takeBits("op_sel");
  unsigned high = syntax.takeBits("op_sel_hi", 3);
  inst.matrix.cycles = rows;
  for (Source side : {A, B}) {
    auto format = static_cast<Format>(syntax.takeInteger(side == A ? "cbsz" : "blgp").value_or(0));
    if (format != Format::E4M3 && format != Format::E5M2 && format != Format::E2M1)
      fail("operand format ", static_cast<unsigned>(format), " is not implemented");
    if (format != Format::E2M1)
      inst.matrix.cycles = 2 * rows;
    inst.matrix.formats[side] = static_cast<uint8_t>(format);
    inst.matrix.scaleBytes[side] = ((low >> side) & 1) + 2 * ((high >> side) & 1);
  }
}

} // namespace

void defineMatrix(OpcodeTable &table) {
  constexpr std::array eightBit{std::pair{"fp8", Format::E4M3}, std::pair{"bf8", Format::E5M2}};
  for (unsigned rows : {16, 32}) {
    auto withElementsPerLane = [&](unsigned elements) {
      return Shape(rows, elements * waveSize / rows);
    };
    defineFixed(table, withElementsPerLane(1), "f32", Format::F32, Format::F32);
    for (unsigned elements : {4, 8}) {
      defineFixed(table, withElementsPerLane(elements), "f16", Format::F16, Format::F16);
      defineFixed(table, withElementsPerLane(elements), "bf16", Format::BF16, Format::BF16);
    }
    for (auto [nameA, a] : eightBit)
      for (auto [nameB, b] : eightBit)
        defineFixed(table, withElementsPerLane(8), concat(nameA, "_", nameB), a, b);
    Shape deep = withElementsPerLane(maxElementsPerLane);
    for (const char *prefix : {"v_mfma_", "v_mfma_scale_"})
      defineShape(
          table, concat(prefix, sizeOf(deep), "f8f6f4"), deep,
          [rows](Instruction &inst, Syntax &syntax) { bindMixed(inst, syntax, rows); },
          MixedMatrix);
  }
}

} // namespace mla::sim
