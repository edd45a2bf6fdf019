// Work that a pass shares out among workgroups.

#ifndef MLA_MLA_WORK_OPS_TD
#define MLA_MLA_WORK_OPS_TD

include "MLA/MLABase.td"

def MLA_WorkOp : MLA_Op<"work", [AttrSizedOperandSegments, NoTerminator, SingleBlock,
                                 RecursiveMemoryEffects, HasParent<"::mlac::tile::GridOp">]> {
  let summary = "Run the body for each KV head and block of rows of one request";
  let description = [{
    The block's arguments are a head below `heads` and a block below `blocks`. These *items* are
    independent, so `mla-split-kv` may give them to other workgroups than the request's own.

    With `stream`, it shares out the tokens from `begin` up to `end`, which cover all that the items
    attend to. `gang` blocks then read each token together. That number comes from outside the
    grid, and is at least 1. Without `stream`, it deals out whole items, the last block first.

    Where an item passes its state from one `mla.attend` to a second, the stream counts the
    second's tokens on from the first's `end`.

    ```mlir
    mla.work heads 8 blocks %n stream(%begin, %end) gang %one {
    ^bb0(%head: i32, %block: i32):
      ...
    }
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntPositive]>:$heads, I32:$blocks,
                       Variadic<I32>:$stream, Optional<I32>:$gang);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `heads` $heads `blocks` $blocks (`stream` `(` $stream^ `)` `gang` $gang)? attr-dict-with-keyword
    $region
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getHead() { return getBody()->getArgument(0); }
    ::mlir::Value getBlockNumber() { return getBody()->getArgument(1); }
    /// Creates the op with an empty body.
    static WorkOp createEmpty(::mlir::ImplicitLocOpBuilder &b, int64_t heads, ::mlir::Value blocks,
                              ::mlir::ValueRange stream, ::mlir::Value gang);
  }];
}

def MLA_PadOp : MLA_Op<"pad", [AttrSizedOperandSegments, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Write out = 0 and lse = -inf for the tokens that `indptr` gives to no request";
  let description = [{
    A tensor of rank 3 is an `out`, and one of rank 2 an `lse`. `mla-split-kv` gives this to the
    workgroups of the grid that follows it. It does nothing if `condition` is false.
  }];
  let arguments = (ins Arg<Variadic<AnyMemRef>, "", [MemWrite]>:$tensors,
                       Arg<MLA_List, "", [MemRead]>:$indptr, Optional<I1>:$condition);
  let assemblyFormat = [{
    $tensors `around` `[` custom<List>($indptr, type($indptr)) `]` (`if` $condition^)? attr-dict `:`
    type($tensors)
  }];
  let hasVerifier = 1;
}

#endif
