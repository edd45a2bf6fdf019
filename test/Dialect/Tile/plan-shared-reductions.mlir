// RUN: mla-opt %s --mla-expand --tile-assign-layouts --tile-plan-shared --tile-synchronize -o %t
// RUN: FileCheck %s < %t
// RUN: mla-opt %t --convert-tile-to-lane -o %t.lanes
// RUN: mla-eval %s --compare-with=%t.lanes --tolerance=1e-5

!square = tensor<64x64xf32>
!narrow = tensor<64x64xbf16>

module attributes {tile.target = "gfx950"} {
  // The least product needs nothing of the largest, so it joins that exchange. The sum does.
  // CHECK:      tile.dot
  // CHECK:      tile.write
  // CHECK-NOT:  tile.barrier
  // CHECK:      tile.write
  // CHECK-NEXT: tile.barrier
  // CHECK:      tile.reduce add
  // CHECK:      tile.write
  // CHECK-NEXT: tile.barrier
  // CHECK-NOT:  tile.barrier
  func.func @spread(%in: memref<64x64xbf16>, %out: memref<64xf32>) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 4> {
    ^bb0(%id: i32):
      %zero = arith.constant dense<0.0> : !square
      %x = tile.load %in[%id, %id : i32, i32] : memref<64x64xbf16> -> !narrow
      %gram = tile.dot %x, transposed %x, %zero : !narrow, !narrow -> !square
      %largest = tile.reduce max %gram dims [0] : !square -> tensor<64xf32>
      %top = tile.broadcast %largest dims [0] : tensor<64xf32> -> !square
      %gaps = arith.subf %top, %gram : !square
      %least = tile.reduce min %gram dims [0] : !square -> tensor<64xf32>
      %sum = tile.reduce add %gaps dims [0] : !square -> tensor<64xf32>
      %both = arith.subf %sum, %least : tensor<64xf32>
      tile.store %both, %out[%id : i32] : tensor<64xf32>, memref<64xf32>
    }
    return
  }
}
