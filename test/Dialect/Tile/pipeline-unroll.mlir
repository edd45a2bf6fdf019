// RUN: mla-opt %s --mla-expand='target=gfx950 schedule="depth = 4"' --tile-pipeline --canonicalize -o %t
// RUN: FileCheck %s < %t

// Workgroup i makes i iterations: none, odd and even counts, fewer and more than the ring's slots.
// RUN: mla-eval %s --compare-with=%t --tolerance=0
// RUN: mla-eval %s --compare-with=%t --tolerance=0 --copies=early

// With three slots only one group stays in flight anyway, and sm_90a's loads hold back no copies.
// RUN: mla-opt %s --mla-expand='target=gfx950 schedule="depth = 3"' --tile-pipeline -o %t.3
// RUN: not grep scf.if %t.3
// RUN: mla-opt %s --mla-expand='target=sm_90a schedule="depth = 4"' --tile-pipeline -o %t.sm
// RUN: not grep scf.if %t.sm

!rows = tensor<16x64xbf16>
!buffer = !tile.shared<!rows>
!sum = tensor<16x16xf32>

// CHECK:      tile.commit
// CHECK:      %[[FIRST:.+]] = tile.load
// CHECK:      tile.commit
// CHECK:      %[[SECOND:.+]] = tile.load
// CHECK:      tile.commit
// CHECK:      scf.for {{.*}} step %c2_i32 {{.*}} %[[ODD:arg[0-9]+]] = %[[SECOND]], %[[EVEN:arg[0-9]+]] = %[[FIRST]])
// CHECK-NEXT:   tile.wait pending 2
// CHECK:        tile.commit
// CHECK:        tile.dot %[[EVEN]],
// CHECK:        %[[NEXT_EVEN:.+]] = tile.load
// CHECK:        tile.wait pending 2
// CHECK:        tile.commit
// CHECK:        scf.if
// CHECK:          tile.dot %[[ODD]],
// CHECK:        } else {
// CHECK:        %[[NEXT_ODD:.+]] = tile.load
// CHECK-NEXT:   scf.yield {{.*}}, %[[NEXT_ODD]], %[[NEXT_EVEN]] :
func.func @products(%a: memref<6x16x64xbf16>, %b: memref<6x16x64xbf16>, %out: memref<7x16x16xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c7 = arith.constant 7 : i32
  tile.grid %c7 <waves = 1> {
  ^bb0(%id: i32):
    %zero = arith.constant dense<0.0> : !sum
    %buffer = tile.alloc : !buffer
    %sum = scf.for %i = %c0 to %id step %c1 iter_args(%acc = %zero) -> !sum : i32 {
      %x = tile.load %a[%i, %c0, %c0 : i32, i32, i32] : memref<6x16x64xbf16> -> !rows
      tile.copy_async %b[%i, %c0, %c0 : i32, i32, i32] to %buffer : memref<6x16x64xbf16> -> !buffer
      tile.commit
      tile.wait pending 0
      %y = tile.read %buffer : !buffer -> !rows
      %next = tile.dot %x, transposed %y, %acc : !rows, !rows -> !sum
      scf.yield %next : !sum
    }
    tile.store %sum, %out[%id, %c0, %c0 : i32, i32, i32] : !sum, memref<7x16x16xf32>
  }
  return
}
