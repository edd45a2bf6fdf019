// RUN: mla-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{state has 16 rows of 36, but needs powers of two up to 256 and 2048, or a width above 32 that is a multiple of 8}}
func.func private @state(!mla.state<16, 36>)

// -----

func.func @pool_rank(%kv: memref<576xbf16>) {
  // expected-error @+1 {{pool has rank 1, but needs 2 ([slots, row]) or 3 ([pages, page size, row])}}
  %0 = mla.cache bf16 %kv : memref<576xbf16>
  return
}

// -----

func.func @pool_row(%kv: memref<?x?xbf16>) {
  // expected-error @+1 {{pool is 'memref<?x?xbf16>', but axis 1 needs a static size from 1 to 1048576}}
  %0 = mla.cache bf16 %kv : memref<?x?xbf16>
  return
}

// -----

func.func @pool_element(%kv: memref<?x576xf16>) {
  // expected-error @+1 {{pool has elements of 'f16', but needs 'bf16'}}
  %0 = mla.cache bf16 %kv : memref<?x576xf16>
  return
}

// -----

func.func @block_row(%kv: memref<?x576xi8>) {
  // expected-error @+1 {{axis 1 of pool has size 576, but needs 656}}
  %0 = mla.cache fp8_block %kv : memref<?x576xi8>
  return
}

// -----

func.func @pool_stride(%kv: memref<?x576xbf16, strided<[?, 2]>>) {
  // expected-error @+1 {{but needs a last stride of 1}}
  %0 = mla.cache bf16 %kv : memref<?x576xbf16, strided<[?, 2]>>
  return
}

// -----

func.func @no_scale(%kv: memref<?x576xf8E4M3FN>) {
  // expected-error @+1 {{format fp8 needs a scale}}
  %0 = mla.cache fp8 %kv : memref<?x576xf8E4M3FN>
  return
}

// -----

func.func @spare_scale(%kv: memref<?x576xbf16>, %scale: memref<f32>) {
  // expected-error @+1 {{format bf16 takes no scale}}
  %0 = mla.cache bf16 %kv scale(%scale : memref<f32>) : memref<?x576xbf16>
  return
}

// -----

func.func @scale_rank(%kv: memref<?x576xf8E4M3FN>, %scale: memref<1xf32>) {
  // expected-error @+1 {{scale has rank 1, but needs rank 0}}
  %0 = mla.cache fp8 %kv scale(%scale : memref<1xf32>) : memref<?x576xf8E4M3FN>
  return
}

// -----

func.func @scale_row(%kv: memref<?x288xi8>, %scale: memref<?x16xi8>) {
  // expected-error @+1 {{scale has rows of 16, but needs at least 18}}
  %0 = mla.cache mxfp4 %kv scale(%scale : memref<?x16xi8>) : memref<?x288xi8>
  return
}

// -----

func.func @foreign_cache(%cache: !mla.cache, %list: memref<?xi32>) {
  // expected-error @+1 {{cache is an argument, but must be the result of 'mla.cache'}}
  %0 = mla.ragged %cache[%list]
  return
}

// -----

func.func @ragged_pages(%kv: memref<?x16x576xbf16>, %list: memref<?xi32>) {
  %cache = mla.cache bf16 %kv : memref<?x16x576xbf16>
  // expected-error @+1 {{the pool is 'memref<?x16x576xbf16>', but must be [slots, row]}}
  %0 = mla.ragged %cache[%list]
  return
}

// -----

func.func @paged_slots(%kv: memref<?x576xbf16>, %list: memref<?xi32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  // expected-error @+1 {{the pool is 'memref<?x576xbf16>', but must be [pages, page size, row]}}
  %0 = mla.paged %cache[%list, %list, %list]
  return
}

// -----

func.func @table_stride(%kv: memref<?x16x576xbf16>, %table: memref<?x?xi32, strided<[?, 1], offset: 2>>,
    %list: memref<?xi32>) {
  %cache = mla.cache bf16 %kv : memref<?x16x576xbf16>
  // expected-error @+1 {{table is 'memref<?x?xi32, strided<[?, 1], offset: 2>>', but needs strides and no offset}}
  %0 = mla.block_table %cache[%table, %list] : memref<?x?xi32, strided<[?, 1], offset: 2>>
  return
}

// -----

func.func @foreign_view(%q: memref<?x16x576xbf16>, %keys: !mla.view, %scale: memref<f32>,
    %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  // expected-error @+1 {{keys must be the result of a view of an 'mla.cache'}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @out_element(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xi16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{out has elements of 'i16', but needs 'bf16' or 'f16' or 'f32'}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xi16>, memref<?x16xf32>
  return
}

// -----

func.func @heads(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x65537x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the number of heads is 65537, but must be 1 to 65536}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x65537x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @lse_heads(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x8xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{axis 1 of lse has size 8, but needs 16}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x8xf32>
  return
}

// -----

func.func @latent(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x500xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the latent size (axis 2 of out) is 500, but must be one of 128, 256, 512}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x500xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @dynamic_latent(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x?xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the latent size (axis 2 of out) is ?, but must be one of 128, 256, 512}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x?xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @rope(%q: memref<?x16x576xbf16>, %kv: memref<?x640xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x640xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the rope size (the cache's width less the latent size) is 128, but must be one of 0, 32, 64}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @q_width(%q: memref<?x16x512xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{axis 2 of q has size 512, but needs 576}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x512xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @q_heads(%q: memref<?x32x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{axis 1 of out has size 16, but needs 32}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x32x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @q_dynamic_heads(%q: memref<?x?x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the number of heads of q is ?, but must be 1 to 65536}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x?x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @no_q_scale(%q: memref<?x16x576xf8E4M3FN>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{a q of 'f8E4M3FN' needs a q_scale}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xf8E4M3FN> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @spare_q_scale(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{a q of 'bf16' takes no q_scale}}
  mla.decode %q, %keys, %scale -> %out, %lse q_scale %scale
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @q_rope(%q: memref<?x16x512xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>,
    %rope: memref<?x16x32xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{axis 2 of q_rope has size 32, but needs 64}}
  mla.decode %q, %keys, %scale -> %out, %lse q_rope(%rope : memref<?x16x32xbf16>)
      : memref<?x16x512xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @sinks(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>,
    %sinks: memref<8xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{axis 0 of sinks has size 8, but needs 16}}
  mla.decode %q, %keys, %scale -> %out, %lse sinks(%sinks : memref<8xf32>)
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @max_q_len(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{max_q_len is 0, but must be 1 to 2147483647}}
  mla.decode %q[%list], %keys, %scale -> %out, %lse max_q_len 0
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @window(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{window is 0, but must be 1 to 1073741824}}
  mla.decode %q, %keys, %scale -> %out, %lse window 0
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @chunk(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{chunk is -4, but must be 1 to 1073741824}}
  mla.decode %q, %keys, %scale -> %out, %lse chunk -4
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @no_offsets(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{max_q_len is 2, but must be 1 without offsets into q}}
  mla.decode %q, %keys, %scale -> %out, %lse max_q_len 2
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @sparse_window(%q: memref<?x16x576xbf16>, %kv: memref<?x1x576xbf16>,
    %table: memref<?x?xi32>, %scale: memref<f32>, %out: memref<?x16x512xbf16>,
    %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x1x576xbf16>
  %keys = mla.sparse %cache[%table] : memref<?x?xi32>
  // expected-error @+1 {{a sparse view has one list for each query token and no positions, so it takes no window}}
  mla.decode %q, %keys, %scale -> %out, %lse window 8
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @precision(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{precision fp4 needs an mxfp4 cache, but this one is bf16}}
  mla.decode %q, %keys, %scale -> %out, %lse precision fp4
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @region_arguments(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>,
    %list: memref<?xi32>, %scale: memref<f32>, %out: memref<?x16x512xbf16>,
    %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{score region takes ('f32'), but must take ('f32', 'i32', 'i32', 'i32', 'i32', 'i32')}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32> score {
  ^bb0(%score: f32):
    %keep = arith.constant true
    mla.yield %score, %keep
  }
  return
}

// -----

func.func @region_end(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{score region ends in 'llvm.unreachable', but must end in 'mla.yield'}}
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32> score {
  ^bb0(%score: f32, %request: i32, %head: i32, %i: i32, %p: i32, %j: i32):
    llvm.unreachable
  }
  return
}

// -----

func.func @region_op(%q: memref<?x16x576xbf16>, %kv: memref<?x576xbf16>, %list: memref<?xi32>,
    %scale: memref<f32>, %out: memref<?x16x512xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  %keys = mla.ragged %cache[%list]
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32> score {
  ^bb0(%score: f32, %request: i32, %head: i32, %i: i32, %p: i32, %j: i32):
    // expected-error @+1 {{is in a score region, which takes only mla.gather, memref.load, and arith and math ops with one scalar result}}
    %iota = tile.iota : tensor<4xi32>
    %keep = arith.constant true
    mla.yield %score, %keep
  }
  return
}

// -----

func.func @query_rows(%state: !mla.state<16, 128>, %q: tensor<8x128xbf16>, %kv: memref<?x128xbf16>,
    %list: memref<?xi32>, %n: i32, %scale: f32) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{a query is 'tensor<8x128xbf16>', but needs 16 rows of at least 32 narrow numbers}}
  %0 = mla.attend %state, (%q : tensor<8x128xbf16>), %keys, %keys at %n range(%n, %n)
      scale %scale accurate : !mla.state<16, 128>
  return
}

// -----

func.func @query_channels(%state: !mla.state<16, 128>, %q: tensor<16x64xbf16>,
    %kv: memref<?x128xbf16>, %list: memref<?xi32>, %n: i32, %scale: f32) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{queries have 64 channels, but the keys have 128}}
  %0 = mla.attend %state, (%q : tensor<16x64xbf16>), %keys, %keys at %n range(%n, %n)
      scale %scale accurate : !mla.state<16, 128>
  return
}

// -----

func.func @state_width(%state: !mla.state<16, 256>, %q: tensor<16x128xbf16>,
    %kv: memref<?x128xbf16>, %list: memref<?xi32>, %n: i32, %scale: f32) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the state's width is 256, but must be 32 to 128}}
  %0 = mla.attend %state, (%q : tensor<16x128xbf16>), %keys, %keys at %n range(%n, %n)
      scale %scale accurate : !mla.state<16, 256>
  return
}

// -----

func.func @visible_count(%state: !mla.state<16, 128>, %q: tensor<16x128xbf16>,
    %kv: memref<?x128xbf16>, %list: memref<?xi32>, %n: i32, %scale: f32, %first: tensor<16xi32>) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{visible has 1 tiles, but needs 2}}
  %0 = mla.attend %state, (%q : tensor<16x128xbf16>), %keys, %keys at %n range(%n, %n)
      scale %scale accurate visible(%first : tensor<16xi32>) : !mla.state<16, 128>
  return
}

// -----

func.func @fact_shape(%state: !mla.state<16, 128>, %q: tensor<16x128xbf16>, %kv: memref<?x128xbf16>,
    %list: memref<?xi32>, %n: i32, %scale: f32, %fact: tensor<8xi32>) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{a tile of visible or facts is 'tensor<8xi32>', but must be 'tensor<16xi32>'}}
  %0 = mla.attend %state, (%q : tensor<16x128xbf16>), %keys, %keys at %n range(%n, %n)
      scale %scale accurate facts(%fact : tensor<8xi32>) : !mla.state<16, 128>
  return
}

// -----

func.func @limit(%state: !mla.state<16, 128>, %q: tensor<16x128xbf16>, %kv: memref<?x128xbf16>,
    %list: memref<?xi32>, %n: i32, %scale: f32) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{limit is 48, but must be one of 16, 32, 64, 128, 256, 512}}
  %0 = mla.attend %state, (%q : tensor<16x128xbf16>), %keys, %keys at %n range(%n, %n) limit 48
      scale %scale accurate : !mla.state<16, 128>
  return
}

// -----

func.func @attend_region(%state: !mla.state<16, 128>, %q: tensor<16x128xbf16>,
    %kv: memref<?x128xbf16>, %list: memref<?xi32>, %n: i32, %scale: f32) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{score region takes ('f32'), but must take ('f32', 'i32')}}
  %0 = mla.attend %state, (%q : tensor<16x128xbf16>), %keys, %keys at %n range(%n, %n)
      scale %scale accurate : !mla.state<16, 128> score {
  ^bb0(%score: f32):
    %keep = arith.constant true
    mla.yield %score, %keep
  }
  return
}

// -----

func.func @finalize_width(%state: !mla.state<16, 128>, %out: memref<?x16x512xbf16>,
    %lse: memref<?x16xf32>, %n: i32) {
  // expected-error @+1 {{axis 2 of out has size 512, but needs 128}}
  mla.finalize %state -> %out, %lse rows(%n, %n)
      : !mla.state<16, 128> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}

// -----

func.func @reload_units(%out: memref<?x16x128xf16>, %lse: memref<?x16xf32>, %units: memref<?x16xf16>,
                        %n: i32) {
  // expected-error @+1 {{units has elements of 'f16', but needs 'f32'}}
  %0 = mla.reload %out, %lse rows(%n, %n) units(%units : memref<?x16xf16>)
      : memref<?x16x128xf16>, memref<?x16xf32> -> !mla.state<16, 128>
  return
}

// -----

func.func @reload_lse(%out: memref<?x16x128xf32>, %lse: memref<?x16xf16>, %n: i32) {
  // expected-error @+1 {{lse has elements of 'f16', but needs 'f32'}}
  %0 = mla.reload %out, %lse rows(%n, %n)
      : memref<?x16x128xf32>, memref<?x16xf16> -> !mla.state<16, 128>
  return
}
