// NVIDIA Hopper. The lane rules are those of the PTX ISA's `mma.m16n8k16` and `k32`,
// `wgmma.mma_async` and `ldmatrix`.

#include "mla/Target/Target.h"

using namespace mlac;

namespace {
constexpr Coord row(unsigned position) { return along(0, position); }
constexpr Coord column(unsigned position) { return along(1, position); }

constexpr OperandRule kSwizzledRows = {32, 128};

bool isByte(Number type) { return type == Number::FP8 || type == Number::I8; }

/// A lane holds words of consecutive k, and four neighbouring lanes make up half of the k.
Atom mmaSync(Number type) {
  unsigned word = isByte(type) ? 4 : 2;
  Layout lhs{bitsAlong(1, 1, word), {column(word), column(2 * word), row(1), row(2), row(4)}, {}};
  Layout rhs{
      bitsAlong(0, 1, word), {row(word), row(2 * word), column(1), column(2), column(4)}, {}};
  lhs.registers.append({row(8), column(4 * word)});
  rhs.registers.push_back(row(4 * word));
  Layout acc{{column(1), row(8)}, {column(2), column(4), row(1), row(2), row(4)}, {}};
  return {isByte(type) ? "mma_16x8x32" : "mma_16x8x16",
          16,
          8,
          8 * word,
          type,
          type,
          lhs,
          rhs,
          acc,
          {},
          {}};
}

/// Each of four waves holds 16 rows, as it would for several `mmaSync` side by side.
Atom wgmma(StringRef name, unsigned n, Number type) {
  Atom one = mmaSync(type);
  one.acc.registers.append(bitsAlong(1, 8, n));
  one.lhs.waves = one.acc.waves = {row(16), row(32)};
  return {name, 64,      n,  one.k, type,          type,        one.lhs,
          {},   one.acc, {}, {},    kSwizzledRows, isByte(type)};
}

Atom swapOperands(StringRef name, const Atom &atom) {
  auto transpose = [](Coord c) { return row(positionOf(c, 1)) | column(positionOf(c, 0)); };
  return {name,
          atom.n,
          atom.m,
          atom.k,
          atom.rhsType,
          atom.lhsType,
          {},
          atom.lhs.map(transpose),
          atom.acc.map(transpose),
          {},
          {},
          atom.shared,
          false,
          atom.name};
}

std::vector<Atom> listAtoms() {
  constexpr StringLiteral kWgmmaNames[][6] = {
      {"wgmma_64x8x16", "wgmma_64x16x16", "wgmma_64x32x16", "wgmma_64x64x16", "wgmma_64x128x16",
       "wgmma_64x256x16"},
      {"wgmma_64x8x32", "wgmma_64x16x32", "wgmma_64x32x32", "wgmma_64x64x32", "wgmma_64x128x32",
       "wgmma_64x256x32"}};
  constexpr StringLiteral kSwappedNames[] = {"wgmma_64x16x16_swapped", "wgmma_64x32x16_swapped",
                                             "wgmma_64x64x16_swapped"};
  std::vector<Atom> atoms;
  for (Number type : {Number::BF16, Number::F16, Number::FP8, Number::I8}) {
    // For fp8, ptxas makes that instruction of conversions and 16-bit ones.
    if (type != Number::FP8)
      atoms.push_back(mmaSync(type));
    for (auto [doublings, name] : llvm::enumerate(kWgmmaNames[isByte(type)]))
      atoms.push_back(wgmma(name, 8U << doublings, type));
  }
  for (Number type : {Number::BF16, Number::F16})
    for (auto [number, name] : llvm::enumerate(kSwappedNames))
      atoms.push_back(swapOperands(name, wgmma(kWgmmaNames[0][number + 1], 16U << number, type)));
  return atoms;
}

constexpr TransposingRead::Source run(unsigned bit) { return {true, bit}; }
constexpr TransposingRead::Source lane(unsigned bit) { return {false, bit}; }
} // namespace

const Target &mlac::getSm90a() {
  static const Target target{
      .name = "sm_90a",
      .family = Family::NVPTX,
      .lanes = 32,
      .maxWaves = 32,
      .sharedBytes = 227 * 1024,
      .registers = 64 * 1024,
      .copyPanelBytes = 128,
      .readBatchWords = 16,
      .multipliesBF16 = true,
      .checksBounds = false,
      .masksForFree = true,
      .fp8 = {Number::F16},
      // Moving the bits of e2m1 to the bottom of a bf16's exponent gives its value times 2^-126.
      .fp4 = {Number::BF16, -126, 4},
      .atoms = listAtoms(),
      .reads = {{"ldmatrix",
                 16,
                 {run(0), lane(3), lane(4)},
                 {run(1), run(2), lane(0), lane(1), lane(2)}},
                {"ldmatrix_trans",
                 16,
                 {lane(0), lane(3), lane(4)},
                 {lane(1), lane(2), run(0), run(1), run(2)}}},
      .banks = {{4, false, 32, {1, 2, 4, 8, 16}},
                {8, false, 32, {1, 2, 4, 8}},
                {16, false, 32, {1, 2, 4}},
                {4, true, 32, {1, 2, 4, 8, 16}},
                {8, true, 32, {1, 2, 4, 8}},
                {16, true, 32, {1, 2, 4}}},
      .swaps = {{1, 4, true}, {2, 4, true}},
      .mayTakeOver = 16,
      .reductionChains = 4,
      .specialization = {{.warpgroupSize = 4,
                          .leastRegisters = 24,
                          .mostRegisters = 256,
                          .registerStep = 8,
                          .copies = kSwizzledRows}},
  };
  return target;
}
