// RUN: mla-opt %s --tile-stage-shared -o %t && FileCheck %s < %t
// RUN: mla-eval %s --compare-with=%t --entry=gram --tolerance=0
// RUN: mla-eval %s --compare-with=%t --entry=gram --tolerance=0 --copies=early

!stored = tensor<64x64xf8E4M3FN>
!wide = tensor<64x64xbf16>
!sum = tensor<64x64xf32>

module attributes {tile.target = "gfx950"} {
  // One copy serves both operands. Each reads and widens for itself.
  // CHECK-LABEL: func.func @gram
  // CHECK:         %[[BUFFER:.+]] = tile.alloc : !tile.shared<tensor<64x64xf8E4M3FN>>
  // CHECK-NEXT:    scf.for
  // CHECK-NEXT:      tile.copy_async %arg0[{{.*}}] rows %{{.+}} to %[[BUFFER]]
  // CHECK-NEXT:      tile.commit
  // CHECK-NEXT:      tile.wait pending 0
  // CHECK-NEXT:      tile.read %[[BUFFER]]
  // CHECK-NEXT:      %[[LHS:.+]] = arith.extf
  // CHECK-NEXT:      tile.read %[[BUFFER]]
  // CHECK-NEXT:      %[[RHS:.+]] = arith.extf
  // CHECK-NEXT:      tile.dot %[[LHS]], transposed %[[RHS]]
  func.func @gram(%in: memref<50x256xf8E4M3FN>, %out: memref<64x64xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c50 = arith.constant 50 : i32
    %c64 = arith.constant 64 : i32
    %c256 = arith.constant 256 : i32
    tile.grid %c1 <waves = 4> {
    ^bb0(%id: i32):
      %zero = arith.constant dense<0.0> : !sum
      %sum = scf.for %k = %c0 to %c256 step %c64 iter_args(%acc = %zero) -> !sum : i32 {
        %0 = tile.load %in[%c0, %k : i32, i32] rows %c50 : memref<50x256xf8E4M3FN> -> !stored
        %1 = arith.extf %0 : !stored to !wide
        %2 = tile.dot %1, transposed %1, %acc : !wide, !wide -> !sum
        scf.yield %2 : !sum
      }
      tile.store %sum, %out[%c0, %c0 : i32, i32] : !sum, memref<64x64xf32>
    }
    return
  }

  // CHECK-LABEL: func.func @left_alone
  // CHECK-NOT:     tile.alloc
  // CHECK:         return
  func.func @left_alone(%in: memref<?x64xbf16>, %odd: memref<?x66xbf16>, %n: i32, %zero: !sum) -> !sum {
    %c0 = arith.constant 0 : i32
    %before_loop = tile.load %in[%n, %c0 : i32, i32] : memref<?x64xbf16> -> !wide
    %sum = scf.for %i = %c0 to %n step %n iter_args(%acc = %zero) -> !sum : i32 {
      %unaligned = tile.load %odd[%i, %c0 : i32, i32] : memref<?x66xbf16> -> !wide
      %small = tile.load %in[%i, %c0 : i32, i32] : memref<?x64xbf16> -> tensor<64x16xbf16>
      %feeds_no_dot = tile.load %in[%i, %c0 : i32, i32] : memref<?x64xbf16> -> !wide
      %0 = tile.dot %before_loop, %unaligned, %acc : !wide, !wide -> !sum
      %1 = tile.dot %small, transposed %small, %0 : tensor<64x16xbf16>, tensor<64x16xbf16> -> !sum
      %2 = arith.extf %feeds_no_dot : !wide to !sum
      %3 = arith.addf %1, %2 : !sum
      scf.yield %3 : !sum
    }
    return %sum : !sum
  }
}
