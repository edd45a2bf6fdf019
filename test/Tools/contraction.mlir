// A product fuses with a sum only if nothing else uses it. Otherwise its users would see different
// values, and the difference of a score and the largest score could be far from 0.

// RUN: mla-opt %s --mla-lower=target=sm_90a | mla-translate --mla-to-asm | FileCheck %s --check-prefix=PTX
// RUN: mla-opt %s --mla-lower=target=gfx950 | mla-translate --mla-to-asm | FileCheck %s --check-prefix=ASM

// ptxas fuses only instructions that name no rounding.
// PTX-LABEL: .entry products_0(
// PTX-NOT:     mul
// PTX:         fma.rn.f32
// PTX-LABEL: .entry products_1(
// PTX:         mul.rn.f32
// PTX-NOT:     fma
// PTX:         sub.rn.f32

// ASM-LABEL: products_0:
// ASM:         v_fma
// ASM-LABEL: products_1:
// ASM:         v_mul_f32
// ASM-NOT:     v_fma
// ASM:         v_sub_f32

func.func @products(%a: memref<f32>, %b: memref<f32>, %c: memref<f32>, %out: memref<f32>) {
  %one = arith.constant 1 : i32
  tile.grid %one <waves = 1> {
  ^bb0(%id: i32):
    %x = memref.load %a[] : memref<f32>
    %y = memref.load %b[] : memref<f32>
    %z = memref.load %c[] : memref<f32>
    %product = arith.mulf %x, %y : f32
    %sum = arith.addf %product, %z : f32
    memref.store %sum, %out[] : memref<f32>
  }
  tile.grid %one <waves = 1> {
  ^bb0(%id: i32):
    %x = memref.load %a[] : memref<f32>
    %y = memref.load %b[] : memref<f32>
    %z = memref.load %c[] : memref<f32>
    %product = arith.mulf %x, %y : f32
    %largest = arith.maxnumf %product, %z : f32
    %difference = arith.subf %product, %largest : f32
    memref.store %difference, %out[] : memref<f32>
  }
  return
}
