// RUN: mla-opt %s --mla-expand='schedule="launches = 2"' --mla-split-kv -o %t.two
// RUN: mla-opt %s --mla-expand='schedule="launches = 1"' --mla-split-kv -o %t.one
// RUN: FileCheck %s --check-prefixes=CHECK,TWO < %t.two
// RUN: FileCheck %s --check-prefixes=CHECK,ONE < %t.one

// DEFINE: %{compare} = mla-eval %s --entry=attend --tolerance=1e-5 --compare-with
// RUN: %{compare}=%t.two --lengths=0,1,31,33,0,700 --units=1
// RUN: %{compare}=%t.two --lengths=0,1,31,33,0,700 --units=7
// RUN: %{compare}=%t.two --lengths=0,1,31,33,0,700 --units=100
// RUN: %{compare}=%t.two --lengths=0,1,31,33,0,700 --splits=1
// RUN: %{compare}=%t.two --lengths=0,1,31,33,0,700 --splits=5
// RUN: %{compare}=%t.two --lengths=0,1,31,33,0,700 --batch-invariant
// RUN: %{compare}=%t.one --lengths=0,1,31,33,0,700 --units=7
// RUN: %{compare}=%t.one --lengths=0,1,31,33,0,700 --units=7 --reverse

// Requests of one length, with fewer and with more workgroups than requests.
// RUN: %{compare}=%t.two --lengths=100,100,100,100,100 --units=3
// RUN: %{compare}=%t.two --lengths=100,100,100,100,100 --units=11
// RUN: %{compare}=%t.one --lengths=100,100,100,100,100 --units=11
// RUN: %{compare}=%t.two --lengths=160,160 --units=8

// Either side of the most partials that one wave merges, and of a short and a long step.
// RUN: %{compare}=%t.two --lengths=128,160,256,288 --units=26
// RUN: %{compare}=%t.two --lengths=1024,1056,1312 --units=106

// A grid that does more than attend once is left alone, as is one that attends in a loop.
// RUN: mla-opt %t.two --mla-split-kv | diff %t.two -
// RUN: mla-opt %s --mla-tile -o %t.tiled
// RUN: mla-opt %t.tiled --mla-split-kv | diff %t.tiled -

// The partials of a bf16 result are f16, with a scale for each row.
// RUN: sed 's/^!out = .*/!out = memref<?x16x128xbf16>/' %s | mla-opt --mla-expand --mla-split-kv \
// RUN:   | FileCheck %s --check-prefix=HALF
// HALF: %[[PARTS:.+]] = host.scratch {{.*}}x128xf16>
// HALF: mla.finalize %{{.+}} -> %[[PARTS]], {{.*}} units(%[[UNITS:.+]] : memref
// HALF: mla.reload %[[PARTS]], {{.*}} step 16 units(%[[UNITS]] :
// HALF: mla.fold

!rows = memref<?x16x128xbf16>
!out = memref<?x16x128xf32>
!lse = memref<?x16xf32>
!query = tensor<16x128xbf16>
!state = !mla.state<16, 128>

module attributes {tile.target = "gfx950"} {
  // CHECK-LABEL: func.func @attend
  // CHECK-DAG:     host.option splits
  // CHECK-DAG:     host.option batch_invariant
  // CHECK-DAG:     host.option units
  // CHECK-DAG:     %[[PARTS:.+]] = host.scratch {{.*}}x128xf32>
  // ONE-DAG:       %[[ARRIVALS:.+]] = host.scratch %{{.+}} zeroed
  // CHECK:         tile.grid
  // CHECK:           %[[PARTIAL:.+]] = mla.attend
  // CHECK-DAG:       mla.finalize %[[PARTIAL]] -> %arg3, %arg4
  // CHECK-DAG:       mla.finalize %[[PARTIAL]] -> %[[PARTS]],
  // ONE:             tile.arrive %[[ARRIVALS]]
  // ONE-NOT:       tile.grid
  // TWO-NOT:         tile.arrive
  // TWO:           tile.grid
  // CHECK:           mla.reload %[[PARTS]],
  // CHECK:           mla.merge
  // CHECK:           mla.finalize %{{.+}} -> %arg3, %arg4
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
}
