// RUN: mla-opt %s --mla-lower=stop-after=convert-tile-to-lane --mlir-pass-statistics -o /dev/null 2>&1 | FileCheck %s
// CHECK:      Pass statistics report
// CHECK:      mla-expand
// CHECK-NEXT: cse
// CHECK-NEXT:   (S) 2 arith.* - Ops removed
// CHECK:      convert-tile-to-lane
// CHECK:        (S) 2 host.launch - Ops added
// CHECK:        (S) 2 tile.grid - Ops removed
// CHECK:        (S) 2 tile.store - Ops removed

// Runs on several functions add up, and so do the runs of one pass in a list.
// RUN: mla-opt %s --pass-pipeline='builtin.module(func.func(cse),canonicalize,cse)' --mlir-pass-statistics \
// RUN:   --mlir-pass-statistics-display=list -o /dev/null 2>&1 | FileCheck %s --check-prefix=LIST
// LIST:      {{^}}canonicalize
// LIST-NEXT: {{^}}cse
// LIST-NEXT:   (S) 2 arith.* - Ops removed
// LIST-NOT:  cse

// RUN: mla-opt %s --cse -o /dev/null 2>&1 | count 0

func.func @first(%out: memref<64xi32>) {
  %one = arith.constant 1 : i32
  %again = arith.constant 1 : i32
  tile.grid %one <waves = 1> {
  ^bb0(%id: i32):
    %0 = tile.broadcast %again : i32 -> tensor<64xi32>
    tile.store %0, %out[%id : i32] : tensor<64xi32>, memref<64xi32>
  }
  return
}

func.func @second(%out: memref<64xi32>) {
  %one = arith.constant 1 : i32
  %again = arith.constant 1 : i32
  tile.grid %one <waves = 1> {
  ^bb0(%id: i32):
    %0 = tile.broadcast %again : i32 -> tensor<64xi32>
    tile.store %0, %out[%id : i32] : tensor<64xi32>, memref<64xi32>
  }
  return
}
