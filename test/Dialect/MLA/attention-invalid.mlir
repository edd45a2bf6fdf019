// RUN: mla-opt %s --split-input-file --verify-diagnostics

func.func @pool_rank(%k: memref<?x64xbf16>) {
  // expected-error @+1 {{pool has rank 2, but needs 3 ([slots, heads, row]) or 4 ([pages, page size, heads, row])}}
  %0 = mla.cache bf16 %k heads : memref<?x64xbf16>
  return
}

// -----

func.func @dynamic_heads(%k: memref<?x?x64xbf16>) {
  // expected-error @+1 {{but axis 1 needs a static size from 1 to 1048576}}
  %0 = mla.cache bf16 %k heads : memref<?x?x64xbf16>
  return
}

// -----

func.func @paged_slots(%k: memref<?x2x64xbf16>, %list: memref<?xi32>) {
  %cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  // expected-error @+1 {{but must be [pages, page size, heads, row]}}
  %0 = mla.paged %cache[%list, %list, %list]
  return
}

// -----

func.func @decode_with_heads(%q: memref<?x4x128xbf16>, %k: memref<?x2x128xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %lse: memref<?x4xf32>) {
  %cache = mla.cache bf16 %k heads : memref<?x2x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the cache has heads, which only 'mla.attention' takes}}
  mla.decode %q, %keys, %scale -> %q, %lse
      : memref<?x4x128xbf16> -> memref<?x4x128xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @other_lists(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>,
    %other: memref<?xi32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%other]
  // expected-error @+1 {{keys and values must be views of one kind, on the same lists}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @other_kind(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x16x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x16x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.paged %v_cache[%list, %list, %list]
  // expected-error @+1 {{keys and values must be views of one kind, on the same lists}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @q_scale(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{a q of 'bf16' takes no q_scale}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse q_scale %scale
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @narrow_keys(%q: memref<?x4x64xsi8>, %k: memref<?x64xf8E4M3FN>, %v: memref<?x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache fp8 %k scale(%scale : memref<f32>) : memref<?x64xf8E4M3FN>
  %v_cache = mla.cache bf16 %v : memref<?x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{q has elements of 'si8', but needs 'bf16' or 'f16' or 'f8E4M3FN'}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xsi8> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @value_format(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache fp16 %v heads : memref<?x2x32xf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{v is fp16, but k is bf16}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @value_heads(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x4x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x4x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{v has 4 heads, but k has 2}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @value_pages(%q: memref<?x4x64xbf16>, %k: memref<?x16x2x64xbf16>,
    %v: memref<?x8x2x32xbf16>, %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>,
    %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x16x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x8x2x32xbf16>
  %keys = mla.paged %k_cache[%list, %list, %list]
  %values = mla.paged %v_cache[%list, %list, %list]
  // expected-error @+1 {{v is 'memref<?x8x2x32xbf16>' and k is 'memref<?x16x2x64xbf16>', but only their last axes may differ}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @odd_keys(%q: memref<?x4x36xbf16>, %k: memref<?x2x36xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x36xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{the head size of k is 36, but must be a multiple of 8 from 32 to 512}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x36xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @wide_keys(%q: memref<?x4x520xbf16>, %k: memref<?x2x520xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x520xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{the head size of k is 520, but must be a multiple of 8 from 32 to 512}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x520xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @narrow_values(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x24xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x24xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x24xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{the head size of v is 24, but must be a multiple of 8 from 32 to 512}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xbf16> -> memref<?x4x24xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @q_width(%q: memref<?x4x32xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{axis 2 of q has size 32, but needs 64}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x32xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @q_element(%q: memref<?x4x64xf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{q has elements of 'f16', but needs 'bf16'}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @out_width(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x64xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{axis 2 of out has size 64, but needs 32}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x4x64xbf16> -> memref<?x4x64xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @groups(%q: memref<?x5x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x5x32xbf16>, %lse: memref<?x5xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{q has 5 heads, which the 2 heads of k do not divide}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse
      : memref<?x5x64xbf16> -> memref<?x5x32xbf16>, memref<?x5xf32>
  return
}

// -----

func.func @window_right(%q: memref<?x4x64xbf16>, %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  %keys = mla.ragged %k_cache[%list]
  %values = mla.ragged %v_cache[%list]
  // expected-error @+1 {{window_right is -1, but must be 0 to 1073741824}}
  mla.attention %q[%list], %keys, %values, %scale -> %out, %lse window_right -1
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @sparse_window_right(%q: memref<?x4x64xbf16>, %k: memref<?x1x2x64xbf16>,
    %v: memref<?x1x2x32xbf16>, %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x4x32xbf16>,
    %lse: memref<?x4xf32>, %table: memref<?x?xi32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x1x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x1x2x32xbf16>
  %keys = mla.sparse %k_cache[%table] : memref<?x?xi32>
  %values = mla.sparse %v_cache[%table] : memref<?x?xi32>
  // expected-error @+1 {{a sparse view has one list for each query token and no positions}}
  mla.attention %q, %keys, %values, %scale -> %out, %lse window_right 2
      : memref<?x4x64xbf16> -> memref<?x4x32xbf16>, memref<?x4xf32>
  return
}

// -----

func.func @append_without_heads(%key: memref<?x2x64xbf16>, %value: memref<?x2x32xbf16>,
    %k: memref<?x2x64xbf16>, %v: memref<?x32xbf16>, %slots: memref<?xi32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v : memref<?x32xbf16>
  // expected-error @+1 {{needs a cache with heads}}
  mla.append_kv %key, %value -> %k_cache, %v_cache[%slots]
      : memref<?x2x64xbf16>, memref<?x2x32xbf16>
  return
}

// -----

func.func @append_heads(%key: memref<?x2x64xbf16>, %value: memref<?x2x32xbf16>,
    %k: memref<?x2x64xbf16>, %v: memref<?x1x32xbf16>, %slots: memref<?xi32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x1x32xbf16>
  // expected-error @+1 {{v has 1 heads, but k has 2}}
  mla.append_kv %key, %value -> %k_cache, %v_cache[%slots]
      : memref<?x2x64xbf16>, memref<?x2x32xbf16>
  return
}

// -----

func.func @append_key(%key: memref<?x4x64xbf16>, %value: memref<?x2x32xbf16>,
    %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>, %slots: memref<?xi32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  // expected-error @+1 {{axis 1 of key has size 4, but needs 2}}
  mla.append_kv %key, %value -> %k_cache, %v_cache[%slots]
      : memref<?x4x64xbf16>, memref<?x2x32xbf16>
  return
}

// -----

func.func @append_value(%key: memref<?x2x64xbf16>, %value: memref<?x2x32xf16>,
    %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>, %slots: memref<?xi32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  // expected-error @+1 {{value has elements of 'f16', but needs 'bf16'}}
  mla.append_kv %key, %value -> %k_cache, %v_cache[%slots]
      : memref<?x2x64xbf16>, memref<?x2x32xf16>
  return
}

// -----

func.func @append_padding(%key: memref<?x2x64xbf16>, %value: memref<?x2x32xbf16>,
    %k: memref<?x2x64xbf16>, %v: memref<?x2x32xbf16>, %slots: memref<?xi32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x64xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x32xbf16>
  // expected-error @+1 {{padding is -1, but must be 0 to 2147483647}}
  mla.append_kv %key, %value -> %k_cache, %v_cache[%slots] padding -1
      : memref<?x2x64xbf16>, memref<?x2x32xbf16>
  return
}

// -----

func.func @latent_append(%c: memref<?x128xbf16>, %k: memref<?x1x128xbf16>, %slots: memref<?xi32>) {
  %cache = mla.cache bf16 %k heads : memref<?x1x128xbf16>
  // expected-error @+1 {{needs a cache without heads}}
  mla.append %c -> %cache[%slots] : memref<?x128xbf16>
  return
}

// -----

func.func @concat_as_a_tensor(%kv: memref<?x128xbf16>, %rope: memref<?x32xbf16>) {
  // expected-error @+1 {{is used by 'host.dim', but may only be the pool of an 'mla.cache'}}
  %pool = mla.concat %kv, %rope : memref<?x128xbf16>, memref<?x32xbf16> -> memref<?x160xbf16>
  %0 = host.dim %pool[0] : memref<?x160xbf16>
  return
}

// -----

func.func @concat_pages(%kv: memref<?x16x128xbf16>, %rope: memref<?x8x32xbf16>) {
  // expected-error @+1 {{axis 1 of rope has size 8, but needs 16}}
  %pool = mla.concat %kv, %rope : memref<?x16x128xbf16>, memref<?x8x32xbf16> -> memref<?x16x160xbf16>
  return
}

// -----

func.func @concat_width(%kv: memref<?x128xbf16>, %rope: memref<?x8xbf16>) {
  // expected-error @+1 {{the rope size is 8, but must be one of 32, 64}}
  %pool = mla.concat %kv, %rope : memref<?x128xbf16>, memref<?x8xbf16> -> memref<?x136xbf16>
  return
}

// -----

func.func @append_to_concat(%kv: memref<?x128xbf16>, %rope: memref<?x32xbf16>, %slots: memref<?xi64>) {
  %pool = mla.concat %kv, %rope : memref<?x128xbf16>, memref<?x32xbf16> -> memref<?x160xbf16>
  %cache = mla.cache bf16 %pool : memref<?x160xbf16>
  // expected-error @+1 {{cannot write to a pool of 'mla.concat'}}
  mla.append %kv, %rope -> %cache[%slots : memref<?xi64>] : memref<?x128xbf16>, memref<?x32xbf16>
  return
}

// -----

func.func @short_offsets(%kv: memref<?x128xbf16>, %list: memref<?xi16>) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  // expected-error @+1 {{must be a memref<?xi32> or memref<?xi64> of any stride}}
  %0 = mla.ragged %cache[%list : memref<?xi16>]
  return
}
