// Two products in a row, (A B^T) B, with 32 rows and B in fp8. B is widened in registers, where the
// instruction takes it in place of its lhs.

// DEFINE: %{schedule} = waves = 8, roles = 2
// DEFINE: %{lower} = sed 's/<mma = 64, swap = 2>/<mma = 64, swap = 2, %{schedule}>/' %s | mla-opt --mla-lower
// DEFINE: %{agrees} = %{lower}='target=sm_90a stop-after=lane-schedule' -o %t.other \
// DEFINE:   && mla-eval %s --compare-with=%t.other --tolerance=1e-4
// RUN: %{agrees} && mla-eval %s --compare-with=%t.other --tolerance=1e-4 --reverse

// A thread widens 16 bytes of a row of B at a time, so A's buffer has its k in that order.
// RUN: %{lower}='target=sm_90a stop-after=tile-synchronize' -o %t.tile && FileCheck %s --check-prefix=TILE < %t.tile
// TILE:      #tile.swizzle<minor = 1, panel = 64, masks = [8, 16, 32] order = [0, 5, 11, 1, 2, 3, 6,
// TILE:      tile.role waves 8
// TILE:          tile.release
// TILE:          tile.dot_async {{.*}} atom "wgmma_64x32x16_swapped"

// In attention, the softmax's vote is a barrier too. So Q needs only one before the loop.
// RUN: mla-gen --heads=32 --kv-format=fp8 | mla-opt --mla-lower='target=sm_90a stop-after=tile-synchronize' \
// RUN:   | FileCheck %s --check-prefix=VOTE
// VOTE:      tile.barrier fenced
// VOTE-NEXT: scf.for
// VOTE-NOT:    tile.barrier
// VOTE:        tile.any

// Each batch of two instructions is widened while the one before it runs.
// RUN: %{lower}='target=sm_90a stop-after=lane-schedule' | grep -o 'lane.\(convert\|mma_[a-z]*\)\( pending .\)\?' \
// RUN:   | uniq -c | FileCheck %s --check-prefix=LANE
// RUN: %{lower}='target=sm_90a stop-after=lane-schedule' | grep -c 'mma_wait pending 1' | FileCheck %s --check-prefix=BATCHES
// LANE:      4 lane.convert
// LANE-NEXT: 1 lane.mma_fence
// LANE-NEXT: 2 lane.mma_async
// LANE-NEXT: 1 lane.mma_commit
// LANE-NEXT: 1 lane.mma_wait pending 1
// LANE-NEXT: 4 lane.convert
// BATCHES: {{^}}16{{$}}

// RUN: sed 's/ order = \[[0-9, ]*\]//' %t.tile | not mla-opt --convert-tile-to-lane 2>&1 | FileCheck %s --check-prefix=ORDER
// ORDER: lhs has {{.*}} but instruction wgmma_64x32x16_swapped needs {{.*}} order
// RUN: sed 's/_swapped//' %t.tile | not mla-opt --convert-tile-to-lane 2>&1 | FileCheck %s --check-prefix=PLAIN
// PLAIN: has an rhs in registers, but instruction wgmma_64x32x16 is not swapped

// REDEFINE: %{schedule} = waves = 4
// RUN: %{agrees}
// REDEFINE: %{schedule} = waves = 8, row_waves = 8, roles = 2, copy = 2
// RUN: %{agrees}
// REDEFINE: %{schedule} = waves = 16, k_waves = 2
// RUN: %{agrees}

// RUN: sed 's/<mma = 64, swap = 2>/<swap = 2>/' %s | mla-opt --mla-lower='target=sm_90a stop-after=tile-assign-layouts' \
// RUN:   --remarks-filter=tile-assign-layouts -o /dev/null 2>&1 | FileCheck %s --check-prefix=IGNORED
// IGNORED: the schedule's swap is ignored, since its mma has no swapped form

!stored = tensor<128x256xf8E4M3FN>
!wide = tensor<128x256xf16>
!middle = tensor<32x128xf32>
!sum = tensor<32x256xf32>

func.func @twice(%a: memref<32x256xf16>, %b: memref<300x256xf8E4M3FN>, %out: memref<32x256xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c128 = arith.constant 128 : i32
  %c300 = arith.constant 300 : i32
  tile.grid %c1 <mma = 64, swap = 2> {
  ^bb0(%id: i32):
    %empty = arith.constant dense<0.0> : !middle
    %zero = arith.constant dense<0.0> : !sum
    %lhs = tile.load %a[%c0, %c0 : i32, i32] : memref<32x256xf16> -> tensor<32x256xf16>
    %sum = scf.for %row = %c0 to %c300 step %c128 iter_args(%acc = %zero) -> !sum : i32 {
      %left = arith.subi %c300, %row : i32
      %bytes = tile.load %b[%row, %c0 : i32, i32] rows %left : memref<300x256xf8E4M3FN> -> !stored
      %rhs = arith.extf %bytes : !stored to !wide
      %0 = tile.dot %lhs, transposed %rhs, %empty : tensor<32x256xf16>, !wide -> !middle
      %1 = math.roundeven %0 : !middle
      %2 = arith.truncf %1 : !middle to tensor<32x128xf16>
      %3 = tile.dot %2, %rhs, %acc : tensor<32x128xf16>, !wide -> !sum
      scf.yield %3 : !sum
    }
    tile.store %sum, %out[%c0, %c0 : i32, i32] : !sum, memref<32x256xf32>
  }
  return
}
