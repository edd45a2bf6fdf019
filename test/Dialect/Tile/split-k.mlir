// RUN: mla-opt %s --tile-split-k -o %t && FileCheck %s < %t
// RUN: mla-eval %s --compare-with=%t --entry=chain --tolerance=1e-5

!long = tensor<16x128xbf16>
!short = tensor<16x16xbf16>
!sum = tensor<16x16xf32>

// The last dot is too short to share among four waves, so the parts are summed before it.
// CHECK-LABEL: func.func @chain
// CHECK:         %[[FIRST:.+]] = tile.dot {{.*}} -> tensor<4x16x16xf32>
// CHECK-NEXT:    %[[SECOND:.+]] = tile.dot {{.*}}, %[[FIRST]] : {{.*}} -> tensor<4x16x16xf32>
// CHECK-NEXT:    %[[SUM:.+]] = tile.reduce add %[[SECOND]] dims [1, 2]
// CHECK-NEXT:    tile.dot {{.*}}, %[[SUM]] : {{.*}} -> tensor<16x16xf32>
func.func @chain(%in: memref<32x128xbf16>, %out: memref<16x16xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  tile.grid %c1 <waves = 8, k_waves = 4> {
  ^bb0(%id: i32):
    %a = tile.load %in[%c0, %c0 : i32, i32] : memref<32x128xbf16> -> !long
    %b = tile.load %in[%c16, %c0 : i32, i32] : memref<32x128xbf16> -> !long
    %c = tile.load %in[%c0, %c16 : i32, i32] : memref<32x128xbf16> -> !short
    %zero = arith.constant dense<0.0> : !sum
    %0 = tile.dot %a, transposed %b, %zero : !long, !long -> !sum
    %1 = tile.dot %b, transposed %b, %0 : !long, !long -> !sum
    %2 = tile.dot %c, transposed %c, %1 : !short, !short -> !sum
    tile.store %2, %out[%c0, %c0 : i32, i32] : !sum, memref<16x16xf32>
  }
  return
}

// A schedule without k_waves, an accumulator that is not zero, and a dot that is not transposed.
// CHECK-LABEL: func.func @left_alone
// CHECK-NOT:     tile.reduce
// CHECK:         return
func.func @left_alone(%n: i32, %a: !long, %b: tensor<128x16xbf16>, %acc: !sum, %out: memref<16x16xf32>) {
  %zero = arith.constant dense<0.0> : !sum
  tile.grid %n <waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.dot %a, transposed %a, %zero : !long, !long -> !sum
    tile.store %0, %out[%id, %id : i32, i32] : !sum, memref<16x16xf32>
  }
  tile.grid %n <waves = 4, k_waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.dot %a, transposed %a, %acc : !long, !long -> !sum
    %1 = tile.dot %a, %b, %zero : !long, tensor<128x16xbf16> -> !sum
    %2 = arith.addf %0, %1 : !sum
    tile.store %2, %out[%id, %id : i32, i32] : !sum, memref<16x16xf32>
  }
  return
}
