// One state goes over a 16-bit cache and then over an fp8 one, whose step needs an integer maximum.

// RUN: mla-opt %s --mla-tile --convert-mla-to-tile -o %t
// RUN: mla-eval %s --compare-with=%t --size=2 --fill=offsets:iota --tolerance=1e-5

!out = memref<1x16x128xf32>
!lse = memref<1x16xf32>
!query = tensor<16x128xbf16>
!state = !mla.state<16, 128>

func.func @attend(%query_rows: memref<16x128xbf16> {host.name = "a"},
                  %wide: memref<64x128xbf16> {host.name = "b"},
                  %narrow: memref<64x128xf8E4M3FN> {host.name = "c"}, %unused: memref<f32> {host.name = "d"},
                  %offsets: memref<?xi32> {host.name = "offsets"},
                  %out: !out {host.name = "x"}, %lse: !lse {host.name = "y"}) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %c50 = arith.constant 50 : i32
  %scale = arith.constant 0.1 : f32
  %wide_cache = mla.cache bf16 %wide : memref<64x128xbf16>
  %narrow_cache = mla.cache fp8 %narrow scale(%unused : memref<f32>) : memref<64x128xf8E4M3FN>
  %first = mla.ragged %wide_cache[%offsets]
  %second = mla.ragged %narrow_cache[%offsets]
  tile.grid %c1 <tile = 32> {
  ^bb0(%id: i32):
    %query = tile.load %query_rows[%c0, %c0 : i32, i32] : memref<16x128xbf16> -> !query
    %empty = mla.init : !state
    %half = mla.attend %empty, (%query : !query), %first, %first at %c0 range(%c0, %c50)
        scale %scale accurate : !state
    %state = mla.attend %half, (%query : !query), %second, %second at %c0 range(%c0, %c50)
        scale %scale accurate : !state
    mla.finalize %state -> %out, %lse rows(%c0, %c16) : !state -> !out, !lse
  }
  return
}
