// RUN: mla-opt %s --mla-expand='target=gfx950 schedule="rows = 16"' --cse -o %t
// RUN: FileCheck %s --implicit-check-not=mla.decode < %t
// RUN: mla-eval %s --compare-with=%t --entry=one_query --tolerance=1e-6
// RUN: mla-eval %s --compare-with=%t --entry=window --tolerance=1e-6 --q-lengths=0,1,3,2
// RUN: mla-eval %s --compare-with=%t --entry=region --tolerance=1e-6 --q-lengths=0,1,3,2

!list = memref<?xi32>
!q = memref<?x12x160xbf16>
!out = memref<?x12x128xbf16>
!lse = memref<?x12xf32>

// CHECK:       module attributes {tile.target = "gfx950"}
// CHECK-LABEL: func.func @one_query
// CHECK-SAME:      {host.name = "q"}, {{.*}} {host.name = "kv"}, {{.*}} {host.name = "kv_scale"}
// CHECK:         %[[TOKENS:.+]] = host.dim %arg0[0]
// CHECK-DAG:     host.require_size %arg5[0] eq %[[TOKENS]]
// CHECK-DAG:     host.require_size %arg6[0] eq %[[TOKENS]]
// CHECK-DAG:     host.require_offsets %arg3
// CHECK:         tile.grid %[[TOKENS]] <rows = 16
// CHECK:           %[[LATENT:.+]] = tile.load %arg0{{.*}} -> tensor<16x128xbf16>
// CHECK:           %[[ROPE:.+]] = tile.load %arg0{{.*}} -> tensor<16x32xbf16>
// CHECK:           %[[KV_SCALE:.+]] = memref.load %arg2[]
// CHECK:           %[[EMPTY:.+]] = mla.init : !mla.state<16, 128>
// CHECK:           %[[SCALE:.+]] = arith.mulf %{{.+}}, %[[KV_SCALE]]
// CHECK:           %[[STATE:.+]] = mla.attend %[[EMPTY]], (%[[LATENT]], %[[ROPE]] :
// CHECK-SAME:          scale %[[SCALE]] accurate :
// CHECK:           mla.finalize %[[STATE]] -> %arg5, %arg6 rows({{.*}}) scale %[[KV_SCALE]]
func.func @one_query(%q: !q, %kv: memref<?x160xf8E4M3FN>, %kv_scale: memref<f32>, %kv_indptr: !list,
                     %sm_scale: memref<f32>, %out: !out, %lse: !lse) {
  %cache = mla.cache fp8 %kv scale(%kv_scale : memref<f32>) : memref<?x160xf8E4M3FN>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.decode %q, %keys, %sm_scale -> %out, %lse : !q -> !out, !lse
  return
}

// Three queries of 12 heads fill three blocks of rows, and the window moves the start of the range.
// CHECK-LABEL: func.func @window
// CHECK:         host.require_offsets %arg1 le %{{[0-9]+}} :
// CHECK:         tile.grid
// CHECK:           mla.work heads 1 blocks %{{.+}} stream(%{{[0-9]+}}, %{{[0-9]+}}) gang %{{[0-9]+}} {
// CHECK:           mla.attend {{.*}} range(%{{[0-9]+}}, %{{[0-9]+}}) {{.*}} visible(
func.func @window(%q: !q, %qo_indptr: !list, %kv: memref<?x160xbf16>, %kv_indptr: !list,
                  %sm_scale: memref<f32>, %out: !out, %lse: !lse) {
  %cache = mla.cache bf16 %kv : memref<?x160xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.decode %q[%qo_indptr], %keys, %sm_scale -> %out, %lse max_q_len 3 window 40 : !q -> !out, !lse
  return
}

// The region weighs its arguments differently, so the comparison fails if two change places.
// CHECK-LABEL: func.func @region
// CHECK:         mla.attend {{.*}} facts({{.*}}) : !mla.state<16, 128> score {
// CHECK-NEXT:    ^bb0(%{{[^:]+}}: f32, %{{[^:]+}}: i32, %{{[^:]+}}: i32, %{{[^:]+}}: i32, %{{[^:]+}}: i32):
func.func @region(%q: !q, %qo_indptr: !list, %kv: memref<?x160xbf16>, %kv_indptr: !list,
                  %sm_scale: memref<f32>, %out: !out, %lse: !lse) {
  %cache = mla.cache bf16 %kv : memref<?x160xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.decode %q[%qo_indptr], %keys, %sm_scale -> %out, %lse max_q_len 3 : !q -> !out, !lse score {
  ^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):
    %0 = arith.muli %request, %head : i32
    %1 = arith.subi %0, %query : i32
    %2 = arith.xori %1, %position : i32
    %3 = arith.addi %2, %head : i32
    %keep = arith.cmpi sle, %key, %3 : i32
    mla.yield %score, %keep
  }
  return
}

// CHECK-LABEL: func.func @left_alone
// CHECK-SAME:      (%arg0: memref<?xi32>) -> i32 {
// CHECK-NEXT:    host.dim
// CHECK-NEXT:    return
func.func @left_alone(%list: !list) -> i32 {
  %n = host.dim %list[0] : !list
  return %n : i32
}
