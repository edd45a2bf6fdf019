#ifndef MLA_LANE_OPS_TD
#define MLA_LANE_OPS_TD

include "Tile/TileBase.td"
include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Lane_Dialect : Dialect {
  let name = "lane";
  let cppNamespace = "::mlac::lane";
  let summary = "The program of one thread";
  let description = [{
    A kernel is a `func.func` in the nested module `@kernels`, with the attributes `lane.threads`,
    `lane.shared_bytes`, `lane.occupancy`, the workgroups that should fit a compute unit, and
    optionally `lane.ahead`, the matrix instructions by which reads should precede their use. An
    argument that is a `host.tensor_map` has the attribute `lane.tensor_map`. A kernel works on scalars
    and short vectors with `arith`, `math`, `vector` and `scf`. Addresses count bytes. Ops that exchange data between lanes need the whole wave to be
    active. Where an op names an instruction, the target's description defines it.
  }];
}

def Lane_Value : AnyTypeOf<[AnySignlessInteger, AnyFloat, FixedVectorOfRank<[1]>]>;

def Lane_Scale : Type<F8E8M0FNU.predicate, "f8E8M0FNU">,
                 BuildableType<"$_builder.getType<::mlir::Float8E8M0FNUType>()">;

class Lane_Op<string mnemonic, list<Trait> traits = []> : Op<Lane_Dialect, mnemonic, traits>;

class Lane_IdOp<string mnemonic, string text> : Lane_Op<mnemonic, [Pure]> {
  let summary = text;
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Lane_ThreadOp : Lane_IdOp<"thread", "The thread's number in its workgroup">;
def Lane_WaveOp : Lane_IdOp<"wave", "The wave's number in its workgroup">;
def Lane_WorkgroupOp : Lane_IdOp<"workgroup", "The workgroup's number in its grid">;

//===- Across a wave ----------------------------------------------------------------------------===

def Lane_ReduceOp : Lane_Op<"reduce", [NoMemoryEffect, SameOperandsAndResultType]> {
  let summary = "Combine with the value of lane (own lane XOR `distance`)";
  let arguments = (ins Tile_Combiner:$combiner, AnyTypeOf<[I32, F32]>:$value, I32Attr:$distance);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
  let assemblyFormat = "$combiner $value `xor` $distance attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Lane_SwapOp : Lane_Op<"swap", [NoMemoryEffect, SameOperandsAndResultType]> {
  let summary = "Trade a word with lane (own lane XOR `distance`)";
  let description = [{
    The lower lane's second word and the upper lane's first word change places, which transposes the
    two lanes' four words. The target's description lists the distances that it has.
  }];
  let arguments = (ins FixedVectorOfLengthAndType<[2], [I32]>:$words, I32Attr:$distance);
  let results = (outs FixedVectorOfLengthAndType<[2], [I32]>:$result);
  let assemblyFormat = "$words `xor` $distance attr-dict `:` type($result)";
}

def Lane_AnyOp : Lane_Op<"any", [NoMemoryEffect]> {
  let summary = "Whether the condition holds in any lane of the wave";
  let arguments = (ins I1:$condition);
  let results = (outs I1:$result);
  let assemblyFormat = "$condition attr-dict";
}

def Lane_UniformOp : Lane_Op<"uniform", [NoMemoryEffect, SameOperandsAndResultType]> {
  let summary = "The identity, on a value that all lanes of the wave share";
  let description = "It lets a target keep the value, and what follows from it, in scalar registers.";
  let arguments = (ins AnyTypeOf<[I32, F32]>:$value);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def Lane_Sums : FixedVectorOfRankAndType<[1], [F32, I32]>;

def Lane_MmaOp : Lane_Op<"mma", [NoMemoryEffect, AttrSizedOperandSegments,
                                 AllTypesMatch<["acc", "result"]>]> {
  let summary = "One matrix instruction: acc + lhs * rhs, each spread over the wave";
  let description = "The atom's layouts say which element of each matrix a lane passes where.";
  let arguments = (ins StrAttr:$atom, FixedVectorOfRank<[1]>:$lhs, FixedVectorOfRank<[1]>:$rhs,
                       Lane_Sums:$acc, Optional<Lane_Scale>:$lhs_scale,
                       Optional<Lane_Scale>:$rhs_scale);
  let results = (outs Lane_Sums:$result);
  let assemblyFormat = [{
    $atom $lhs (`by` $lhs_scale^)? `,` $rhs (`by` $rhs_scale^)? `,` $acc attr-dict `:` type($lhs) `,`
    type($rhs) `->` type($result)
  }];
}

def Lane_ConvertOp : Lane_Op<"convert", [Pure]> {
  let summary = "Widen or narrow one 32-bit word of fp8 or fp4, or widen one of i8";
  let description = [{
    Widening multiplies by `scale` and narrowing divides by it, as `tile.dequant` and
    `tile.quantize` do. The scale is a power of two.
  }];
  let arguments = (ins FixedVectorOfRank<[1]>:$source, F32:$scale);
  let results = (outs FixedVectorOfRank<[1]>:$result);
  let assemblyFormat = "$source `by` $scale attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

//===- Global memory ----------------------------------------------------------------------------===

def Lane_GlobalAccess : OpInterface<"GlobalAccess"> {
  let cppNamespace = "::mlac::lane";
  let description = "An op that reads global memory at an address as `lane.load` describes.";
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::LLVM::LLVMPointerType>", "getBase">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IntegerType>", "getOffset">,
    InterfaceMethod<"", "uint32_t", "getImmediate">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IntegerType>", "getMask">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IntegerType>", "getPosition">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::IntegerType>", "getLimit">,
  ];
}

class Lane_ReadingOp<string mnemonic, list<Trait> traits = []> :
    Lane_Op<mnemonic, traits # [AttrSizedOperandSegments, Lane_GlobalAccess]> {
  dag address = (ins Arg<LLVM_PointerInAddressSpace<1>, "", [MemRead]>:$base, I64:$offset,
                     I32Attr:$immediate, Optional<I1>:$mask, Optional<I32>:$position,
                     Optional<I32>:$limit);
  string addressFormat = [{
    $base `[` $offset `+` $immediate `]` (`if` $mask^)? (`at` $position^ `below` $limit)?
  }];
  let hasVerifier = 1;
}

def Lane_LoadOp : Lane_ReadingOp<"load"> {
  let summary = "Read up to 16 naturally aligned bytes of global memory";
  let description = [{
    The address is base + offset + immediate, and the result is zero where `mask` is false.

    Or, in a *window*, `offset` and `limit` are the same in all lanes, the address is base + offset +
    position + immediate, and the result is zero unless position + immediate < limit.

    `invariant` says that no kernel of this entry point writes the address.
  }];
  let arguments = !con(address, (ins UnitAttr:$invariant));
  let results = (outs Lane_Value:$result);
  let assemblyFormat = addressFormat # "(`invariant` $invariant^)? attr-dict `:` type($result)";
}

def Lane_StoreOp : Lane_Op<"store"> {
  let summary = "Write up to 16 naturally aligned bytes at base + offset + immediate";
  let arguments = (ins Lane_Value:$value, Arg<LLVM_PointerInAddressSpace<1>, "", [MemWrite]>:$base,
                       I64:$offset, I32Attr:$immediate);
  let assemblyFormat = "$value `,` $base `[` $offset `+` $immediate `]` attr-dict `:` type($value)";
}

def Lane_AtomicAddOp : Lane_Op<"atomic_add"> {
  let summary = "Add to the i32 at base + offset, and give its old value";
  let description = [{
    It releases and acquires, across the device, the stores that a `lane.barrier global` has ordered
    before it and the loads that one orders after it, unless it is `relaxed`.
  }];
  let arguments = (ins LLVM_PointerInAddressSpace<1>:$base, I64:$offset, I32:$amount,
                       Tile_AddedProp<UnitProp, "false", "lane">:$relaxed);
  let results = (outs I32:$result);
  let assemblyFormat = "$base `[` $offset `]` `,` $amount (`relaxed` $relaxed^)? attr-dict";
}

//===- Shared memory ----------------------------------------------------------------------------===

def Lane_CopyAsyncOp : Lane_ReadingOp<"copy_async"> {
  let summary = "Start a copy of 16 bytes a lane to shared memory";
  let description = [{
    Reads as `lane.load` does, zeros included. `destination` is the same in all lanes; the bytes of
    lane l land at destination + displacement + 16 l.

    `scattered` says that the rest of the cache line may never be wanted, and `reused` that other
    workgroups will want these bytes.
  }];
  let arguments = !con(address, (ins Arg<I32, "", [MemWrite]>:$destination, I32Attr:$displacement,
                                     UnitAttr:$scattered,
                                     Tile_AddedProp<UnitProp, "false", "lane">:$reused));
  let assemblyFormat = addressFormat # [{
    (`scattered` $scattered^)? (`reused` $reused^)? `to` `[` $destination `+` $displacement `]`
    attr-dict
  }];
}

def Lane_CommitOp : Lane_Op<"commit"> {
  let summary = "Close a group: the copies started since the last commit";
  let assemblyFormat = "attr-dict";
}

def Lane_WaitOp : Lane_Op<"wait"> {
  let summary = "Wait until at most the `pending` newest groups of this wave are in flight";
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Lane_ReadOp : Lane_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "Read shared memory at address + immediate";
  let description = [{
    Without an `instruction`, each lane gets the naturally aligned bytes, up to 16, at its own
    address. With one, the lanes' runs are transposed across the wave as the target describes.
  }];
  let arguments = (ins I32:$address, I32Attr:$immediate, OptionalAttr<StrAttr>:$instruction);
  let results = (outs Lane_Value:$result);
  let assemblyFormat = "($instruction^)? `[` $address `+` $immediate `]` attr-dict `:` type($result)";
}

def Lane_WriteOp : Lane_Op<"write", [MemoryEffects<[MemWrite]>]> {
  let summary = "Write up to 16 naturally aligned bytes of shared memory";
  let description = "Lanes of one wave may write the same value to the same address.";
  let arguments = (ins Lane_Value:$value, I32:$address, I32Attr:$immediate);
  let assemblyFormat = "$value `,` `[` $address `+` $immediate `]` attr-dict `:` type($value)";
}

def Lane_SharedProduct : OpInterface<"SharedProduct"> {
  let cppNamespace = "::mlac::lane";
  let description = "A matrix instruction with operands as `lane.mma_shared` describes.";
  let methods = [
    InterfaceMethod<"", "::llvm::StringRef", "getAtom">,
    InterfaceMethod<"", "::mlir::Type", "getElement">,
    InterfaceMethod<"", "::mlir::Value", "getLhs">,
    InterfaceMethod<"", "uint32_t", "getLhsImmediate">,
    InterfaceMethod<"", "uint32_t", "getLhsPitch">,
    InterfaceMethod<"", "::mlir::Value", "getRhs">,
    InterfaceMethod<"", "uint32_t", "getRhsImmediate">,
    InterfaceMethod<"", "uint32_t", "getRhsPitch">,
    InterfaceMethod<"", "uint32_t", "getStride">,
    InterfaceMethod<"", "bool", "getTransposed">,
    InterfaceMethod<"", "::mlir::Value", "getAcc">,
  ];
  let extraClassDeclaration = [{
    bool hasLhsInRegisters() { return ::llvm::isa<::mlir::VectorType>(getLhs().getType()); }
    /// The target's instruction. Null, with an error, if none takes these operands.
    const Atom *findAtom(const Target &target);
  }];
}

def Lane_MmaSharedOp : Lane_Op<"mma_shared", [MemoryEffects<[MemRead]>, Lane_SharedProduct,
                                              AllTypesMatch<["acc", "result"]>]> {
  let summary = "One matrix instruction of a warpgroup, on operands in shared memory";
  let description = [{
    acc + lhs * rhs, where the atom's layout spreads acc over the warpgroup. All its waves must run the
    op with the same addresses, and each of its waves counts as reading both operands. It sees only
    what was written, or has landed, before a `lane.barrier fenced`.

    The lhs is [m, k] and the rhs [k, n], or [n, k] if `transposed`, both of type `element`. Each
    starts at its address + immediate, with rows that lie `pitch` bytes apart. A longer row goes on
    `stride` bytes further. The target says how the addresses that result are swizzled.

    ```mlir
    %sum = lane.mma_shared "wgmma_64x256x16" bf16 [%a + 32] pitch 128,
        [%b + 2048] pitch 128 stride 8192, %acc : vector<128xf32>
    ```
  }];
  let arguments = (ins StrAttr:$atom, TypeAttrOf<AnyTypeOf<[AnyFloat, I8]>>:$element,
                       I32:$lhs, I32Attr:$lhs_immediate, I32Attr:$lhs_pitch,
                       I32:$rhs, I32Attr:$rhs_immediate, I32Attr:$rhs_pitch,
                       DefaultValuedAttr<I32Attr, "0">:$stride, UnitAttr:$transposed,
                       Lane_Sums:$acc);
  let results = (outs Lane_Sums:$result);
  let assemblyFormat = [{
    $atom $element ` ` `[` $lhs `+` $lhs_immediate `]` `pitch` $lhs_pitch `,`
    (`transposed` $transposed^)? ` ` `[` $rhs `+` $rhs_immediate `]` `pitch` $rhs_pitch
    (`stride` $stride^)? `,` $acc attr-dict `:` type($result)
  }];
}

def Lane_BarrierOp : Lane_Op<"barrier"> {
  let summary = "Order the workgroup's earlier accesses to shared memory before its later ones";
  let description = [{
    With `global`, its loads and stores as well. Only a `fenced` barrier orders writes before a
    `lane.mma_shared`. It does not wait for copies.
  }];
  let arguments = (ins UnitAttr:$global, UnitAttr:$fenced);
  let assemblyFormat = "(`global` $global^)? (`fenced` $fenced^)? attr-dict";
}

def Lane_PhaseOp : Lane_Op<"phase"> {
  let summary = "A barrier that meets the other waves at whichever `lane.phase` they come to";
  let description = "From here on, the wave is preferred to those of a lower `priority`.";
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<3>]>:$priority);
  let assemblyFormat = "`priority` $priority attr-dict";
}

//===- Hints, which change no result ------------------------------------------------------------===

def Lane_FenceOp : Lane_Op<"fence"> {
  let summary = "Keep the back end from moving instructions across this point";
  let description = "With `memory`, arithmetic may still cross.";
  let arguments = (ins UnitAttr:$memory);
  let assemblyFormat = "(`memory` $memory^)? attr-dict";
}

def Lane_PinOp : Lane_Op<"pin"> {
  let summary = "The identity, above which the back end hoists nothing that follows from the result";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

// It counts as a write only so that it is not erased.
def Lane_PrefetchOp : Lane_ReadingOp<"prefetch", [MemoryEffects<[MemWrite]>]> {
  let summary = "Bring to L2 what a `lane.load` of this address would read";
  let arguments = address;
  let assemblyFormat = addressFormat # "attr-dict";
}

def Lane_AwaitReadsOp : Lane_Op<"await_reads"> {
  let summary = "Wait here for all but the `pending` newest reads of shared memory";
  let description = "That spares the back end a wait before the use of each. It is a fence too.";
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

include "Lane/LaneAsyncOps.td"

#endif
