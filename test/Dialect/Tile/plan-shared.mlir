// RUN: mla-opt %s --tile-plan-shared -o %t && FileCheck %s < %t
// RUN: mla-opt %t --tile-synchronize --convert-tile-to-lane -o %t.lanes
// RUN: mla-eval %s --compare-with=%t.lanes --entry=between_threads --tolerance=0
// RUN: mla-eval %s --compare-with=%t.lanes --entry=mask --tolerance=0

// A lane holds four columns of some rows in the first, and whole rows in the other two.
#across = #tile.layout<register = [[0, 1], [0, 2], [4, 0], [8, 0], [16, 0], [32, 0]],
                       lane = [[0, 4], [0, 8], [0, 16], [0, 32], [1, 0], [2, 0]], wave = []>
#down = #tile.layout<register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32]],
                     lane = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [32, 0]], wave = []>
#renamed = #tile.layout<register = [[0, 32], [0, 16], [0, 8], [0, 4], [0, 2], [0, 1]],
                        lane = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [32, 0]], wave = []>
!across = tensor<64x64xf32, #across>
!down = tensor<64x64xf32, #down>
!array = memref<64x64xf32>

module attributes {tile.target = "gfx950"} {
  // Rows are as long as the banks, so without masks all lanes of the read would hit the same ones.
  // CHECK:       #[[$SWIZZLE:.+]] = #tile.swizzle<minor = 1, panel = 64, masks = [
  // CHECK-LABEL: func.func @between_threads
  // CHECK:         %[[X:.+]] = tile.load
  // CHECK-NEXT:    %[[BUFFER:.+]] = tile.alloc : !tile.shared<tensor<64x64xf32>, swizzle = #[[$SWIZZLE]]>
  // CHECK-NEXT:    tile.write %[[X]], %[[BUFFER]]
  // CHECK-NEXT:    %[[Y:.+]] = tile.read %[[BUFFER]]
  // CHECK-NEXT:    tile.store %[[Y]]
  func.func @between_threads(%in: !array, %out: !array) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.load %in[%id, %id : i32, i32] : !array -> !across
      %1 = tile.convert_layout %0 : !across -> !down
      tile.store %1, %out[%id, %id : i32, i32] : !down, !array
    }
    return
  }

  // CHECK-LABEL: func.func @mask
  // CHECK:         tile.alloc : !tile.shared<tensor<64x64xi8>,
  func.func @mask(%in: !array, %out: !array) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.load %in[%id, %id : i32, i32] : !array -> !across
      %1 = math.absf %0 : !across
      %2 = arith.cmpf oeq, %0, %1 : !across
      %3 = tile.convert_layout %2 : tensor<64x64xi1, #across> -> tensor<64x64xi1, #down>
      %4 = arith.uitofp %3 : tensor<64x64xi1, #down> to !down
      tile.store %4, %out[%id, %id : i32, i32] : !down, !array
    }
    return
  }

  // CHECK-LABEL: func.func @arrival
  // CHECK:         %[[WORD:.+]] = tile.alloc : !tile.shared<tensor<1xi32>,
  // CHECK-NEXT:    tile.arrive {{.*}} via(%[[WORD]]
  func.func @arrival(%counters: memref<1xi32>) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.arrive %counters[%id], %c1 : memref<1xi32>
    }
    return
  }

  // A conversion within each thread is free, and a swizzle that the program gives is kept.
  // CHECK-LABEL: func.func @left_alone
  // CHECK:         tile.alloc : !tile.shared<tensor<64x64xf32>, swizzle = #{{.+}}>
  // CHECK-NOT:     swizzle = #[[$SWIZZLE]]>
  // CHECK:         tile.convert_layout
  // CHECK-NOT:     tile.write
  func.func @left_alone(%out: !array) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !tile.shared<tensor<64x64xf32>, swizzle = <minor = 0, panel = 2>>
      %0 = tile.read %buffer : !tile.shared<tensor<64x64xf32>, swizzle = <minor = 0, panel = 2>> -> !down
      %1 = tile.convert_layout %0 : !down -> tensor<64x64xf32, #renamed>
      tile.store %1, %out[%id, %id : i32, i32] : tensor<64x64xf32, #renamed>, !array
    }
    return
  }
}
