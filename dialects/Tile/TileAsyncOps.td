// Waves that work apart, and work that goes on while they do something else.

#ifndef MLA_TILE_ASYNC_OPS_TD
#define MLA_TILE_ASYNC_OPS_TD

//===- Roles ------------------------------------------------------------------------------------===

def Tile_RoleOp : Tile_Op<"role", [NoTerminator, SingleBlock, NoRegionArguments,
                                   RecursiveMemoryEffects, HasParent<"GridOp">]> {
  let summary = "Run the body in `waves` waves, from wave `first` on";
  let description = [{
    The roles of a grid take its waves in order, and run side by side. Beside them the grid has only
    buffers, rings and scalar arithmetic. Each body is like a grid of its own: its layouts and its
    barriers are for its own waves. Tiles reach another role only through a ring.

    With `registers`, each thread of the role has that many. Either all roles say so or none.

    `waves` is a power of two, or 12. Those three warpgroups have layouts for four, so a tile that
    they share lacks a quarter. It cannot go to a buffer. It can be stored if that quarter is the last
    of its rows, and `rows`, or a mask `tile.iota < n`, is bounded by a constant that leaves them out.

    ```mlir
    tile.role waves 8 from 0 registers 232 { ... }
    tile.role waves 4 from 8 registers 40 { ... }
    ```
  }];
  let arguments = (ins I32Attr:$waves, I32Attr:$first, OptionalAttr<I32Attr>:$registers);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `waves` $waves `from` $first (`registers` $registers^)? attr-dict-with-keyword $region
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// An op that waits for all the role's waves while one warpgroup has the turn, or null.
    ::mlir::Operation *findBarrierInTurn();
  }];
}

class Tile_TurnOp<string mnemonic> : Tile_Op<mnemonic> {
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

def Tile_TakeTurnOp : Tile_TurnOp<"take_turn"> {
  let summary = "Wait until the warpgroup before this one has passed its turn";
  let description = [{
    The warpgroups of a role hand one turn round, from the first on. That keeps one of them at the
    matrix unit while the others do something else. It changes no result, and orders no access that
    a program may rely on. Each `tile.take_turn` must be followed by one `tile.pass_turn`, with no
    barrier between them.
  }];
}

def Tile_PassTurnOp : Tile_TurnOp<"pass_turn"> {
  let summary = "Give the turn to the next warpgroup of the role, without waiting";
  let description = [{
    A back end may move this op across arithmetic.
  }];
}

//===- Rings ------------------------------------------------------------------------------------===

def Tile_RingOp : Tile_Op<"ring"> {
  let summary = "A queue over the slots of some buffers";
  let description = [{
    One role fills the slots in turn, each between a `tile.acquire` and a `tile.publish`. Every role
    that reads them takes each in the same order, between a `tile.await` and a `tile.release`. Those
    four ops order all accesses to the buffers, which need no other wait or barrier. A grid without
    roles counts as one role.

    The buffers have the same number of slots. `offset` is the place of the ring's barriers in shared
    memory, once `tile-synchronize` has packed them.

    ```mlir
    %ring = tile.ring %keys : !tile.shared<tensor<128x128xbf16>, slots = 2>
    ```
  }];
  let arguments = (ins Variadic<Tile_SharedType>:$buffers,
                       OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$offset);
  let results = (outs Res<Tile_RingType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$buffers (`at` $offset^)? attr-dict `:` qualified(type($buffers))";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Each slot has two barriers of this size: one for full, and one for empty.
    static constexpr int64_t kBarrierBytes = 8;
    unsigned getSlots() { return ::llvm::cast<SharedType>(getBuffers()[0].getType()).getSlots(); }
    int64_t getBytes() { return 2 * kBarrierBytes * getSlots(); }
    /// The ring that has `buffer`, or null.
    static RingOp of(::mlir::Value buffer);
  }];
}

def Tile_AcquireOp : Tile_Op<"acquire"> {
  let summary = "Wait until the next slot to fill is empty, and give its number";
  let description = "A slot is empty at first, and again once every reading role has released it.";
  let arguments = (ins Tile_RingType:$ring);
  let results = (outs I32:$slot);
  let assemblyFormat = "$ring attr-dict";
}

def Tile_PublishOp : Tile_Op<"publish"> {
  let summary = "The slot is full once what was written or copied to it has landed";
  let description = [{
    It does not wait for that. A dot that reads the slot where it lies sees what was copied, but what
    was written only if this op is `fenced`, or another since the write.
  }];
  let arguments = (ins Tile_RingType:$ring, I32:$slot, UnitAttr:$fenced);
  let assemblyFormat = "$ring `[` $slot `]` (`fenced` $fenced^)? attr-dict";
}

def Tile_AwaitOp : Tile_Op<"await"> {
  let summary = "Wait until the next slot to read is full, and give its number";
  let arguments = (ins Tile_RingType:$ring);
  let results = (outs I32:$slot);
  let assemblyFormat = "$ring attr-dict";
}

def Tile_ReleaseOp : Tile_Op<"release"> {
  let summary = "This role has finished with the slot";
  let description = "A `tile.dot_async` that reads the slot must have been waited for.";
  let arguments = (ins Tile_RingType:$ring, I32:$slot);
  let assemblyFormat = "$ring `[` $slot `]` attr-dict";
}

def Tile_CopyTensorOp : Tile_CopyOp<"copy_tensor"> {
  let summary = "Have the copy engine bring a block of rows to a slot of a ring";
  let description = [{
    Addresses a block as `tile.load` does, zeros included, in an argument of the function, but takes no
    `columns`. One thread starts the whole copy. It has landed when the slot is full. The buffer needs
    the swizzle and the alignment that the target's matrix instructions ask of an operand.
  }];
}

//===- Products ---------------------------------------------------------------------------------===

def Tile_DotAsyncOp : Tile_Op<"dot_async", [AttrSizedOperandSegments, Tile_DotLike,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Start a `tile.dot_shared`, one of whose operands may also be a tile";
  let description = [{
    It may read its buffers at any time until a `tile.dot_wait` covers it. The result has one use, in
    the same block: that wait, or the `acc` of another such dot. An operand that is a tile has the
    layout of the instruction.

    That is the rhs if the atom is *swapped*: the instruction then multiplies the transposes, in the
    other order, so the lhs may have few rows. The rhs may relabel k and n as for `tile.dot`, and the
    buffer of the lhs has its k in that order.

    ```mlir
    %sum = tile.dot_async %p, %values[%slot], %acc atom "wgmma_64x128x16"
        : tensor<128x128xbf16, #lhs>, !tile.shared<tensor<128x128xbf16>, slots = 2>,
        tensor<128x128xf32, #acc> -> !tile.pending<tensor<128x128xf32, #acc>>
    ```
  }];
  let arguments = (ins AnyTypeOf<[Tile_Tile, Tile_PendingType]>:$acc,
                       AnyTypeOf<[Tile_Tile, Tile_SharedType]>:$lhs, Optional<I32>:$lhs_slot,
                       AnyTypeOf<[Tile_Tile, Tile_SharedType]>:$rhs, Optional<I32>:$rhs_slot,
                       UnitAttr:$transposed, StrAttr:$atom);
  let results = (outs Tile_PendingType:$result);
  let assemblyFormat = [{
    $lhs (`[` $lhs_slot^ `]`)? `,` (`transposed` $transposed^)? $rhs (`[` $rhs_slot^ `]`)? `,` $acc
    `atom` $atom attr-dict `:` type($lhs) `,` type($rhs) `,` type($acc) `->`
    qualified(type($result))
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getLhsTile();
    ::mlir::RankedTensorType getRhsTile();
    ::mlir::RankedTensorType getAccTile() { return getType().getTile(); }
  }];
}

def Tile_DotWaitOp : Tile_Op<"dot_wait", [TypesMatchWith<"the result is the pending tile",
    "pending", "result", "::llvm::cast<PendingType>($_self).getTile()">]> {
  let summary = "Wait for a `tile.dot_async`, and for all that were started before it";
  let arguments = (ins Tile_PendingType:$pending);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$pending attr-dict `:` qualified(type($pending))";
  let extraClassDeclaration = [{
    /// Those that its chain of dots reads.
    ::llvm::SmallVector<::mlir::Value> getBuffers();
  }];
}

#endif
