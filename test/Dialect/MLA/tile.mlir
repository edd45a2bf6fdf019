// RUN: mla-opt %s --mla-tile -o %t && FileCheck %s < %t
// RUN: mla-eval %s --compare-with=%t --lengths=0,1,31,32,33,200 --tolerance=1e-6

// An attend that has a limit is left alone.
// RUN: mla-opt %t --mla-tile | diff %t -

!rows = memref<?x16x128xbf16>
!out = memref<?x16x128xf32>
!lse = memref<?x16xf32>
!query = tensor<16x128xbf16>
!state = !mla.state<16, 128>

// CHECK-LABEL: func.func @attend
// CHECK:         %[[LENGTH:.+]] = arith.subi
// CHECK:         %[[EMPTY:.+]] = mla.init
// CHECK:         %[[ALL:.+]] = scf.for %[[AT:.+]] = %c0_i32 to %[[LENGTH]] step %c32_i32
// CHECK-SAME:        iter_args(%[[STATE:.+]] = %[[EMPTY]])
// CHECK-NEXT:      %[[NEXT:.+]] = mla.attend %[[STATE]], {{.*}} range(%[[AT]], %[[LENGTH]]) limit 32
// CHECK-NEXT:      scf.yield %[[NEXT]]
// CHECK:         mla.finalize %[[ALL]]
func.func @attend(%q: !rows {host.name = "q"}, %kv: memref<?x128xbf16> {host.name = "kv"},
                  %kv_indptr: memref<?xi32> {host.name = "kv_indptr"},
                  %out: !out {host.name = "out"}, %lse: !lse {host.name = "lse"}) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %scale = arith.constant 0.1 : f32
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  %requests = host.dim %q[0] : !rows
  host.require_size %out[0] eq %requests : !out
  host.require_size %lse[0] eq %requests : !lse
  tile.grid %requests <tile = 32> {
  ^bb0(%request: i32):
    %next = arith.addi %request, %c1 : i32
    %i = arith.index_cast %request : i32 to index
    %j = arith.index_cast %next : i32 to index
    %origin = memref.load %kv_indptr[%i] : memref<?xi32>
    %end = memref.load %kv_indptr[%j] : memref<?xi32>
    %length = arith.subi %end, %origin : i32
    %query = tile.load %q[%request, %c0, %c0 : i32, i32, i32] : !rows -> !query
    %empty = mla.init : !state
    %state = mla.attend %empty, (%query : !query), %keys, %keys at %origin range(%c0, %length)
        scale %scale accurate : !state
    %first = arith.muli %request, %c16 : i32
    mla.finalize %state -> %out, %lse rows(%first, %c16) : !state -> !out, !lse
  }
  return
}
