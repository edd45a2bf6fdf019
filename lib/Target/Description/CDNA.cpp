// AMD CDNA3 and CDNA4. The lane rules are those of the ISA manuals, sections 7.1, 7.2 and 11.4.

#include "mla/Target/Target.h"

using namespace mlac;

namespace {
constexpr unsigned kLanes = 64;
constexpr unsigned kScaleBlock = 32;

/// An operand of `size` rows (or columns) along axis 1 - `kAxis`. A lane holds one row, and runs of
/// consecutive k.
Layout operandLayout(unsigned size, unsigned k, unsigned run, unsigned kAxis) {
  unsigned groups = kLanes / size;
  Layout layout{bitsAlong(kAxis, 1, run), bitsAlong(1 - kAxis, 1, size), {}};
  layout.lanes.append(bitsAlong(kAxis, run, run * groups));
  layout.registers.append(bitsAlong(kAxis, run * groups, k));
  return layout;
}

/// A lane's share of k is one run, unless it is longer than an access.
unsigned runOf(Number type, unsigned size, unsigned k) {
  unsigned share = size * k / kLanes;
  return type == Number::FP8 ? std::min(share, kAccessBytes) : share;
}

/// Our lhs is the instruction's B and our rhs its A, so that a lane holds consecutive columns of a
/// single row of the result: reductions along a row then stay mostly within a lane.
Atom mfma(StringRef name, unsigned size, unsigned k, Number lhs, Number rhs) {
  constexpr unsigned kResultRun = 4;
  return {name,
          size,
          size,
          k,
          lhs,
          rhs,
          operandLayout(size, k, runOf(lhs, size, k), 1),
          operandLayout(size, k, runOf(rhs, size, k), 0),
          operandLayout(size, size, kResultRun, 1),
          {},
          {}};
}

Atom scaledMfma(StringRef name, unsigned size, unsigned k, Number lhs, Number rhs) {
  Atom atom = mfma(name, size, k, lhs, rhs);
  atom.lhsScale = operandLayout(size, k / kScaleBlock, 1, 1);
  atom.rhsScale = operandLayout(size, k / kScaleBlock, 1, 0);
  return atom;
}

/// Each lane reads 8 bytes. With the runs of 16 lanes laid end to end, element n of lane i is item
/// 16 n + i.
TransposingRead dsReadTr(StringRef name, unsigned elementBits) {
  constexpr unsigned kGroupBits = 4;
  unsigned runBits = llvm::Log2_32(64 / elementBits);
  auto item = [&](unsigned bit) {
    return bit < runBits ? TransposingRead::Source{true, bit}
                         : TransposingRead::Source{false, bit - runBits};
  };
  TransposingRead read{name, elementBits, {}, {}};
  for (unsigned bit = 0; bit < kGroupBits; ++bit)
    read.lanes.push_back(item(bit));
  for (unsigned bit = 0; bit < runBits; ++bit)
    read.elements.push_back(item(kGroupBits + bit));
  read.lanes.append({{false, 4}, {false, 5}});
  return read;
}

std::vector<Atom> listCdna3Atoms() {
  std::vector<Atom> all;
  for (Number type : {Number::BF16, Number::F16}) {
    all.push_back(mfma("mfma_16x16x16", 16, 16, type, type));
    all.push_back(mfma("mfma_32x32x8", 32, 8, type, type));
  }
  for (Number type : {Number::FP8FNUZ, Number::I8}) {
    all.push_back(mfma("mfma_16x16x32", 16, 32, type, type));
    all.push_back(mfma("mfma_32x32x16", 32, 16, type, type));
  }
  return all;
}

std::vector<Atom> listCdna4Atoms() {
  std::vector<Atom> all;
  for (Number type : {Number::BF16, Number::F16}) {
    all.push_back(mfma("mfma_16x16x32", 16, 32, type, type));
    all.push_back(mfma("mfma_32x32x16", 32, 16, type, type));
  }
  all.push_back(mfma("mfma_16x16x64", 16, 64, Number::I8, Number::I8));
  all.push_back(mfma("mfma_32x32x32", 32, 32, Number::I8, Number::I8));
  for (Number lhs : {Number::FP8, Number::FP4}) {
    for (Number rhs : {Number::FP8, Number::FP4}) {
      all.push_back(scaledMfma("mfma_scale_16x16x128", 16, 128, lhs, rhs));
      all.push_back(scaledMfma("mfma_scale_32x32x64", 32, 64, lhs, rhs));
    }
  }
  return all;
}
} // namespace

const Target &mlac::getGfx942() {
  static const Target target{
      .name = "gfx942",
      .family = Family::AMDGPU,
      .lanes = kLanes,
      .maxWaves = 16,
      .sharedBytes = 64 * 1024,
      .registers = 4 * 512 * kLanes,
      .copyPanelBytes = 128,
      .readBatchWords = 48,
      .multipliesBF16 = false,
      .checksBounds = true,
      .masksForFree = false,
      .copiesAsync = false,
      .roundsToBF16 = false,
      .ownFp8 = Number::FP8FNUZ,
      .fp8 = {Number::BF16},
      .fp4 = {Number::BF16},
      .atoms = listCdna3Atoms(),
      .reads = {},
      .banks = {{4, false, 32, {1, 2, 4, 8, 16}},
                {8, false, 32, {1, 2, 4, 8}},
                {16, false, 32, {1, 2, 20}},
                {4, true, 32, {1, 2, 4, 8, 16}},
                {8, true, 32, {1, 2, 4, 8}},
                {16, true, 32, {1, 2, 4}}},
      .swaps = {{1, 4}, {2, 4}},
      .ordersLoads = true,
      .countsReads = true,
      .staggers = true,
      .dies = 8,
      .mayIdle = 6,
      .mostRows = 256,
  };
  return target;
}

const Target &mlac::getGfx950() {
  static const Target target{
      .name = "gfx950",
      .family = Family::AMDGPU,
      .lanes = kLanes,
      .maxWaves = 16,
      .sharedBytes = 160 * 1024,
      .registers = 4 * 512 * kLanes,
      .copyPanelBytes = 64,
      .readBatchWords = 80,
      .multipliesBF16 = false,
      .checksBounds = true,
      .masksForFree = false,
      .scalesConversions = true,
      .fp8 = {Number::BF16},
      .fp4 = {Number::BF16},
      .atoms = listCdna4Atoms(),
      .reads = {dsReadTr("tr_b16", 16), dsReadTr("tr_b8", 8), dsReadTr("tr_b4", 4)},
      .banks = {{4, false, 64, {1, 2, 4, 8, 16, 32}},
                {8, false, 64, {1, 2, 4, 8, 16}},
                {16, false, 64, {1, 2, 12, 20}},
                {4, true, 32, {1, 2, 4, 8, 16}},
                {8, true, 32, {1, 2, 4, 8}},
                {16, true, 32, {1, 2, 4}}},
      .swaps = {{1, 4}, {2, 4}, {16, 1}, {32, 1}},
      .ordersLoads = true,
      .countsReads = true,
      .staggers = true,
      .dies = 8,
      .mostRows = 256,
  };
  return target;
}
