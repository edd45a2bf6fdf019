// DEFINE: %{source} = %S/Inputs/two-products.mlir
// DEFINE: %{schedule} =
// DEFINE: %{lower} = sed 's/waves = 4, mma = 64, roles = 2/mma = 64, %{schedule}/' %{source} | mla-opt --mla-lower
// DEFINE: %{same} = mla-eval %{source} --compare-with=%t --tolerance=1e-4
// The second item has four iterations, one, and none.
// DEFINE: %{agrees} = %{lower}='target=sm_90a stop-after=lane-schedule' -o %t \
// DEFINE:   && %{same} --size=300 && %{same} --size=65 --reverse && %{same} --size=64

// REDEFINE: %{schedule} = waves = 4, row_waves = 4, roles = 2, overlap = 2
// RUN: %{lower}='target=sm_90a stop-after=tile-synchronize' | FileCheck %s
// RUN: %{agrees}
// CHECK:      scf.if
// CHECK:        tile.dot_async %{{.+}}, transposed
// CHECK:        %[[FIRST:.+]] = arith.truncf
// CHECK:        scf.for {{.*}} iter_args(%[[SUM:[^ ]+]] = %{{.+}}, %[[LHS:[^ ]+]] = %[[FIRST]])
// CHECK-NEXT:     tile.await %[[BS:.+]]
// CHECK-NEXT:     %[[NEW:.+]] = tile.dot_async %{{.+}}, transposed
// CHECK-NEXT:     tile.await %[[CS:.+]]
// CHECK-NEXT:     %[[OLD:.+]] = tile.dot_async %[[LHS]], %{{.+}}, %[[SUM]]
// CHECK-NEXT:     tile.dot_wait %[[NEW]]
// CHECK-NEXT:     tile.release %[[BS]]
// CHECK-NEXT:     math.roundeven
// CHECK-NEXT:     tile.dot_wait %[[OLD]]
// CHECK-NEXT:     tile.release %[[CS]]
// CHECK-NEXT:     arith.truncf
// The item's lhs is given up before the last product.
// CHECK:        tile.release
// CHECK-NEXT:   tile.await %[[CS]]
// CHECK:      } else {
// CHECK-NEXT:   tile.release

// RUN: %{lower}='target=sm_90a stop-after=lane-schedule' | grep -o 'lane.mma_wait pending .' | FileCheck %s --check-prefix=WAITS
// WAITS:      pending 0
// WAITS-NEXT: pending 1
// WAITS-NEXT: pending 0

// The producer brings the tiles in the order that they are needed: the next first rhs before this second one.
// RUN: %{lower}='target=sm_90a stop-after=tile-overlap' | FileCheck %s --check-prefix=PRODUCER
// PRODUCER:      tile.role waves 4 from 4
// PRODUCER:        scf.if
// PRODUCER:          tile.copy_tensor %arg1
// PRODUCER:          scf.for %[[NEXT:[^ ]+]] = {{.*}} iter_args(%[[THIS:[^ ]+]] =
// PRODUCER:            tile.copy_tensor %arg1[%[[NEXT]],
// PRODUCER:            tile.copy_tensor %arg2[%[[THIS]],
// PRODUCER:          }
// PRODUCER:          tile.copy_tensor %arg2

// Two warpgroups take turns at the dots, whether or not the loop is skewed.
// REDEFINE: %{schedule} = waves = 8, roles = 2, overlap = 2, phases = 2
// RUN: %{lower}='target=sm_90a stop-after=tile-stagger' | FileCheck %s --check-prefix=SKEWED
// RUN: %{agrees}
// SKEWED:      tile.take_turn
// SKEWED-NEXT: tile.dot %{{.+}}, transposed
// SKEWED:      tile.dot
// SKEWED-NEXT: tile.pass_turn
// REDEFINE: %{schedule} = waves = 8, roles = 2, phases = 2
// RUN: %{lower}='target=sm_90a stop-after=tile-stagger' | FileCheck %s --check-prefix=TURNS
// RUN: %{agrees}
// TURNS:      tile.take_turn
// TURNS-NEXT: scf.for
// TURNS:        tile.dot %{{.+}}, transposed
// TURNS-NEXT:   tile.pass_turn
// TURNS:        tile.take_turn
// TURNS-NEXT:   tile.dot
// TURNS:      tile.pass_turn

// A long turn lasts until the exponentials, if there are any.
// REDEFINE: %{schedule} = waves = 8, roles = 2, overlap = 2, phases = 2, turn = 2
// RUN: %{lower}='target=sm_90a stop-after=tile-stagger' | FileCheck %s --check-prefix=SKEWED
// RUN: sed 's/waves = 4, mma = 64, roles = 2/mma = 64, %{schedule}/; s/roundeven/exp2/' %{source} \
// RUN:   | mla-opt --mla-lower='target=sm_90a stop-after=tile-stagger' | FileCheck %s --check-prefix=LONG
// LONG:      tile.take_turn
// LONG:      tile.release
// LONG-NEXT: tile.pass_turn
// LONG-NEXT: math.exp2

// With overlap = 3 both products end before the arithmetic, whose lhs then needs no registers of its own.
// REDEFINE: %{schedule} = waves = 4, row_waves = 4, roles = 2, overlap = 3
// RUN: %{lower}='target=sm_90a stop-after=tile-synchronize' | FileCheck %s --check-prefix=BOTH
// RUN: %{agrees}
// BOTH:      scf.for {{.*}} iter_args
// BOTH:        %[[NEW:.+]] = tile.dot_async %{{.+}}, transposed
// BOTH-NEXT:   tile.await
// BOTH-NEXT:   %[[OLD:.+]] = tile.dot_async
// BOTH-NEXT:   tile.dot_wait %[[NEW]]
// BOTH-NEXT:   tile.release
// BOTH-NEXT:   tile.dot_wait %[[OLD]]
// BOTH-NEXT:   tile.release
// BOTH-NEXT:   math.roundeven

// Warpgroups that share rows exchange the lhs, and cannot meet for that within a turn.
// REDEFINE: %{schedule} = waves = 8, roles = 2, overlap = 2, phases = 2
// RUN: %{lower}='target=sm_90a stop-after=tile-synchronize' 2>&1 | FileCheck %s --check-prefix=MEET --implicit-check-not=_turn
// MEET: remark: the schedule's phases are ignored, since a turn needs a barrier
// REDEFINE: %{schedule} = waves = 4, overlap = 2
// RUN: %{lower}='target=sm_90a stop-after=tile-overlap' 2>&1 | FileCheck %s --check-prefix=ALONE
// ALONE: remark: the schedule's overlap is ignored, since the loop fills buffers or stores by itself
// REDEFINE: %{schedule} = waves = 4, roles = 2, phases = 2
// RUN: %{lower}='target=sm_90a stop-after=tile-stagger' 2>&1 | FileCheck %s --check-prefix=ONE
// ONE: remark: the schedule's phases are ignored, since the first role has one warpgroup
