// RUN: mla-eval %s --print --entry=projections | FileCheck %s --check-prefix=PROJECTIONS
// RUN: mla-eval %s --print --entry=dots | FileCheck %s --check-prefix=DOTS
// RUN: mla-eval %s --print --entry=scaled | FileCheck %s --check-prefix=SCALED
// RUN: mla-eval %s --print --entry=loads --fill=arg0:iota | FileCheck %s --check-prefix=LOADS
// RUN: mla-eval %s --print --entry=copies --fill=arg0:iota | FileCheck %s --check-prefix=LATE
// RUN: mla-eval %s --print --entry=copies --fill=arg0:iota --copies=early | FileCheck %s --check-prefix=EARLY
// RUN: mla-eval %s --print --entry=arrivals | FileCheck %s --check-prefix=FORWARD
// RUN: mla-eval %s --print --entry=arrivals --reverse | FileCheck %s --check-prefix=REVERSE

// PROJECTIONS:      arg0[0] = 3 11
// PROJECTIONS-NEXT: arg0[1] = 7 15
// PROJECTIONS-NEXT: arg1[0] = 1 2 3 4
// PROJECTIONS-NEXT: arg1[1] = 4 6 8 8
// PROJECTIONS-NEXT: arg2 = 0 1 3 6
func.func @projections(%sums: memref<2x2xf32>, %rounded: memref<2x4xf32>, %runs: memref<4xi32>) {
  %c0 = arith.constant 0 : i32
  %x = arith.constant dense<[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]> : tensor<2x4xf32>
  %pairs = tile.reduce add %x dims [1, 0] : tensor<2x4xf32> -> tensor<2x2xf32>
  tile.store %pairs, %sums[%c0, %c0 : i32, i32] : tensor<2x2xf32>, memref<2x2xf32>

  %scale = arith.constant dense<[1.0, 2.0]> : tensor<2xf8E8M0FNU>
  %narrow = tile.quantize %x by %scale dims [0]
      : tensor<2x4xf32>, tensor<2xf8E8M0FNU> -> tensor<2x4xf4E2M1FN>
  %wide = tile.dequant %narrow by %scale dims [0]
      : tensor<2x4xf4E2M1FN>, tensor<2xf8E8M0FNU> -> tensor<2x4xf32>
  tile.store %wide, %rounded[%c0, %c0 : i32, i32] : tensor<2x4xf32>, memref<2x4xf32>

  %iota = tile.iota : tensor<4xi32>
  %scan = tile.scan %iota : tensor<4xi32>
  tile.store %scan, %runs[%c0 : i32] : tensor<4xi32>, memref<4xi32>
  return
}

// Column 0 uses the first lhs and column 1 the second; then k is cut into two parts.
// DOTS:      arg0[0] = 131 2000
// DOTS-NEXT: arg1[0] = 3 7
// DOTS-NEXT: arg1[1] = 40 60
func.func @dots(%grouped: memref<1x2xf32>, %parted: memref<2x2xf32>) {
  %c0 = arith.constant 0 : i32
  %rhs = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %two = arith.constant dense<[[[1.0, 10.0]], [[150.0, 400.0]]]> : tensor<2x1x2xf32>
  %acc = arith.constant dense<100.0> : tensor<1x2xf32>
  %0 = tile.dot %two, %rhs, %acc : tensor<2x1x2xf32>, tensor<2x2xf32> -> tensor<1x2xf32>
  tile.store %0, %grouped[%c0, %c0 : i32, i32] : tensor<1x2xf32>, memref<1x2xf32>

  %one = arith.constant dense<[[2.0, 10.0]]> : tensor<1x2xf32>
  %parts = arith.constant dense<[[[1.0, 1.0]], [[20.0, 20.0]]]> : tensor<2x1x2xf32>
  %1 = tile.dot %one, transposed %rhs, %parts : tensor<1x2xf32>, tensor<2x2xf32> -> tensor<2x1x2xf32>
  %flat = tile.reduce add %1 dims [0, 2] : tensor<2x1x2xf32> -> tensor<2x2xf32>
  tile.store %flat, %parted[%c0, %c0 : i32, i32] : tensor<2x2xf32>, memref<2x2xf32>
  return
}

// 32 * 1.5 * (1 * 1 + 2 * 4), and 32 * 1.5 * (1 * 0.5 + 2 * 8).
// SCALED: arg0[0] = 432 792
func.func @scaled(%out: memref<1x2xf32>) {
  %c0 = arith.constant 0 : i32
  %lhs = arith.constant dense<1.0> : tensor<1x64xf8E4M3FN>
  %rhs = arith.constant dense<1.5> : tensor<64x2xf4E2M1FN>
  %ls = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf8E8M0FNU>
  %rs = arith.constant dense<[[1.0, 0.5], [4.0, 8.0]]> : tensor<2x2xf8E8M0FNU>
  %acc = arith.constant dense<0.0> : tensor<1x2xf32>
  %0 = tile.dot %lhs by %ls, %rhs by %rs, %acc : tensor<1x64xf8E4M3FN> by tensor<1x2xf8E8M0FNU>,
      tensor<64x2xf4E2M1FN> by tensor<2x2xf8E8M0FNU> -> tensor<1x2xf32>
  tile.store %0, %out[%c0, %c0 : i32, i32] : tensor<1x2xf32>, memref<1x2xf32>
  return
}

// What a mask or a count of rows excludes is not touched. Byte 0x32 holds 1.0, then 1.5.
// LOADS:      arg1[0] = 34 35
// LOADS-NEXT: arg1[1] = 0 0
// LOADS-NEXT: arg2[0] = 1 1.5 1.5 1.5
// LOADS-NEXT: arg2[1] = 0 0 0 0
// LOADS-NEXT: arg3 = 3 4 0 -1
func.func @loads(%bytes: memref<4x16xi8>, %gathered: memref<2x2xi8>, %block: memref<2x4xf32>,
                 %line: memref<4xi8>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %rows = arith.constant dense<[2, -1]> : tensor<2xi32>
  %mask = arith.constant dense<[true, false]> : tensor<2xi1>
  %0 = tile.load %bytes[%rows, %c2 : tensor<2xi32>, i32] if(%mask : tensor<2xi1>)
      : memref<4x16xi8> -> tensor<2x2xi8>
  tile.store %0, %gathered[%c0, %c0 : i32, i32] : tensor<2x2xi8>, memref<2x2xi8>
  %1 = tile.load %bytes[%c3, %c2 : i32, i32] rows %c1 : memref<4x16xi8> -> tensor<2x4xf4E2M1FN>
  %2 = arith.extf %1 : tensor<2x4xf4E2M1FN> to tensor<2x4xf32>
  tile.store %2, %block[%c0, %c0 : i32, i32] : tensor<2x4xf32>, memref<2x4xf32>
  %3 = tile.load %bytes[%c0, %c3 : i32, i32] rows %c2 : memref<4x16xi8> -> tensor<4xi8>
  tile.store %3, %line[%c0 : i32] rows %c3 : tensor<4xi8>, memref<4xi8>
  return
}

// A slot that a wait has covered, one that it has not, and one that another buffer has overwritten.
// LATE:       arg1[0] = 0 1
// LATE-NEXT:  arg1[1] = nan nan
// LATE-NEXT:  arg1[2] = nan nan
// EARLY:      arg1[0] = 0 1
// EARLY-NEXT: arg1[1] = 2 3
// EARLY-NEXT: arg1[2] = nan nan
!ring = !tile.shared<tensor<2xf32>, slots = 2>
func.func @copies(%in: memref<2x2xf32>, %out: memref<3x2xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  tile.grid %c1 <waves = 1> {
  ^bb0(%id: i32):
    %ring = tile.alloc at 0 : !ring
    %other = tile.alloc at 0 : !tile.shared<tensor<2xf32>>
    tile.copy_async %in[%c0, %c0 : i32, i32] to %ring[%c0] : memref<2x2xf32> -> !ring
    tile.commit
    tile.copy_async %in[%c1, %c0 : i32, i32] to %ring[%c1] : memref<2x2xf32> -> !ring
    tile.commit
    tile.wait pending 1
    %0 = tile.read %ring[%c0] : !ring -> tensor<2xf32>
    %1 = tile.read %ring[%c1] : !ring -> tensor<2xf32>
    tile.write %0, %other : tensor<2xf32>, !tile.shared<tensor<2xf32>>
    %2 = tile.read %ring[%c0] : !ring -> tensor<2xf32>
    tile.store %0, %out[%c0, %c0 : i32, i32] : tensor<2xf32>, memref<3x2xf32>
    tile.store %1, %out[%c1, %c0 : i32, i32] : tensor<2xf32>, memref<3x2xf32>
    tile.store %2, %out[%c2, %c0 : i32, i32] : tensor<2xf32>, memref<3x2xf32>
  }
  return
}

// FORWARD: arg0 = 3 6 9
// REVERSE: arg0 = 9 6 3
func.func @arrivals(%out: memref<?xi32>) {
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  host.require_size %out[0] eq %c3 : memref<?xi32>
  %counters = host.scratch %c3 zeroed : memref<?xi32>
  tile.grid %c3 <waves = 1> {
  ^bb0(%id: i32):
    %sum = tile.arrive %counters[%c0], %c3 : memref<?xi32>
    %index = arith.index_cast %id : i32 to index
    memref.store %sum, %out[%index] : memref<?xi32>
  }
  return
}
