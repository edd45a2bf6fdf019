#ifndef MLA_MLA_ATTENTION_OPS_TD
#define MLA_MLA_ATTENTION_OPS_TD

include "MLA/MLACacheOps.td"

class MLA_FrontOp<string mnemonic> :
    MLA_Op<mnemonic, [AttrSizedOperandSegments, HasParent<"::mlir::func::FuncOp">]> {
  let regions = (region MaxSizedRegion<1>:$score);
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def MLA_AttentionOp : MLA_FrontOp<"attention"> {
  let summary = "Attention of any number of query tokens a request: prefill, decode, or both";
  let description = [{
    `q` is [tokens, heads, D], `out` [tokens, heads, Dv] and `lse` [tokens, heads]. Request r has the
    query tokens from `indptr[r]` up to `indptr[r + 1]`; without `indptr` each token is a request.
    Tokens of no request get out = 0 and lse = -inf, in those of the results that `pad` names.

    `keys` and `values` are views of one kind, on the same lists, of two caches. The number of KV
    heads divides that of `q`, and query head h uses KV head h / (heads / KV heads). D and Dv are
    multiples of 8 from 32 to 512. Or both are one view, which is latent attention, with the sizes
    and the `q_rope` of `mla.decode`. A sparse one may have an `extra` sparse view beside it, of a
    cache with as many channels, whose keys join the same softmax.

    `q` has 16 bits, of the type of 16-bit keys, or else the type of 8-bit keys and a `q_scale`. That is
    one float, or one for each KV head. With `q_block` it is [requests, heads, blocks], for blocks of
    so many of a request's query tokens. A token whose block has no scale gets NaN.

    An `out` of fp8 or `si8` needs `out_scale`. It gets the result divided by that, rounded
    to nearest even, and limited to its range.

    Of a request with L cached tokens and n query tokens, query i stands at position p = L - n + i,
    which may be negative. It sees key j if j <= p (`causal`), j <= p + `window_right`,
    j > p - `window`, and j >= floor(p / `chunk`) * `chunk`, for the options that are on. Then

        score = sm_scale * q_scale * (q . key), passed through the region if there is one
        lse   = ln(sum of exp(score) + exp(sinks[head]))
        out   = sum of exp(score - lse) * value

    A row that sees no key has out = 0 and lse = -inf, or its sink. With `keys_only`, the sinks
    weigh on `out` but are left out of `lse`. With `base2`, `lse` is written in base 2.

    With `dealt`, a request's keys are dealt to `ranks` caches in turn, `interleave` at a time, and this
    is the cache of rank `rank[0]`. L is then `lengths[r]`, which counts all ranks, and j is a key's
    position among all of them. Keys at L and beyond are hidden.

    The region takes `(score: f32, request, head, i, p, j: i32)` and yields the new score and whether
    to keep the key. It may hold scalar `arith` and `math` ops, and `mla.gather` and `memref.load` from
    the function's arguments. With a `block_mask`, only the blocks of keys that it lists are read.

    Beside separate values, `q` may also be [sequences, length, heads, D]. Its first two axes then count as
    one, whatever their strides.

    `max_q_len` is a hint, and the result is right whatever it says. Up to 32 it asks for one
    kernel, shaped for so many query tokens. Otherwise short and long requests get a kernel each, but
    with `prefill` or a `block_mask` all take that of the long ones.

    ```mlir
    mla.attention %q[%qo_indptr], %keys, %values, %sm_scale -> %out, %lse window 4096
        : memref<?x32x128xbf16> -> memref<?x32x128xbf16>, memref<?x32xf32>
    ```
  }];
  let arguments = (ins
    AnyMemRef:$q, Optional<MLA_List>:$indptr, MLA_ViewType:$keys, MLA_ViewType:$values,
    MLA_Scalar:$sm_scale, AnyMemRef:$out, AnyMemRef:$lse, Optional<AnyMemRef>:$q_rope,
    Optional<AnyMemRef>:$q_scale, Optional<AnyMemRef>:$sinks, Optional<MLA_Scalar>:$out_scale,
    Optional<MLA_ViewType>:$extra, OptionalAttr<I32Attr>:$q_block,
    DefaultValuedAttr<Tile_Precision, "::mlac::tile::Precision::accurate">:$precision,
    OptionalAttr<I32Attr>:$max_q_len, DefaultValuedAttr<BoolAttr, "true">:$causal,
    OptionalAttr<I32Attr>:$window, OptionalAttr<I32Attr>:$window_right,
    OptionalAttr<I32Attr>:$chunk, OptionalAttr<Tile_ScheduleAttr>:$schedule,
    DefaultValuedAttr<MLA_Padded, "::mlac::mla::Padded::both">:$pad, UnitAttr:$keys_only,
    UnitAttr:$base2, Optional<MLA_List>:$dealt_lengths, Optional<MLA_List>:$rank,
    OptionalAttr<I32Attr>:$ranks, OptionalAttr<I32Attr>:$interleave,
    Optional<MLA_BlockMaskType>:$block_mask, UnitAttr:$prefill);
  let assemblyFormat = [{
    $q (`[` custom<List>($indptr, type($indptr))^ `]`)? `,` $keys `,` $values `,`
    custom<Scalar>($sm_scale, type($sm_scale)) `->` $out `,` $lse
    oilist(`q_rope` `(` $q_rope `:` type($q_rope) `)`
           | `q_scale` custom<Scalar>($q_scale, type($q_scale))
           | `sinks` `(` $sinks `:` type($sinks) `)` | `precision` $precision
           | `q_block` $q_block | `out_scale` custom<Scalar>($out_scale, type($out_scale))
           | `extra` $extra | `max_q_len` $max_q_len | `causal` $causal | `window` $window
           | `window_right` $window_right | `chunk` $chunk | `pad` $pad
           | `keys_only` $keys_only | `base2` $base2
           | `dealt` custom<List>($dealt_lengths, type($dealt_lengths))
           | `rank` custom<List>($rank, type($rank)) | `ranks` $ranks | `interleave` $interleave
           | `block_mask` $block_mask | `prefill` $prefill)
    (`schedule` $schedule^)? attr-dict `:` type($q) `->` type($out) `,` type($lse)
    (`score` $score^)?
  }];
  let extraClassDeclaration = [{
    View getView() { return getKeys().getDefiningOp<View>(); }
    bool hasSequences() { return getQ().getType().getRank() == 4; }
    int64_t getHeads() { return getQ().getType().getDimSize(1 + hasSequences()); }
    /// How many query heads share a KV head.
    int64_t getGroup();
    /// How many of those one block of rows may hold: 1 if each has a block mask of its own.
    int64_t getPackedHeads();
    bool isLatent();
    /// Whether there is a region that does more than mask.
    bool changesScores();
    bool padsOut() { return getPad() == Padded::out || getPad() == Padded::both; }
    bool padsLse() { return getPad() == Padded::lse || getPad() == Padded::both; }
  }];
}

def MLA_DecodeOp : MLA_FrontOp<"decode"> {
  let summary = "Latent attention: all heads share a cache, whose rows are both key and value";
  let description = [{
    `mla.attention` with `keys` as its values, and with `pad none`. `out` is
    [tokens, heads, latent]. A row of the cache is the key, and its first `latent` values are also the
    value. `latent` is 128, 256, 512 or 1024, and the rope part after it has 0, 32 or 64. With `q_rope`,
    `q` holds only the latent part of each query. A `q` of either fp8, or of `si8` beside such a cache, needs
    `q_scale`. A 16-bit `q` has the type of a 16-bit cache, and either type beside a narrow one.

    ```mlir
    mla.decode %q[%qo_indptr], %keys, %sm_scale -> %out, %lse precision fast
        : memref<?x16x576xbf16> -> memref<?x16x512xbf16>, memref<?x16xf32>
    ```
  }];
  let arguments = (ins
    AnyMemRef:$q, Optional<MLA_List>:$indptr, MLA_ViewType:$keys, MLA_Scalar:$sm_scale,
    AnyMemRef:$out, AnyMemRef:$lse, Optional<AnyMemRef>:$q_rope, Optional<MLA_Scalar>:$q_scale,
    Optional<AnyMemRef>:$sinks,
    DefaultValuedAttr<Tile_Precision, "::mlac::tile::Precision::accurate">:$precision,
    DefaultValuedAttr<I32Attr, "1">:$max_q_len, DefaultValuedAttr<BoolAttr, "true">:$causal,
    OptionalAttr<I32Attr>:$window, OptionalAttr<I32Attr>:$chunk,
    OptionalAttr<Tile_ScheduleAttr>:$schedule);
  let assemblyFormat = [{
    $q (`[` custom<List>($indptr, type($indptr))^ `]`)? `,` $keys `,`
    custom<Scalar>($sm_scale, type($sm_scale)) `->` $out `,` $lse
    oilist(`q_rope` `(` $q_rope `:` type($q_rope) `)`
           | `q_scale` custom<Scalar>($q_scale, type($q_scale))
           | `sinks` `(` $sinks `:` type($sinks) `)` | `precision` $precision
           | `max_q_len` $max_q_len | `causal` $causal | `window` $window | `chunk` $chunk)
    (`schedule` $schedule^)? attr-dict `:` type($q) `->` type($out) `,` type($lse)
    (`score` $score^)?
  }];
  let extraClassDeclaration = [{
    View getView() { return getKeys().getDefiningOp<View>(); }
    int64_t getHeads() { return getQ().getType().getDimSize(1); }
    int64_t getLatent() { return getOut().getType().getDimSize(2); }
    int64_t getRope();
  }];
}

def MLA_YieldOp : MLA_Op<"yield", [Pure, Terminator,
                                   ParentOneOf<["AttentionOp", "DecodeOp", "AttendOp"]>]> {
  let summary = "End a score region with the new score and whether to keep the key";
  let arguments = (ins F32:$score, I1:$keep);
  let assemblyFormat = "$score `,` $keep attr-dict";
}

#endif
