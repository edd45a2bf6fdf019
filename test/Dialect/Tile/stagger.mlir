// RUN: mla-opt %s --tile-stagger | FileCheck %s --check-prefix=PHASES
// RUN: mla-opt %s --tile-stagger --tile-pipeline --canonicalize | FileCheck %s --check-prefix=RINGS
// RUN: mla-opt %s --mla-lower=stop-after=tile-synchronize | FileCheck %s --check-prefix=ORDERED

// Workgroup i makes i iterations. Every depth is right, even those too short to be filled in phases,
// and no wave races with another, whenever the copies land.
// DEFINE: %{depth} =
// DEFINE: %{check} = mla-opt %s --mla-lower='schedule="depth = %{depth}" stop-after=lane-schedule' -o %t && \
// DEFINE:   mla-eval %s --compare-with=%t --tolerance=1e-2 && \
// DEFINE:   mla-eval %s --compare-with=%t --tolerance=1e-2 --copies=early --reverse
// REDEFINE: %{depth} = 1
// RUN: %{check}
// REDEFINE: %{depth} = 2
// RUN: %{check}
// REDEFINE: %{depth} = 4
// RUN: %{check}

// Without one of the loop's phases, the halves race.
// RUN: sed '/lane.phase priority 1/d' %t | not mla-eval --compare-with=%s 2>&1 | FileCheck %s --check-prefix=RACE
// RACE: error: 'lane.{{read|copy_async}}' op

// RUN: sed 's/"gfx950"/"sm_90a"/' %s | mla-opt --tile-stagger 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: remark: the schedule's phases are ignored, since the grid has no roles
// TARGET-NOT: tile.phase

// PHASES:      tile.dot %{{.+}}, transposed
// PHASES-NEXT: tile.phase priority 0
// PHASES-NEXT: arith.truncf
// PHASES-NEXT: tile.phase priority 1
// PHASES-NEXT: tile.read
// PHASES-NEXT: tile.dot

// The keys are read before the phases, so they are copied one iteration further ahead than the values.
// RINGS:         %[[KEYS:.+]] = tile.alloc : {{.*}}slots = 3>
// RINGS:         %[[VALUES:.+]] = tile.alloc : {{.*}}slots = 3>
// RINGS:         tile.copy_async {{.*}} to %[[KEYS]][%c0_i32]
// RINGS-NEXT:    tile.commit
// RINGS:         tile.copy_async {{.*}} to %[[VALUES]][%c0_i32]
// RINGS:         tile.copy_async {{.*}} to %[[KEYS]][%c1_i32]
// RINGS:         tile.wait pending 2
// RINGS-NEXT:    tile.barrier
// RINGS:         scf.for {{.*}}, %[[SLOT:arg[0-9]+]] = %c0_i32, %[[SPENT:arg[0-9]+]] = %c2_i32)
// RINGS:           tile.read %[[KEYS]][%[[SLOT]]]
// RINGS:           tile.wait pending 1
// RINGS-NEXT:      tile.phase priority 0
// RINGS:           tile.phase priority 1
// RINGS:           tile.copy_async {{.*}} to %[[VALUES]][%[[SPENT]]]
// RINGS:           tile.copy_async {{.*}} to %[[KEYS]][%[[SLOT]]]
// RINGS-NEXT:      tile.commit
// RINGS-NEXT:      tile.read %[[VALUES]][%[[SLOT]]]

// ORDERED:     scf.for
// ORDERED-NOT:   tile.barrier
// ORDERED:       scf.yield

!rows = tensor<32x64xbf16>
!buffer = !tile.shared<!rows>
!scores = tensor<32x32xf32>
!sum = tensor<32x64xf32>
!tiles = memref<5x32x64xbf16>

module attributes {tile.target = "gfx950"} {
  func.func @chain(%q: memref<32x64xbf16>, %k: !tiles, %v: !tiles, %out: memref<6x32x64xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c6 = arith.constant 6 : i32
    tile.grid %c6 <waves = 2, row_waves = 2, depth = 3, phases = 2, ahead = 2> {
    ^bb0(%id: i32):
      %none = arith.constant dense<0.0> : !scores
      %zero = arith.constant dense<0.0> : !sum
      %lhs = tile.load %q[%c0, %c0 : i32, i32] : memref<32x64xbf16> -> !rows
      %keys = tile.alloc : !buffer
      %values = tile.alloc : !buffer
      %sum = scf.for %i = %c0 to %id step %c1 iter_args(%acc = %zero) -> !sum : i32 {
        tile.copy_async %k[%i, %c0, %c0 : i32, i32, i32] to %keys : !tiles -> !buffer
        tile.copy_async %v[%i, %c0, %c0 : i32, i32, i32] to %values : !tiles -> !buffer
        tile.commit
        tile.wait pending 0
        %x = tile.read %keys : !buffer -> !rows
        %scores = tile.dot %lhs, transposed %x, %none : !rows, !rows -> !scores
        %weights = arith.truncf %scores : !scores to tensor<32x32xbf16>
        %y = tile.read %values : !buffer -> !rows
        %next = tile.dot %weights, %y, %acc : tensor<32x32xbf16>, !rows -> !sum
        scf.yield %next : !sum
      }
      tile.store %sum, %out[%id, %c0, %c0 : i32, i32, i32] : !sum, memref<6x32x64xf32>
    }
    return
  }
}
