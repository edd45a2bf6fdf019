// RUN: mla-opt %s --convert-mla-to-tile -o %t
// RUN: FileCheck %s --implicit-check-not='{{[ !]}}mla.' < %t
// RUN: mla-eval %s --compare-with=%t --tolerance=1e-5

!rows = memref<2x4x128xf32>
!sums = memref<2x4xf32>
!state = !mla.state<4, 128>

// The second part has only three rows. The sinks add to each row's sum, and nothing to its output.
// CHECK-LABEL: func.func @merge
// CHECK-DAG:     tile.load %arg0[{{.*}}] if({{.*}} -> tensor<4x128xf32>
// CHECK-DAG:     tile.load %arg1[{{.*}}] if({{.*}} -> tensor<4xf32>
// CHECK-DAG:     tile.load %arg2[
// CHECK:         tile.store %{{.+}}, %arg3[{{.*}}] if(
// CHECK:         math.log2
func.func @merge(%parts: !rows, %part_lse: !sums, %sinks: memref<4xf32>,
                 %out: memref<1x4x128xf32>, %lse: memref<1x4xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %scale = arith.constant 3.0 : f32
  tile.grid %c1 <waves = 1> {
  ^bb0(%id: i32):
    %a = mla.reload %parts, %part_lse rows(%c0, %c4) : !rows, !sums -> !state
    %b = mla.reload %parts, %part_lse rows(%c4, %c3) : !rows, !sums -> !state
    %empty = mla.init : !state
    %all = mla.merge %a, %empty, %b : !state
    mla.finalize %all -> %out, %lse rows(%c0, %c4) scale %scale sinks(%sinks : memref<4xf32>)
        : !state -> memref<1x4x128xf32>, memref<1x4xf32>
  }
  return
}
