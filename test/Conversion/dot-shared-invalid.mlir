// RUN: mla-opt %s --convert-tile-to-lane --split-input-file --verify-diagnostics

#acc = #tile.layout<register = [[0, 1], [8, 0], [0, 8]],
                    lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[16, 0], [32, 0]]>
!sum = tensor<64x16xf32, #acc>
!lhs = !tile.shared<tensor<64x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
!rhs = !tile.shared<tensor<16x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
module attributes {tile.target = "sm_90a"} {
  func.func @instruction_for_registers(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %a = tile.alloc at 0 : !lhs
      %b = tile.alloc at 2048 : !rhs
      %zero = arith.constant dense<0.0> : !sum
      // expected-error @+1 {{names no instruction of sm_90a that reads its types from shared memory}}
      %0 = tile.dot_shared %a, %b, %zero atom "mma_16x8x16" : !lhs, !rhs -> !sum
    }
    return
  }
}

// -----

#acc = #tile.layout<register = [[0, 1], [8, 0], [0, 8]],
                    lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[16, 0], [32, 0]]>
!sum = tensor<64x16xf32, #acc>
!lhs = !tile.shared<tensor<64x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
!rhs = !tile.shared<tensor<16x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
module attributes {tile.target = "sm_90a"} {
  func.func @too_wide(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %a = tile.alloc at 0 : !lhs
      %b = tile.alloc at 2048 : !rhs
      %zero = arith.constant dense<0.0> : !sum
      // expected-error @+1 {{needs m, n and k of at least 64, 32 and 16, but has 64, 16 and 16}}
      %0 = tile.dot_shared %a, %b, %zero atom "wgmma_64x32x16" : !lhs, !rhs -> !sum
    }
    return
  }
}

// -----

#acc = #tile.layout<register = [[0, 1], [8, 0], [0, 8]],
                    lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[16, 0], [32, 0]]>
!sum = tensor<64x16xf32, #acc>
!lhs = !tile.shared<tensor<64x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
!rhs = !tile.shared<tensor<16x16xbf16>, swizzle = <minor = 1, panel = 16>>
module attributes {tile.target = "sm_90a"} {
  func.func @other_swizzle(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %a = tile.alloc at 0 : !lhs
      %b = tile.alloc at 2048 : !rhs
      %zero = arith.constant dense<0.0> : !sum
      // expected-error @+1 {{but instruction wgmma_64x16x16 needs #tile.swizzle<minor = 1, panel = 16, masks = [0, 0, 8]>}}
      %0 = tile.dot_shared %a, %b, %zero atom "wgmma_64x16x16" : !lhs, !rhs -> !sum
    }
    return
  }
}

// -----

#acc = #tile.layout<register = [[0, 1], [8, 0], [0, 8]],
                    lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[16, 0], [32, 0]]>
!sum = tensor<64x16xf32, #acc>
!lhs = !tile.shared<tensor<64x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
!rhs = !tile.shared<tensor<16x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
module attributes {tile.target = "sm_90a"} {
  func.func @misplaced(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %a = tile.alloc at 0 : !lhs
      %b = tile.alloc at 2176 : !rhs
      %zero = arith.constant dense<0.0> : !sum
      // expected-error @+1 {{at a multiple of 256}}
      %0 = tile.dot_shared %a, %b, %zero atom "wgmma_64x16x16" : !lhs, !rhs -> !sum
    }
    return
  }
}

// -----

#acc = #tile.layout<register = [[0, 1], [8, 0], [0, 8]],
                    lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[32, 0], [16, 0]]>
!sum = tensor<64x16xf32, #acc>
!lhs = !tile.shared<tensor<64x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
!rhs = !tile.shared<tensor<16x16xbf16>, swizzle = <minor = 1, panel = 16, masks = [0, 0, 8]>>
module attributes {tile.target = "sm_90a"} {
  func.func @other_waves(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %a = tile.alloc at 0 : !lhs
      %b = tile.alloc at 2048 : !rhs
      %zero = arith.constant dense<0.0> : !sum
      // expected-error @+1 {{does not extend the layout of instruction wgmma_64x16x16}}
      %0 = tile.dot_shared %a, %b, %zero atom "wgmma_64x16x16" : !lhs, !rhs -> !sum
    }
    return
  }
}

// -----

#acc = #tile.layout<register = [[0, 1], [8, 0], [0, 8]],
                    lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[16, 0], [32, 0]]>
!sum = tensor<64x16xf32, #acc>
#rhs = #tile.layout<register = [[0, 1], [8, 0], [0, 8]],
                    lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[0, 0], [0, 0]]>
!lhs = tensor<64x16xbf16, #acc>
!rhs = tensor<16x16xbf16, #rhs>
module attributes {tile.target = "sm_90a"} {
  func.func @not_staged(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %a = arith.constant dense<1.0> : !lhs
      %zero = arith.constant dense<0.0> : !sum
      %b = arith.constant dense<1.0> : !rhs
      // expected-error @+1 {{reads shared memory; run --tile-stage-operands first}}
      %0 = tile.dot %a, %b, %zero atom "wgmma_64x16x16" : !lhs, !rhs -> !sum
    }
    return
  }
}
