// RUN: mla-opt %s --convert-tile-to-lane --split-input-file --verify-diagnostics

module attributes {tile.target = "gfx950"} {
  func.func @no_layout(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.iota : tensor<64xi32>
      // expected-error @+1 {{which has no layout; run --tile-assign-layouts first}}
      %1 = arith.addi %0, %0 : tensor<64xi32>
    }
    return
  }
}

// -----

!buffer = !tile.shared<tensor<64xf32>>
module attributes {tile.target = "gfx950"} {
  func.func @not_packed(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !buffer
      // expected-error @+1 {{uses a buffer without a swizzle or a place}}
      %0 = tile.read %buffer : !buffer -> tensor<64xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @float_from_outside(%n: i32) {
    %x = arith.sitofp %n : i32 to f32
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{uses a value of 'f32' from outside its grid}}
      %0 = math.exp %x : f32
    }
    return
  }
}

// -----

#lanes = #tile.layout<register = [], lane = [[1], [2], [4], [8], [16], [32]], wave = []>
#reversed = #tile.layout<register = [], lane = [[32], [16], [8], [4], [2], [1]], wave = []>
module attributes {tile.target = "gfx950"} {
  func.func @conversion(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.iota : tensor<64xi32, #lanes>
      // expected-error @+1 {{moves data between threads; run --tile-plan-shared first}}
      %1 = tile.convert_layout %0 : tensor<64xi32, #lanes> -> tensor<64xi32, #reversed>
    }
    return
  }
}

// -----

#waves = #tile.layout<register = [], lane = [[1], [2], [4], [8], [16], [32]], wave = [[64]]>
module attributes {tile.target = "gfx950"} {
  func.func @sum_across_waves(%n: i32) {
    tile.grid %n <waves = 2> {
    ^bb0(%id: i32):
      %0 = tile.iota : tensor<128xi32, #waves>
      // expected-error @+1 {{combines elements of different waves}}
      %1 = tile.reduce add %0 : tensor<128xi32, #waves> -> i32
    }
    return
  }
}

// -----

#waves = #tile.layout<register = [], lane = [[1], [2], [4], [8], [16], [32]], wave = [[64]]>
module attributes {tile.target = "gfx950"} {
  func.func @scan_across_waves(%n: i32) {
    tile.grid %n <waves = 2> {
    ^bb0(%id: i32):
      %0 = tile.iota : tensor<128xi32, #waves>
      // expected-error @+1 {{needs a layout in which each wave holds the whole tile}}
      %1 = tile.scan %0 : tensor<128xi32, #waves>
    }
    return
  }
}

// -----

#lanes = #tile.layout<register = [], lane = [[1], [2], [4], [8], [16], [32]], wave = []>
module attributes {tile.target = "gfx950"} {
  func.func @not_quantized(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %0 = arith.constant dense<1.0> : tensor<64xf32, #lanes>
      // expected-error @+1 {{cannot be part of a kernel; run --tile-quantize first}}
      %1 = tile.roundable %0 fast : tensor<64xf32, #lanes>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @foreign_op(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{'memref.alloca' op cannot be part of a kernel}}
      %0 = memref.alloca() : memref<4xf32>
    }
    return
  }
}

// -----

#square = #tile.layout<register = [[0, 1], [0, 2]], lane = [[0, 4], [0, 8], [1, 0], [2, 0], [4, 0], [8, 0]], wave = []>
module attributes {tile.target = "gfx950"} {
  func.func @no_atom(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : tensor<16x16xbf16, #square>
      %c = arith.constant dense<0.0> : tensor<16x16xf32, #square>
      // expected-error @+1 {{names no instruction that gfx950 has for its types}}
      %0 = tile.dot %x, %x, %c
          : tensor<16x16xbf16, #square>, tensor<16x16xbf16, #square> -> tensor<16x16xf32, #square>
    }
    return
  }
}

// -----

#square = #tile.layout<register = [[0, 1], [0, 2]], lane = [[0, 4], [0, 8], [1, 0], [2, 0], [4, 0], [8, 0]], wave = []>
module attributes {tile.target = "gfx950"} {
  func.func @not_the_layout_of_the_atom(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : tensor<16x16xbf16, #square>
      %c = arith.constant dense<0.0> : tensor<16x16xf32, #square>
      // expected-error @+1 {{but instruction mfma_16x16x32 and the accumulator need}}
      %0 = tile.dot %x, %x, %c atom "mfma_16x16x32"
          : tensor<16x16xbf16, #square>, tensor<16x16xbf16, #square> -> tensor<16x16xf32, #square>
    }
    return
  }
}

// -----

#nibbles = #tile.layout<register = [], lane = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32]], wave = []>
module attributes {tile.target = "gfx950"} {
  func.func @half_a_byte_a_lane(%n: i32, %in: memref<?x32xi8>) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{in which no thread holds a whole byte}}
      %0 = tile.load %in[%id, %id : i32, i32] : memref<?x32xi8> -> tensor<1x64xf4E2M1FN, #nibbles>
    }
    return
  }
}

// -----

#nibbles = #tile.layout<register = [], lane = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32]], wave = []>
!buffer = !tile.shared<tensor<1x64xf4E2M1FN>, swizzle = <minor = 1, panel = 64>>
module attributes {tile.target = "gfx950"} {
  func.func @half_a_shared_byte_a_lane(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %buffer = tile.alloc at 0 : !buffer
      // expected-error @+1 {{has a layout in which no thread holds a whole byte}}
      %0 = tile.read %buffer : !buffer -> tensor<1x64xf4E2M1FN, #nibbles>
    }
    return
  }
}

// -----

!buffer = !tile.shared<tensor<4x8xf32>, swizzle = <minor = 1, panel = 8>>
module attributes {tile.target = "gfx950"} {
  func.func @short_copy(%n: i32, %in: memref<?x8xf32>) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %buffer = tile.alloc at 0 : !buffer
      // expected-error @+1 {{needs rows that are runs of 16 aligned bytes on both sides, and at least one run for each thread}}
      tile.copy_async %in[%id, %id : i32, i32] to %buffer : memref<?x8xf32> -> !buffer
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @scalar_of_four_bits(%n: i32, %in: memref<i4>) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{memref is 'memref<i4>', but needs whole bytes for each element}}
      %0 = memref.load %in[] : memref<i4>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @arrival(%n: i32, %counters: memref<?xi32>) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{has no buffer; run --tile-plan-shared first}}
      %0 = tile.arrive %counters[%id], %id : memref<?xi32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  // expected-error @+1 {{the name @kernels is reserved for the kernels}}
  func.func @kernels(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  module @inner {
    func.func @nested(%n: i32) {
      // expected-error @+1 {{is in a nested module, but its function must be at the top level}}
      tile.grid %n <waves = 1> {
      ^bb0(%id: i32):
      }
      return
    }
  }
}

// -----

#lanes = #tile.layout<register = [], lane = [[1], [2], [4], [8], [16], [32]], wave = []>
!buffer = !tile.shared<tensor<64x16xf32>, swizzle = <minor = 1, panel = 16>>
module attributes {tile.target = "gfx950"} {
  func.func @rows_in_other_lanes(%n: i32, %in: memref<?x16xf32>) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %rows = tile.iota : tensor<64xi32, #lanes>
      %buffer = tile.alloc at 0 : !buffer
      // expected-error @+1 {{has an index or mask in another layout than the copy's}}
      tile.copy_async %in[%rows, %id : tensor<64xi32, #lanes>, i32] to %buffer : memref<?x16xf32> -> !buffer
    }
    return
  }
}

// -----

#lanes = #tile.layout<register = [], lane = [[1], [0], [0], [0], [0], [0]], wave = []>
module attributes {tile.target = "gfx950"} {
  func.func @not_a_splat(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{gives a tile that is neither a splat nor of numbers}}
      %0 = arith.constant dense<[1, 2]> : tensor<2xi32, #lanes>
    }
    return
  }
}
