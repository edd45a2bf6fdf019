// A branch that only some rows need. It halves the strided sums that are over a limit.

// DEFINE: %{target} =
// DEFINE: %{agrees} = mla-opt %s --mla-lower='target=%{target} stop-after=lane-schedule' -o %t \
// DEFINE:   && mla-eval %s --compare-with=%t --fill=arg0:iota --tolerance=0 && FileCheck %s --check-prefix=LANE < %t
// REDEFINE: %{target} = gfx950
// RUN: %{agrees}
// REDEFINE: %{target} = sm_90a
// RUN: %{agrees}
// LANE:      %[[NEEDED:.+]] = lane.any
// LANE-NEXT: scf.if %[[NEEDED]]

// RUN: mla-eval %s --print --fill=arg0:iota | FileCheck %s
// CHECK: arg1[0] = 24 28 32 36
// CHECK: arg1[1] = 88 92 96 100
// CHECK: arg1[2] = 76 78 80 82

!rows = tensor<64x16xf32>
!sums = tensor<64x4xf32>

func.func @halve(%in: memref<64x16xf32>, %out: memref<64x4xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %limit = arith.constant dense<100.0> : !sums
    %half = arith.constant dense<0.5> : !sums
    %rows = tile.load %in[%c0, %c0 : i32, i32] : memref<64x16xf32> -> !rows
    %sums = tile.reduce add %rows dims [0, 1] strided : !rows -> !sums
    %over = arith.cmpf ogt, %sums, %limit : !sums
    %needed = tile.any %over : tensor<64x4xi1>
    %result = scf.if %needed -> !sums {
      %halved = arith.mulf %sums, %half : !sums
      %chosen = arith.select %over, %halved, %sums : tensor<64x4xi1>, !sums
      scf.yield %chosen : !sums
    } else {
      scf.yield %sums : !sums
    }
    tile.store %result, %out[%c0, %c0 : i32, i32] : !sums, memref<64x4xf32>
  }
  return
}
