#ifndef MLA_TILE_BASE_TD
#define MLA_TILE_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlac::tile";
  let summary = "The program of one workgroup";
  let description = [{
    A *tile* is a static tensor of rank 1 to 3 whose sizes are powers of two. It lives in the
    registers of a workgroup, and its encoding, once assigned, says which thread holds which
    element. A scalar has the same value in all threads, so control flow (`scf.for`, `scf.if`) is
    uniform. Elementwise work is `arith` and `math`; `memref.load` and `memref.store` move single
    scalars. The dialect knows nothing of attention.

    **Projections.** Several ops pair a large tile with a small one. Axis i of the small tile stands
    for axis `dims[i]` of the large one, and each of its elements for a block of consecutive
    elements there. A scalar stands for the whole tile.

    The module attribute `tile.target` names the target, such as `"gfx950"`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

// A property that its op gained after a release. Bytecode from before has no version for the
// op's dialect, and nothing to read here.
class Tile_AddedProp<Property base, string default, string dialect> :
    DefaultValuedProp<base, default> {
  let readFromMlirBytecode = "if (::mlir::succeeded($_reader.getDialectVersion(\"" # dialect #
                             "\"))) {" # base.readFromMlirBytecode # "}";
}

def Tile_Precision : I32EnumAttr<"Precision", "how far a value may be rounded", [
    I32EnumAttrCase<"accurate", 0>, I32EnumAttrCase<"fast", 1>, I32EnumAttrCase<"fp4", 2>]> {
  let cppNamespace = "::mlac::tile";
}

def Tile_Combiner : I32EnumAttr<"Combiner", "the operation of a reduction", [
    I32EnumAttrCase<"add", 0>, I32EnumAttrCase<"max", 1>, I32EnumAttrCase<"min", 2>]> {
  let cppNamespace = "::mlac::tile";
}

class Tile_Attr<string name, string attrMnemonic> : AttrDef<Tile_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Tile_LayoutAttr : Tile_Attr<"Layout", "layout"> {
  let summary = "Which thread holds which element of a tile";
  let description = [{
    Lists, for each bit of the register, lane and wave number, the coordinate that the bit adds:
    a power of two along one axis, or zero where threads hold copies. Every bit of every axis
    appears exactly once.

    In a `tile.role`, waves are numbered from the role's first.

    ```mlir
    #tile.layout<register = [[0, 1]], lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], wave = [[0, 0]]>
    ```
  }];
  let parameters = (ins "unsigned":$rank, ArrayRefParameter<"Coord">:$registers,
                        ArrayRefParameter<"Coord">:$lanes, ArrayRefParameter<"Coord">:$waves);
  let hasCustomAssemblyFormat = 1;
}

def Tile_SwizzleAttr : Tile_Attr<"Swizzle", "swizzle"> {
  let summary = "Where the elements of a buffer lie in shared memory";
  let description = [{
    Axis `minor` is cut into panels of `panel` elements; the other axes, last one first, number the
    rows. A panel is stored row after row, and the panels one after another. Where bit i of the row
    number is set, the position within the panel is XORed with `masks[i]`.

    With an `order`, bit i of an element's place is bit `order[i]` of the place that it would have
    without. Beside masks, it may move only the bits of axis `minor`. Copies cannot fill such a buffer.
  }];
  let parameters = (ins "unsigned":$minor, "unsigned":$panel,
                        OptionalArrayRefParameter<"unsigned">:$masks,
                        OptionalArrayRefParameter<"unsigned">:$order);
  let assemblyFormat = [{
    `<` `minor` `=` $minor `,` `panel` `=` $panel (`,` `masks` `=` `[` $masks^ `]`)?
    (`order` `=` `[` $order^ `]`)? `>`
  }];
}

class Tile_Choice<string desc> : DefaultValuedParameter<"unsigned", "0", desc>;

def Tile_ScheduleAttr : Tile_Attr<"Schedule", "schedule"> {
  let summary = "The performance choices of a kernel";
  let description = [{
    No choice changes what a kernel computes, beyond rounding. One that is left out is 0, which
    asks for the default.
  }];
  let parameters = (ins
    Tile_Choice<"rows of the result that a workgroup owns">:$rows,
    Tile_Choice<"length of one step of the main loop">:$tile,
    Tile_Choice<"waves in a workgroup, not counting a producer or lead role">:$waves,
    Tile_Choice<"how many ways the waves split the rows of a dot">:$row_waves,
    Tile_Choice<"how many ways the waves split the contraction of a transposed dot">:$k_waves,
    Tile_Choice<"slots in each ring of shared buffers">:$depth,
    Tile_Choice<"rows of the matrix instruction">:$mma,
    Tile_Choice<"workgroups of a persistent grid for each compute unit">:$occupancy,
    Tile_Choice<"1 to merge splits in the same launch, 2 in a second one">:$launches,
    Tile_Choice<"waves of a role that does the first dots of a loop for the others">:$lead_waves,
    Tile_Choice<"steps of the main loop that take as long as starting another">:$setup,
    Tile_Choice<"1 if copied bytes are read once, 2 if other workgroups read them too, 3 if they read only those from outside the main loop, 4 if only those from within it">:$reuse,
    Tile_Choice<"2 if half of the waves multiply while the other half does the rest">:$phases,
    Tile_Choice<"matrix instructions by which reads of shared memory run ahead">:$ahead,
    Tile_Choice<"the most workgroups of a second launch for each one of the first">:$mergers,
    Tile_Choice<"2 if a producer role fills the buffers">:$roles,
    Tile_Choice<"2 if the producer uses the copy engine for blocks of rows, 3 to copy through registers">:$copy,
    Tile_Choice<"2 if an iteration's last dots run beside the next one's arithmetic, 3 if only behind its first dots">:$overlap,
    Tile_Choice<"the most channels of a head in one tile, each of which has its own ring">:$piece,
    Tile_Choice<"2 if the softmax tries the old maximum before it looks for a new one, 3 if each thread tests it first">:$speculate,
    Tile_Choice<"2 if a warpgroup keeps its turn at the dots until its exponentials start">:$turn,
    Tile_Choice<"2 if an instruction that reads shared memory takes each dot's operands the other way round">:$swap,
    Tile_Choice<"2 if the producer publishes all that it writes in an iteration behind one fence">:$publish);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The schedule of a grid without a main loop, whose waves each hold some of the rows.
    static ScheduleAttr forRows(::mlir::MLIRContext *context, unsigned rows, unsigned waves,
                                unsigned occupancy = 0);
    /// This schedule, with the choices that it leaves out taken from `defaults`.
    ScheduleAttr withDefaults(ScheduleAttr defaults) const;
  }];
}

def Tile_SharedType : TypeDef<Tile_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "a ring of tile-shaped buffers in shared memory";
  let parameters = (ins "::mlir::RankedTensorType":$tile,
                        DefaultValuedParameter<"unsigned", "1">:$slots,
                        OptionalParameter<"SwizzleAttr">:$swizzle);
  let assemblyFormat = "`<` $tile (`,` struct($slots, $swizzle)^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Whether its swizzle is settled, and has the first axis run along memory.
    bool isTransposed() const { return getSwizzle() && getSwizzle().getMinor() == 0; }
    int64_t getSlotBytes() const;
    int64_t getBytes() const { return getSlotBytes() * getSlots(); }
  }];
}

def Tile_RingType : TypeDef<Tile_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "the barriers of a `tile.ring`";
}

def Tile_PendingType : TypeDef<Tile_Dialect, "Pending"> {
  let mnemonic = "pending";
  let summary = "a tile that a `tile.dot_async` is still computing";
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
  let genVerifyDecl = 1;
}

def Tile_Tile : Type<CPred<"::mlac::tile::isTile($_self)">,
    "a tile (rank 1 to 3, sizes that are powers of two, at most 2^18 elements, and a layout that "
    "fits if it has one)", "::mlir::RankedTensorType">;
def Tile_TileOrScalar : AnyTypeOf<[Tile_Tile, AnySignlessInteger, AnyFloat]>;

#endif
