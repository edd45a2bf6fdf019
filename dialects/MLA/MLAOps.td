#ifndef MLA_MLA_OPS_TD
#define MLA_MLA_OPS_TD

include "MLA/MLACacheOps.td"
include "MLA/MLAServingOps.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

def MLA_DecodeOp : MLA_Op<"decode", [AttrSizedOperandSegments, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Attention of a few query tokens a request over a cache that all heads share";
  let description = [{
    `q` is [tokens, heads, D], `out` [tokens, heads, latent] and `lse` [tokens, heads]. Request r has
    the query tokens from `indptr[r]` up to `indptr[r + 1]`, at most `max_q_len` of them; without
    `indptr` each token is a request. A row of the cache is the key, and its first `latent` values
    are also the value. With `q_rope`, `q` holds only the latent part of each query.

    Of a request with L cached tokens and n query tokens, query i stands at position p = L - n + i.
    It sees key j if j <= p (`causal`), j > p - `window`, and j >= floor(p / `chunk`) * `chunk`, for
    the options that are on. Then

        score = sm_scale * q_scale * (q . key), passed through the region if there is one
        lse   = ln(sum of exp(score) + exp(sinks[head]))
        out   = sum of exp(score - lse) * value

    A row that sees no key has out = 0 and lse = -inf, or its sink.

    The region takes `(score: f32, request, head, i, p, j: i32)` and yields the new score and whether
    to keep the key. It may hold scalar `arith` and `math` ops, and `memref.load` from the function's
    arguments.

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
  let regions = (region MaxSizedRegion<1>:$score);
  let assemblyFormat = [{
    $q (`[` $indptr^ `]`)? `,` $keys `,` $sm_scale `->` $out `,` $lse
    oilist(`q_rope` `(` $q_rope `:` type($q_rope) `)` | `q_scale` $q_scale
           | `sinks` `(` $sinks `:` type($sinks) `)` | `precision` $precision
           | `max_q_len` $max_q_len | `causal` $causal | `window` $window | `chunk` $chunk)
    (`schedule` $schedule^)? attr-dict `:` type($q) `->` type($out) `,` type($lse)
    (`score` $score^)?
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    View getView() { return getKeys().getDefiningOp<View>(); }
    int64_t getHeads() { return getQ().getType().getDimSize(1); }
    int64_t getLatent() { return getOut().getType().getDimSize(2); }
    int64_t getRope();
  }];
}

def MLA_YieldOp : MLA_Op<"yield", [Pure, Terminator, ParentOneOf<["DecodeOp", "AttendOp"]>]> {
  let summary = "End a score region with the new score and whether to keep the key";
  let arguments = (ins F32:$score, I1:$keep);
  let assemblyFormat = "$score `,` $keep attr-dict";
}

//===- The algebra of softmax states ------------------------------------------------------------===

def MLA_InitOp : MLA_Op<"init", [Pure]> {
  let summary = "The state of rows that have seen no key";
  let results = (outs MLA_StateType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def MLA_AttendOp : MLA_Op<"attend", [AttrSizedOperandSegments, MemoryEffects<[MemRead]>,
                                     AllTypesMatch<["state", "result"]>]> {
  let summary = "Add a range of tokens to a state";
  let description = [{
    Covers tokens `begin` up to `end`, and at most `limit` of them if that is given, of the request
    that starts at `origin`: its first slot (`mla.ragged`), its place in the list of pages
    (`mla.paged`) or its row of the table (the other views).

    `queries` are [rows, width] tiles for consecutive runs of the key's channels, and score = `scale` *
    the sum of their products with the key. The value is the first channels of `values`, which for
    latent attention is `keys` again. A cache's per-tensor scale is *not* applied here: it belongs in
    `scale` and in `mla.finalize`.

    With `visible`, row r sees only tokens first[r] up to last[r], that one excluded. The region takes
    the score, the token's position and the row's element of each tile in `facts`. It runs only for
    tokens that the row sees.

    Law: attending to [a, b) and then to [b, c) is attending to [a, c).
  }];
  let arguments = (ins MLA_StateType:$state, Variadic<Tile_Tile>:$queries, MLA_ViewType:$keys,
                       MLA_ViewType:$values, I32:$origin, I32:$begin, I32:$end, F32:$scale,
                       Variadic<Tile_Tile>:$visible, Variadic<Tile_Tile>:$facts,
                       Tile_Precision:$precision, OptionalAttr<I32Attr>:$limit);
  let results = (outs MLA_StateType:$result);
  let regions = (region MaxSizedRegion<1>:$score);
  let assemblyFormat = [{
    $state `,` `(` $queries `:` type($queries) `)` `,` $keys `,` $values `at` $origin
    `range` `(` $begin `,` $end `)` (`limit` $limit^)? `scale` $scale $precision
    (`visible` `(` $visible^ `:` type($visible) `)`)? (`facts` `(` $facts^ `:` type($facts) `)`)?
    attr-dict `:` qualified(type($result)) (`score` $score^)?
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def MLA_MergeOp : MLA_Op<"merge", [Pure, SameOperandsAndResultType]> {
  let summary = "Combine the states of disjoint sets of tokens";
  let description = [{
    The sums l and acc add. `mla.init` is the identity, so an empty range is legal. Associative up to
    rounding; `mla-split-kv` relies on that.
  }];
  let arguments = (ins MLA_StateType:$first, Variadic<MLA_StateType>:$others);
  let results = (outs MLA_StateType:$result);
  let assemblyFormat = "$first (`,` $others^)? attr-dict `:` qualified(type($result))";
}

def MLA_FoldOp : MLA_Op<"fold", [Pure,
    TypesMatchWith<"result is one row of the state", "state", "result",
                   "::llvm::cast<StateType>($_self).withRows(1)">]> {
  let summary = "Merge the rows of a state into one";
  let description = "The rows are those of one query, over disjoint sets of tokens.";
  let arguments = (ins MLA_StateType:$state);
  let results = (outs MLA_StateType:$result);
  let assemblyFormat = "$state attr-dict `:` qualified(type($state))";
}

def MLA_FinalizeOp : MLA_Op<"finalize", [AttrSizedOperandSegments]> {
  let summary = "Write out the first `count` rows of a state";
  let description = [{
    `out` is [tokens, heads, width] and `lse` [tokens, heads]. Row r of the state goes to number
    `first` + r of their rows, counting token * heads + head. With l increased by exp(sinks[head]),
    out = `scale` * acc / l and lse = ln(l). Where l is 0, out is 0 and lse is -inf.

    `units`, shaped like `lse`, gets a number for each row by which that row of `out` is divided. It
    is chosen so that the row's largest magnitude lies near the top of f16's range.
  }];
  let arguments = (ins MLA_StateType:$state, Arg<AnyMemRef, "", [MemWrite]>:$out,
                       Arg<AnyMemRef, "", [MemWrite]>:$lse, I32:$first, I32:$count,
                       Optional<F32>:$scale, Arg<Optional<AnyMemRef>, "", [MemRead]>:$sinks,
                       Arg<Optional<AnyMemRef>, "", [MemWrite]>:$units);
  let assemblyFormat = [{
    $state `->` $out `,` $lse `rows` `(` $first `,` $count `)` (`scale` $scale^)?
    (`sinks` `(` $sinks^ `:` type($sinks) `)`)? (`units` `(` $units^ `:` type($units) `)`)? attr-dict
    `:` qualified(type($state)) `->` type($out) `,` type($lse)
  }];
  let hasVerifier = 1;
}

def MLA_ReloadOp : MLA_Op<"reload"> {
  let summary = "Read back a state that `mla.finalize` wrote";
  let description = [{
    Row r of the state comes from number `first` + r * `step`. Rows from `count` on, and rows whose
    lse is -inf, have seen no key.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$out, Arg<AnyMemRef, "", [MemRead]>:$lse,
                       I32:$first, I32:$count, Arg<Optional<AnyMemRef>, "", [MemRead]>:$units,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$step);
  let results = (outs MLA_StateType:$result);
  let assemblyFormat = [{
    $out `,` $lse `rows` `(` $first `,` $count `)` (`step` $step^)?
    (`units` `(` $units^ `:` type($units) `)`)? attr-dict `:` type($out) `,` type($lse) `->`
    qualified(type($result))
  }];
  let hasVerifier = 1;
}

#endif
