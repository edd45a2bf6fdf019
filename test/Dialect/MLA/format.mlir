// RUN: mla-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// Offsets and sizes that follow from the order are not printed.
// CHECK: #mla.format<448 x f8E4M3FN by f8E8M0FNU per 64 in tail, 64 x bf16, tail 8>
// CHECK: #mla.format<64 x f4E2M1FN at 16 by f16 per 16 at 0, 32 x si8 by f32 per 32 in scale, row 96>
// CHECK: #mla.format<72 x si8, scale per 48 tokens>
func.func private @printed() attributes {
  a = #mla.format<448 x f8E4M3FN at 0 by f8E8M0FNU per 64 in tail at 0, 64 x bf16 at 448, row 576, tail 8>,
  b = #mla.format<64 x f4E2M1FN at 16 by f16 per 16 at 0, 32 x si8 at 48 by f32 per 32 in scale, row 96>,
  c = #mla.format<72 x si8, scale per 48 tokens>}

// -----

// expected-error @+1 {{bytes 48 to 111 of the row, which hold 'bf16', overlap a part that ends with byte 63}}
#format = #mla.format<64 x si8, 32 x bf16 at 48>

// -----

// expected-error @+1 {{bytes 64 to 79 of the row, which hold 'f32', overrun its 72 bytes}}
#format = #mla.format<64 x si8 by f32 per 16, row 72>

// -----

// expected-error @+1 {{bytes 0 to 15 of the tail, which hold 'f32', overrun its 8 bytes}}
#format = #mla.format<64 x si8 by f32 per 16 in tail, tail 8>

// -----

// expected-error @+1 {{which hold 'bf16', cannot be aligned: their start and its 97 bytes must be multiples of 2}}
#format = #mla.format<32 x si8 by f8E8M0FNU per 32, 32 x bf16>

// -----

// expected-error @+1 {{tails of 16 bytes cannot be aligned after rows of 72}}
#format = #mla.format<64 x si8 by f32 per 16 in tail, row 72>

// -----

// expected-error @+1 {{the tail has 8 bytes, but nothing lies in it}}
#format = #mla.format<64 x si8, tail 8>

// -----

// expected-error @+1 {{a segment holds 'f8E5M2', but must hold bf16, f16, f8E4M3FN, f8E4M3FNUZ, si8 or f4E2M1FN}}
#format = #mla.format<64 x f8E5M2>

// -----

// expected-error @+1 {{which is no type of number}}
#format = #mla.format<64 x tensor<f32>>

// -----

// expected-error @+1 {{a segment has 72 channels, but needs a multiple of 32}}
#format = #mla.format<72 x f4E2M1FN>

// -----

// expected-error @+1 {{a segment of 'bf16' takes no block scales}}
#format = #mla.format<64 x bf16 by f32 per 32>

// -----

// expected-error @+1 {{a scale is 'f64'}}
#format = #mla.format<64 x si8 by f64 per 32>

// -----

// expected-error @+1 {{a block has 48 channels, but must be a power of two from 16 on, or its whole segment}}
#format = #mla.format<96 x si8 by f32 per 48>

// -----

// expected-error @+1 {{blocks of 64 do not divide a segment of 96 channels}}
#format = #mla.format<96 x si8 by f32 per 64>

// -----

// expected-error @+1 {{a number of a format is 0, but must be 1 to 1048576}}
#format = #mla.format<64 x si8 by f32 per 0>

// -----

// expected-error @+1 {{the scale tensor cannot hold both}}
#format = #mla.format<64 x si8 by f32 per 32 in scale, scale per head>

// -----

// expected-error @+1 {{a format has 0 segments}}
#format = #mla.format<row 64>

// -----

func.func @name(%kv: memref<?x64xi8>) {
  // expected-error @+1 {{the format is 'fp6', but must be bf16, fp16, fp8, mxfp4, fp8_block or an #mla.format}}
  %0 = mla.cache fp6 %kv : memref<?x64xi8>
  return
}

// -----

func.func @row(%kv: memref<?x64xi8>) {
  // expected-error @+1 {{axis 1 of pool has size 64, but needs 68}}
  %0 = mla.cache #mla.format<64 x si8 by f32 per 64> %kv : memref<?x64xi8>
  return
}

// -----

func.func @tails_without_pages(%kv: memref<?x68xi8>) {
  // expected-error @+1 {{a format with tails needs [pages, page size, row] with dense pages}}
  %0 = mla.cache #mla.format<64 x si8 by f32 per 64 in tail> %kv : memref<?x68xi8>
  return
}

// -----

func.func @scale_without_heads(%kv: memref<?x64xsi8>, %scale: memref<1xf32>) {
  // expected-error @+1 {{a scale by head or by tokens needs a pool with heads}}
  %0 = mla.cache #mla.format<64 x si8, scale per head> %kv scale(%scale : memref<1xf32>) : memref<?x64xsi8>
  return
}

// -----

func.func @state_without_seams(%state: !mla.state<16, 64>, %kv: memref<?x96xi8>, %list: memref<?xi32>,
    %n: i32, %scale: f32, %q: tensor<16x32xbf16>) {
  %cache = mla.cache #mla.format<32 x si8, 32 x bf16> %kv : memref<?x96xi8>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{the state has a run of channels 0 to 63, which the cache does not store alike}}
  %0 = mla.attend %state, (%q, %q : tensor<16x32xbf16>, tensor<16x32xbf16>),
      %keys, %keys at %n range(%n, %n) scale %scale accurate : !mla.state<16, 64>
  return
}
