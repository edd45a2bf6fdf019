// RUN: mla-opt %s --mla-expand=target=gfx950 --tile-quantize -o %t.amd
// RUN: mla-opt %s --mla-expand=target=sm_90a --tile-quantize -o %t.nv
// RUN: FileCheck %s --check-prefixes=CHECK,AMD --implicit-check-not=tile.roundable < %t.amd
// RUN: FileCheck %s --check-prefixes=CHECK,NV --implicit-check-not=tile.roundable < %t.nv

// Narrow operands lose nothing. One fp8 term keeps 4 bits, two keep 8, and so does bf16.
// RUN: mla-eval %s --compare-with=%t.amd --entry=both_narrow --tolerance=1e-6
// RUN: mla-eval %s --compare-with=%t.nv --entry=both_narrow --tolerance=1e-6
// RUN: mla-eval %s --compare-with=%t.amd --entry=accurate --tolerance=0.004
// RUN: mla-eval %s --compare-with=%t.nv --entry=accurate --tolerance=0.004
// RUN: mla-eval %s --compare-with=%t.amd --entry=fast --tolerance=0.0625
// RUN: not mla-eval %s --compare-with=%t.amd --entry=fast --tolerance=0.004
// RUN: mla-eval %s --compare-with=%t.amd --entry=scales_along_n --tolerance=0.004
// RUN: mla-eval %s --compare-with=%t.nv --entry=scales_along_n --tolerance=0.004

!real = tensor<64x128xf32>
!fp8 = tensor<64x128xf8E4M3FN>
!fp4 = tensor<64x128xf4E2M1FN>
!scales = tensor<64x4xf8E8M0FNU>
!square = tensor<64x64xf32>

// CHECK-LABEL: func.func @both_narrow
// CHECK:         %[[A:.+]] = tile.load %arg0
// CHECK:         %[[B:.+]] = tile.load %arg1
// AMD-NOT:       tile.dequant
// AMD:           tile.dot %[[A]] by %{{.+}}, transposed %[[B]] by %{{.+}}, %
// NV:            tile.dot {{.*}} : tensor<64x128xbf16>, tensor<64x128xbf16> ->
// CHECK-NOT:     tile.dot
func.func @both_narrow(%a: memref<64x128xf8E4M3FN>, %b: memref<64x64xi8>,
                       %scales: memref<2x64x4xf8E8M0FNU>, %out: memref<64x64xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.load %a[%c0, %c0 : i32, i32] : memref<64x128xf8E4M3FN> -> !fp8
    %1 = tile.load %b[%c0, %c0 : i32, i32] : memref<64x64xi8> -> !fp4
    %2 = tile.load %scales[%c0, %c0, %c0 : i32, i32, i32] : memref<2x64x4xf8E8M0FNU> -> !scales
    %3 = tile.load %scales[%c1, %c0, %c0 : i32, i32, i32] : memref<2x64x4xf8E8M0FNU> -> !scales
    %lhs = tile.dequant %0 by %2 dims [0, 1] : !fp8, !scales -> !real
    %rhs = tile.dequant %1 by %3 dims [0, 1] : !fp4, !scales -> !real
    %zero = arith.constant dense<0.0> : !square
    %c = tile.dot %lhs, transposed %rhs, %zero : !real, !real -> !square
    tile.store %c, %out[%c0, %c0 : i32, i32] : !square, memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: func.func @accurate
// CHECK:         %[[B:.+]] = tile.load %arg1
// AMD:           %[[HIGH:.+]] = tile.quantize {{.*}} -> tensor<64x128xf8E4M3FN>
// AMD:           %[[REST:.+]] = arith.subf
// AMD:           %[[LOW:.+]] = tile.quantize %[[REST]] {{.*}} -> tensor<64x128xf8E4M3FN>
// AMD:           %[[FIRST:.+]] = tile.dot %[[HIGH]] by %{{.+}}, transposed %[[B]] by
// AMD:           tile.dot %[[LOW]] by %{{.+}}, transposed %[[B]] by %{{.+}}, %[[FIRST]]
// NV:            tile.dot {{.*}} : tensor<64x128xf16>, tensor<64x128xf16> ->
// CHECK-NOT:     tile.dot
func.func @accurate(%a: memref<64x128xf32>, %b: memref<64x128xf8E4M3FN>, %out: memref<64x64xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.load %a[%c0, %c0 : i32, i32] : memref<64x128xf32> -> !real
    %1 = tile.load %b[%c0, %c0 : i32, i32] : memref<64x128xf8E4M3FN> -> !fp8
    // Far beyond the range of fp8 and f16, so the pass must scale before it rounds.
    %large = arith.constant dense<1.0e12> : !real
    %2 = arith.mulf %0, %large : !real
    %lhs = tile.roundable %2 accurate : !real
    %rhs = arith.extf %1 : !fp8 to !real
    %zero = arith.constant dense<0.0> : !square
    %c = tile.dot %lhs, transposed %rhs, %zero : !real, !real -> !square
    tile.store %c, %out[%c0, %c0 : i32, i32] : !square, memref<64x64xf32>
  }
  return
}

// CHECK-LABEL: func.func @fast
// CHECK:         tile.dot
// CHECK-NOT:     tile.dot
func.func @fast(%a: memref<64x128xf32>, %b: memref<64x128xf8E4M3FN>, %out: memref<64x64xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.load %a[%c0, %c0 : i32, i32] : memref<64x128xf32> -> !real
    %1 = tile.load %b[%c0, %c0 : i32, i32] : memref<64x128xf8E4M3FN> -> !fp8
    %lhs = tile.roundable %0 fast : !real
    %rhs = arith.extf %1 : !fp8 to !real
    %zero = arith.constant dense<0.0> : !square
    %c = tile.dot %lhs, transposed %rhs, %zero : !real, !real -> !square
    tile.store %c, %out[%c0, %c0 : i32, i32] : !square, memref<64x64xf32>
  }
  return
}

// No instruction takes scales along n, so each of the four blocks gets its own copy of the lhs.
// CHECK-LABEL: func.func @scales_along_n
// CHECK:         tile.dot {{.*}} : tensor<4x64x64xbf16>, tensor<64x128xbf16> ->
func.func @scales_along_n(%a: memref<64x64xf32>, %b: memref<64x64xi8>,
                          %scales: memref<64x4xf8E8M0FNU>, %out: memref<64x128xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.load %a[%c0, %c0 : i32, i32] : memref<64x64xf32> -> !square
    %1 = tile.load %b[%c0, %c0 : i32, i32] : memref<64x64xi8> -> !fp4
    %2 = tile.load %scales[%c0, %c0 : i32, i32] : memref<64x4xf8E8M0FNU> -> !scales
    %3 = math.tanh %0 : !square
    %4 = math.absf %3 : !square
    %lhs = tile.roundable %4 accurate unit : !square
    %rhs = tile.dequant %1 by %2 dims [0, 1] : !fp4, !scales -> !real
    %zero = arith.constant dense<0.0> : !real
    %c = tile.dot %lhs, %rhs, %zero : !square, !real -> !real
    tile.store %c, %out[%c0, %c0 : i32, i32] : !real, memref<64x128xf32>
  }
  return
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NEXT:    %[[C:.+]] = tile.dot %arg0, %arg0, %arg1 :
// CHECK-NEXT:    return %[[C]]
func.func @left_alone(%x: tensor<64x64xbf16>, %acc: !square) -> !square {
  %c = tile.dot %x, %x, %acc : tensor<64x64xbf16>, tensor<64x64xbf16> -> !square
  return %c : !square
}
