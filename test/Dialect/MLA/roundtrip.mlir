// RUN: mla-opt %s --verify-roundtrip | mla-opt | FileCheck %s

// CHECK-LABEL: func.func @formats
func.func @formats(%bf16: memref<?x576xbf16>, %fp16: memref<?x576xf16>, %fp8: memref<?x576xf8E4M3FN>,
                   %scale: memref<f32>, %fp4: memref<?x16x288xi8>, %scales: memref<?x16x?xi8>,
                   %block: memref<?x656xi8>) {
  // CHECK: mla.cache bf16 %arg0 : memref<?x576xbf16>
  // CHECK: mla.cache fp16 %arg1 : memref<?x576xf16>
  // CHECK: mla.cache fp8 %arg2 scale(%arg3 : memref<f32>) : memref<?x576xf8E4M3FN>
  // CHECK: mla.cache mxfp4 %arg4 scale(%arg5 : memref<?x16x?xi8>) : memref<?x16x288xi8>
  // CHECK: mla.cache fp8_block %arg6 : memref<?x656xi8>
  %0 = mla.cache bf16 %bf16 : memref<?x576xbf16>
  %1 = mla.cache fp16 %fp16 : memref<?x576xf16>
  %2 = mla.cache fp8 %fp8 scale(%scale : memref<f32>) : memref<?x576xf8E4M3FN>
  %3 = mla.cache mxfp4 %fp4 scale(%scales : memref<?x16x?xi8>) : memref<?x16x288xi8>
  %4 = mla.cache fp8_block %block : memref<?x656xi8>
  return
}

// CHECK-LABEL: func.func @paged_views
func.func @paged_views(%kv: memref<?x16x576xbf16>, %list: memref<?xi32>, %table: memref<?x?xi32>) {
  // CHECK: %[[CACHE:.+]] = mla.cache
  // CHECK: mla.paged %[[CACHE]][%arg1, %arg1, %arg1]
  // CHECK: mla.block_table %[[CACHE]][%arg2, %arg1] : memref<?x?xi32>
  // CHECK: mla.sparse %[[CACHE]][%arg2] : memref<?x?xi32>
  %cache = mla.cache bf16 %kv : memref<?x16x576xbf16>
  %0 = mla.paged %cache[%list, %list, %list]
  %1 = mla.block_table %cache[%table, %list] : memref<?x?xi32>
  %2 = mla.sparse %cache[%table] : memref<?x?xi32>
  return
}

// CHECK-LABEL: func.func @decode
func.func @decode(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
                  %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>,
                  %latent: memref<?x16x512xf8E4M3FN>, %rope: memref<?x16x64xf8E4M3FN>,
                  %sinks: memref<16xf32>) {
  // CHECK: %[[KEYS:.+]] = mla.ragged %{{.+}}[%arg2]
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // CHECK: mla.decode %arg0, %[[KEYS]], %arg3 -> %arg4, %arg5 : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>{{$}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  // CHECK: mla.decode %arg6[%arg2], %[[KEYS]], %arg3 -> %arg4, %arg5
  // CHECK-SAME: q_rope(%arg7 : memref<?x16x64xf8E4M3FN>) q_scale %arg3 sinks(%arg8 : memref<16xf32>)
  // CHECK-SAME: precision fast max_q_len 4 causal false window 100 chunk 64 schedule <tile = 32>
  // CHECK-SAME: score {
  // CHECK: mla.yield %{{.+}}, %true
  mla.decode %latent[%list], %keys, %scale -> %out, %lse q_rope(%rope : memref<?x16x64xf8E4M3FN>)
      q_scale %scale sinks(%sinks : memref<16xf32>) precision fast max_q_len 4 causal false
      window 100 chunk 64 schedule <tile = 32>
      : memref<?x16x512xf8E4M3FN> -> memref<?x16x512xbf16>, memref<?x16xf32> score {
  ^bb0(%score: f32, %request: i32, %head: i32, %i: i32, %p: i32, %j: i32):
    %capped = math.tanh %score : f32
    %true = arith.constant true
    mla.yield %capped, %true
  }
  return
}

// CHECK-LABEL: func.func @algebra
!state = !mla.state<16, 128>
func.func @algebra(%q: tensor<16x64xbf16>, %rows: tensor<16xi32>, %n: i32, %scale: f32,
                   %out: memref<?x16x128xf32>, %lse: memref<?x16xf32>, %sinks: memref<16xf32>,
                   %kv: memref<?x128xbf16>, %list: memref<?xi32>) {
  // CHECK: %[[KEYS:.+]] = mla.ragged
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // CHECK: %[[EMPTY:.+]] = mla.init : !mla.state<16, 128>
  %empty = mla.init : !state
  // CHECK: %[[A:.+]] = mla.attend %[[EMPTY]], (%arg0, %arg0 : tensor<16x64xbf16>, tensor<16x64xbf16>),
  // CHECK-SAME: %[[KEYS]], %[[KEYS]] at %arg2 range(%arg2, %arg2) scale %arg3 accurate : !mla.state<16, 128>{{$}}
  %a = mla.attend %empty, (%q, %q : tensor<16x64xbf16>, tensor<16x64xbf16>), %keys, %keys at %n
      range(%n, %n) scale %scale accurate : !state
  // CHECK: %[[B:.+]] = mla.attend %[[A]],
  // CHECK-SAME: limit 64 scale %arg3 fast visible(%arg1, %arg1 : tensor<16xi32>, tensor<16xi32>)
  // CHECK-SAME: facts(%arg1 : tensor<16xi32>) : !mla.state<16, 128> score {
  %b = mla.attend %a, (%q, %q : tensor<16x64xbf16>, tensor<16x64xbf16>), %keys, %keys at %n
      range(%n, %n) limit 64 scale %scale fast visible(%rows, %rows : tensor<16xi32>, tensor<16xi32>)
      facts(%rows : tensor<16xi32>) : !state score {
  ^bb0(%score: f32, %position: i32, %fact: i32):
    %keep = arith.cmpi ne, %position, %fact : i32
    mla.yield %score, %keep
  }
  // CHECK: %[[C:.+]] = mla.reload %arg4, %arg5 rows(%arg2, %arg2) : memref<?x16x128xf32>, memref<?x16xf32> -> !mla.state<16, 128>
  %c = mla.reload %out, %lse rows(%n, %n) : memref<?x16x128xf32>, memref<?x16xf32> -> !state
  // CHECK: %[[D:.+]] = mla.merge %[[B]], %[[C]] : !mla.state<16, 128>
  %d = mla.merge %b, %c : !state
  // CHECK: mla.finalize %[[D]] -> %arg4, %arg5 rows(%arg2, %arg2) scale %arg3 sinks(%arg6 : memref<16xf32>)
  // CHECK-SAME: : !mla.state<16, 128> -> memref<?x16x128xf32>, memref<?x16xf32>
  mla.finalize %d -> %out, %lse rows(%n, %n) scale %scale sinks(%sinks : memref<16xf32>)
      : !state -> memref<?x16x128xf32>, memref<?x16xf32>
  return
}
