func.func @decode(
    %q: memref<?x16x576xbf16, strided<[?, ?, 1]>>,
    %qo_indptr: memref<?xi32>,
    %kv: memref<?x576xf8E4M3FN>,
    %kv_scale: memref<f32>,
    %kv_indptr: memref<?xi32>,
    %sm_scale: memref<f32>,
    %out: memref<?x16x512xbf16, strided<[?, ?, 1]>>,
    %lse: memref<?x16xf32, strided<[?, ?]>>) {
  %cache = mla.cache fp8 %kv scale(%kv_scale : memref<f32>) : memref<?x576xf8E4M3FN>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.decode %q[%qo_indptr], %keys, %sm_scale -> %out, %lse
      : memref<?x16x576xbf16, strided<[?, ?, 1]>>
      -> memref<?x16x512xbf16, strided<[?, ?, 1]>>, memref<?x16xf32, strided<[?, ?]>>
  return
}
