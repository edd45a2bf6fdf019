// RUN: mla-opt %s --convert-mla-to-tile -o %t
// RUN: FileCheck %s --implicit-check-not='{{[ !]}}mla.' < %t
// RUN: mla-eval %s --compare-with=%t --tolerance=1e-5

!rows = memref<8x1x128xf32>
!sums = memref<8x1xf32>
!one = memref<1x1xf32>

// Rows 1, 3 and 5 are read in their units, and become one row in a unit of its own.
// CHECK-LABEL: func.func @fold
// CHECK-DAG:     tile.load %arg2[{{.*}}] if({{.*}} -> tensor<4xf32>
// CHECK-DAG:     tile.reduce add {{.*}} tensor<4x128xf32> -> tensor<1x128xf32>
// CHECK:         tile.store %{{.+}}, %arg5[
func.func @fold(%parts: !rows, %part_lse: !sums, %part_units: !sums,
                %out: memref<1x1x128xf32>, %lse: !one, %units: !one) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  tile.grid %c1 <waves = 1> {
  ^bb0(%id: i32):
    %partials = mla.reload %parts, %part_lse rows(%c1, %c3) step 2 units(%part_units : !sums)
        : !rows, !sums -> !mla.state<4, 128>
    %row = mla.fold %partials : !mla.state<4, 128>
    mla.finalize %row -> %out, %lse rows(%c0, %c1) units(%units : !one)
        : !mla.state<1, 128> -> memref<1x1x128xf32>, !one
  }
  return
}
