// RUN: mla-opt %s --mla-expand='schedule="depth = 2"' --tile-pipeline --canonicalize -o %t.2
// RUN: mla-opt %s --mla-expand='schedule="depth = 4"' --tile-pipeline --canonicalize -o %t.4
// RUN: FileCheck %s --check-prefixes=CHECK,TWO < %t.2
// RUN: FileCheck %s --check-prefixes=CHECK,FOUR < %t.4
// RUN: mla-opt %s --mla-expand='schedule="depth = 1"' -o %t.1
// RUN: mla-opt %t.1 --tile-pipeline | diff %t.1 -

// Workgroup i makes i iterations, so some make fewer than the ring has slots. The last would read past
// the end of `order` if the accesses that run ahead were not masked off.
// RUN: mla-eval %s --compare-with=%t.2 --entry=gathered_gram --tolerance=0
// RUN: mla-eval %s --compare-with=%t.4 --entry=gathered_gram --tolerance=0
// RUN: mla-eval %s --compare-with=%t.2 --entry=gathered_gram --tolerance=0 --copies=early
// RUN: mla-eval %s --compare-with=%t.4 --entry=gathered_gram --tolerance=0 --copies=early

!rows = tensor<16x64xbf16>
!buffer = !tile.shared<!rows>
!sum = tensor<16x16xf32>

module attributes {tile.target = "gfx950"} {
  // CHECK-LABEL: func.func @gathered_gram
  // TWO:           %[[RING:.+]] = tile.alloc : !tile.shared<tensor<16x64xbf16>, slots = 2>
  // FOUR:          %[[RING:.+]] = tile.alloc : !tile.shared<tensor<16x64xbf16>, slots = 4>
  // TWO-COUNT-1:   tile.commit
  // FOUR-COUNT-3:  tile.commit
  // CHECK-NOT:     tile.commit
  // CHECK:         scf.for {{.*}}, %[[INDICES:arg[0-9]+]] = %{{[0-9]+}}) -> ({{.*}}, tensor<16xi32>)
  // FOUR-NEXT:       tile.wait pending 2
  // CHECK:           %[[NEXT_INDICES:.+]] = tile.load %arg1[{{.*}}] if(
  // CHECK:           tile.copy_async %arg0[%[[INDICES]], {{.*}} to %[[RING]][%{{.+}}]
  // CHECK-NEXT:      tile.commit
  // TWO-NEXT:        tile.wait pending 1
  // CHECK-NEXT:      tile.read %[[RING]][%{{.+}}]
  // CHECK:           scf.yield {{.*}}, %[[NEXT_INDICES]] :
  // CHECK-NEXT:    }
  // CHECK-NEXT:    tile.wait pending 0
  func.func @gathered_gram(%in: memref<16x64xbf16>, %order: memref<6x16xi32>, %out: memref<7x16x16xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c7 = arith.constant 7 : i32
    tile.grid %c7 <waves = 1> {
    ^bb0(%id: i32):
      %zero = arith.constant dense<0.0> : !sum
      %buffer = tile.alloc : !buffer
      %sum = scf.for %i = %c0 to %id step %c1 iter_args(%acc = %zero) -> !sum : i32 {
        %indices = tile.load %order[%i, %c0 : i32, i32] : memref<6x16xi32> -> tensor<16xi32>
        tile.copy_async %in[%indices, %c0 : tensor<16xi32>, i32] to %buffer : memref<16x64xbf16> -> !buffer
        tile.commit
        tile.wait pending 0
        %x = tile.read %buffer : !buffer -> !rows
        %next = tile.dot %x, transposed %x, %acc : !rows, !rows -> !sum
        scf.yield %next : !sum
      }
      tile.store %sum, %out[%id, %c0, %c0 : i32, i32, i32] : !sum, memref<7x16x16xf32>
    }
    return
  }

  // A later iteration might load what this one stores.
  // CHECK-LABEL: func.func @stores
  // CHECK-NOT:     tile.load
  // CHECK:         scf.for
  // CHECK-NEXT:      tile.load
  func.func @stores(%n: i32, %in: memref<?x64xbf16>, %out: memref<?x16xf32>, %zero: !sum) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %x = tile.load %in[%i, %c0 : i32, i32] : memref<?x64xbf16> -> !rows
      %y = tile.dot %x, transposed %x, %zero : !rows, !rows -> !sum
      tile.store %y, %out[%i, %c0 : i32, i32] : !sum, memref<?x16xf32>
    }
    return
  }

  // CHECK-LABEL: func.func @carried_address
  // CHECK-NEXT:    arith.constant
  // CHECK:         tile.alloc : !tile.shared<tensor<16x64xbf16>>
  // CHECK-NEXT:    scf.for
  // CHECK-NEXT:      tile.copy_async
  func.func @carried_address(%n: i32, %in: memref<?x64xbf16>, %zero: !sum) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %buffer = tile.alloc : !buffer
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %row = %c0) -> (!sum, i32) : i32 {
      tile.copy_async %in[%row, %c0 : i32, i32] to %buffer : memref<?x64xbf16> -> !buffer
      tile.commit
      tile.wait pending 0
      %x = tile.read %buffer : !buffer -> !rows
      %next = tile.dot %x, transposed %x, %acc : !rows, !rows -> !sum
      %next_row = arith.addi %row, %i : i32
      scf.yield %next, %next_row : !sum, i32
    }
    return %r#0 : !sum
  }
}
