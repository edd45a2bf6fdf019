// RUN: mla-opt %s --tile-defer-sums -o %t && FileCheck %s < %t
// RUN: mla-eval %s --compare-with=%t --entry=decaying_sums --tolerance=1e-5

!rows = tensor<16xf32>
!block = tensor<16x64xf32>

// Workgroup i makes i iterations.
// CHECK-LABEL: func.func @decaying_sums
// CHECK:         %[[WIDE:.+]] = scf.for {{.*}} iter_args(%[[SUM:.+]] = %{{.+}}) -> (tensor<16x64xf32>)
// CHECK:           %[[X:.+]] = tile.load
// CHECK-NEXT:      %[[OLD:.+]] = tile.rescale %[[SUM]] by %{{.+}} dims [0] : tensor<16x64xf32>
// CHECK-NEXT:      %[[NEW:.+]] = arith.addf %[[OLD]], %[[X]]
// CHECK-NEXT:      scf.yield %[[NEW]]
// CHECK:         %[[TOTAL:.+]] = tile.reduce add %[[WIDE]] dims [0]
// CHECK:         tile.store %[[TOTAL]]
func.func @decaying_sums(%in: memref<4x16x64xf32>, %decay: memref<16xf32>, %out: memref<4x16xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  tile.grid %c4 <waves = 4> {
  ^bb0(%id: i32):
    %zero = arith.constant dense<0.0> : !rows
    %factor = tile.load %decay[%c0 : i32] : memref<16xf32> -> !rows
    %total = scf.for %i = %c0 to %id step %c1 iter_args(%sum = %zero) -> !rows : i32 {
      %x = tile.load %in[%i, %c0, %c0 : i32, i32, i32] : memref<4x16x64xf32> -> !block
      %part = tile.reduce add %x dims [0] : !block -> !rows
      %old = tile.rescale %sum by %factor dims [0] : !rows, !rows
      %new = arith.addf %old, %part : !rows
      scf.yield %new : !rows
    }
    tile.store %total, %out[%id, %c0 : i32, i32] : !rows, memref<4x16xf32>
  }
  return
}

// A sum that starts elsewhere than at zero, one that the loop looks at, and a maximum.
// CHECK-LABEL: func.func @left_alone
// CHECK:         scf.for {{.*}} -> (tensor<16xf32>, tensor<16xf32>, tensor<16xf32>)
// CHECK-COUNT-3:   tile.reduce
// CHECK:           scf.yield
// CHECK-NOT:     tile.reduce
func.func @left_alone(%n: i32, %x: !block, %start: !rows, %out: memref<16xf32>) -> (!rows, !rows, !rows) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !rows
  %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %start, %b = %zero, %c = %zero)
      -> (!rows, !rows, !rows) : i32 {
    %0 = tile.reduce add %x dims [0] : !block -> !rows
    %1 = tile.reduce add %x dims [0] : !block -> !rows
    %2 = tile.reduce max %x dims [0] : !block -> !rows
    tile.store %b, %out[%c0 : i32] : !rows, memref<16xf32>
    %next_a = arith.addf %a, %0 : !rows
    %next_b = arith.addf %b, %1 : !rows
    %next_c = arith.addf %c, %2 : !rows
    scf.yield %next_a, %next_b, %next_c : !rows, !rows, !rows
  }
  return %r#0, %r#1, %r#2 : !rows, !rows, !rows
}
