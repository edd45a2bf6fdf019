// RUN: mla-opt %s --tile-plan-shared -o %t && FileCheck %s < %t
// RUN: mla-opt %t --tile-synchronize --convert-tile-to-lane -o %t.lanes
// RUN: mla-eval %s --compare-with=%t.lanes --entry=one_bit --tolerance=0
// RUN: mla-eval %s --compare-with=%t.lanes --entry=halves --tolerance=0

#before = #tile.layout<register = [[0, 1], [64, 0]],
                       lane = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [32, 0]], wave = []>
#after = #tile.layout<register = [[0, 1], [16, 0]],
                      lane = [[1, 0], [2, 0], [4, 0], [8, 0], [64, 0], [32, 0]], wave = []>
#far = #tile.layout<register = [[0, 1], [4, 0]],
                    lane = [[1, 0], [2, 0], [64, 0], [8, 0], [16, 0], [32, 0]], wave = []>
!array = memref<128x2xbf16>

// Sixteen lanes take a column each, so together they read 8 bytes of every row.
#columns = #tile.layout<register = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 16]],
                        lane = [[0, 1], [0, 2], [0, 4], [0, 8], [16, 0], [32, 0]], wave = []>
!nibbles = !tile.shared<tensor<64x32xf4E2M1FN>>

// CHECK-DAG: #[[$BOTH_HALVES:.+]] = #tile.layout<register = {{.*}}[8, 0], [16, 0]], lane = {{.*}}[0, 8], [0, 16], [32, 0]],
// CHECK-DAG: #[[$COLUMNS:.+]] = #tile.layout<register = {{.*}}[8, 0], [0, 16]], lane = {{.*}}[0, 8], [16, 0], [32, 0]],
module attributes {tile.target = "gfx950"} {
  // CHECK-LABEL: func.func @one_bit
  // CHECK:         tile.load
  // CHECK-NEXT:    tile.convert_layout
  // CHECK-NEXT:    tile.store
  func.func @one_bit(%in: !array, %out: !array) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.load %in[%id, %id : i32, i32] : !array -> tensor<128x2xbf16, #before>
      %1 = tile.convert_layout %0 : tensor<128x2xbf16, #before> -> tensor<128x2xbf16, #after>
      tile.store %1, %out[%id, %id : i32, i32] : tensor<128x2xbf16, #after>, !array
    }
    return
  }

  // CHECK-LABEL: func.func @no_swap_at_4
  // CHECK:         tile.write
  // CHECK-NOT:     tile.convert_layout
  func.func @no_swap_at_4(%in: !array, %out: !array) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.load %in[%id, %id : i32, i32] : !array -> tensor<128x2xbf16, #before>
      %1 = tile.convert_layout %0 : tensor<128x2xbf16, #before> -> tensor<128x2xbf16, #far>
      tile.store %1, %out[%id, %id : i32, i32] : tensor<128x2xbf16, #far>, !array
    }
    return
  }

  // CHECK-LABEL: func.func @halves
  // CHECK:         %[[READ:.+]] = tile.read {{.*}} -> tensor<64x32xf4E2M1FN, #[[$BOTH_HALVES]]>
  // CHECK-NEXT:    tile.convert_layout %[[READ]] {{.*}} -> tensor<64x32xf4E2M1FN, #[[$COLUMNS]]>
  func.func @halves(%in: memref<64x16xi8>, %out: memref<64x32xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !nibbles
      tile.copy_async %in[%c0, %c0 : i32, i32] to %buffer : memref<64x16xi8> -> !nibbles
      tile.commit
      tile.wait pending 0
      %0 = tile.read %buffer : !nibbles -> tensor<64x32xf4E2M1FN, #columns>
      %1 = arith.extf %0 : tensor<64x32xf4E2M1FN, #columns> to tensor<64x32xf32, #columns>
      tile.store %1, %out[%c0, %c0 : i32, i32] : tensor<64x32xf32, #columns>, memref<64x32xf32>
    }
    return
  }
}
