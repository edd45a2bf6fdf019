// RUN: mla-opt %s --verify-roundtrip | mla-opt | FileCheck %s

!tile = tensor<64x64xbf16>
!sum = tensor<64x64xf32>
!slots = !tile.shared<!tile, slots = 2>
!rows = memref<?x64xbf16>

// CHECK-LABEL: func.func @roles
func.func @roles(%n: i32, %rows: !rows, %counters: memref<1xi32>) {
  tile.grid %n <waves = 8, roles = 2, copy = 2, overlap = 2, piece = 64, speculate = 2, turn = 2> {
  ^bb0(%id: i32):
    %keys = tile.alloc : !slots
    // CHECK: %[[RING:.+]] = tile.ring %[[KEYS:.+]] at 16384 : !tile.shared<tensor<64x64xbf16>, slots = 2>
    %ring = tile.ring %keys at 16384 : !slots
    // CHECK: tile.role waves 8 from 0 registers 232 {
    tile.role waves 8 from 0 registers 232 {
      %zero = arith.constant dense<0.0> : !sum
      %ones = arith.constant dense<1.0> : !tile
      // CHECK:      %[[SLOT:.+]] = tile.await %[[RING]]
      // CHECK-NEXT: tile.take_turn
      // CHECK-NEXT: %[[FIRST:.+]] = tile.dot_async %[[KEYS]][%[[SLOT]]], transposed %[[KEYS]][%[[SLOT]]], %{{.+}} atom "any"
      // CHECK-NEXT: %[[SECOND:.+]] = tile.dot_async %{{.+}}, %[[KEYS]][%[[SLOT]]], %[[FIRST]] atom "any"
      // CHECK-NEXT: tile.pass_turn
      // CHECK-NEXT: tile.dot_wait %[[SECOND]] : !tile.pending<tensor<64x64xf32>>
      // CHECK-NEXT: tile.release %[[RING]][%[[SLOT]]]
      %slot = tile.await %ring
      tile.take_turn
      %0 = tile.dot_async %keys[%slot], transposed %keys[%slot], %zero atom "any" : !slots, !slots, !sum -> !tile.pending<!sum>
      %1 = tile.dot_async %ones, %keys[%slot], %0 atom "any" : !tile, !slots, !tile.pending<!sum> -> !tile.pending<!sum>
      tile.pass_turn
      %2 = tile.dot_wait %1 : !tile.pending<!sum>
      tile.release %ring[%slot]
    }
    tile.role waves 4 from 8 registers 40 {
      // CHECK:      tile.arrive %arg2[%arg0], %arg0 relaxed : memref<1xi32>
      // CHECK-NEXT: tile.prefetch %arg1[%{{.+}}, %arg0 : i32, i32] rows %arg0 : memref<?x64xbf16> -> tensor<64x64xbf16>
      // CHECK-NEXT: %[[EMPTY:.+]] = tile.acquire %[[RING]]
      // CHECK-NEXT: tile.copy_tensor %arg1[%{{.+}}, %arg0 : i32, i32] rows %arg0 to %[[KEYS]][%[[EMPTY]]]
      // CHECK-NEXT: tile.publish %[[RING]][%[[EMPTY]]] fenced
      %row = tile.arrive %counters[%n], %n relaxed : memref<1xi32>
      tile.prefetch %rows[%row, %n : i32, i32] rows %n : !rows -> !tile
      %slot = tile.acquire %ring
      tile.copy_tensor %rows[%row, %n : i32, i32] rows %n to %keys[%slot] : !rows -> !slots
      tile.publish %ring[%slot] fenced
    }
  }
  return
}
