// RUN: mla-opt %s --tile-synchronize --convert-tile-to-lane --split-input-file --verify-diagnostics

!buffer = !tile.shared<tensor<64xf32>>
module attributes {tile.target = "gfx950"} {
  func.func @ring_between_roles(%n: i32) {
    tile.grid %n <> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !buffer
      // expected-error @+1 {{passes between roles, but gfx950 has no barriers in memory}}
      %ring = tile.ring %buffer : !buffer
      tile.role waves 1 from 0 {
        %slot = tile.acquire %ring
        tile.publish %ring[%slot]
      }
      tile.role waves 1 from 1 {
        %slot = tile.await %ring
        tile.release %ring[%slot]
      }
    }
    return
  }
}

// -----

#lanes = #tile.layout<register = [], lane = [[1], [2], [4], [8], [16]], wave = []>
!buffer = !tile.shared<tensor<32xf32>>
module attributes {tile.target = "sm_90a"} {
  func.func @buffer_between_roles(%n: i32) {
    tile.grid %n <> {
    ^bb0(%id: i32):
      // expected-error @+1 {{is used by two roles, but is in no 'tile.ring'}}
      %buffer = tile.alloc : !buffer
      tile.role waves 1 from 0 {
        %0 = tile.read %buffer : !buffer -> tensor<32xf32, #lanes>
      }
      tile.role waves 1 from 1 {
        %0 = tile.read %buffer : !buffer -> tensor<32xf32, #lanes>
      }
    }
    return
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  func.func @registers_on_gfx950(%n: i32) {
    tile.grid %n <> {
    ^bb0(%id: i32):
      // expected-error @+1 {{states its registers, which gfx950 cannot share out}}
      tile.role waves 4 from 0 registers 200 {}
    }
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @odd_registers(%n: i32) {
    tile.grid %n <> {
    ^bb0(%id: i32):
      // expected-error @+1 {{has 4 waves of 100 registers, but needs a multiple of 4 waves, and a multiple of 8 from 24 to 256}}
      tile.role waves 4 from 0 registers 100 {}
    }
    return
  }
}

// -----

// Such a kernel would wait for ever.
module attributes {tile.target = "sm_90a"} {
  func.func @too_many_registers(%n: i32) {
    tile.grid %n <> {
    ^bb0(%id: i32):
      // expected-error @+1 {{and the other roles ask for 66560 registers, but the workgroup has 64512}}
      tile.role waves 8 from 0 registers 240 {}
      tile.role waves 4 from 8 registers 40 {}
    }
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @turns_of_one(%n: i32) {
    tile.grid %n <> {
    ^bb0(%id: i32):
      // expected-error @+1 {{takes turns, which needs two or more whole warpgroups of sm_90a}}
      tile.role waves 4 from 0 {
        tile.take_turn
        tile.pass_turn
      }
    }
    return
  }
}

// -----

!buffer = !tile.shared<tensor<64x64xbf16>, swizzle = <minor = 1, panel = 64, masks = [8]>>
module attributes {tile.target = "sm_90a"} {
  func.func @unswizzled(%rows: memref<?x64xbf16>) {
    %c0 = arith.constant 0 : i32
    tile.grid %c0 <> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !buffer
      %ring = tile.ring %buffer : !buffer
      // expected-error @+1 {{the copy engine}}
      tile.copy_tensor %rows[%id, %c0 : i32, i32] to %buffer : memref<?x64xbf16> -> !buffer
    }
    return
  }
}
