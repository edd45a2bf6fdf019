// Follows format.mlir.

func.func @append(
    %kv_c: memref<?x512xbf16>,
    %k_pe: memref<?x64xbf16>,
    %slot_mapping: memref<?xi32>,
    %kv: !pool) {
  %cache = mla.cache #format %kv : !pool
  mla.append %kv_c, %k_pe -> %cache[%slot_mapping] : memref<?x512xbf16>, memref<?x64xbf16>
  return
}
