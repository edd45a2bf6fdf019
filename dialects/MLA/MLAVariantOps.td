// What a user's own variant of attention needs: block-sparse masks, and tables for score regions.

#ifndef MLA_MLA_VARIANT_OPS_TD
#define MLA_MLA_VARIANT_OPS_TD

include "MLA/MLABase.td"

def MLA_GatherOp : MLA_Op<"gather", [
    TypesMatchWith<"result is an element of the tensor", "tensor", "result",
                   "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">]> {
  let summary = "In a score region, read an element at any indices";
  let description = [{
    An index from -size to -1 counts from the end of its axis, as in Python. Any other index outside
    the axis reads its last entry. So this never faults, and unlike a `memref.load` it needs no mask.
    The tensor is an argument of the function, and a launch refuses an empty one.

    ```mlir
    %bias = mla.gather %table[%head, %bucket] : memref<?x?xf32>
    ```
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$tensor, Variadic<I32>:$indices);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$tensor `[` $indices `]` attr-dict `:` type($tensor)";
  let hasVerifier = 1;
}

def MLA_BlockMaskOp : MLA_Op<"block_mask", [Pure, AttrSizedOperandSegments,
                                            HasParent<"::mlir::func::FuncOp">]> {
  let summary = "For each block of query tokens, the blocks of keys that it may see";
  let description = [{
    A request's query tokens fall into blocks of `queries`, and its keys into blocks of `keys`. Query
    block i sees the key blocks that the first `counts[r, h, i]` entries of `lists[r, h, i]` name. The
    others are not read. In the `partial` blocks, the score region says which keys to keep. In the
    `whole` ones, all are kept, and the region only changes their scores.

    These are the tensors of PyTorch's `BlockMask`. Axis h has size 1 or one entry for each query head.
    The requests fall into equal runs, of which the last may be shorter, one for each entry of axis r.

    Any contents are safe. A count is limited to the length of its list, an entry that names no block
    of the request is skipped, and a query block past axis i sees nothing. A block that is named
    twice counts twice.

    ```mlir
    %mask = mla.block_mask 128 by 128
        partial(%counts, %lists : memref<?x1x?xi32>, memref<?x1x?x?xi32>)
        whole(%whole_counts, %whole_lists : memref<?x1x?xi32>, memref<?x1x?x?xi32>)
    ```
  }];
  let arguments = (ins I32Attr:$queries, I32Attr:$keys, Variadic<AnyMemRef>:$partial,
                       Variadic<AnyMemRef>:$whole);
  let results = (outs MLA_BlockMaskType:$result);
  let assemblyFormat = [{
    $queries `by` $keys `partial` `(` $partial `:` type($partial) `)`
    (`whole` `(` $whole^ `:` type($whole) `)`)? attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getHeads();
    /// Names the tensors, and requires sizes that suit so many requests, in blocks of `pitch`.
    void emitPreconditions(::mlir::ImplicitLocOpBuilder &b, ::mlir::Value requests, int64_t pitch);
    /// The entry of axis r for one of so many requests, whose number is known on the host.
    ::mlir::Value emitEntry(::mlir::ImplicitLocOpBuilder &b, ::mlir::Value request,
                            ::mlir::Value requests);
    /// How many entries of `getPartial()` or of `getWhole()` count, `at` some r, h and i.
    ::mlir::Value emitCount(::mlir::ImplicitLocOpBuilder &b, ::mlir::ValueRange lists,
                            ::mlir::ValueRange at);
  }];
}

def MLA_ListedOp : MLA_Op<"listed", [Pure]> {
  let summary = "The tokens of a view that a block mask lists for one query block";
  let description = [{
    The blocks lie end to end, `pitch` places each: first `count` from the partial list `at` some r, h
    and i, and then those of the whole list. `whole_first` exchanges the lists. A place is skipped if it
    lies past its block, or if its token is at `end` or beyond.

    An `mla.attend` takes a range of these places. Its `visible` and its region still get each token's
    position in `view`.

    ```mlir
    %listed = mla.listed %keys, %mask[%r, %h, %i] count %n pitch 128 end %length
    ```
  }];
  let arguments = (ins MLA_ViewType:$view, MLA_BlockMaskType:$mask, Variadic<I32>:$at, I32:$count,
                       I32Attr:$pitch, I32:$end, UnitAttr:$whole_first);
  let results = (outs MLA_ViewType:$result);
  let assemblyFormat = [{
    $view `,` $mask `[` $at `]` (`whole_first` $whole_first^)? `count` $count `pitch` $pitch `end` $end
    attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    BlockMaskOp getMaskOp() { return getMask().getDefiningOp<BlockMaskOp>(); }

    struct Located {
      ::mlir::Value begin, end, isWhole;
    };
    /// The tokens of `view` at some places within one block. If there are none, both ends are 0.
    Located emitLocate(::mlir::ImplicitLocOpBuilder &b, ::mlir::Value begin, ::mlir::Value end);
  }];
}

#endif
