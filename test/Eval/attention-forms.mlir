// The forms of `mla.attention` that mla-gen does not write keep their meaning down to the lanes.

// RUN: split-file %s %t
// DEFINE: %{form} =
// DEFINE: %{batch} = --lengths=90,0,5,200 --q-lengths=70,2,9,1 --padding=3
// DEFINE: %{compare} = -o %t/lanes.mlir && mla-eval %t/%{form}.mlir --compare-with=%t/lanes.mlir %{batch}
// DEFINE: %{check} = \
// DEFINE:   mla-opt %t/%{form}.mlir --mla-lower='target=gfx950 stop-after=convert-tile-to-lane' %{compare} && \
// DEFINE:   mla-opt %t/%{form}.mlir --mla-lower='target=sm_90a stop-after=convert-tile-to-lane' %{compare}

// REDEFINE: %{form} = without-heads
// RUN: %{check}
// REDEFINE: %{form} = one-pool
// RUN: %{check}
// REDEFINE: %{form} = latent
// RUN: %{check}
// REDEFINE: %{batch} = --lengths=90,0,5,200
// REDEFINE: %{form} = sparse
// RUN: %{check}

//--- without-heads.mlir
func.func @attention(%q: memref<?x3x64xf16>, %qo_indptr: memref<?xi32>, %k: memref<?x64xf16>,
                     %v: memref<?x96xf16>, %kv_indptr: memref<?xi32>, %sm_scale: memref<f32>,
                     %out: memref<?x3x96xf32>, %lse: memref<?x3xf32>) {
  %k_cache = mla.cache fp16 %k : memref<?x64xf16>
  %v_cache = mla.cache fp16 %v : memref<?x96xf16>
  %keys = mla.ragged %k_cache[%kv_indptr]
  %values = mla.ragged %v_cache[%kv_indptr]
  mla.attention %q[%qo_indptr], %keys, %values, %sm_scale -> %out, %lse
      : memref<?x3x64xf16> -> memref<?x3x96xf32>, memref<?x3xf32>
  return
}

//--- one-pool.mlir
!rows = memref<?x2x40xbf16>
func.func @attention(%q: !rows, %qo_indptr: memref<?xi32>, %k: !rows, %kv_indptr: memref<?xi32>,
                     %sm_scale: memref<f32>, %out: !rows, %lse: memref<?x2xf32>) {
  %cache = mla.cache bf16 %k heads : !rows
  %keys = mla.ragged %cache[%kv_indptr]
  mla.attention %q[%qo_indptr], %keys, %keys, %sm_scale -> %out, %lse : !rows -> !rows, memref<?x2xf32>
  return
}

//--- latent.mlir
func.func @attention(%q: memref<?x2x160xbf16>, %qo_indptr: memref<?xi32>, %kv: memref<?x160xf8E4M3FN>,
                     %kv_scale: memref<f32>, %kv_indptr: memref<?xi32>, %sm_scale: memref<f32>,
                     %out: memref<?x2x128xbf16>, %lse: memref<?x2xf32>) {
  %cache = mla.cache fp8 %kv scale(%kv_scale : memref<f32>) : memref<?x160xf8E4M3FN>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.attention %q[%qo_indptr], %keys, %keys, %sm_scale -> %out, %lse causal false window_right 5
      : memref<?x2x160xbf16> -> memref<?x2x128xbf16>, memref<?x2xf32>
  return
}

//--- sparse.mlir
!pool = memref<?x4x2x64xbf16>
!rows = memref<?x6x64xbf16>
func.func @attention(%q: !rows, %k: !pool, %v: !pool, %indices: memref<?x?xi32>,
                     %sm_scale: memref<f32>, %out: !rows, %lse: memref<?x6xf32>) {
  %k_cache = mla.cache bf16 %k heads : !pool
  %v_cache = mla.cache bf16 %v heads : !pool
  %keys = mla.sparse %k_cache[%indices] : memref<?x?xi32>
  %values = mla.sparse %v_cache[%indices] : memref<?x?xi32>
  mla.attention %q, %keys, %values, %sm_scale -> %out, %lse : !rows -> !rows, memref<?x6xf32>
  return
}
