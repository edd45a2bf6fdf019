// RUN: mla-opt %s --verify-roundtrip | mla-opt | FileCheck %s
// RUN: mla-opt %s --mlir-print-op-generic | mla-opt | FileCheck %s
// RUN: mla-opt %s --emit-bytecode | mla-opt | FileCheck %s

// CHECK-DAG: #[[$LAYOUT:.+]] = #tile.layout<register = {{\[}}[0, 1]], lane = {{\[}}[0, 2], [1, 0]], wave = {{\[}}[0, 0]]>
// CHECK-DAG: #[[$SWIZZLE:.+]] = #tile.swizzle<minor = 1, panel = 32, masks = [8, 16]>
#layout = #tile.layout<register = [[0, 1]], lane = [[0, 2], [1, 0]], wave = [[0, 0]]>
#swizzle = #tile.swizzle<minor = 1, panel = 32, masks = [8, 16]>

// CHECK-LABEL: func.func @grid
func.func @grid(%n: i32, %counters: memref<?xi32>) {
  // CHECK:      tile.grid %arg0 <tile = 64, waves = 4, depth = 3> {
  // CHECK-NEXT: ^bb0(%[[ID:.+]]: i32):
  tile.grid %n <tile = 64, waves = 4, depth = 3> {
  ^bb0(%id: i32):
    // CHECK: tile.arrive %arg1[%[[ID]]], %arg0 : memref<?xi32>
    %0 = tile.arrive %counters[%id], %n : memref<?xi32>
    // CHECK: %[[WORD:.+]] = tile.alloc : !tile.shared<tensor<1xi32>>
    // CHECK: tile.arrive %arg1[%[[ID]]], %arg0 via(%[[WORD]] : !tile.shared<tensor<1xi32>>) : memref<?xi32>
    %word = tile.alloc : !tile.shared<tensor<1xi32>>
    %1 = tile.arrive %counters[%id], %n via(%word : !tile.shared<tensor<1xi32>>) : memref<?xi32>
  }
  return
}

// CHECK-LABEL: func.func @values
func.func @values(%x: tensor<2x4xf32>, %rows: tensor<2xf32>, %one: f32) {
  // CHECK: %[[IOTA:.+]] = tile.iota : tensor<8xi32>
  // CHECK: tile.scan %[[IOTA]] : tensor<8xi32>
  %0 = tile.iota : tensor<8xi32>
  %1 = tile.scan %0 : tensor<8xi32>
  // CHECK: tile.broadcast %arg2 : f32 -> tensor<2x4xf32>
  // CHECK: tile.broadcast %arg1 dims [0] : tensor<2xf32> -> tensor<2x4xf32>
  %2 = tile.broadcast %one : f32 -> tensor<2x4xf32>
  %3 = tile.broadcast %rows dims [0] : tensor<2xf32> -> tensor<2x4xf32>
  // CHECK: tile.reduce add %arg0 : tensor<2x4xf32> -> f32
  // CHECK: tile.reduce max %arg0 dims [0, 1] : tensor<2x4xf32> -> tensor<2x2xf32>
  %4 = tile.reduce add %x : tensor<2x4xf32> -> f32
  %5 = tile.reduce max %x dims [0, 1] : tensor<2x4xf32> -> tensor<2x2xf32>
  // CHECK: tile.rescale %arg0 by %arg1 dims [0] : tensor<2x4xf32>, tensor<2xf32>
  %6 = tile.rescale %x by %rows dims [0] : tensor<2x4xf32>, tensor<2xf32>
  // CHECK: tile.convert_layout %arg0 : tensor<2x4xf32> -> tensor<2x4xf32, #[[$LAYOUT]]>
  %7 = tile.convert_layout %x : tensor<2x4xf32> -> tensor<2x4xf32, #layout>
  return
}

// CHECK-LABEL: func.func @products
func.func @products(%x: tensor<4x64xf32>, %scales: tensor<4x2xf8E8M0FNU>, %one: f32,
                    %acc: tensor<4x4xf32>) {
  // CHECK: %[[Q:.+]] = tile.quantize %arg0 by %arg1 dims [0, 1] : tensor<4x64xf32>, tensor<4x2xf8E8M0FNU> -> tensor<4x64xf4E2M1FN>
  %q = tile.quantize %x by %scales dims [0, 1]
      : tensor<4x64xf32>, tensor<4x2xf8E8M0FNU> -> tensor<4x64xf4E2M1FN>
  // CHECK: tile.dequant %[[Q]] by %arg2 : tensor<4x64xf4E2M1FN>, f32 -> tensor<4x64xbf16>
  %0 = tile.dequant %q by %one : tensor<4x64xf4E2M1FN>, f32 -> tensor<4x64xbf16>
  // CHECK: tile.roundable %arg0 accurate : tensor<4x64xf32>
  // CHECK: tile.roundable %arg3 fast unit : tensor<4x4xf32>
  %1 = tile.roundable %x accurate : tensor<4x64xf32>
  %2 = tile.roundable %acc fast unit : tensor<4x4xf32>
  // CHECK: tile.dot %arg3, %arg0, %arg0 : tensor<4x4xf32>, tensor<4x64xf32> -> tensor<4x64xf32>
  %3 = tile.dot %acc, %x, %x : tensor<4x4xf32>, tensor<4x64xf32> -> tensor<4x64xf32>
  // CHECK: tile.dot %[[Q]] by %arg1, transposed %[[Q]] by %arg1, %arg3 atom "mfma_scale_32x32x64" :
  // CHECK-SAME: tensor<4x64xf4E2M1FN> by tensor<4x2xf8E8M0FNU>, tensor<4x64xf4E2M1FN> by tensor<4x2xf8E8M0FNU>
  %4 = tile.dot %q by %scales, transposed %q by %scales, %acc atom "mfma_scale_32x32x64"
      : tensor<4x64xf4E2M1FN> by tensor<4x2xf8E8M0FNU>,
        tensor<4x64xf4E2M1FN> by tensor<4x2xf8E8M0FNU> -> tensor<4x4xf32>
  return
}

// CHECK-LABEL: func.func @global_memory
func.func @global_memory(%bytes: memref<?x32xi8>, %i: i32, %rows: tensor<4xi32>, %mask: tensor<4xi1>) {
  // CHECK: %[[X:.+]] = tile.load %arg0[%arg1, %arg1 : i32, i32] rows %arg1 : memref<?x32xi8> -> tensor<4x64xf4E2M1FN>
  %0 = tile.load %bytes[%i, %i : i32, i32] rows %i : memref<?x32xi8> -> tensor<4x64xf4E2M1FN>
  // CHECK: tile.load %arg0[%arg2, %arg2 : tensor<4xi32>, tensor<4xi32>] : memref<?x32xi8> -> tensor<4xi8>
  %1 = tile.load %bytes[%rows, %rows : tensor<4xi32>, tensor<4xi32>] : memref<?x32xi8> -> tensor<4xi8>
  // CHECK: tile.store %[[X]], %arg0[%arg2, %arg1 : tensor<4xi32>, i32] if(%arg3 : tensor<4xi1>) : tensor<4x64xf4E2M1FN>, memref<?x32xi8>
  tile.store %0, %bytes[%rows, %i : tensor<4xi32>, i32] if(%mask : tensor<4xi1>)
      : tensor<4x64xf4E2M1FN>, memref<?x32xi8>
  return
}

// CHECK-LABEL: func.func @shared_memory
!ring = !tile.shared<tensor<4x64xbf16>, slots = 3, swizzle = #swizzle>
func.func @shared_memory(%rows: memref<?x64xbf16>, %i: i32) {
  // CHECK: %[[RING:.+]] = tile.alloc at 256 : !tile.shared<tensor<4x64xbf16>, slots = 3, swizzle = #[[$SWIZZLE]]>
  %ring = tile.alloc at 256 : !ring
  // CHECK: tile.copy_async %arg0[%arg1, %arg1 : i32, i32] rows %arg1 to %[[RING]][%arg1] : memref<?x64xbf16> -> !tile.shared
  tile.copy_async %rows[%i, %i : i32, i32] rows %i to %ring[%i] : memref<?x64xbf16> -> !ring
  // CHECK: tile.commit
  // CHECK: tile.wait pending 2
  // CHECK: tile.barrier
  tile.commit
  tile.wait pending 2
  tile.barrier
  // CHECK: %[[X:.+]] = tile.read %[[RING]][%arg1] : !tile.shared<{{.*}}> -> tensor<4x64xbf16>
  %0 = tile.read %ring[%i] : !ring -> tensor<4x64xbf16>
  // CHECK: tile.write %[[X]], %[[RING]] : tensor<4x64xbf16>, !tile.shared
  tile.write %0, %ring : tensor<4x64xbf16>, !ring
  return
}

// CHECK-LABEL: func.func @shared_operands
!square = !tile.shared<tensor<64x64xbf16>, slots = 2>
func.func @shared_operands(%a: !square, %b: !square, %i: i32, %acc: tensor<64x64xf32>) {
  // CHECK: tile.barrier fenced
  tile.barrier fenced
  // CHECK: %[[X:.+]] = tile.dot_shared %arg0, transposed %arg1[%arg2], %arg3 atom "any" : !tile.shared<{{.*}}>, !tile.shared<{{.*}}> -> tensor<64x64xf32>
  %0 = tile.dot_shared %a, transposed %b[%i], %acc atom "any" : !square, !square -> tensor<64x64xf32>
  // CHECK: tile.dot_shared %arg0[%arg2], %arg1, %[[X]] atom "any"
  %1 = tile.dot_shared %a[%i], %b, %0 atom "any" : !square, !square -> tensor<64x64xf32>
  return
}

// CHECK-LABEL: func.func @rows_along_an_outer_axis
!heads = memref<?x2x64xbf16>
func.func @rows_along_an_outer_axis(%m: !heads, %i: i32, %ring: !ring) {
  // CHECK: %[[X:.+]] = tile.load %arg0[%arg1, %arg1, %arg1 : i32, i32, i32] rows %arg1 along 0 :
  %0 = tile.load %m[%i, %i, %i : i32, i32, i32] rows %i along 0 : !heads -> tensor<4x64xbf16>
  // CHECK: tile.store %[[X]], %arg0[%arg1, %arg1, %arg1 : i32, i32, i32] along 1 :
  tile.store %0, %m[%i, %i, %i : i32, i32, i32] along 1 : tensor<4x64xbf16>, !heads
  // CHECK: tile.copy_async %arg0[%arg1, %arg1, %arg1 : i32, i32, i32] along 0 to %arg2[%arg1] :
  tile.copy_async %m[%i, %i, %i : i32, i32, i32] along 0 to %ring[%i] : !heads -> !ring
  return
}

// CHECK-LABEL: func.func @ranged
func.func @ranged(%x: tensor<4x64xf32>) {
  // CHECK: tile.roundable %arg0 accurate ranged : tensor<4x64xf32>
  // CHECK: tile.roundable %arg0 fast unit ranged : tensor<4x64xf32>
  %0 = tile.roundable %x accurate ranged : tensor<4x64xf32>
  %1 = tile.roundable %x fast unit ranged : tensor<4x64xf32>
  return
}
