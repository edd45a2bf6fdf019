// What waves that work apart need: barriers in memory and for some of the waves, the copy engine,
// and matrix instructions that go on by themselves. Each op needs the whole wave to be active, and
// its addresses to be the same in all lanes.

#ifndef MLA_LANE_ASYNC_OPS_TD
#define MLA_LANE_ASYNC_OPS_TD

//===- Some of the waves ------------------------------------------------------------------------===

def Lane_GroupBarrierOp : Lane_Op<"group_barrier"> {
  let summary = "A `lane.barrier global` that opens when `waves` waves have come to barrier `number`";
  let description = [{
    Numbers are from 1 to 15. With `signal`, the wave is counted, but goes on at once and learns nothing
    of the others. With `any`, all waves must vote, and the result says whether a lane of any of them
    gave true.
  }];
  let arguments = (ins I32:$number, ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<32>]>:$waves,
                       UnitAttr:$signal, UnitAttr:$fenced, Optional<I1>:$vote);
  let results = (outs Optional<I1>:$any);
  let assemblyFormat = [{
    $number `waves` $waves (`signal` $signal^)? (`fenced` $fenced^)?
    (`any` $vote^ `->` type($any))? attr-dict
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$number, "unsigned":$waves, "bool":$signal,
                                 "bool":$fenced, CArg<"::mlir::Value", "{}">:$vote), [{
    build($_builder, $_state, vote ? vote.getType() : Type(), number, waves, signal, fenced, vote);
  }]>];
  let hasVerifier = 1;
}

def Lane_RegistersOp : Lane_Op<"registers"> {
  let summary = "From here on, each thread of the warpgroup has `count` registers";
  let description = [{
    A kernel starts with an equal share for each thread. A warpgroup that asks for more waits until
    others have given theirs up.
  }];
  let arguments = (ins I32Attr:$count);
  let assemblyFormat = "$count attr-dict";
}

//===- Barriers in memory -----------------------------------------------------------------------===

def Lane_MbarrierInitOp : Lane_Op<"mbarrier_init"> {
  let summary = "Make the 8 aligned bytes at `address` a barrier that counts `arrivals`";
  let description = [{
    The barrier is in phase 0. A phase ends when it has had that many arrivals, and all the bytes that it
    expects have landed. A `lane.barrier fenced` must come before any other use.
  }];
  let arguments = (ins I32:$address, ConfinedAttr<I32Attr, [IntPositive]>:$arrivals);
  let assemblyFormat = "`[` $address `]` `arrivals` $arrivals attr-dict";
}

def Lane_MbarrierArriveOp : Lane_Op<"mbarrier_arrive"> {
  let summary = "Arrive once for the wave, after its accesses to shared memory so far";
  let description = [{
    Only a `fenced` arrival orders its writes before the matrix instructions of those that wait.

    With `lanes`, each lane arrives. That orders no more, but compute-sanitizer's racecheck follows only
    the accesses of threads that arrive themselves.

    With `copies`, each lane arrives instead, when all that it has started by `lane.copy_async` has
    landed. Matrix instructions see those bytes too. That orders no other access, and the wave does
    not wait.
  }];
  let arguments = (ins I32:$address, UnitAttr:$copies, UnitAttr:$lanes, UnitAttr:$fenced);
  let assemblyFormat = [{
    `[` $address `]` (`copies` $copies^)? (`lanes` $lanes^)? (`fenced` $fenced^)? attr-dict
  }];
}

def Lane_MbarrierExpectOp : Lane_Op<"mbarrier_expect"> {
  let summary = "The current phase also waits for `bytes` more from `lane.copy_tensor`";
  let arguments = (ins I32:$address, ConfinedAttr<I32Attr, [IntPositive]>:$bytes);
  let assemblyFormat = "`[` $address `]` `bytes` $bytes attr-dict";
}

def Lane_MbarrierWaitOp : Lane_Op<"mbarrier_wait"> {
  let summary = "Wait while the lowest bit of the barrier's phase is `parity`";
  let description = [{
    The wave's later accesses follow those that were ordered before the arrivals of the phase that has
    ended.
  }];
  let arguments = (ins I32:$address, I32:$parity);
  let assemblyFormat = "`[` $address `]` `parity` $parity attr-dict";
}

def Lane_CopyTensorOp : Lane_Op<"copy_tensor"> {
  let summary = "Start one copy of the box of a `host.tensor_map`, for the whole wave";
  let description = [{
    There is an index for each axis of the tensor, and the last counts bytes. `along` and `height` repeat
    what the map says. The box has `rows` rows from the tensor, from 0 to `height`, and then zeros. It
    lands at destination + displacement, swizzled as an operand of `lane.mma_shared` whose pitch is the
    box's width. All its bytes count towards the barrier at `barrier`.

    ```mlir
    lane.copy_tensor %map[%token, %head, %byte] along 0 rows %n of 128 to [%slot + 16384] on [%full]
    ```
  }];
  let arguments = (ins LLVM_PointerInAddressSpace<0>:$map, Variadic<I32>:$indices, I32Attr:$along,
                       I32:$rows, I32Attr:$height, I32:$destination, I32Attr:$displacement,
                       I32:$barrier, UnitAttr:$reused);
  let assemblyFormat = [{
    $map `[` $indices `]` `along` $along `rows` $rows `of` $height (`reused` $reused^)?
    `to` ` ` `[` $destination `+` $displacement `]` `on` ` ` `[` $barrier `]` attr-dict
  }];
  let hasVerifier = 1;
}

//===- Matrix instructions ----------------------------------------------------------------------===

class Lane_HandOverOp<string mnemonic> : Lane_Op<mnemonic, [RangedTypesMatchWith<
    "the results are the operands", "values", "results", "$_self">]> {
  let results = (outs Variadic<FixedVectorOfRank<[1]>>:$results);
}

def Lane_MmaFenceOp : Lane_HandOverOp<"mma_fence"> {
  let summary = "Hand registers over to `lane.mma_async`";
  let description = [{
    The identity. Each vector that such an instruction takes must come from this op, or be the sum
    of another such instruction. One without an `acc` needs a fence since the last wait, even if it
    takes no vector.
  }];
  let arguments = (ins Variadic<FixedVectorOfRank<[1]>>:$values);
  let assemblyFormat = "(`(` $values^ `:` type($values) `)`)? attr-dict";
}

def Lane_MmaAsyncOp : Lane_Op<"mma_async", [Lane_SharedProduct, OptionalTypesMatchWith<
    "acc has the result's type", "result", "acc", "$_self">]> {
  let summary = "Start a `lane.mma_shared`, whose lhs may also be in registers";
  let description = [{
    The lhs is either an i32 address, with an immediate and a pitch, or a vector in the atom's layout.
    Without `acc` the sum starts from zero. Until a `lane.mma_wait` covers it, the instruction may
    read shared memory, and its result may only be the `acc` of another.

    ```mlir
    %sum = lane.mma_async "wgmma_64x128x16" bf16 %p : vector<8xbf16>,
        [%b + 2048] pitch 128 stride 16384 plus %acc : vector<64xf32>
    ```
  }];
  let arguments = (ins StrAttr:$atom, TypeAttrOf<AnyTypeOf<[AnyFloat, I8]>>:$element,
                       AnyTypeOf<[I32, FixedVectorOfRank<[1]>]>:$lhs,
                       DefaultValuedAttr<I32Attr, "0">:$lhs_immediate,
                       DefaultValuedAttr<I32Attr, "0">:$lhs_pitch,
                       I32:$rhs, I32Attr:$rhs_immediate, I32Attr:$rhs_pitch,
                       DefaultValuedAttr<I32Attr, "0">:$stride, UnitAttr:$transposed,
                       Optional<Lane_Sums>:$acc);
  let results = (outs Lane_Sums:$result);
  let assemblyFormat = [{
    $atom $element $lhs (`+` $lhs_immediate^)? (`pitch` $lhs_pitch^)? `:` type($lhs) `,`
    (`transposed` $transposed^)? ` ` `[` $rhs `+` $rhs_immediate `]` `pitch` $rhs_pitch
    (`stride` $stride^)? (`plus` $acc^)? attr-dict `:` type($result)
  }];
}

def Lane_MmaCommitOp : Lane_Op<"mma_commit"> {
  let summary = "Close a group: the `lane.mma_async` started since the last commit";
  let assemblyFormat = "attr-dict";
}

def Lane_MmaWaitOp : Lane_HandOverOp<"mma_wait"> {
  let summary = "Wait until at most the `pending` newest groups of `lane.mma_async` are in flight";
  let description = "It gives back `values`, which are sums of groups that it covers, ready for use.";
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$pending,
                       Variadic<FixedVectorOfRank<[1]>>:$values);
  let assemblyFormat = "`pending` $pending attr-dict (`,` $values^ `:` type($values))?";
}

#endif
