// A row that the compiler has no name for: half of the latent in int8, half in fp4, and the rope
// part in bf16. A page holds 16 rows of 256 + 128 + 128 bytes, and then 16 tails of 8 + 16 bytes.
//
//   cat format.mlir append.mlir | mla-opt --mla-lower | mla-translate --mla-to-hsaco -o append.hsaco
//   cat format.mlir decode.mlir | mla-opt --mla-lower | mla-translate --mla-to-hsaco -o decode.hsaco

#format = #mla.format<256 x si8 by f16 per 64 in tail,
                      256 x f4E2M1FN by f8E4M3FN per 16 in tail,
                      64 x bf16>
!pool = memref<?x16x536xi8>
