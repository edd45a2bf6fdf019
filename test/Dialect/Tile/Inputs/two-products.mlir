// For each of two items, the sum of (A B^T) C over blocks of B and C.

!operand = tensor<64x128xbf16>
!middle = tensor<64x64xf32>
!sum = tensor<64x128xf32>
!rows = memref<?x128xbf16>

module attributes {tile.target = "sm_90a"} {
  func.func @twice(%a: memref<128x128xbf16>, %b: !rows, %c: !rows, %out: memref<128x128xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %rows = host.dim %b[0] : !rows
    tile.grid %c1 <waves = 4, mma = 64, roles = 2, copy = 2> {
    ^bb0(%id: i32):
      %empty = arith.constant dense<0.0> : !middle
      %zero = arith.constant dense<0.0> : !sum
      scf.for %item = %c0 to %c128 step %c64 : i32 {
        %lhs = tile.load %a[%item, %c0 : i32, i32] : memref<128x128xbf16> -> !operand
        %sum = scf.for %row = %item to %rows step %c64 iter_args(%acc = %zero) -> !sum : i32 {
          %left = arith.subi %rows, %row : i32
          %first = tile.load %b[%row, %c0 : i32, i32] rows %left : !rows -> !operand
          %second = tile.load %c[%row, %c0 : i32, i32] rows %left : !rows -> !operand
          %0 = tile.dot %lhs, transposed %first, %empty : !operand, !operand -> !middle
          %1 = math.roundeven %0 : !middle
          %2 = arith.truncf %1 : !middle to tensor<64x64xbf16>
          %3 = tile.dot %2, %second, %acc : tensor<64x64xbf16>, !operand -> !sum
          scf.yield %3 : !sum
        }
        tile.store %sum, %out[%item, %c0 : i32, i32] : !sum, memref<128x128xf32>
      }
    }
    return
  }
}
