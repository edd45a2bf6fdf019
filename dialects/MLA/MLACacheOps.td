#ifndef MLA_MLA_CACHE_OPS_TD
#define MLA_MLA_CACHE_OPS_TD

include "MLA/MLAFormat.td"

def MLA_CacheOp : MLA_Op<"cache", [Pure]> {
  let summary = "Say how a pool stores its rows";
  let description = [{
    The pool is [slots, row] or [pages, page size, row]; slot = page * page size + offset. With
    `heads`, an axis of KV heads comes before the row. Pages stored head first, a joint KV and packed
    QKV then differ only in their strides.

    The format is an `#mla.format`, or one of these names for a row of D values:

    | Name | Stands for |
    |---|---|
    | `bf16`, `fp16` | `D x bf16`, `D x f16` |
    | `fp8` | `D x f8E4M3FN, scale per tensor` |
    | `mxfp4` | `D x f4E2M1FN by f8E8M0FNU per 32 in scale` |
    | `fp8_block` | `512 x f8E4M3FN by f32 per 128, 64 x bf16` |

    A row that is all values of one type, of whole bytes, has that type. Any other is `i8`, and its
    size counts the tail too. With tails, a page is dense and there are no heads.

    | The format has | `scale` |
    |---|---|
    | block scales `in scale` | `i8`, shaped like the pool, with rows that are at least long enough |
    | `scale per tensor` | one float |
    | `scale per head` | floats of [heads] |
    | `scale per N tokens` | floats of [requests, heads, blocks]. Blocks count from a request's first token |

    ```mlir
    %cache = mla.cache fp8 %kv scale(%kv_scale : memref<f32>) : memref<?x576xf8E4M3FN>
    %paged = mla.cache bf16 %k heads : memref<?x16x8x128xbf16, strided<[?, ?, ?, 1]>>
    %own = mla.cache #mla.format<512 x si8 by f16 per 128, row 528> %pool : memref<?x528xi8>
    ```
  }];
  let arguments = (ins AnyAttrOf<[MLA_FormatName, MLA_FormatAttr]>:$format, AnyMemRef:$pool, Optional<AnyMemRef>:$scale,
                       Tile_AddedProp<UnitProp, "false", "mla">:$heads);
  let results = (outs MLA_CacheType:$result);
  let assemblyFormat = [{
    custom<Format>($format) $pool (`heads` $heads^)? (`scale` `(` $scale^ `:` type($scale) `)`)? attr-dict `:`
    type($pool)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The tensors that hold the rows: the pool, or the two of an `mla.concat`.
    ::llvm::SmallVector<::mlir::Value, 2> getParts();
    /// The description, also where the op has a name for it.
    FormatAttr getRowFormat();
    /// The name or the description, for a message.
    std::string spellFormat();
    /// The number of real values in a row.
    int64_t getWidth() { return getRowFormat().getWidth(); }
    bool isWide() { return getRowFormat().isWide(); }
    Scaling getScaling() { return getRowFormat().getScaling(); }
    /// Whether all tokens of a head share a scale, which attention can then apply outside its loop.
    bool hasOneScale() { return getScaling() == Scaling::tensor || getScaling() == Scaling::head; }
    bool hasScalesApart() { return getRowFormat().getBytes(Place::scale); }
    bool isPaged() { return getPool().getType().getRank() == 3 + getHeads(); }
    int64_t getHeadCount() { return getHeads() ? getPool().getType().getShape().end()[-2] : 1; }
    int64_t getPageSize() { return isPaged() ? getPool().getType().getDimSize(1) : 1; }
  }];
}

def MLA_ConcatOp : MLA_Op<"concat", [Pure]> {
  let summary = "A pool whose rows are those of two tensors, end to end";
  let description = [{
    Nothing is copied, so only `mla.cache` may use the result, and only to read a pool that has the type of
    its values.

    ```mlir
    %pool = mla.concat %kv, %kv_rope
        : memref<?x64x512xbf16>, memref<?x64x64xbf16> -> memref<?x64x576xbf16>
    ```
  }];
  let arguments = (ins AnyMemRef:$latent, AnyMemRef:$rope);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$latent `,` $rope attr-dict `:` type($latent) `,` type($rope) `->` type($result)";
  let hasVerifier = 1;
}

def MLA_View : OpInterface<"View"> {
  let cppNamespace = "::mlac::mla";
  let description = [{
    A way to find the rows of each request. To add a cache layout, implement this; no pass needs to
    change. The cache is the op's first operand.
  }];
  let methods = [
    InterfaceMethod<"Names the view's tensors, and requires that they describe this many requests.",
                    "void", "emitPreconditions",
                    (ins "::mlir::ImplicitLocOpBuilder &":$b, "::mlir::Value":$requests)>,
    InterfaceMethod<"Reads where a request starts and how many tokens it has.",
                    "Extent", "emitExtent",
                    (ins "::mlir::ImplicitLocOpBuilder &":$b, "::mlir::Value":$request)>,
    InterfaceMethod<"Finds the rows of a run of a request's tokens.",
                    "Rows", "emitRows",
                    (ins "::mlir::ImplicitLocOpBuilder &":$b, "const TokenRun &":$run)>,
  ];
}

class MLA_ViewOp<string mnemonic> : MLA_Op<mnemonic, [Pure, DeclareOpInterfaceMethods<MLA_View>]> {
  let results = (outs MLA_ViewType:$result);
  let hasVerifier = 1;
}

def MLA_RaggedOp : MLA_ViewOp<"ragged"> {
  let summary = "Request r owns slots indptr[r] up to indptr[r + 1]";
  let arguments = (ins MLA_CacheType:$cache, MLA_List:$indptr);
  let assemblyFormat = "$cache `[` custom<List>($indptr, type($indptr)) `]` attr-dict";
}

def MLA_PagedOp : MLA_ViewOp<"paged"> {
  let summary = "Request r owns the pages that indices lists from indptr[r] up to indptr[r + 1]";
  let description = [{
    Its last page holds `last_page_len[r]` tokens. A request with no page is empty.
  }];
  let arguments = (ins MLA_CacheType:$cache, MLA_List:$indptr, MLA_List:$indices,
                       MLA_List:$last_page_len);
  let assemblyFormat = [{
    $cache `[` custom<List>($indptr, type($indptr)) `,` custom<List>($indices, type($indices)) `,`
    custom<List>($last_page_len, type($last_page_len)) `]` attr-dict
  }];
}

def MLA_BlockTableOp : MLA_ViewOp<"block_table"> {
  let summary = "Request r has lengths[r] tokens, on the pages in row r of the table";
  let arguments = (ins MLA_CacheType:$cache, MemRefRankOf<[I32, I64], [2]>:$table, MLA_List:$lengths);
  let assemblyFormat = [{
    $cache `[` $table `,` custom<List>($lengths, type($lengths)) `]` attr-dict `:` type($table)
  }];
}

def MLA_SparseOp : MLA_ViewOp<"sparse"> {
  let summary = "Request r owns the slots in row r of indices";
  let description = [{
    A slot that is negative or past the pool is skipped wherever it stands. With `lengths`, only so many
    of a row's first entries count. The rows fall into equal runs, one for each of the lengths.
  }];
  let arguments = (ins MLA_CacheType:$cache, MemRefRankOf<[I32, I64], [2]>:$indices,
                       Optional<MLA_List>:$lengths);
  let assemblyFormat = [{
    $cache `[` $indices (`,` custom<List>($lengths, type($lengths))^)? `]` attr-dict `:`
    type($indices)
  }];
}

def MLA_HeadOp : MLA_Op<"head", [Pure]> {
  let summary = "One KV head of a view whose cache has `heads`";
  let description = "Scales by blocks of tokens need the number of the `request` too.";
  let arguments = (ins MLA_ViewType:$view, I32:$head, Optional<I32>:$request);
  let results = (outs MLA_ViewType:$result);
  let assemblyFormat = "$view `[` $head `]` (`of` $request^)? attr-dict";
  let hasVerifier = 1;
}

def MLA_EitherOp : MLA_Op<"either", [Pure]> {
  let summary = "The first sparse view if `condition` holds, else the second";
  let description = [{
    Their caches have one format, and no heads or scale of whole rows. So one loop can read both.
  }];
  let arguments = (ins I1:$condition, MLA_ViewType:$first, MLA_ViewType:$second);
  let results = (outs MLA_ViewType:$result);
  let assemblyFormat = "$condition `,` $first `,` $second attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = "static bool canChoose(::mlir::Value first, ::mlir::Value second);";
}

#endif
