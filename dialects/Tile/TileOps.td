#ifndef MLA_TILE_OPS_TD
#define MLA_TILE_OPS_TD

include "Tile/TileBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_GridOp : Tile_Op<"grid", [NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "A kernel: run the body once in each of `count` workgroups";
  let description = [{
    The block's argument is the workgroup's number. Workgroups run in any order. The op ends when
    all have.

    ```mlir
    tile.grid %count <waves = 4> {
    ^bb0(%id: i32):
      ...
    }
    ```
  }];
  let arguments = (ins I32:$count, Tile_ScheduleAttr:$schedule);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count $schedule attr-dict-with-keyword $region";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getWorkgroup() { return getBody()->getArgument(0); }
    /// Creates a grid with an empty body.
    static GridOp createEmpty(::mlir::ImplicitLocOpBuilder &b, ::mlir::Value count,
                              ScheduleAttr schedule);
    /// Those of all its roles, or else of its schedule.
    unsigned countWaves();
    /// Its roles, or else the grid itself; see `getCrew`.
    ::llvm::SmallVector<::mlir::Operation *> getCrews();
  }];
}

//===- Values -----------------------------------------------------------------------------------===

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "The tile 0, 1, 2, ...";
  let results = (outs AllOfType<[Tile_Tile, 1DTensorOf<[I32]>], "a rank-1 tile of i32",
                                "::mlir::RankedTensorType">:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [Pure]> {
  let summary = "Repeat a scalar or a small tile over a large one";
  let description = [{
    The source is a projection of the result. With nothing to repeat, this is a transposition.

    ```mlir
    %rows = tile.broadcast %m dims [0] : tensor<16xf32> -> tensor<16x64xf32>
    ```
  }];
  let arguments = (ins Tile_TileOrScalar:$source, DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$dims);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source (`dims` $dims^)? attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "Combine the elements that project to the same place";
  let description = [{
    The result is a projection of the source. Integers are signed, `max` and `min` pass over NaN,
    and the order of a sum is not defined. With `strided`, an element of the result stands not for a
    block, but for the places that lie a multiple of the result's size from its own.

    ```mlir
    %blocks = tile.reduce max %x dims [0, 1] : tensor<16x512xf32> -> tensor<16x16xf32>
    ```
  }];
  let arguments = (ins Tile_Combiner:$combiner, Tile_Tile:$source,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$dims,
                       Tile_AddedProp<UnitProp, "false", "tile">:$strided);
  let results = (outs Tile_TileOrScalar:$result);
  let assemblyFormat = [{
    $combiner $source (`dims` $dims^)? (`strided` $strided^)? attr-dict `:` type($source) `->`
    type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = "Projection getProjection();";
}

def Tile_ScanOp : Tile_Op<"scan", [Pure, SameOperandsAndResultType]> {
  let summary = "Running sums: result[i] = source[0] + ... + source[i]";
  let arguments = (ins AllOfType<[Tile_Tile, 1DTensorOf<[I32]>], "a rank-1 tile of i32",
                                 "::mlir::RankedTensorType">:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

def Tile_RescaleOp : Tile_Op<"rescale", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Multiply by a factor that is seldom anything but 1";
  let description = [{
    result = source * factor, where `factor` is a projection of the source. A wave whose factors are
    all 1 branches over the multiplication.
  }];
  let arguments = (ins Tile_Tile:$source, Tile_Tile:$factor, DenseI64ArrayAttr:$dims);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `by` $factor `dims` $dims attr-dict `:` type($source) `,` type($factor)
  }];
  let hasVerifier = 1;
}

def Tile_AnyOp : Tile_Op<"any", [NoMemoryEffect]> {
  let summary = "The condition of a branch that only some rows need";
  let description = [{
    True if any element of `mask` is, and perhaps if none is. Its one use is an `scf.if` that gives
    tiles with the mask's first axis as theirs. Both branches must give the same in each row where
    the mask is all false. A wave that holds whole rows then decides for itself. Waves that share
    rows take a vote, where the target has a barrier for that.

    ```mlir
    %needed = tile.any %overflows : tensor<128x8xi1>
    ```
  }];
  let arguments = (ins Tile_Tile:$mask);
  let results = (outs I1:$result);
  let assemblyFormat = "$mask attr-dict `:` type($mask)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether all waves meet here, since they would exchange tiles in its branch.
    bool takesVote();
  }];
}

def Tile_ConvertLayoutOp : Tile_Op<"convert_layout", [Pure]> {
  let summary = "Hand a tile's elements to other threads";
  let description = [{
    The value does not change. If both layouts give each thread the same elements, this is free;
    otherwise `tile-plan-shared` turns it into a pass through shared memory.
  }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

//===- Narrow numbers and products --------------------------------------------------------------===

class Tile_ScalingOp<string mnemonic> : Tile_Op<mnemonic, [Pure]> {
  let arguments = (ins Tile_Tile:$source, Tile_TileOrScalar:$scale,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$dims);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `by` $scale (`dims` $dims^)? attr-dict `:` type($source) `,` type($scale) `->`
    type($result)
  }];
  let hasVerifier = 1;
}

def Tile_DequantOp : Tile_ScalingOp<"dequant"> {
  let summary = "Widen, and multiply by block scales";
  let description = [{
    result = source * scale, rounded once to the result's type. An `i8` is signed. `scale` is a projection of the
    source, of type `f8E8M0FNU` or `f32`. The smallest `f8E8M0FNU`, 2^-127, may be taken as zero.
  }];
}

def Tile_QuantizeOp : Tile_ScalingOp<"quantize"> {
  let summary = "Divide by block scales, and narrow";
  let description = [{
    result = source / scale, rounded to nearest even. `f4E2M1FN` saturates; what overflows
    fp8 is not defined.
  }];
}

def Tile_RoundableOp : Tile_Op<"roundable", [Pure, SameOperandsAndResultType]> {
  let summary = "Allow `tile-quantize` to round an operand of a dot";
  let description = [{
    The identity. `accurate` allows a 16-bit float or a sum of two fp8 terms, `fast` one fp8 term,
    and `fp4` MXFP4. `unit` promises that every element lies in [0, 1], which saves a search for the
    largest. `ranged` promises that the elements already make good use of f16's range, or with
    `fast` of e4m3's.
  }];
  let arguments = (ins Tile_Tile:$source, Tile_Precision:$precision, UnitAttr:$unit,
                       Tile_AddedProp<UnitProp, "false", "tile">:$ranged);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source $precision (`unit` $unit^)? (`ranged` $ranged^)? attr-dict `:` type($result)
  }];
}

def Tile_DotLike : OpInterface<"DotLike"> {
  let cppNamespace = "::mlac::tile";
  let description = "A matrix product with the shapes that `tile.dot` describes.";
  let methods = [
    InterfaceMethod<"", "::mlir::RankedTensorType", "getLhsTile">,
    InterfaceMethod<"", "::mlir::RankedTensorType", "getRhsTile">,
    InterfaceMethod<"", "::mlir::RankedTensorType", "getAccTile">,
    InterfaceMethod<"", "::mlir::Value", "getAcc">,
    InterfaceMethod<"", "bool", "getTransposed">,
    InterfaceMethod<"", "::mlir::OpOperand &", "getLhsMutable">,
    InterfaceMethod<"", "::mlir::OpOperand &", "getRhsMutable">,
    InterfaceMethod<"", "::mlir::OpOperand &", "getAccMutable">,
  ];
  let extraSharedClassDeclaration = [{
    int64_t getM() { return $_op.getAccTile().getShape().take_back(2).front(); }
    int64_t getN() { return $_op.getAccTile().getShape().back(); }
    int64_t getK() { return $_op.getLhsTile().getShape().back(); }
    int64_t getGroups() { return $_op.getLhsTile().getNumElements() / (getM() * getK()); }
    int64_t getParts() { return $_op.getAccTile().getNumElements() / (getM() * getN()); }
  }];
}

def Tile_DotOp : Tile_Op<"dot", [Pure, AttrSizedOperandSegments, Tile_DotLike,
                                 AllTypesMatch<["acc", "result"]>]> {
  let summary = "Matrix product, added to an accumulator";
  let description = [{
    result[m, n] = acc[m, n] + sum over k of lhs[m, k] * rhs[k, n]. A `transposed` rhs is [n, k].
    Floats add up in f32. Two operands of `i8`, which are signed, add up in i32.

    - A *scale* has its operand's shape, with one `f8E8M0FNU` for every 32 elements along k. Either
      both operands have one or neither.
    - With an lhs of [groups, m, k], the columns fall into that many equal runs, and run g uses lhs[g].
    - With an accumulator of [parts, m, n], k falls into that many equal runs, and acc[p] takes run p.

    `atom` names the instruction once layouts are assigned. The first registers and all lanes of each
    layout are then the instruction's, up to a relabelling of m, n or k that all operands share. A
    contraction shorter than the instruction's is padded with zeros. For an instruction that reads
    shared memory, an operand that it reads there may have any layout; see `tile.dot_async`.
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Tile_Tile:$acc,
                       Optional<Tile_Tile>:$lhs_scale, Optional<Tile_Tile>:$rhs_scale,
                       UnitAttr:$transposed, OptionalAttr<StrAttr>:$atom);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs (`by` $lhs_scale^)? `,` (`transposed` $transposed^)? $rhs (`by` $rhs_scale^)? `,` $acc
    (`atom` $atom^)? attr-dict `:` type($lhs) (`by` type($lhs_scale)^)? `,` type($rhs)
    (`by` type($rhs_scale)^)? `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kScaleBlock = 32;
    ::mlir::RankedTensorType getLhsTile() { return getLhs().getType(); }
    ::mlir::RankedTensorType getRhsTile() { return getRhs().getType(); }
    ::mlir::RankedTensorType getAccTile() { return getType(); }
  }];
}

//===- Global memory ----------------------------------------------------------------------------===

def Tile_ViewOp : Tile_Op<"view", [Pure]> {
  let summary = "See a part of each entry of a memref in another shape";
  let description = [{
    Both types are bytes, with the same first axis and stride, and static, dense entries. Entry i of
    the result is the bytes of entry i of `source` from number `at` on, which is a multiple of the
    alignment of the result's rows.

    A load or a store may name such a view, a `memref.cast`, or an `arith.select` between memrefs.

    ```mlir
    %tails = tile.view %pool at 36864 : memref<?x64x584xi8> -> memref<?x64x8xi8, strided<[37376, 8, 1]>>
    ```
  }];
  let arguments = (ins MemRefOf<[I8]>:$source, ConfinedAttr<I32Attr, [IntNonNegative]>:$at);
  let results = (outs MemRefOf<[I8]>:$result);
  let assemblyFormat = "$source `at` $at attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_GlobalAccess : OpInterface<"GlobalAccess"> {
  let cppNamespace = "::mlac::tile";
  let description = "An op that addresses a tile's worth of a memref, as `tile.load` describes.";
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::MemRefType>", "getMemref">,
    InterfaceMethod<"", "::mlir::Operation::operand_range", "getIndices">,
    InterfaceMethod<"", "::mlir::Value", "getMask">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getMaskMutable">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IntegerType>", "getRows">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getRowsMutable">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IntegerType>", "getColumns">,
    InterfaceMethod<"", "int32_t", "getAlong">,
    InterfaceMethod<"", "::mlir::RankedTensorType", "getTileType">,
  ];
  let extraClassDeclaration = [{
    /// The rank of the index tiles: how many leading axes of the tile they address.
    unsigned getIndexRank();
    /// The axis of the memref along which the rows of a block run.
    unsigned getRowAxis();
  }];
}

class Tile_AccessOp<string mnemonic> :
    Tile_Op<mnemonic, [AttrSizedOperandSegments, Tile_GlobalAccess]> {
  dag address = (ins Variadic<Tile_TileOrScalar>:$indices, Optional<Tile_TileOrScalar>:$mask,
                     Optional<I32>:$rows);
  // These come last, since IR that was stored without them counts its operands from the first.
  dag added = (ins Optional<I32>:$columns, Tile_AddedProp<I32Prop, "-1", "tile">:$along);
  dag addressParameters = (ins "::mlir::Value":$memref, "::mlir::ValueRange":$indices,
                               "::mlir::Value":$mask, "::mlir::Value":$rows,
                               CArg<"int32_t", "-1">:$along);
  string addressFormat = [{
    $memref `[` ($indices^ `:` type($indices))? `]` (`if` `(` $mask^ `:` type($mask) `)`)?
    (`rows` $rows^)? (`columns` $columns^)? (`along` $along^)?
  }];
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_AccessOp<"load"> {
  let summary = "Read a tile from global memory";
  let description = [{
    There is one i32 index for each axis of the memref: a scalar, or a tile shaped like the first r
    axes of the result. The result's other axes, at most two, run along the memref's last axes from
    the scalar indices there. So r = 0 reads a block, r = rank - 1 gathers rows, and r = rank gathers
    single elements. `mask` is a scalar or shaped like the index tiles. `rows` limits a block
    along its first axis, and `columns` limits a block or gathered rows along the tile's last axis (to
    nothing, if negative). What they exclude is not touched and reads as zero.
    With `along`, a block's rows run along that axis of the memref, and not the last but one.

    A memref of `i8` or `si8` is raw bytes: a run may be read as any type, 4-bit ones low nibble first.
    A memref of `i1` has a byte for each element: any but 0 reads as true, and true is stored as 1.

    Where the memref's rows are a multiple of 16 bytes, a row of a tile whose start is not a constant
    must start at a multiple of 16 bytes, or of its own length if that is less. Other memrefs, and tiles
    of rank 1, get accesses as wide as the argument's `host.align` and the known factors of the start
    allow. No access is wider than the known factors of `columns` allow.

    ```mlir
    %k = tile.load %kv[%first, %c0 : i32, i32] rows %n : memref<?x288xi8> -> tensor<64x512xf4E2M1FN>
    ```
  }];
  let arguments = !con((ins Arg<AnyMemRef, "", [MemRead]>:$memref), address, added);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = addressFormat # "attr-dict `:` type($memref) `->` type($result)";
  let builders = [OpBuilder<!con((ins "::mlir::Type":$type), addressParameters), [{
    build($_builder, $_state, type, memref, indices, mask, rows, ::mlir::Value(), along);
  }]>];
  let extraClassDeclaration = "::mlir::RankedTensorType getTileType() { return getType(); }";
}

def Tile_StoreOp : Tile_AccessOp<"store"> {
  let summary = "Write a tile to global memory";
  let description = [{
    Addresses as `tile.load` does. Nothing orders it before a load in the same grid, except
    `tile.arrive`.
  }];
  let arguments = !con((ins Tile_Tile:$value, Arg<AnyMemRef, "", [MemWrite]>:$memref), address,
                       added);
  let assemblyFormat = "$value `,`" # addressFormat # "attr-dict `:` type($value) `,` type($memref)";
  let builders = [OpBuilder<!con((ins "::mlir::Value":$value), addressParameters), [{
    build($_builder, $_state, value, memref, indices, mask, rows, ::mlir::Value(), along);
  }]>];
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTileType() { return getValue().getType(); }
  }];
}

def Tile_PrefetchOp : Tile_AccessOp<"prefetch"> {
  let summary = "Say that a `tile.load` of this type will follow, so that L2 may get its bytes";
  let description = [{
    It changes no result.

    ```mlir
    tile.prefetch %kv[%next, %c0 : i32, i32] rows %n : memref<?x576xi8> -> tensor<64x512xf8E4M3FN>
    ```
  }];
  let arguments = !con((ins AnyMemRef:$memref), address, (ins TypeAttrOf<Tile_Tile>:$tile), added);
  let assemblyFormat = addressFormat # "attr-dict `:` type($memref) `->` $tile";
  let extraClassDeclaration = "::mlir::RankedTensorType getTileType() { return getTile(); }";
}

def Tile_ArriveOp : Tile_Op<"arrive"> {
  let summary = "Publish this workgroup's stores, and count it in";
  let description = [{
    Atomically adds `amount` to `counters[index]`, once for the workgroup, and gives the sum. Later
    loads see the stores that any workgroup made before its own, earlier, arrival there. In a
    `tile.role`, that holds for the role's own stores and loads. A `relaxed` arrival only counts.
  }];
  let arguments = (ins Arg<MemRefRankOf<[I32], [1]>, "", [MemRead, MemWrite]>:$counters,
                       I32:$index, I32:$amount,
                       Arg<Optional<Tile_SharedType>, "carries the sum to all waves; see "
                           "`tile-plan-shared`", [MemRead, MemWrite]>:$buffer,
                       Tile_AddedProp<UnitProp, "false", "tile">:$relaxed);
  let results = (outs I32:$result);
  let assemblyFormat = [{
    $counters `[` $index `]` `,` $amount (`relaxed` $relaxed^)?
    (`via` `(` $buffer^ `:` qualified(type($buffer)) `)`)? attr-dict `:` type($counters)
  }];
}

//===- Shared memory ----------------------------------------------------------------------------===

def Tile_AllocOp : Tile_Op<"alloc"> {
  let summary = "Buffers in shared memory, with undefined contents";
  let description = [{
    `offset` is their place in bytes, once `tile-synchronize` has packed them. Buffers that are not
    in use at the same time may overlap.
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$offset);
  let results = (outs Res<Tile_SharedType, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`at` $offset^)? attr-dict `:` qualified(type($result))";
}

class Tile_CopyOp<string mnemonic> : Tile_AccessOp<mnemonic> {
  let arguments = !con((ins Arg<AnyMemRef, "", [MemRead]>:$memref), address,
                       (ins Arg<Tile_SharedType, "", [MemWrite]>:$buffer, Optional<I32>:$slot),
                       added);
  let assemblyFormat = addressFormat # [{
    `to` $buffer (`[` $slot^ `]`)? attr-dict `:` type($memref) `->` qualified(type($buffer))
  }];
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTileType() { return getBuffer().getType().getTile(); }
  }];
}

def Tile_CopyAsyncOp : Tile_CopyOp<"copy_async"> {
  let summary = "Start a copy from global to shared memory";
  let description = [{
    Addresses as `tile.load` does, zeros included. The data lands at any time until a `tile.wait`
    covers its group, or its slot of a `tile.ring` is full.
  }];
}

def Tile_CommitOp : Tile_Op<"commit"> {
  let summary = "Close a group: the copies started since the last commit";
  let assemblyFormat = "attr-dict";
}

def Tile_WaitOp : Tile_Op<"wait"> {
  let summary = "Wait until at most the `pending` newest groups of copies are in flight";
  let description = [{
    Each wave waits for its own share only. To read the rest, a `tile.barrier` must follow.
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Tile_ReadOp : Tile_Op<"read"> {
  let summary = "Read one slot of a shared buffer";
  let arguments = (ins Arg<Tile_SharedType, "", [MemRead]>:$buffer, Optional<I32>:$slot);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $buffer (`[` $slot^ `]`)? attr-dict `:` qualified(type($buffer)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_WriteOp : Tile_Op<"write"> {
  let summary = "Write one slot of a shared buffer";
  let arguments = (ins Tile_Tile:$value, Arg<Tile_SharedType, "", [MemWrite]>:$buffer,
                       Optional<I32>:$slot);
  let assemblyFormat = [{
    $value `,` $buffer (`[` $slot^ `]`)? attr-dict `:` type($value) `,` qualified(type($buffer))
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$value, "::mlir::Value":$buffer),
                            "build($_builder, $_state, value, buffer, ::mlir::Value());">];
  let hasVerifier = 1;
}

def Tile_DotSharedOp : Tile_Op<"dot_shared", [AttrSizedOperandSegments, Tile_DotLike,
                                              AllTypesMatch<["acc", "result"]>]> {
  let summary = "A `tile.dot` of two slots of shared buffers";
  let description = [{
    The instruction `atom` reads both operands where they lie, so each buffer needs the swizzle and
    the alignment that the target gives for it. It sees only what was written, or has landed, before
    a `tile.barrier fenced`. There are no scales and no groups.

    ```mlir
    %s = tile.dot_shared %a, transposed %ring[%slot], %zero atom "wgmma_64x32x16"
        : !tile.shared<tensor<64x512xbf16>>, !tile.shared<tensor<64x512xbf16>, slots = 2>
        -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$acc,
                       Arg<Tile_SharedType, "", [MemRead]>:$lhs, Optional<I32>:$lhs_slot,
                       Arg<Tile_SharedType, "", [MemRead]>:$rhs, Optional<I32>:$rhs_slot,
                       UnitAttr:$transposed, StrAttr:$atom);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs (`[` $lhs_slot^ `]`)? `,` (`transposed` $transposed^)? $rhs (`[` $rhs_slot^ `]`)? `,` $acc
    `atom` $atom attr-dict `:` qualified(type($lhs)) `,` qualified(type($rhs)) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getLhsTile() { return getLhs().getType().getTile(); }
    ::mlir::RankedTensorType getRhsTile() { return getRhs().getType().getTile(); }
    ::mlir::RankedTensorType getAccTile() { return getType(); }
  }];
}

def Tile_PhaseOp : Tile_Op<"phase"> {
  let summary = "A boundary at which the two halves of the workgroup change places";
  let description = [{
    A loop with phases in its body is *staggered*: the second half of the waves runs one phase behind
    the first. So it takes two of these to order what one `tile.barrier` does. From here on, a wave is
    preferred to those of a lower `priority`, which changes no result.
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<3>]>:$priority);
  let assemblyFormat = "`priority` $priority attr-dict";
  let hasVerifier = 1;
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Order the waves' earlier accesses to shared memory before their later ones";
  let description = [{
    In a `tile.role` it is for that role's waves. It does not wait for copies, and says nothing of
    global memory. Only a `fenced` barrier orders writes before a `tile.dot_shared`.
  }];
  let arguments = (ins UnitAttr:$fenced);
  let assemblyFormat = "(`fenced` $fenced^)? attr-dict";
}

include "Tile/TileAsyncOps.td"

#endif
