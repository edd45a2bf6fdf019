#ifndef MLA_MLA_SERVING_OPS_TD
#define MLA_MLA_SERVING_OPS_TD

include "MLA/MLACacheOps.td"

class MLA_ServingOp<string mnemonic> : MLA_Op<mnemonic, [HasParent<"::mlir::func::FuncOp">]> {
  let hasVerifier = 1;
}

def MLA_QuantizeOp : MLA_ServingOp<"quantize"> {
  let summary = "Fill a cache of a narrow format, row for row";
  let description = [{
    `source` is [slots, D] or [slots, heads, D] of `bf16` or `f16`, and fills whole pages. Arithmetic
    is in f32, and every rounding is to nearest even. A value is divided by the scale of its row,
    then by that of its block, and is limited to the range of its type. The format's bytes that hold
    nothing become 0.

    With amax the largest finite magnitude, and top the largest value of the stored type:

    | Scale | Value |
    |---|---|
    | by tensor or by head | the cache's own, which `dynamic` first sets to amax / top |
    | of a block, as a float | amax / top, limited to the normal range of a type below f32 |
    | `f8E8M0FNU` of 8-bit values | the least power of two for which amax / scale <= top |
    | `f8E8M0FNU` of `f4E2M1FN` | the power of two for which 3.5 <= amax / scale < 7 |

    A float scale is 1 where amax is 0, and a power of two is at least 2^-127. A NaN is stored as
    one, or else as 0. A block that holds a NaN or an infinity gets the scale NaN, and zeros, unless
    it is fp8 with a float scale.

    ```mlir
    mla.quantize %x -> %cache dynamic : memref<?x576xbf16>
    ```
  }];
  let arguments = (ins AnyMemRef:$source, MLA_CacheType:$cache, UnitAttr:$dynamic);
  let assemblyFormat = "$source `->` $cache (`dynamic` $dynamic^)? attr-dict `:` type($source)";
}

def MLA_QuantizeBlocksOp : MLA_ServingOp<"quantize_blocks"> {
  let summary = "Fill a cache that has a scale for each block of a request's tokens";
  let description = [{
    `source` is [tokens, heads, D] of `bf16` or `f16`, and request r has the tokens from `indptr[r]`
    up to `indptr[r + 1]`. The pool has the same shape, and 8-bit values. Each entry of the cache's
    `scale` is set as `mla.quantize` sets a float scale. Tokens of no request, or past the last
    block, are not written.

    `mean`, f32 of [requests, heads, D], gets the mean of each request's tokens, which is subtracted
    from them first. For keys, that *smoothing* leaves `out` as it is, and lowers `lse` by
    sm_scale * (q . mean).

    ```mlir
    mla.quantize_blocks %k[%kv_indptr] -> %cache mean(%mean : memref<?x8x128xf32>) : memref<?x8x128xbf16>
    ```
  }];
  let arguments = (ins AnyMemRef:$source, MLA_List:$indptr, MLA_CacheType:$cache, Optional<AnyMemRef>:$mean);
  let assemblyFormat = [{
    $source `[` custom<List>($indptr, type($indptr)) `]` `->` $cache
    (`mean` `(` $mean^ `:` type($mean) `)`)? attr-dict `:` type($source)
  }];
}

def MLA_AppendOp : MLA_ServingOp<"append"> {
  let summary = "Write the rows of new tokens to their slots of a cache";
  let description = [{
    Token t's row is `latent[t]` followed by `rope[t]`. It goes to slot `slots[t]`, stored as
    `mla.quantize` would with the scale that the cache has. A token whose slot is negative, or is
    `padding`, is skipped, and no other byte of the cache changes. So are the tokens past the end of
    `slots`. A slot that two tokens name may get any mixture of their rows.

    ```mlir
    mla.append %kv_c, %k_pe -> %cache[%slot_mapping] padding 0
        : memref<?x512xbf16>, memref<?x64xbf16>
    ```
  }];
  let arguments = (ins AnyMemRef:$latent, Optional<AnyMemRef>:$rope, MLA_CacheType:$cache,
                       MLA_List:$slots, OptionalAttr<I32Attr>:$padding);
  let assemblyFormat = [{
    $latent (`,` $rope^)? `->` $cache `[` custom<List>($slots, type($slots)) `]`
    (`padding` $padding^)? attr-dict `:` type($latent) (`,` type($rope)^)?
  }];
}

def MLA_AppendKVOp : MLA_ServingOp<"append_kv"> {
  let summary = "Write the keys and values of new tokens to their slots of two caches with heads";
  let description = [{
    `key` is [tokens, KV heads, D] and `value` [tokens, KV heads, Dv], each of its cache's type
    if that has 16 bits, and else of `bf16` or `f16`. They are stored as by `mla.append`.

    ```mlir
    mla.append_kv %key, %value -> %k_cache, %v_cache[%slot_mapping]
        : memref<?x8x128xbf16>, memref<?x8x128xbf16>
    ```
  }];
  let arguments = (ins AnyMemRef:$key, AnyMemRef:$value, MLA_CacheType:$key_cache,
                       MLA_CacheType:$value_cache, MLA_List:$slots, OptionalAttr<I32Attr>:$padding);
  let assemblyFormat = [{
    $key `,` $value `->` $key_cache `,` $value_cache `[` custom<List>($slots, type($slots)) `]`
    (`padding` $padding^)? attr-dict `:` type($key) `,` type($value)
  }];
}

def MLA_MergeResultsOp : MLA_ServingOp<"merge_results"> {
  let summary = "Combine the results of attending to two disjoint sets of keys";
  let description = [{
    Each pair is shaped like the results of `mla.attention`. For each token and head,

        lse = ln(exp(lse_a) + exp(lse_b))
        out = exp(lse_a - lse) * out_a + exp(lse_b - lse) * out_b

    A side whose lse is infinite, of either sign, has seen no key: it adds nothing, whatever its out
    holds. If both are, out is 0 and lse is -inf.

    ```mlir
    mla.merge_results (%out_a, %lse_a), (%out_b, %lse_b) -> %out, %lse
        : (memref<?x16x512xbf16>, memref<?x16xf32>), (memref<?x16x512xbf16>, memref<?x16xf32>)
        -> memref<?x16x512xbf16>, memref<?x16xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$out_a, AnyMemRef:$lse_a, AnyMemRef:$out_b, AnyMemRef:$lse_b,
                       AnyMemRef:$out, AnyMemRef:$lse);
  let assemblyFormat = [{
    ` ` `(` $out_a `,` $lse_a `)` `,` `(` $out_b `,` $lse_b `)` `->` $out `,` $lse attr-dict `:`
    `(` type($out_a) `,` type($lse_a) `)` `,` `(` type($out_b) `,` type($lse_b) `)` `->` type($out)
    `,` type($lse)
  }];
}

#endif
