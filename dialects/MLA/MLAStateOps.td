// The algebra of softmax states.

#ifndef MLA_MLA_STATE_OPS_TD
#define MLA_MLA_STATE_OPS_TD

include "MLA/MLABase.td"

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
    the sum of their products with the key. A last run that would pass the key's end is moved back to
    end there, and its channels that earlier runs cover are ignored. The value is the first channels of
    `values`, which for latent attention is `keys` again. A cache with `heads` comes through
    `mla.head`. A query is narrow floats, `i8`, or a `tile.dequant` of those.

    A scale by tensor or by head is *not* applied here: it belongs in `scale` and in `mla.finalize`.
    With `scaled`, it is applied to the values.

    With `visible`, row r sees only tokens first[r] up to last[r], that one excluded. The region takes
    the score, the token's position and the row's element of each tile in `facts`. It runs only for
    tokens that the row sees.

    Law: attending to [a, b) and then to [b, c) is attending to [a, c).
  }];
  let arguments = (ins MLA_StateType:$state, Variadic<Tile_Tile>:$queries, MLA_ViewType:$keys,
                       MLA_ViewType:$values, I32:$origin, I32:$begin, I32:$end, F32:$scale,
                       Variadic<Tile_Tile>:$visible, Variadic<Tile_Tile>:$facts,
                       Tile_Precision:$precision, OptionalAttr<I32Attr>:$limit,
                       Tile_AddedProp<UnitProp, "false", "mla">:$scaled);
  let results = (outs MLA_StateType:$result);
  let regions = (region MaxSizedRegion<1>:$score);
  let assemblyFormat = [{
    $state `,` `(` $queries `:` type($queries) `)` `,` $keys `,` $values `at` $origin
    `range` `(` $begin `,` $end `)` (`limit` $limit^)? `scale` $scale $precision (`scaled` $scaled^)?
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
    out = `scale` * acc / l and lse = ln(l). Where l is 0, out is 0 and lse is -inf. `keys_only`,
    `base2` and the rounding of an 8-bit `out` are those of `mla.attention`.

    An `lse` of [tokens, heads, 2] gets a pair (m, l) that stands for m + ln(l). One f32 loses l beside
    a large m, and a later merge needs it.

    With `group`, the heads fall into runs of that many, and the rows stay within the run that `first`
    is in: after its last head comes its first head of the next token.

    `units`, [tokens, heads], gets a scale for each row, by which that row of `out` is divided. It
    is chosen so that the row's largest magnitude lies near the top of f16's range.
  }];
  let arguments = (ins MLA_StateType:$state, Arg<AnyMemRef, "", [MemWrite]>:$out,
                       Arg<AnyMemRef, "", [MemWrite]>:$lse, I32:$first, I32:$count,
                       Optional<F32>:$scale, Arg<Optional<AnyMemRef>, "", [MemRead]>:$sinks,
                       Arg<Optional<AnyMemRef>, "", [MemWrite]>:$units,
                       Tile_AddedProp<I32Prop, "0", "mla">:$group,
                       Tile_AddedProp<UnitProp, "false", "mla">:$keys_only,
                       Tile_AddedProp<UnitProp, "false", "mla">:$base2);
  let assemblyFormat = [{
    $state `->` $out `,` $lse `rows` `(` $first `,` $count `)` (`group` $group^)? (`scale` $scale^)?
    (`sinks` `(` $sinks^ `:` type($sinks) `)`)? (`units` `(` $units^ `:` type($units) `)`)?
    (`keys_only` $keys_only^)? (`base2` $base2^)? attr-dict
    `:` qualified(type($state)) `->` type($out) `,` type($lse)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The number of the row that comes `rows` after number `first`. Either may be a tile.
    ::mlir::Value emitRowAfter(::mlir::ImplicitLocOpBuilder &b, ::mlir::Value first,
                               ::mlir::Value rows);
  }];
}

def MLA_ReloadOp : MLA_Op<"reload"> {
  let summary = "Read back a state that `mla.finalize` wrote";
  let description = [{
    Row r of the state comes from number `first` + r * `step`. Rows from `count` on, and rows whose
    lse is infinite, have seen no key.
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
