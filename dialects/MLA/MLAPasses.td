#ifndef MLA_MLA_PASSES_TD
#define MLA_MLA_PASSES_TD

include "mlir/Pass/PassBase.td"

def MLAExpand : Pass<"mla-expand", "::mlir::ModuleOp"> {
  let summary = "Rewrite the front-end ops as grids over the algebra of states";
  let description = [{
    `mla.decode` becomes the preconditions on its tensors and a `tile.grid` with one workgroup for each
    request and block of rows, in which heads and query tokens share a tile. Causal, window and chunk
    limits narrow the range of tokens, so hidden tiles are never read. Per-tensor scales move into
    the score scale and the epilogue. Arguments without a `host.name` are named by their role.

    Each choice of the grid's schedule comes from the first of these that makes it: the `schedule`
    option, the op, the `table` option, the built-in table. Refuses a precision that the target and
    the cache's format do not have.

    `mla.quantize`, `mla.append` and `mla.merge_results` become grids over blocks of rows, with a
    fixed schedule. A dynamic scale takes two more grids before that: one searches, one sets it.
  }];
  let options = [
    Option<"target", "target", "std::string", "", "The target, if the module names none">,
    Option<"schedule", "schedule", "std::string", "", "Choices, such as 'tile = 64, depth = 3'">,
    Option<"table", "table", "std::string", "", "A tuning table, as mla-tune writes it">,
  ];
  let dependentDialects = ["::mlac::host::HostDialect", "::mlac::tile::TileDialect",
                           "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect"];
}

def MLASplitKV : Pass<"mla-split-kv", "::mlir::ModuleOp"> {
  let summary = "Share the tokens of a grid evenly among persistent workgroups";
  let description = [{
    Applies to a grid whose body attends once, from `mla.init` to `mla.finalize`. Its workgroups become
    *items*, laid end to end on a line of tiles. Each new workgroup measures that line on the device
    and takes an equal stretch. An item that lies within one stretch is finished at once; the pieces
    of any other go to the workspace and are merged by their log-sum-exp, by a second grid or by the
    workgroup that arrives last. Pieces of a bf16 result are kept in f16, in a unit for each row.

    When the caller gives a split count or asks for batch invariance, each item is a line of its own.
    With one split, no merge is launched.
  }];
  let dependentDialects = ["::mlac::host::HostDialect", "::mlir::scf::SCFDialect"];
}

def MLATile : Pass<"mla-tile", "::mlir::ModuleOp"> {
  let summary = "Attend in a loop, one tile of tokens at a time";
  let description = [{
    Each `mla.attend` without a `limit` becomes an `scf.for` that carries the state, with the step that
    the grid's schedule gives as `tile`.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

#endif
