// RUN: mla-opt %s --tile-plan-shared --split-input-file --verify-diagnostics

module attributes {tile.target = "gfx950"} {
  func.func @no_layout(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.iota : tensor<64xi32>
      // expected-error @+1 {{uses 'tensor<64xi32>', which has no layout; run --tile-assign-layouts first}}
      %1 = arith.addi %0, %0 : tensor<64xi32>
    }
    return
  }
}

// -----

#lanes = #tile.layout<register = [], lane = [[1], [2], [4], [8], [16], [32]], wave = []>
module attributes {tile.target = "gfx950"} {
  func.func @for_other_waves(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %0 = tile.iota : tensor<64xi32, #lanes>
      // expected-error @+1 {{but needs a layout for 4 waves of 64 lanes}}
      %1 = arith.addi %0, %0 : tensor<64xi32, #lanes>
    }
    return
  }
}

// -----

!buffer = !tile.shared<tensor<64xf32>>
module attributes {tile.target = "gfx950"} {
  func.func @unused_read(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !buffer
      // expected-error @+1 {{which has no layout}}
      %0 = tile.read %buffer : !buffer -> tensor<64xf32>
    }
    return
  }
}
