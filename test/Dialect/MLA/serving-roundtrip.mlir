// RUN: mla-opt %s --verify-roundtrip | mla-opt | FileCheck %s

// CHECK-LABEL: func.func @quantize
func.func @quantize(%x: memref<?x576xbf16>, %kv: memref<?x576xf8E4M3FN>, %scale: memref<f32>) {
  %cache = mla.cache fp8 %kv scale(%scale : memref<f32>) : memref<?x576xf8E4M3FN>
  // CHECK: mla.quantize %arg0 -> %0 dynamic : memref<?x576xbf16>
  // CHECK: mla.quantize %arg0 -> %0 : memref<?x576xbf16>
  mla.quantize %x -> %cache dynamic : memref<?x576xbf16>
  mla.quantize %x -> %cache : memref<?x576xbf16>
  return
}

// CHECK-LABEL: func.func @append
func.func @append(%latent: memref<?x256xf16>, %rope: memref<?x32xf16>, %slots: memref<?xi32>,
                  %kv: memref<?x7x288xf16>, %narrow: memref<?x256xf16>) {
  %cache = mla.cache fp16 %kv : memref<?x7x288xf16>
  // CHECK: mla.append %arg0, %arg1 -> %0[%arg2] padding 0 : memref<?x256xf16>, memref<?x32xf16>
  mla.append %latent, %rope -> %cache[%slots] padding 0 : memref<?x256xf16>, memref<?x32xf16>
  %without_rope = mla.cache fp16 %narrow : memref<?x256xf16>
  // CHECK: mla.append %arg0 -> %1[%arg2] : memref<?x256xf16>
  mla.append %latent -> %without_rope[%slots] : memref<?x256xf16>
  return
}

!part = memref<?x5x128xf32>
!out = memref<?x5x128xbf16>
!lse = memref<?x5xf32>

// CHECK-LABEL: func.func @merge
func.func @merge(%a: !part, %lse_a: !lse, %b: !out, %lse_b: !lse, %out: !out, %lse: !lse) {
  // CHECK: mla.merge_results (%arg0, %arg1), (%arg2, %arg3) -> %arg4, %arg5 : (memref<?x5x128xf32>,
  mla.merge_results (%a, %lse_a), (%b, %lse_b) -> %out, %lse : (!part, !lse), (!out, !lse) -> !out, !lse
  return
}
