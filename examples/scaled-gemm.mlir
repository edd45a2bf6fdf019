// c = a * transpose(b), written directly in the tile dialect. Nothing here is attention.
//
// a is [M, 1024] of MXFP8 and b is [N, 1024] of MXFP4, two values to a byte. Each has one
// power-of-two scale for every 32 values of a row. M is free, and N is a multiple of 64.
//
//   mla-opt scaled-gemm.mlir --mla-lower | mla-translate --mla-to-hsaco -o gemm.hsaco

!fp8 = memref<?x1024xf8E4M3FN>
!fp4 = memref<?x512xi8>
!e8m0 = memref<?x32xi8>
!result = memref<?x?xf32, strided<[?, 1]>>

!scales = tensor<64x8xf8E8M0FNU>
!values = tensor<64x256xf32>
!block = tensor<64x64xf32>

func.func @scaled_gemm(%a: !fp8 {host.name = "a"}, %a_scale: !e8m0 {host.name = "a_scale"},
                       %b: !fp4 {host.name = "b"}, %b_scale: !e8m0 {host.name = "b_scale"},
                       %c: !result {host.name = "c"}) {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c32 = arith.constant 32 : i32
  %c64 = arith.constant 64 : i32
  %c256 = arith.constant 256 : i32
  %k = arith.constant 1024 : i32

  // The runtime checks these preconditions before each launch, and takes the shape of c from them.
  %m = host.dim %a[0] : !fp8
  %b_rows = host.dim %b[0] : !fp4
  %column_blocks = arith.divui %b_rows, %c64 : i32
  %n = arith.muli %column_blocks, %c64 : i32
  host.require_size %a_scale[0] eq %m : !e8m0
  host.require_size %b[0] eq %n : !fp4
  host.require_size %b_scale[0] eq %n : !e8m0
  host.require_size %c[0] eq %m : !result
  host.require_size %c[1] eq %n : !result

  // One workgroup for each 64 x 64 block of c.
  %row_blocks = arith.ceildivui %m, %c64 : i32
  %blocks = arith.muli %row_blocks, %column_blocks : i32
  tile.grid %blocks <waves = 4, row_waves = 2, depth = 3> {
  ^bb0(%id: i32):
    %row_block = arith.divui %id, %column_blocks : i32
    %column_block = arith.remui %id, %column_blocks : i32
    %row = arith.muli %row_block, %c64 : i32
    %column = arith.muli %column_block, %c64 : i32
    %rows_left = arith.subi %m, %row : i32

    %zero = arith.constant dense<0.0> : !block
    %sum = scf.for %at = %c0 to %k step %c256 iter_args(%acc = %zero) -> !block : i32 {
      %at_byte = arith.divui %at, %c2 : i32
      %at_scale = arith.divui %at, %c32 : i32
      %a_stored = tile.load %a[%row, %at : i32, i32] rows %rows_left
          : !fp8 -> tensor<64x256xf8E4M3FN>
      %a_scales = tile.load %a_scale[%row, %at_scale : i32, i32] rows %rows_left
          : !e8m0 -> !scales
      %b_stored = tile.load %b[%column, %at_byte : i32, i32] : !fp4 -> tensor<64x256xf4E2M1FN>
      %b_scales = tile.load %b_scale[%column, %at_scale : i32, i32] : !e8m0 -> !scales

      // Written in f32. On gfx950, tile-quantize makes one scaled instruction of these three ops.
      %lhs = tile.dequant %a_stored by %a_scales dims [0, 1]
          : tensor<64x256xf8E4M3FN>, !scales -> !values
      %rhs = tile.dequant %b_stored by %b_scales dims [0, 1]
          : tensor<64x256xf4E2M1FN>, !scales -> !values
      %next = tile.dot %lhs, transposed %rhs, %acc : !values, !values -> !block
      scf.yield %next : !block
    }
    tile.store %sum, %c[%row, %column : i32, i32] rows %rows_left : !block, !result
  }
  return
}
