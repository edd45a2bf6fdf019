// With a widened fp4 rhs, a register of the lhs pairs elements that lie four apart. A buffer that
// hands the lhs to every iteration holds it in that order.
// RUN: mla-gen --kv-format=mxfp4 -o %t.source
// RUN: mla-opt %t.source --mla-lower='target=sm_90a stop-after=tile-plan-shared' | FileCheck %s
// RUN: mla-opt %t.source --mla-lower='target=sm_90a stop-after=lane-interleave' -o %t.lane
// RUN: mla-eval %t.source --compare-with=%t.lane --lengths=300 --units=1 --tolerance=1e-2
// CHECK-DAG: #tile.swizzle<minor = 1, panel = 512 order = [2, 12,
// CHECK-DAG: #tile.swizzle<minor = 1, panel = 64 order = [2, 9,

// RUN: not mla-opt %s --split-input-file 2>&1 | FileCheck %s --check-prefix=INVALID
// INVALID: an order must have each number below 3 once
func.func private @repeats(!tile.shared<tensor<2x4xf32>, swizzle = #tile.swizzle<minor = 1, panel = 4 order = [0, 1, 1]>>)

// -----

// INVALID: beside masks, an order may move only the bits of the minor axis
func.func private @masks(!tile.shared<tensor<2x4xf32>, swizzle = #tile.swizzle<minor = 1, panel = 4, masks = [1] order = [2, 0, 1]>>)
