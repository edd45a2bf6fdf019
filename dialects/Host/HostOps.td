#ifndef MLA_HOST_OPS_TD
#define MLA_HOST_OPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::mlac::host";
  let summary = "What the runtime does around the kernels";
  let description = [{
    An entry point is a public `func.func` over memrefs and scalars. Its body, outside the kernels, is
    straight-line integer `arith` and these ops. A sum or product of 32 bits or more does not wrap
    there: a call is refused if its overflow could change a result. `mla-translate` writes that body
    into the code object as its manifest, so an object describes itself and the runtime knows no
    kernel by name.

    Arguments carry up to three attributes: `host.name`, the tensor's name; `host.access`, one of
    `"in"`, `"out"` and `"inout"`; and `host.align`, the bytes that the base address and every
    dynamic stride are a multiple of. `convert-tile-to-lane` derives those that are missing. A
    scalar is an input, and has no alignment.
  }];
  let hasRegionArgAttrVerify = 1;
  let useDefaultTypePrinterParser = 1;
}

def Host_TensorMapType : TypeDef<Host_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "a description of a tensor for the copy engine";
}

def Host_Option : I32EnumAttr<"Option", "a launch option", [
    I32EnumAttrCase<"splits", 0>, I32EnumAttrCase<"batch_invariant", 1>,
    I32EnumAttrCase<"units", 2>]> {
  let cppNamespace = "::mlac::host";
}

def Host_Relation : I32EnumAttr<"Relation", "a comparison", [
    I32EnumAttrCase<"eq", 0>, I32EnumAttrCase<"ge", 1>, I32EnumAttrCase<"le", 2>]> {
  let cppNamespace = "::mlac::host";
}

def Host_Selection : I32EnumAttr<"Selection", "the entries that a precondition covers", [
    I32EnumAttrCase<"all", 0>, I32EnumAttrCase<"between", 1>, I32EnumAttrCase<"nonempty", 2>,
    I32EnumAttrCase<"leading", 3>]> {
  let cppNamespace = "::mlac::host";
}

class Host_Op<string mnemonic, list<Trait> traits = []> : Op<Host_Dialect, mnemonic, traits>;

def Host_DimOp : Host_Op<"dim", [Pure]> {
  let summary = "The size of one axis of a tensor";
  let arguments = (ins AnyMemRef:$tensor, I32Attr:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$tensor `[` $axis `]` attr-dict `:` type($tensor)";
  let hasVerifier = 1;
}

def Host_StrideOp : Host_Op<"stride", [Pure]> {
  let summary = "The stride of one axis of a tensor, in elements";
  let arguments = (ins AnyMemRef:$tensor, I32Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$tensor `[` $axis `]` attr-dict `:` type($tensor)";
  let hasVerifier = 1;
}

def Host_OptionOp : Host_Op<"option", [Pure]> {
  let summary = "A value that the caller or the device supplies";
  let description = [{
    `splits` is the caller's split count, or 0 to leave it to the object. `batch_invariant` is 0 or
    1. `units` is the number of compute units of the device.
  }];
  let arguments = (ins Host_Option:$option);
  let results = (outs I32:$result);
  let assemblyFormat = "$option attr-dict";
}

def Host_MultipleOfOp : Host_Op<"multiple_of"> {
  let summary = "Give a value back, and refuse a launch unless it is a multiple of a number";
  let description = [{
    The compiler knows the factor of the result, and of sums and products of it. So an access that
    starts or ends there can be wide.

    ```mlir
    %size = host.dim %a[1] : memref<?x?xbf16, strided<[?, 1]>>
    %k = host.multiple_of %size, 8
    ```
  }];
  let arguments = (ins I32:$value, ConfinedAttr<I32Attr, [IntPositive]>:$factor);
  let results = (outs I32:$result);
  let assemblyFormat = "$value `,` $factor attr-dict";
  let hasVerifier = 1;
}

def Host_ScratchOp : Host_Op<"scratch"> {
  let summary = "A part of the caller's workspace";
  let description = [{
    A dense array whose first axis has `length` entries; the other axes are static. It may hold
    anything, unless it is `zeroed`. It may stand wherever a tensor may, but preconditions on its
    contents are not checked.
  }];
  let arguments = (ins I32:$length, UnitAttr:$zeroed);
  let results = (outs Res<AnyMemRef, "", [MemAlloc]>:$result);
  let assemblyFormat = "$length (`zeroed` $zeroed^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Host_TensorMapOp : Host_Op<"tensor_map", [Pure]> {
  let summary = "Describe boxes of a tensor to `lane.copy_tensor`";
  let description = [{
    A box is up to 256 rows along the axis `along`, and 32, 64 or 128 bytes of each along the last. The
    tensor is an argument of rank 2 to 4, with rows that are aligned to 16 bytes. A map depends on no
    contents, so a captured launch stays valid.

    ```mlir
    %map = host.tensor_map %k along 0 box 128 by 128 : memref<?x8x128xbf16>
    ```
  }];
  let arguments = (ins AnyMemRef:$tensor, I32Attr:$along, I32Attr:$height, I32Attr:$bytes);
  let results = (outs Host_TensorMapType:$result);
  let assemblyFormat = "$tensor `along` $along `box` $height `by` $bytes attr-dict `:` type($tensor)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kMaxRank = 4, kMaxHeight = 256;
  }];
}

def Host_RequireSizeOp : Host_Op<"require_size"> {
  let summary = "Refuse a launch unless an axis has the right size";
  let description = [{
    An `eq` precondition on an output also tells the caller what shape to allocate.
  }];
  let arguments = (ins AnyMemRef:$tensor, I32Attr:$axis, Host_Relation:$relation, I32:$size);
  let assemblyFormat = "$tensor `[` $axis `]` $relation $size attr-dict `:` type($tensor)";
  let hasVerifier = 1;
}

def Host_RequireSpanOp : Host_Op<"require_span"> {
  let summary = "Refuse a launch if the stride of an axis exceeds a number of bytes";
  let arguments = (ins AnyMemRef:$tensor, I32Attr:$axis, I32Attr:$bytes);
  let assemblyFormat = "$tensor `[` $axis `]` `le` $bytes attr-dict `:` type($tensor)";
  let hasVerifier = 1;
}

def Host_RequireOffsetsOp : Host_Op<"require_offsets"> {
  let summary = "Require a list of offsets";
  let description = [{
    The entries start at 0 or above, never decrease and end at `limit` or below. With `step`, no two
    neighbours differ by more. Preconditions on contents are checked only where the host can see them.
  }];
  let arguments = (ins MemRefRankOf<[I32, I64], [1]>:$tensor, I32:$limit, OptionalAttr<I32Attr>:$step);
  let assemblyFormat = "$tensor `le` $limit (`step` $step^)? attr-dict `:` type($tensor)";
}

def Host_RequireEntriesOp : Host_Op<"require_entries"> {
  let summary = "Require that the entries in use lie in a closed range";
  let description = [{
    | Selection | Entries covered |
    |---|---|
    | `all` | every one |
    | `between` | from the first offset in `guide` up to its last |
    | `nonempty` | entry i, where `guide[i + 1] > guide[i]` |
    | `leading` | the first ceil(`guide[r]` / `divisor`) of row r |
  }];
  let arguments = (ins MemRefOf<[I32, I64]>:$tensor, I32:$low, I32:$high, Host_Selection:$selection,
                       Optional<MemRefRankOf<[I32, I64], [1]>>:$guide,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$divisor);
  let assemblyFormat = [{
    $tensor `in` `[` $low `,` $high `]` $selection (`(` $guide^ `:` type($guide) `)`)? attr-dict
    `:` type($tensor)
  }];
  let hasVerifier = 1;
}

def Host_LaunchOp : Host_Op<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Run a kernel";
  let description = [{
    Runs `workgroups` workgroups of `threads` threads, after every earlier launch has finished. A
    memref arrives in the kernel as its base address, and a tensor map as a pointer to it.
  }];
  let arguments = (ins SymbolRefAttr:$kernel, I32:$workgroups, I32Attr:$threads,
                       Variadic<AnyTypeOf<[AnyMemRef, I32, I64, F32, F64, Host_TensorMapType]>>:$arguments);
  let assemblyFormat = [{
    $kernel `workgroups` $workgroups `threads` $threads
    (`(` $arguments^ `:` type($arguments) `)`)? attr-dict
  }];
}

#endif
