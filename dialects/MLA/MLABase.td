#ifndef MLA_MLA_BASE_TD
#define MLA_MLA_BASE_TD

include "MLA/MLAEnums.td"
include "Tile/TileBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def MLA_Dialect : Dialect {
  let name = "mla";
  let cppNamespace = "::mlac::mla";
  let summary = "Attention";
  let description = [{
    Users write a *cache* (how rows are stored), a *view* (which rows belong to which request) and
    `mla.attention`, or `mla.decode` for multi-head latent attention. `mla-expand` rewrites that into
    an algebra of softmax states, whose two laws give the top passes: adjacent ranges of tokens can
    be chained (`mla-tile`), or computed apart and merged (`mla-split-kv`). The dialect knows no
    hardware.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class MLA_Type<string name, string typeMnemonic> : TypeDef<MLA_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def MLA_CacheType : MLA_Type<"Cache", "cache"> {
  let summary = "a pool of rows of real values";
}

def MLA_ViewType : MLA_Type<"View", "view"> {
  let summary = "for each request, a sequence of rows of a cache";
}

def MLA_BlockMaskType : MLA_Type<"BlockMask", "block_mask"> {
  let summary = "for each block of query tokens, some blocks of keys";
}

def MLA_StateType : MLA_Type<"State", "state"> {
  let summary = "the running softmax of a block of rows";
  let description = [{
    For each row, over the keys seen so far: l = sum of exp(score) and acc = sum of exp(score) * value.
    Both are held divided by exp(m), for an m that keeps the terms in range. `rows` is a power of
    two, and so is `width` unless it is a multiple of 8 above 32.

    No tile of acc reaches across one of the `seams`, the channels at which the values' format
    changes.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$width, OptionalArrayRefParameter<"int64_t">:$seams);
  let assemblyFormat = "`<` $rows `,` $width (`,` `seams` $seams^)? `>`";
  let builders = [TypeBuilder<(ins "int64_t":$rows, "int64_t":$width),
                              "return $_get($_ctxt, rows, width, ::llvm::ArrayRef<int64_t>());">];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    StateType withRows(int64_t rows) const { return get(getContext(), rows, getWidth(), getSeams()); }
  }];
}

def MLA_Scalar : MemRefRankOf<[F32, BF16, F16, F64], [0]>;
def MLA_List : Type<CPred<"::mlac::mla::isList($_self)">, "a memref<?xi32> or memref<?xi64> of any stride",
                    "::mlir::MemRefType">;

// In `custom<Scalar>` and `custom<List>`, the usual types, `memref<f32>` and `memref<?xi32>`, are left out.

class MLA_Op<string mnemonic, list<Trait> traits = []> : Op<MLA_Dialect, mnemonic, traits>;

#endif
