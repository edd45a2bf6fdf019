// RUN: mla-opt %s --split-input-file --verify-diagnostics

func.func @opaque_cache(%x: memref<?x576xbf16>, %cache: !mla.cache) {
  // expected-error @+1 {{cache is an argument, but must be the result of 'mla.cache'}}
  mla.quantize %x -> %cache : memref<?x576xbf16>
  return
}

// -----

func.func @wide_format(%x: memref<?x576xbf16>, %kv: memref<?x576xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  // expected-error @+1 {{the cache's format is bf16, but must be a narrow one}}
  mla.quantize %x -> %cache : memref<?x576xbf16>
  return
}

// -----

func.func @dynamic_blocks(%x: memref<?x576xbf16>, %kv: memref<?x656xi8>) {
  %cache = mla.cache fp8_block %kv : memref<?x656xi8>
  // expected-error @+1 {{dynamic needs a cache whose only scale is by tensor or by head, but this one is fp8_block}}
  mla.quantize %x -> %cache dynamic : memref<?x576xbf16>
  return
}

// -----

func.func @source_width(%x: memref<?x512xbf16>, %kv: memref<?x656xi8>) {
  %cache = mla.cache fp8_block %kv : memref<?x656xi8>
  // expected-error @+1 {{axis 1 of source has size 512, but needs 576}}
  mla.quantize %x -> %cache : memref<?x512xbf16>
  return
}

// -----

func.func @source_type(%x: memref<?x576xf32>, %kv: memref<?x656xi8>) {
  %cache = mla.cache fp8_block %kv : memref<?x656xi8>
  // expected-error @+1 {{source has elements of 'f32', but needs 'bf16' or 'f16'}}
  mla.quantize %x -> %cache : memref<?x576xf32>
  return
}

// -----

func.func @odd_width(%x: memref<?x520xbf16>, %kv: memref<?x520xf8E4M3FN>, %scale: memref<f32>) {
  %cache = mla.cache fp8 %kv scale(%scale : memref<f32>) : memref<?x520xf8E4M3FN>
  // expected-error @+1 {{the rope size (the cache's width less the latent size) is 8, but must be one of 0, 32, 64}}
  mla.quantize %x -> %cache : memref<?x520xbf16>
  return
}

// -----

func.func @latent_size(%c: memref<?x?xbf16>, %r: memref<?x64xbf16>, %slots: memref<?xi32>,
    %kv: memref<?x576xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  // expected-error @+1 {{the latent size is ?, but must be one of 128, 256, 512}}
  mla.append %c, %r -> %cache[%slots] : memref<?x?xbf16>, memref<?x64xbf16>
  return
}

// -----

func.func @missing_rope(%c: memref<?x512xbf16>, %slots: memref<?xi32>,
    %kv: memref<?x576xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  // expected-error @+1 {{the cache has 64 channels after the latent ones, so it needs a rope operand}}
  mla.append %c -> %cache[%slots] : memref<?x512xbf16>
  return
}

// -----

func.func @spare_rope(%c: memref<?x512xbf16>, %r: memref<?x64xbf16>, %slots: memref<?xi32>,
    %kv: memref<?x512xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x512xbf16>
  // expected-error @+1 {{the cache has 0 channels after the latent ones, so it takes no rope operand}}
  mla.append %c, %r -> %cache[%slots] : memref<?x512xbf16>, memref<?x64xbf16>
  return
}

// -----

func.func @rope_width(%c: memref<?x512xbf16>, %r: memref<?x32xbf16>, %slots: memref<?xi32>,
    %kv: memref<?x576xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  // expected-error @+1 {{axis 1 of rope has size 32, but needs 64}}
  mla.append %c, %r -> %cache[%slots] : memref<?x512xbf16>, memref<?x32xbf16>
  return
}

// -----

func.func @rope_type(%c: memref<?x512xbf16>, %r: memref<?x64xf16>, %slots: memref<?xi32>,
    %kv: memref<?x576xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  // expected-error @+1 {{rope has elements of 'f16', but needs 'bf16'}}
  mla.append %c, %r -> %cache[%slots] : memref<?x512xbf16>, memref<?x64xf16>
  return
}

// -----

func.func @negative_padding(%c: memref<?x512xbf16>, %r: memref<?x64xbf16>, %slots: memref<?xi32>,
    %kv: memref<?x576xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x576xbf16>
  // expected-error @+1 {{padding is -1, but must be 0 to 2147483647}}
  mla.append %c, %r -> %cache[%slots] padding -1 : memref<?x512xbf16>, memref<?x64xbf16>
  return
}

// -----

!out = memref<?x4x100xbf16>
!lse = memref<?x4xf32>
func.func @merge_width(%out: !out, %lse: !lse, %b: !out, %lse_b: !lse) {
  // expected-error @+1 {{the head size (axis 2 of out) is 100, but must be a multiple of 8 from 32 to 512}}
  mla.merge_results (%out, %lse), (%b, %lse_b) -> %out, %lse
      : (!out, !lse), (!out, !lse) -> !out, !lse
  return
}

// -----

!out = memref<?x4x128xbf16>
!lse = memref<?x4xf32>
func.func @merge_heads(%out: !out, %lse: !lse, %b: memref<?x8x128xbf16>, %lse_b: !lse) {
  // expected-error @+1 {{axis 1 of out_b has size 8, but needs 4}}
  mla.merge_results (%out, %lse), (%b, %lse_b) -> %out, %lse
      : (!out, !lse), (memref<?x8x128xbf16>, !lse) -> !out, !lse
  return
}

// -----

!out = memref<?x4x128xbf16>
!lse = memref<?x4xf32>
func.func @merge_lse(%out: !out, %lse: !lse, %b: !out, %lse_b: memref<?x4xbf16>) {
  // expected-error @+1 {{lse_b has elements of 'bf16', but needs 'f32'}}
  mla.merge_results (%out, %lse), (%b, %lse_b) -> %out, %lse
      : (!out, !lse), (!out, memref<?x4xbf16>) -> !out, !lse
  return
}
