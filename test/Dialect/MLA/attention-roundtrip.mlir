// RUN: mla-opt %s --verify-roundtrip | mla-opt | FileCheck %s
// RUN: mla-opt %s --mlir-print-op-generic | mla-opt | FileCheck %s
// RUN: mla-opt %s --emit-bytecode | mla-opt | FileCheck %s

!q = memref<?x6x72xbf16>
!k = memref<?x16x2x72xbf16, strided<[?, ?, ?, 1]>>
!v = memref<?x16x2x40xbf16>
!out = memref<?x6x40xf16>
!lse = memref<?x6xf32>

// CHECK-LABEL: func.func @attention
func.func @attention(%q: !q, %k: !k, %v: !v, %list: memref<?xi32>, %scale: memref<f32>, %out: !out,
                     %lse: !lse, %sinks: memref<6xf32>) {
  // CHECK: %[[K:.+]] = mla.cache bf16 %arg1 heads : memref<?x16x2x72xbf16, strided<[?, ?, ?, 1]>>
  // CHECK: %[[V:.+]] = mla.cache bf16 %arg2 heads : memref<?x16x2x40xbf16>
  // CHECK: %[[KEYS:.+]] = mla.paged %[[K]]
  // CHECK: %[[VALUES:.+]] = mla.paged %[[V]]
  %k_cache = mla.cache bf16 %k heads : !k
  %v_cache = mla.cache bf16 %v heads : !v
  %keys = mla.paged %k_cache[%list, %list, %list]
  %values = mla.paged %v_cache[%list, %list, %list]
  // CHECK: mla.attention %arg0, %[[KEYS]], %[[VALUES]], %arg4 -> %arg5, %arg6
  // CHECK-SAME: {{^}} : memref<?x6x72xbf16> -> memref<?x6x40xf16>, memref<?x6xf32>{{$}}
  mla.attention %q, %keys, %values, %scale -> %out, %lse : !q -> !out, !lse
  // CHECK: mla.attention %arg0[%arg3], %[[KEYS]], %[[VALUES]], %arg4 -> %arg5, %arg6
  // CHECK-SAME: sinks(%arg7 : memref<6xf32>) precision fast max_q_len 8192 causal false window 100
  // CHECK-SAME: window_right 0 chunk 64 pad none schedule <tile = 32, setup = 3>
  // CHECK-SAME: score {
  // CHECK: mla.yield %{{.+}}, %true
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse pad none chunk 64 window_right 0
      window 100 causal false max_q_len 8192 precision fast sinks(%sinks : memref<6xf32>)
      schedule <tile = 32, setup = 3> : !q -> !out, !lse score {
  ^bb0(%score: f32, %request: i32, %head: i32, %i: i32, %p: i32, %j: i32):
    %true = arith.constant true
    mla.yield %score, %true
  }
  return
}

// CHECK-LABEL: func.func @latent
func.func @latent(%q: memref<?x200x128xf8E4M3FN>, %rope: memref<?x200x32xf8E4M3FN>,
                  %kv: memref<?x160xbf16>, %list: memref<?xi32>, %scale: memref<f32>,
                  %out: memref<?x200x128xbf16>, %lse: memref<?x200xf32>) {
  // CHECK: %[[KEYS:.+]] = mla.ragged
  %cache = mla.cache bf16 %kv : memref<?x160xbf16>
  %keys = mla.ragged %cache[%list]
  // CHECK: mla.attention %arg0[%arg3], %[[KEYS]], %[[KEYS]], %arg4 -> %arg5, %arg6
  // CHECK-SAME: q_rope(%arg1 : memref<?x200x32xf8E4M3FN>) q_scale %arg4 :
  mla.attention %q[%list], %keys, %keys, %scale -> %out, %lse
      q_rope(%rope : memref<?x200x32xf8E4M3FN>) q_scale %scale
      : memref<?x200x128xf8E4M3FN> -> memref<?x200x128xbf16>, memref<?x200xf32>
  // CHECK: mla.decode {{.*}} max_q_len 33 : memref<?x200x128xf8E4M3FN>
  mla.decode %q[%list], %keys, %scale -> %out, %lse
      q_rope(%rope : memref<?x200x32xf8E4M3FN>) q_scale %scale max_q_len 33
      : memref<?x200x128xf8E4M3FN> -> memref<?x200x128xbf16>, memref<?x200xf32>
  return
}

// CHECK-LABEL: func.func @work
func.func @work(%k: !k, %v: !v, %list: memref<?xi32>, %out: !out, %lse: !lse, %n: i32, %scale: f32,
                %q: tensor<16x64xbf16>, %tail: tensor<16x32xbf16>) {
  // CHECK: %[[KEYS:.+]] = mla.paged
  %k_cache = mla.cache bf16 %k heads : !k
  %v_cache = mla.cache bf16 %v heads : !v
  %keys = mla.paged %k_cache[%list, %list, %list]
  %values = mla.paged %v_cache[%list, %list, %list]
  // CHECK: mla.pad %arg3, %arg4 around[%arg2] : memref<?x6x40xf16>, memref<?x6xf32>
  mla.pad %out, %lse around [%list] : !out, !lse
  tile.grid %n <waves = 1> {
  // CHECK: ^bb0(%[[REQUEST:.+]]: i32):
  ^bb0(%request: i32):
    // CHECK: mla.work heads 2 blocks %[[REQUEST]] stream(%[[REQUEST]], %arg5) gang %arg5 {
    // CHECK: ^bb0(%[[HEAD:.+]]: i32, %[[BLOCK:.+]]: i32):
    mla.work heads 2 blocks %request stream(%request, %n) gang %n {
    ^bb0(%head: i32, %block: i32):
      // CHECK: %[[KEY:.+]] = mla.head %[[KEYS]][%[[HEAD]]]
      %key = mla.head %keys[%head]
      %value = mla.head %values[%head]
      // CHECK: mla.init : !mla.state<16, 40>
      %empty = mla.init : !mla.state<16, 40>
      // CHECK: mla.attend {{.*}} : tensor<16x64xbf16>, tensor<16x32xbf16>), %[[KEY]],
      %state = mla.attend %empty, (%q, %tail : tensor<16x64xbf16>, tensor<16x32xbf16>), %key, %value
          at %n range(%n, %n) scale %scale accurate : !mla.state<16, 40>
      // CHECK: mla.finalize {{.*}} rows(%[[BLOCK]], %arg5) group 3 scale %arg6 :
      // CHECK: mla.finalize {{.*}} rows(%[[BLOCK]], %arg5) :
      mla.finalize %state -> %out, %lse rows(%block, %n) group 3 scale %scale
          : !mla.state<16, 40> -> !out, !lse
      mla.finalize %state -> %out, %lse rows(%block, %n) : !mla.state<16, 40> -> !out, !lse
    }
    // CHECK: mla.work heads 1 blocks %arg5 {
    mla.work heads 1 blocks %n {
    ^bb0(%head: i32, %block: i32):
    }
  }
  return
}

// CHECK-LABEL: func.func @append_kv
func.func @append_kv(%key: memref<?x2x72xbf16>, %value: memref<?x2x40xbf16>, %k: !k, %v: !v,
                     %slots: memref<?xi32>) {
  %k_cache = mla.cache bf16 %k heads : !k
  %v_cache = mla.cache bf16 %v heads : !v
  // CHECK: mla.append_kv %arg0, %arg1 -> %0, %1[%arg4] : memref<?x2x72xbf16>, memref<?x2x40xbf16>
  // CHECK: mla.append_kv %arg0, %arg1 -> %0, %1[%arg4] padding 0 : memref<?x2x72xbf16>,
  mla.append_kv %key, %value -> %k_cache, %v_cache[%slots] : memref<?x2x72xbf16>, memref<?x2x40xbf16>
  mla.append_kv %key, %value -> %k_cache, %v_cache[%slots] padding 0
      : memref<?x2x72xbf16>, memref<?x2x40xbf16>
  return
}

// CHECK-LABEL: func.func @merge_results
func.func @merge_results(%out: !out, %lse: !lse) {
  // CHECK: mla.merge_results {{.*}} -> memref<?x6x40xf16>, memref<?x6xf32>
  mla.merge_results (%out, %lse), (%out, %lse) -> %out, %lse : (!out, !lse), (!out, !lse) -> !out, !lse
  return
}

// A type is written only where it is not the usual one.
// CHECK-LABEL: func.func @other_types
func.func @other_types(%q: memref<?x4x160xf8E4M3FN>, %kv: memref<?x1x2x128xf16>, %rope: memref<?x1x2x32xf16>,
                       %slots: memref<?x?xi64>, %list: memref<?xi64, strided<[?]>>, %half: memref<bf16>,
                       %single: memref<f32>, %sinks: memref<4xf64>, %out: memref<?x4x128xf16>,
                       %lse: memref<?x4xf32, strided<[1, ?]>>) {
  // CHECK: mla.concat %arg1, %arg2 : memref<?x1x2x128xf16>, memref<?x1x2x32xf16> -> memref<?x1x2x160xf16>
  // CHECK: mla.sparse %{{.+}}[%arg3, %arg4 : memref<?xi64, strided<[?]>>] : memref<?x?xi64>
  // CHECK: (%arg5 : memref<bf16>) -> %arg8, %arg9 q_scale %arg6 sinks(%arg7 : memref<4xf64>) pad lse keys_only base2 :
  // CHECK: %arg6 -> %arg8, %arg9 q_scale (%arg5 : memref<bf16>) :
  %pool = mla.concat %kv, %rope : memref<?x1x2x128xf16>, memref<?x1x2x32xf16> -> memref<?x1x2x160xf16>
  %cache = mla.cache fp16 %pool heads : memref<?x1x2x160xf16>
  %keys = mla.sparse %cache[%slots, %list : memref<?xi64, strided<[?]>>] : memref<?x?xi64>
  mla.attention %q, %keys, %keys, (%half : memref<bf16>) -> %out, %lse base2 keys_only pad lse
      sinks(%sinks : memref<4xf64>) q_scale %single
      : memref<?x4x160xf8E4M3FN> -> memref<?x4x128xf16>, memref<?x4xf32, strided<[1, ?]>>
  mla.attention %q, %keys, %keys, %single -> %out, %lse q_scale (%half : memref<bf16>)
      : memref<?x4x160xf8E4M3FN> -> memref<?x4x128xf16>, memref<?x4xf32, strided<[1, ?]>>
  return
}
