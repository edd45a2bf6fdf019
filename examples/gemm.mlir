// c = a * transpose(b) in bf16, written directly in the tile dialect; see docs/tile.md.
//
// a is [M, K] and b is [N, K]. All three sizes are chosen at launch. `host.align` says that rows
// start on 16 bytes, so K is a multiple of 8, such as 200, and N of 4. The runtime refuses others.
//
//   mla-opt gemm.mlir --mla-lower | mla-translate --mla-to-hsaco -o gemm.hsaco

!operand = memref<?x?xbf16>
!result = memref<?x?xf32>
!slice = tensor<128x64xbf16>
!block = tensor<128x128xf32>

func.func @gemm(%a: !operand {host.name = "a", host.align = 16},
                %b: !operand {host.name = "b", host.align = 16},
                %c: !result {host.name = "c", host.align = 16}) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %c128 = arith.constant 128 : i32
  %m = host.dim %a[0] : !operand
  %k = host.dim %a[1] : !operand
  %b_rows = host.dim %b[0] : !operand
  %n = host.multiple_of %b_rows, 4
  host.require_size %b[1] eq %k : !operand
  host.require_size %c[0] eq %m : !result
  host.require_size %c[1] eq %n : !result

  // One workgroup for each 128 x 128 block of c.
  %row_blocks = arith.ceildivui %m, %c128 : i32
  %column_blocks = arith.ceildivui %n, %c128 : i32
  %blocks = arith.muli %row_blocks, %column_blocks : i32
  tile.grid %blocks <waves = 8, row_waves = 2> {
  ^bb0(%id: i32):
    %row_block = arith.divui %id, %column_blocks : i32
    %column_block = arith.remui %id, %column_blocks : i32
    %row = arith.muli %row_block, %c128 : i32
    %column = arith.muli %column_block, %c128 : i32
    %m_left = arith.subi %m, %row : i32
    %n_left = arith.subi %n, %column : i32

    %zero = arith.constant dense<0.0> : !block
    %sum = scf.for %at = %c0 to %k step %c64 iter_args(%acc = %zero) -> !block : i32 {
      %k_left = arith.subi %k, %at : i32
      %lhs = tile.load %a[%row, %at : i32, i32] rows %m_left columns %k_left : !operand -> !slice
      %rhs = tile.load %b[%column, %at : i32, i32] rows %n_left columns %k_left : !operand -> !slice
      %next = tile.dot %lhs, transposed %rhs, %acc : !slice, !slice -> !block
      scf.yield %next : !block
    }
    tile.store %sum, %c[%row, %column : i32, i32] rows %m_left columns %n_left : !block, !result
  }
  return
}
