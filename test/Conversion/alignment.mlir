// RUN: mla-opt %s -split-input-file -verify-diagnostics --mla-lower=stop-after=convert-tile-to-lane \
// RUN:   | FileCheck %s

// What is stated reaches the start and the bound through sums, products and a loop.
// CHECK-LABEL: func.func @stated_0
// CHECK:         lane.load {{.*}} : vector<8xbf16>
// CHECK:         lane.store {{.*}} : vector<8xbf16>
!rows = memref<?x?xbf16, strided<[?, 1]>>
func.func @stated(%x: !rows {host.align = 16}, %n: i32, %from: i32) {
  %c2 = arith.constant 2 : i32
  %c64 = arith.constant 64 : i32
  %size = host.dim %x[1] : !rows
  %k = host.multiple_of %size, 8
  %half = host.multiple_of %from, 4
  tile.grid %n <waves = 1> {
  ^bb0(%id: i32):
    %first = arith.muli %half, %c2 : i32
    scf.for %at = %first to %k step %c64 : i32 {
      %left = arith.subi %k, %at : i32
      %0 = tile.load %x[%id, %at : i32, i32] columns %left : !rows -> tensor<8x64xbf16>
      tile.store %0, %x[%n, %at : i32, i32] columns %left : tensor<8x64xbf16>, !rows
    }
  }
  return
}

// -----

// CHECK-LABEL: func.func @unstated_0
// CHECK:         lane.load {{.*}} : bf16
// CHECK:         lane.store {{.*}} : vector<2xbf16>
!rows = memref<?x?xbf16, strided<[?, 1]>>
func.func @unstated(%x: !rows, %y: !rows {host.align = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %even = host.multiple_of %n, 2
  tile.grid %n <waves = 1> {
  ^bb0(%id: i32):
    // expected-remark @+1 {{this load moves 2 bytes at a time instead of 16: its rows are not known to be aligned (state 'host.align = 16' on argument 0), and its first column is not known to be a multiple of 8}}
    %0 = tile.load %x[%c0, %id : i32, i32] : !rows -> tensor<8x64xbf16>
    // expected-remark @+1 {{this store moves 4 bytes at a time instead of 16: its bound is not known to be a multiple of 8 (compute it from constants and results of 'host.multiple_of')}}
    tile.store %0, %y[%id, %c0 : i32, i32] columns %even : tensor<8x64xbf16>, !rows
  }
  return
}

// -----

func.func @half_a_byte(%x: memref<?x32xi8>, %y: memref<?x32xi8>, %n: i32) {
  %c0 = arith.constant 0 : i32
  tile.grid %n <waves = 1> {
  ^bb0(%id: i32):
    // expected-error @+1 {{needs a count of columns that is known to be even, since two of 'f4E2M1FN' share a byte}}
    %0 = tile.load %x[%id, %c0 : i32, i32] columns %n : memref<?x32xi8> -> tensor<32x64xf4E2M1FN>
    tile.store %0, %y[%id, %c0 : i32, i32] : tensor<32x64xf4E2M1FN>, memref<?x32xi8>
  }
  return
}
