// Our passes come first, and LLVM's own flags only with --help-hidden.

// RUN: mla-opt --help | FileCheck %s --implicit-check-not=--amdgpu-dump-hsa-metadata
// CHECK:      OVERVIEW
// CHECK:        --mla-lower Lower mla or tile IR
// CHECK:      Its passes, in order:
// CHECK-NEXT:   --mla-expand
// CHECK:        --tile-quantize
// CHECK:        --convert-lane-to-amdgpu
// CHECK-NEXT:   --convert-lane-to-nvvm
// CHECK:        --lane-expand-math
// CHECK:      Available Dialects
// CHECK:        --canonicalize
// CHECK:        --mlir-print-ir-after-all

// RUN: mla-translate --help | FileCheck %s --check-prefix=TRANSLATE --implicit-check-not=--amdgpu-dump-hsa-metadata
// TRANSLATE: --mla-to-hsaco

// RUN: mla-translate --help-hidden | FileCheck %s --check-prefix=HIDDEN
// HIDDEN: --amdgpu-dump-hsa-metadata
