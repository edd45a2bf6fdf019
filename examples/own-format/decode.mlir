// Follows format.mlir.

func.func @decode(
    %q: memref<?x16x576xbf16>,
    %qo_indptr: memref<?xi32>,
    %kv: !pool,
    %block_table: memref<?x?xi32>,
    %kv_len: memref<?xi32>,
    %sm_scale: memref<f32>,
    %out: memref<?x16x512xbf16>,
    %lse: memref<?x16xf32>) {
  %cache = mla.cache #format %kv : !pool
  %keys = mla.block_table %cache[%block_table, %kv_len] : memref<?x?xi32>
  mla.decode %q[%qo_indptr], %keys, %sm_scale -> %out, %lse
      : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
  return
}
