// Rotary position embedding, written directly in the tile dialect; see docs/tile.md.
//
// x is [tokens, heads, 128]. Channels i and i + 64 of each head turn by the angle
// positions[token] * base^(-i / 64). A token whose `rotated` is false is copied as it is.
//
//   mla-opt rope.mlir --mla-lower | mla-translate --mla-to-hsaco -o rope.hsaco

!heads = memref<?x?x128xbf16, strided<[?, ?, 1]>>
!half = tensor<32x64xbf16>
!wide = tensor<32x64xf32>
!angles = tensor<64xf32>

func.func private @angles(%position: f32, %base: f32) -> !angles {
  %step = arith.constant dense<-0.015625> : !angles
  %pairs = tile.iota : tensor<64xi32>
  %numbers = arith.sitofp %pairs : tensor<64xi32> to !angles
  %exponents = arith.mulf %numbers, %step : !angles
  %bases = tile.broadcast %base : f32 -> !angles
  %frequencies = math.powf %bases, %exponents : !angles
  %positions = tile.broadcast %position : f32 -> !angles
  %angles = arith.mulf %positions, %frequencies : !angles
  return %angles : !angles
}

func.func private @rotate(%low: !half, %high: !half, %angles: !angles) -> (!half, !half) {
  %cosines = math.cos %angles : !angles
  %sines = math.sin %angles : !angles
  %cos = tile.broadcast %cosines dims [1] : !angles -> !wide
  %sin = tile.broadcast %sines dims [1] : !angles -> !wide
  %a = arith.extf %low : !half to !wide
  %b = arith.extf %high : !half to !wide
  %a_cos = arith.mulf %a, %cos : !wide
  %a_sin = arith.mulf %a, %sin : !wide
  %b_cos = arith.mulf %b, %cos : !wide
  %b_sin = arith.mulf %b, %sin : !wide
  %first = arith.subf %a_cos, %b_sin : !wide
  %second = arith.addf %b_cos, %a_sin : !wide
  %new_low = arith.truncf %first : !wide to !half
  %new_high = arith.truncf %second : !wide to !half
  return %new_low, %new_high : !half, !half
}

func.func @rope(%x: !heads {host.name = "x"}, %positions: memref<?xi64> {host.name = "positions"},
                %rotated: memref<?xi1> {host.name = "rotated"}, %base: f32 {host.name = "base"},
                %y: !heads {host.name = "y"}) {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %c64 = arith.constant 64 : i32
  %zero = arith.constant 0.0 : f32
  %tokens = host.dim %x[0] : !heads
  %heads = host.dim %x[1] : !heads
  host.require_size %positions[0] eq %tokens : memref<?xi64>
  host.require_size %rotated[0] eq %tokens : memref<?xi1>
  host.require_size %y[0] eq %tokens : !heads
  host.require_size %y[1] eq %heads : !heads

  tile.grid %tokens <waves = 4> {
  ^bb0(%token: i32):
    %at = arith.index_cast %token : i32 to index
    %position = memref.load %positions[%at] : memref<?xi64>
    %turns = memref.load %rotated[%at] : memref<?xi1>
    %real = arith.sitofp %position : i64 to f32
    %amount = arith.select %turns, %real, %zero : f32
    %angles = func.call @angles(%amount, %base) : (f32, f32) -> !angles

    scf.for %head = %c0 to %heads step %c32 : i32 {
      %left = arith.subi %heads, %head : i32
      %low = tile.load %x[%token, %head, %c0 : i32, i32, i32] rows %left : !heads -> !half
      %high = tile.load %x[%token, %head, %c64 : i32, i32, i32] rows %left : !heads -> !half
      %new:2 = func.call @rotate(%low, %high, %angles) : (!half, !half, !angles) -> (!half, !half)
      tile.store %new#0, %y[%token, %head, %c0 : i32, i32, i32] rows %left : !half, !heads
      tile.store %new#1, %y[%token, %head, %c64 : i32, i32, i32] rows %left : !half, !heads
    }
  }
  return
}
