// RUN: mla-opt %s --split-input-file --verify-diagnostics

func.func @gather_outside(%table: memref<f32>) {
  // expected-error @+1 {{must be in a score region}}
  %0 = mla.gather %table[] : memref<f32>
  return
}

// -----

func.func @gather_rank(%q: memref<?x4x64xbf16>, %list: memref<?xi32>, %k: memref<?x2x64xbf16>, %scale: memref<f32>,
    %lse: memref<?x4xf32>, %table: memref<?x?xf32>) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  mla.attention %q[%list], %keys, %keys, %scale -> %q, %lse
      : memref<?x4x64xbf16> -> memref<?x4x64xbf16>, memref<?x4xf32> score {
  ^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):
    // expected-error @+1 {{has 1 indices, but the tensor has rank 2}}
    %bias = mla.gather %table[%key] : memref<?x?xf32>
    %keep = arith.constant true
    mla.yield %bias, %keep
  }
  return
}

// -----

func.func @gather_empty(%q: memref<?x4x64xbf16>, %list: memref<?xi32>, %k: memref<?x2x64xbf16>, %scale: memref<f32>,
    %lse: memref<?x4xf32>, %table: memref<0xf32>) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  mla.attention %q[%list], %keys, %keys, %scale -> %q, %lse
      : memref<?x4x64xbf16> -> memref<?x4x64xbf16>, memref<?x4xf32> score {
  ^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):
    // expected-error @+1 {{which is empty}}
    %bias = mla.gather %table[%key] : memref<0xf32>
    %keep = arith.constant true
    mla.yield %bias, %keep
  }
  return
}

// -----

func.func @block_size(%counts: memref<?x1x?xi32>, %lists: memref<?x1x?x?xi32>) {
  // expected-error @+1 {{a block of keys is 0, but must be 1 to 4096}}
  %0 = mla.block_mask 64 by 0 partial(%counts, %lists : memref<?x1x?xi32>, memref<?x1x?x?xi32>)
  return
}

// -----

func.func @no_lists(%counts: memref<?x1x?xi32>, %lists: memref<?x1x?x?xi32>) {
  // expected-error @+1 {{partial has 1 tensors, but needs counts and lists}}
  %0 = mla.block_mask 64 by 64 partial(%counts : memref<?x1x?xi32>)
  return
}

// -----

func.func @heads_differ(%counts: memref<?x1x?xi32>, %lists: memref<?x2x?x?xi32>) {
  // expected-error @+1 {{axis 1 of the partial lists has size 2, but needs 1}}
  %0 = mla.block_mask 64 by 64 partial(%counts, %lists : memref<?x1x?xi32>, memref<?x2x?x?xi32>)
  return
}

// -----

func.func @mask_heads(%q: memref<?x4x64xbf16>, %list: memref<?xi32>, %k: memref<?x2x64xbf16>, %scale: memref<f32>,
    %lse: memref<?x4xf32>, %counts: memref<?x2x?xi32>, %lists: memref<?x2x?x?xi32>) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  %mask = mla.block_mask 64 by 64 partial(%counts, %lists : memref<?x2x?xi32>, memref<?x2x?x?xi32>)
  // expected-error @+1 {{the number of heads of the block mask is 2, but must be one of 1, 4}}
  mla.attention %q[%list], %keys, %keys, %scale -> %q, %lse block_mask %mask
      : memref<?x4x64xbf16> -> memref<?x4x64xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @prefill_and_hint(%q: memref<?x4x64xbf16>, %list: memref<?xi32>, %k: memref<?x2x64xbf16>, %scale: memref<f32>,
    %lse: memref<?x4xf32>, %unused: i32) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{takes max_q_len or prefill, but not both}}
  mla.attention %q[%list], %keys, %keys, %scale -> %q, %lse prefill max_q_len 4
      : memref<?x4x64xbf16> -> memref<?x4x64xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @listed_indices(%q: memref<?x4x64xbf16>, %list: memref<?xi32>, %k: memref<?x2x64xbf16>, %scale: memref<f32>,
    %lse: memref<?x4xf32>, %counts: memref<?x1x?xi32>, %lists: memref<?x1x?x?xi32>, %i: i32) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  %mask = mla.block_mask 64 by 64 partial(%counts, %lists : memref<?x1x?xi32>, memref<?x1x?x?xi32>)
  // expected-error @+1 {{has 2 indices, but needs r, h and i}}
  %0 = mla.listed %keys, %mask[%i, %i] count %i pitch 64 end %i
  return
}

// -----

func.func @listed_pitch(%q: memref<?x4x64xbf16>, %list: memref<?xi32>, %k: memref<?x2x64xbf16>, %scale: memref<f32>,
    %lse: memref<?x4xf32>, %counts: memref<?x1x?xi32>, %lists: memref<?x1x?x?xi32>, %i: i32) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  %mask = mla.block_mask 64 by 64 partial(%counts, %lists : memref<?x1x?xi32>, memref<?x1x?x?xi32>)
  // expected-error @+1 {{pitch is 32, but must be 64 to 8192}}
  %0 = mla.listed %keys, %mask[%i, %i, %i] count %i pitch 32 end %i
  return
}

// -----

func.func @listed_whole(%q: memref<?x4x64xbf16>, %list: memref<?xi32>, %k: memref<?x2x64xbf16>, %scale: memref<f32>,
    %lse: memref<?x4xf32>, %counts: memref<?x1x?xi32>, %lists: memref<?x1x?x?xi32>, %i: i32) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  %mask = mla.block_mask 64 by 64 partial(%counts, %lists : memref<?x1x?xi32>, memref<?x1x?x?xi32>)
  // expected-error @+1 {{is whole_first, but its mask has no whole blocks}}
  %0 = mla.listed %keys, %mask[%i, %i, %i] whole_first count %i pitch 64 end %i
  return
}
