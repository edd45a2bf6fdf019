// A block whose rows run along an outer axis is the same axis for a load, a copy and a store.

// RUN: mla-eval %s --fill=arg0:iota --print | FileCheck %s

// CHECK:      arg1[0, 0] = 12 13 14 15
// CHECK-NEXT: arg1[0, 1] = 4 5 6 7
// CHECK-NEXT: arg1[1, 0] = 0 0 0 0
// CHECK-NEXT: arg1[1, 1] = 12 13 14 15
!heads = memref<2x2x4xf32>
!buffer = !tile.shared<tensor<2x4xf32>>
func.func @along(%from: !heads, %to: !heads) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 1> {
  ^bb0(%id: i32):
    %last = tile.load %from[%c1, %c1, %c0 : i32, i32, i32] rows %c1 along 0 : !heads -> tensor<2x4xf32>
    tile.store %last, %to[%c0, %c0, %c0 : i32, i32, i32] along 0 : tensor<2x4xf32>, !heads
    %buffer = tile.alloc : !buffer
    tile.copy_async %from[%c0, %c1, %c0 : i32, i32, i32] along 0 to %buffer : !heads -> !buffer
    tile.commit
    tile.wait pending 0
    %both = tile.read %buffer : !buffer -> tensor<2x4xf32>
    tile.store %both, %to[%c0, %c1, %c0 : i32, i32, i32] along 0 : tensor<2x4xf32>, !heads
  }
  return
}
