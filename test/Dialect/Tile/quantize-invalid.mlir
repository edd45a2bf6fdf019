// RUN: mla-opt %s --tile-quantize --split-input-file --verify-diagnostics

!real = tensor<16x16xf32>
module attributes {tile.target = "gfx950"} {
  func.func @may_not_round(%x: !real) -> !real {
    // expected-error @+1 {{has an f32 operand that is neither widened from a narrow type nor marked by 'tile.roundable'}}
    %0 = tile.dot %x, %x, %x : !real, !real -> !real
    return %0 : !real
  }
}

// -----

!real = tensor<16x16xf32>
module attributes {tile.target = "gfx950"} {
  func.func @neither_type_holds_the_other(%a: tensor<16x16xbf16>, %b: tensor<16x16xf16>, %c: !real) -> !real {
    %lhs = arith.extf %a : tensor<16x16xbf16> to !real
    %rhs = arith.extf %b : tensor<16x16xf16> to !real
    // expected-error @+1 {{multiplies 'bf16' by 'f16', and neither is marked by 'tile.roundable'}}
    %0 = tile.dot %lhs, %rhs, %c : !real, !real -> !real
    return %0 : !real
  }
}

// -----

!real = tensor<16x16xf32>
module attributes {tile.target = "gfx950"} {
  func.func @groups(%a: tensor<2x16x16xf32>, %b: !real) -> !real {
    // expected-error @+1 {{has an f32 operand, so it cannot have scales, groups or parts}}
    %0 = tile.dot %a, %b, %b : tensor<2x16x16xf32>, !real -> !real
    return %0 : !real
  }
}

// -----

// expected-error @+1 {{no target: give the module a 'tile.target' attribute, or --mla-expand a target=, with one of gfx942, gfx950, sm_90a}}
module {}

// -----

// expected-error @+1 {{unknown target "gfx90a"; the targets are gfx942, gfx950, sm_90a}}
module attributes {tile.target = "gfx90a"} {}
