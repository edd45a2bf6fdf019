// NVIDIA Hopper. The lane rules are those of the PTX ISA's `mma.m16n8k16` and `ldmatrix`.

#include "mla/Target/Target.h"

using namespace mlac;

namespace {
constexpr Coord row(unsigned position) { return along(0, position); }
constexpr Coord column(unsigned position) { return along(1, position); }

Atom mmaSync(Number type) {
  Bases lanes = {column(2), column(4), row(1), row(2), row(4)};
  return {"mma_16x8x16",
          16,
          8,
          16,
          type,
          type,
          Layout{{column(1), row(8), column(8)}, lanes, {}},
          Layout{{row(1), row(8)}, {row(2), row(4), column(1), column(2), column(4)}, {}},
          Layout{{column(1), row(8)}, lanes, {}},
          {},
          {}};
}

constexpr DealingRead::Source run(unsigned bit) { return {true, bit}; }
constexpr DealingRead::Source lane(unsigned bit) { return {false, bit}; }
} // namespace

const Target &mlac::getSm90a() {
  static const Target target{
      .name = "sm_90a",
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
      .atoms = {mmaSync(Number::BF16), mmaSync(Number::F16)},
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
  };
  return target;
}
