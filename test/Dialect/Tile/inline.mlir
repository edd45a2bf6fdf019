// RUN: mla-opt %s --tile-inline -o %t && FileCheck %s --implicit-check-not=call < %t
// RUN: mla-opt %s --inline | FileCheck %s --check-prefix=UPSTREAM --implicit-check-not=call
// RUN: mla-eval %t --entry=powers --fill=arg0:iota --print | FileCheck %s --check-prefix=RESULT
// RUN: mla-eval %s --entry=powers --compare-with=%t --tolerance=0

// CHECK-NOT:   @square
// CHECK-NOT:   @launch
// CHECK-LABEL: func.func @powers
// CHECK:         tile.grid
// CHECK:           %[[X:.+]] = tile.load
// CHECK-NEXT:      %[[SQUARE:.+]] = arith.mulf %[[X]], %[[X]]
// CHECK-NEXT:      %[[FOURTH:.+]] = arith.mulf %[[SQUARE]], %[[SQUARE]]
// CHECK-NEXT:      tile.store %[[FOURTH]]
// UPSTREAM-LABEL: func.func @powers
// UPSTREAM:         tile.grid
// RESULT: arg1 = 0 1 16 81
func.func private @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = arith.mulf %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @launch(%in: memref<4xf32>, %out: memref<4xf32>) {
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 1> {
  ^bb0(%id: i32):
    %0 = tile.load %in[%id : i32] : memref<4xf32> -> tensor<4xf32>
    %1 = func.call @square(%0) : (tensor<4xf32>) -> tensor<4xf32>
    %2 = func.call @square(%1) : (tensor<4xf32>) -> tensor<4xf32>
    tile.store %2, %out[%id : i32] : tensor<4xf32>, memref<4xf32>
  }
  return
}

func.func @powers(%in: memref<4xf32>, %out: memref<4xf32>) {
  call @launch(%in, %out) : (memref<4xf32>, memref<4xf32>) -> ()
  return
}

// CHECK-LABEL: func.func private @left_alone
func.func private @left_alone() {
  return
}
