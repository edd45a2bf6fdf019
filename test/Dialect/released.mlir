// IR that the first release stored, in generic form and as bytecode, still opens and means the same.
// That release's mla-opt wrote the files in Inputs/released, so they must never be written again:
//
//   decode     examples/decode-fp8.mlir
//   expanded   the same after mla-expand
//   pipelined  examples/scaled-gemm.mlir after tile-pipeline
//   roundable  @scales_along_n of Tile/quantize.mlir

// Both forms give the same module, which has none of the clauses that were added since.
// DEFINE: %{name} =
// DEFINE: %{stored} = %S/Inputs/released/%{name}
// DEFINE: %{open} = mla-opt %{stored}.mlir -o %t && mla-opt %{stored}.mlirbc | diff - %t && \
// DEFINE:   FileCheck %s --check-prefix=%{name} < %t --implicit-check-not='{{ (heads|group|along|ranged|setup) }}'

// REDEFINE: %{name} = decode
// RUN: %{open}
// RUN: mla-eval %examples/decode-fp8.mlir --compare-with=%{stored}.mlirbc --tolerance=0
// RUN: mla-opt %{stored}.mlirbc --mla-lower=target=gfx950 -o /dev/null
// decode: mla.cache fp8 %arg2 scale(%arg3 : memref<f32>) : memref<?x576xf8E4M3FN>
// decode: mla.decode %arg0[%arg1], %1, %arg5 -> %arg6, %arg7 : memref

// REDEFINE: %{name} = expanded
// RUN: %{open}
// RUN: mla-eval %examples/decode-fp8.mlir --compare-with=%{stored}.mlirbc
// expanded: tile.grid %4 <rows = 16, tile = 128, waves = 4, row_waves = 1, k_waves = 1, depth = 2, mma = 16, occupancy = 1, launches = 2> {
// expanded: tile.load %arg0[%34, %31, %c0_i32 : tensor<16xi32>, tensor<16xi32>, i32] if(%36 : tensor<16xi1>) : memref
// expanded: mla.finalize %43 -> %arg6, %arg7 rows(%44, %15) scale %40 : !mla.state<16, 512>

// REDEFINE: %{name} = pipelined
// RUN: %{open}
// RUN: mla-eval %examples/scaled-gemm.mlir --compare-with=%{stored}.mlirbc --size=64 \
// RUN:   --fill=a_scale:e8m0,b_scale:e8m0 --tolerance=1e-6
// pipelined: tile.copy_async %arg0[%9, %c0_i32 : i32, i32] rows %11 to %12[%c0_i32] : memref
// pipelined: tile.store %16#0, %arg4[%9, %10 : i32, i32] rows %11 : tensor<64x64xf32, #layout>

// REDEFINE: %{name} = roundable
// RUN: %{open}
// roundable: tile.roundable %4 accurate unit : tensor<64x64xf32>
