// An object holds every entry point of its module, and mla-run takes one of them.

// RUN: mla-opt %examples/rms-norm.mlir --mla-lower -o %t.mlir
// RUN: mla-translate %t.mlir --mla-to-manifest | FileCheck %s --check-prefix=MANIFEST
// MANIFEST:      mla-object 3
// MANIFEST-NEXT: target gfx950
// MANIFEST-NEXT: entry rms_norm
// MANIFEST:      scalar eps f32
// MANIFEST-NEXT: let %0 value eps
// MANIFEST:      launch rms_norm_0 {{.*}} i32:%0
// MANIFEST-NEXT: entry add_rms_norm
// MANIFEST:      launch add_rms_norm_1

// RUN: mla-translate %t.mlir --mla-to-hsaco -o %t.hsaco
// RUN: mla-run %t.hsaco --describe | FileCheck %s --check-prefix=DESCRIBE
// DESCRIBE: {{^}}rms_norm for gfx950
// DESCRIBE:   in eps: F32 by value
// DESCRIBE: {{^}}add_rms_norm for gfx950
// DESCRIBE:   inout residual: BF16 [?, 7168]

// RUN: not mla-run %t.hsaco --input=%t.in --output=%t.out 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: --entry: expected one of rms_norm, add_rms_norm; found none
// RUN: not mla-run %t.hsaco --describe --entry=norm 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: the object has no entry point 'norm', only rms_norm, add_rms_norm
