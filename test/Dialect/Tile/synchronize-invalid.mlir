// RUN: mla-opt %s --tile-synchronize --split-input-file --verify-diagnostics

module attributes {tile.target = "gfx950"} {
  func.func @too_large(%n: i32) {
    // expected-error @+1 {{needs 196608 bytes of shared memory (LDS), but gfx950 has 163840; no depth would fit, so its buffers must be smaller}}
    tile.grid %n <depth = 3> {
    ^bb0(%id: i32):
      // expected-note @+1 {{196608 bytes hold 3 of 'tensor<64x512xbf16>'}}
      %ring = tile.alloc : !tile.shared<tensor<64x512xbf16>, slots = 3>
    }
    return
  }
}

// -----

!buffer = !tile.shared<tensor<64xf32>>
module attributes {tile.target = "gfx950"} {
  func.func @buffer_from_outside(%n: i32) {
    %buffer = tile.alloc : !buffer
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
      // expected-error @+1 {{uses a buffer that is not directly a 'tile.alloc' of its grid}}
      %0 = tile.read %buffer : !buffer -> tensor<64xf32>
    }
    return
  }
}
