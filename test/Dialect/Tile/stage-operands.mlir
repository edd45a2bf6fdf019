// RUN: mla-opt %s --tile-stage-operands -o %t && FileCheck %s < %t
// RUN: mla-opt %t --tile-stage-operands | diff %t -
// RUN: mla-eval %s --compare-with=%t --entry=places --tolerance=0
// RUN: mla-eval %s --compare-with=%t --entry=overwritten --tolerance=0

// Rows of 128, 64 and 32 bytes each have their own swizzle.
// CHECK-DAG: #[[$WIDE:.+]] = #tile.swizzle<minor = 1, panel = 64, masks = [8, 16, 32]>
// CHECK-DAG: #[[$HALF:.+]] = #tile.swizzle<minor = 1, panel = 32, masks = [0, 8, 16]>
// CHECK-DAG: #[[$NARROW:.+]] = #tile.swizzle<minor = 1, panel = 16, masks = [0, 0, 8]>

!wide = tensor<64x128xbf16>
!half = tensor<64x32xbf16>
!narrow = tensor<64x16xbf16>
!sum = tensor<64x64xf32>
!rows = memref<256x128xbf16>

module attributes {tile.target = "sm_90a"} {
  // The lhs from outside is written before the loop, the copied rhs stays where it is, and the
  // computed tile is written once for both sides. The two dots end up side by side, with one wait.
  // CHECK-LABEL: func.func @places
  // CHECK:         %[[COPIED:.+]] = tile.alloc : !tile.shared<tensor<64x128xbf16>, swizzle = #[[$WIDE]]>
  // CHECK-NEXT:    %[[OUTER:.+]] = tile.alloc : !tile.shared<tensor<64x128xbf16>, swizzle = #[[$WIDE]]>
  // CHECK-NEXT:    tile.write %{{.+}}, %[[OUTER]]
  // CHECK-NEXT:    scf.for
  // CHECK-NOT:       tile.read
  // CHECK:           %[[SQUARES:.+]] = arith.mulf
  // CHECK-NEXT:      %[[INNER:.+]] = tile.alloc : !tile.shared<tensor<64x32xbf16>, swizzle = #[[$HALF]]>
  // CHECK-NEXT:      tile.write %[[SQUARES]], %[[INNER]]
  // CHECK-NEXT:      %[[FIRST:.+]] = tile.dot_async %[[OUTER]], transposed %[[COPIED]]
  // CHECK-NEXT:      %[[SECOND:.+]] = tile.dot_async %[[INNER]], transposed %[[INNER]], %[[FIRST]]
  // CHECK-NEXT:      tile.dot_wait %[[SECOND]]
  func.func @places(%in: !rows, %out: memref<64x64xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %c256 = arith.constant 256 : i32
    tile.grid %c1 <waves = 4> {
    ^bb0(%id: i32):
      %zero = arith.constant dense<0.0> : !sum
      %lhs = tile.load %in[%c0, %c0 : i32, i32] : !rows -> !wide
      %buffer = tile.alloc : !tile.shared<!wide>
      %sum = scf.for %row = %c0 to %c256 step %c64 iter_args(%acc = %zero) -> !sum : i32 {
        tile.copy_async %in[%row, %c0 : i32, i32] to %buffer : !rows -> !tile.shared<!wide>
        tile.commit
        tile.wait pending 0
        %rhs = tile.read %buffer : !tile.shared<!wide> -> !wide
        %0 = tile.dot %lhs, transposed %rhs, %acc atom "wgmma_64x64x16" : !wide, !wide -> !sum
        %x = tile.load %in[%row, %c0 : i32, i32] : !rows -> !half
        %squares = arith.mulf %x, %x : !half
        %1 = tile.dot %squares, transposed %squares, %0 atom "wgmma_64x64x16" : !half, !half -> !sum
        scf.yield %1 : !sum
      }
      tile.store %sum, %out[%c0, %c0 : i32, i32] : !sum, memref<64x64xf32>
    }
    return
  }

  // By the time of the dot, the buffer no longer holds what was read from it.
  // CHECK-LABEL: func.func @overwritten
  // CHECK:         %[[READ:.+]] = tile.read
  // CHECK-NEXT:    %[[KEPT:.+]] = tile.alloc : !tile.shared<tensor<64x16xbf16>, swizzle = #[[$NARROW]]>
  // CHECK-NEXT:    tile.write %[[READ]], %[[KEPT]]
  // CHECK:         tile.dot_async %[[KEPT]], transposed %[[KEPT]]
  func.func @overwritten(%in: !rows, %out: memref<64x64xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 4> {
    ^bb0(%id: i32):
      %zero = arith.constant dense<0.0> : !sum
      %first = tile.load %in[%c0, %c0 : i32, i32] : !rows -> !narrow
      %second = tile.load %in[%c1, %c0 : i32, i32] : !rows -> !narrow
      %buffer = tile.alloc : !tile.shared<!narrow>
      tile.write %first, %buffer : !narrow, !tile.shared<!narrow>
      %x = tile.read %buffer : !tile.shared<!narrow> -> !narrow
      tile.write %second, %buffer : !narrow, !tile.shared<!narrow>
      %0 = tile.dot %x, transposed %x, %zero atom "wgmma_64x64x16" : !narrow, !narrow -> !sum
      tile.store %0, %out[%c0, %c0 : i32, i32] : !sum, memref<64x64xf32>
    }
    return
  }

  // CHECK-LABEL: func.func @left_alone
  // CHECK-NOT:     tile.alloc
  // CHECK:         tile.dot %{{.+}} atom "mma_16x8x16"
  func.func @left_alone(%n: i32) {
    tile.grid %n <waves = 4, mma = 64> {
    ^bb0(%id: i32):
      %x = arith.constant dense<1.0> : !narrow
      %zero = arith.constant dense<0.0> : !sum
      %0 = tile.dot %x, transposed %x, %zero atom "mma_16x8x16" : !narrow, !narrow -> !sum
    }
    return
  }
}
