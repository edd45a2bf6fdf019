// RMSNorm over 7,168 channels, written directly in the tile dialect; see docs/tile.md.
//
//   rms_norm       y = x / sqrt(mean(x^2) + eps) * weight
//   add_rms_norm   residual += x, and then the same of the new residual
//
//   mla-opt rms-norm.mlir --mla-lower | mla-translate --mla-to-hsaco -o norm.hsaco
//   mla-run norm.hsaco --entry=rms_norm --input=in.safetensors --output=out.safetensors

!tokens = memref<?x7168xbf16>
!weights = memref<7168xbf16>

// The sizes of a tile are powers of two, so `columns` cuts a row short. The rest reads as zero.
!row = tensor<1x8192xbf16>
!wide = tensor<1x8192xf32>

func.func private @load_row(%from: !tokens, %token: i32) -> !wide {
  %c0 = arith.constant 0 : i32
  %channels = arith.constant 7168 : i32
  %row = tile.load %from[%token, %c0 : i32, i32] columns %channels : !tokens -> !row
  %wide = arith.extf %row : !row to !wide
  return %wide : !wide
}

func.func private @store_row(%wide: !wide, %to: !tokens, %token: i32) {
  %c0 = arith.constant 0 : i32
  %channels = arith.constant 7168 : i32
  %row = arith.truncf %wide : !wide to !row
  tile.store %row, %to[%token, %c0 : i32, i32] columns %channels : !row, !tokens
  return
}

func.func private @normalize(%x: !wide, %weight: !weights, %eps: f32) -> !wide {
  %c0 = arith.constant 0 : i32
  %channels = arith.constant 7168 : i32
  %count = arith.constant 7168.0 : f32
  %stored = tile.load %weight[%c0 : i32] columns %channels : !weights -> tensor<8192xbf16>
  %gains = tile.broadcast %stored dims [1] : tensor<8192xbf16> -> !row
  %gain = arith.extf %gains : !row to !wide

  %squares = arith.mulf %x, %x : !wide
  %sum = tile.reduce add %squares : !wide -> f32
  %mean = arith.divf %sum, %count : f32
  %padded = arith.addf %mean, %eps : f32
  %factor = math.rsqrt %padded : f32
  %factors = tile.broadcast %factor : f32 -> !wide
  %unit = arith.mulf %x, %factors : !wide
  %y = arith.mulf %unit, %gain : !wide
  return %y : !wide
}

func.func @rms_norm(%x: !tokens {host.name = "x"},
                    %weight: !weights {host.name = "weight", host.align = 16},
                    %eps: f32 {host.name = "eps"}, %y: !tokens {host.name = "y"}) {
  %tokens = host.dim %x[0] : !tokens
  host.require_size %y[0] eq %tokens : !tokens
  tile.grid %tokens <waves = 4> {
  ^bb0(%token: i32):
    %row = func.call @load_row(%x, %token) : (!tokens, i32) -> !wide
    %result = func.call @normalize(%row, %weight, %eps) : (!wide, !weights, f32) -> !wide
    func.call @store_row(%result, %y, %token) : (!wide, !tokens, i32) -> ()
  }
  return
}

func.func @add_rms_norm(%x: !tokens {host.name = "x"}, %residual: !tokens {host.name = "residual"},
                        %weight: !weights {host.name = "weight", host.align = 16},
                        %eps: f32 {host.name = "eps"}, %y: !tokens {host.name = "y"}) {
  %tokens = host.dim %x[0] : !tokens
  host.require_size %residual[0] eq %tokens : !tokens
  host.require_size %y[0] eq %tokens : !tokens
  tile.grid %tokens <waves = 4> {
  ^bb0(%token: i32):
    %row = func.call @load_row(%x, %token) : (!tokens, i32) -> !wide
    %before = func.call @load_row(%residual, %token) : (!tokens, i32) -> !wide
    %sum = arith.addf %row, %before : !wide
    %result = func.call @normalize(%sum, %weight, %eps) : (!wide, !weights, f32) -> !wide
    func.call @store_row(%sum, %residual, %token) : (!wide, !tokens, i32) -> ()
    func.call @store_row(%result, %y, %token) : (!wide, !tokens, i32) -> ()
  }
  return
}
