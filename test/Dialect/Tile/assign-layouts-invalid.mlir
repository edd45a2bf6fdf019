// RUN: mla-opt %s --tile-assign-layouts --split-input-file --verify-diagnostics

module attributes {tile.target = "gfx950"} {
  func.func @too_many_waves(%n: i32) {
    // expected-error @+1 {{the schedule asks for 32 waves, but gfx950 allows 16}}
    tile.grid %n <waves = 32> {
    ^bb0(%id: i32):
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @not_quantized(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : tensor<16x16xf32>
      %c = arith.constant dense<0.0> : tensor<16x16xf32>
      // expected-error @+1 {{multiplies 'f32' by 'f32', for which gfx950 has no instruction of mma = 16 rows; run --tile-quantize first}}
      %0 = tile.dot %x, %x, %c : tensor<16x16xf32>, tensor<16x16xf32> -> tensor<16x16xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @no_such_shape(%n: i32) {
    tile.grid %n <mma = 32> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : tensor<32x32xbf16>
      %c = arith.constant dense<0.0> : tensor<32x32xf32>
      // expected-error @+1 {{sm_90a has no instruction of mma = 32 rows}}
      %0 = tile.dot %x, %x, %c : tensor<32x32xbf16>, tensor<32x32xbf16> -> tensor<32x32xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @no_such_name(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : tensor<16x16xbf16>
      %c = arith.constant dense<0.0> : tensor<16x16xf32>
      // expected-error @+1 {{gfx950 has no instruction named wmma}}
      %0 = tile.dot %x, %x, %c atom "wmma" : tensor<16x16xbf16>, tensor<16x16xbf16> -> tensor<16x16xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @without_scales(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : tensor<16x16xf8E4M3FN>
      %c = arith.constant dense<0.0> : tensor<16x16xf32>
      // expected-error @+1 {{instruction mfma_scale_16x16x128 needs scales}}
      %0 = tile.dot %x, %x, %c : tensor<16x16xf8E4M3FN>, tensor<16x16xf8E4M3FN> -> tensor<16x16xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @too_small(%n: i32) {
    tile.grid %n <mma = 32> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : tensor<16x16xbf16>
      %c = arith.constant dense<0.0> : tensor<16x16xf32>
      // expected-error @+1 {{has 16 rows and runs of 16 columns, but instruction mfma_32x32x16 needs at least 32 and 32}}
      %0 = tile.dot %x, %x, %c : tensor<16x16xbf16>, tensor<16x16xbf16> -> tensor<16x16xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @tile_from_outside(%n: i32, %x: tensor<64xf32>) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{uses a tile from outside its grid}}
      %0 = math.exp %x : tensor<64xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @not_a_splat(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{pass a table as an argument}}
      %0 = arith.constant dense<[1, 2]> : tensor<2xi32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @not_a_power_of_two(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{has no rule for layouts}}
      %0 = arith.constant dense<1> : tensor<576xi32>
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @odd_width(%n: i32) {
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{gives elements of 24 bits, but a layout needs a power of two up to 64}}
      %0 = arith.constant dense<1> : tensor<64xi24>
    }
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @half_a_warpgroup(%n: i32) {
    tile.grid %n <waves = 2, mma = 64> {
    ^bb0(%id: i32):
      %a = arith.constant dense<1.0> : tensor<64x16xbf16>
      %b = arith.constant dense<1.0> : tensor<16x16xbf16>
      %c = arith.constant dense<0.0> : tensor<64x16xf32>
      // expected-error @+1 {{needs 4 waves, but the schedule gives it 2}}
      %0 = tile.dot %a, transposed %b, %c : tensor<64x16xbf16>, tensor<16x16xbf16> -> tensor<64x16xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @too_few_rows_for_a_warpgroup(%n: i32) {
    tile.grid %n <mma = 64> {
    ^bb0(%id: i32):
      %a = arith.constant dense<1.0> : tensor<32x16xbf16>
      %b = arith.constant dense<1.0> : tensor<16x16xbf16>
      %c = arith.constant dense<0.0> : tensor<32x16xf32>
      // expected-error @+1 {{needs m, n and k of at least 64, 8 and 16, but has 32, 16 and 16}}
      %0 = tile.dot %a, %b, %c : tensor<32x16xbf16>, tensor<16x16xbf16> -> tensor<32x16xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @shared_groups(%n: i32) {
    tile.grid %n <mma = 64> {
    ^bb0(%id: i32):
      %a = arith.constant dense<1.0> : tensor<2x64x16xbf16>
      %b = arith.constant dense<1.0> : tensor<16x16xbf16>
      %c = arith.constant dense<0.0> : tensor<64x16xf32>
      // expected-error @+1 {{needs an lhs without groups}}
      %0 = tile.dot %a, %b, %c : tensor<2x64x16xbf16>, tensor<16x16xbf16> -> tensor<64x16xf32>
    }
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @short_shared_rows(%n: i32) {
    tile.grid %n <mma = 64> {
    ^bb0(%id: i32):
      %a = arith.constant dense<1.0> : tensor<64x16xbf16>
      %b = arith.constant dense<1.0> : tensor<16x8xbf16>
      %c = arith.constant dense<0.0> : tensor<64x8xf32>
      // expected-error @+1 {{needs rows of at least 32 bytes, but those of the rhs have 16}}
      %0 = tile.dot %a, %b, %c : tensor<64x16xbf16>, tensor<16x8xbf16> -> tensor<64x8xf32>
    }
    return
  }
}
