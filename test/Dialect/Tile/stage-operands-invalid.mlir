// RUN: mla-opt %s --tile-stage-operands --split-input-file --verify-diagnostics

!operand = tensor<64x64xbf16>
!scale = tensor<64x2xf8E8M0FNU>
!sum = tensor<64x64xf32>
module attributes {tile.target = "sm_90a"} {
  func.func @scaled(%n: i32) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : !operand
      %s = arith.constant dense<1.0> : !scale
      %c = arith.constant dense<0.0> : !sum
      // expected-error @+1 {{instruction wgmma_64x64x16 takes no scales}}
      %0 = tile.dot %x by %s, transposed %x by %s, %c atom "wgmma_64x64x16"
          : !operand by !scale, !operand by !scale -> !sum
    }
    return
  }
}

// -----

!operand = tensor<64x64xbf16>
!sum = tensor<64x64xf32>
module attributes {tile.target = "sm_90a"} {
  func.func @too_few_waves(%n: i32) {
    tile.grid %n <waves = 2> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : !operand
      %c = arith.constant dense<0.0> : !sum
      // expected-error @+1 {{needs 4 waves, but the schedule gives it 2}}
      %0 = tile.dot %x, %x, %c atom "wgmma_64x64x16" : !operand, !operand -> !sum
    }
    return
  }
}

// -----

!operand = tensor<64x64xbf16>
!sum = tensor<64x64xf32>
module attributes {tile.target = "sm_90a"} {
  func.func @outside(%n: i32, %x: !operand, %c: !sum) {
    tile.grid %n <waves = 4> {
    ^bb0(%id: i32):
      // expected-error @+1 {{uses a tile from outside its grid}}
      %0 = tile.dot %x, %x, %c atom "wgmma_64x64x16" : !operand, !operand -> !sum
    }
    return
  }
}
