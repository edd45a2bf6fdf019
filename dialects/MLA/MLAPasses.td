#ifndef MLA_MLA_PASSES_TD
#define MLA_MLA_PASSES_TD

include "mlir/Pass/PassBase.td"

def MLAExpand : Pass<"mla-expand", "::mlir::ModuleOp"> {
  let summary = "Rewrite the front-end ops as grids over the algebra of states";
  let description = [{
    `mla.decode` is first rewritten as `mla.attention`. That becomes the preconditions on its tensors
    and a `tile.grid` over requests, with an `mla.work` over each one's KV heads and blocks of rows.
    Heads and query tokens share a block. Without a small `max_q_len` there are two such grids, each
    with its own schedule: one for the requests that fill at most a block, and one for the others.

    Causal, window and chunk limits narrow the range of tokens, so hidden tiles are never read.
    Per-tensor scales move into the score scale and the epilogue. Arguments without a `host.name` are
    named by their role.

    Each choice of the grid's schedule comes from the first of these that makes it: the `schedule`
    option, the op, the `table` option, the built-in table. Refuses a precision that the target and
    the cache's format do not have.

    `mla.quantize`, `mla.append`, `mla.append_kv` and `mla.merge_results` become grids over blocks of
    rows, with a fixed schedule. A dynamic scale takes two more grids before that: one searches, one
    sets it.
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
    Applies to a grid with an `mla.work` whose items attend once, from `mla.init` to `mla.finalize`,
    and to a grid that itself attends once. The new workgroups plan on the device, from the lengths.

    - Work with a `stream` is shared by stream-K. All requests' tiles lie end to end, and each gang of
      workgroups takes an equal range. A gang holds several blocks of rows or several KV heads, which
      so read their tokens together. With a split count or batch invariance, each request has gangs
      of its own.
    - Other work is dealt out in whole items, back and forth, from the last blocks of all requests to
      their first. They are split only if there are fewer than workgroups, and never under batch
      invariance.

    The partial results of a split item go to the workspace and are merged by their log-sum-exp, by a
    second grid or by the workgroup that arrives last. Those of a bf16 result are kept in f16, with a
    scale for each row. With one split, no merge is launched.
  }];
  let dependentDialects = ["::mlac::host::HostDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
}

def MLATile : Pass<"mla-tile", "::mlir::ModuleOp"> {
  let summary = "Attend in a loop, one tile of tokens at a time";
  let description = [{
    Each `mla.attend` without a `limit` becomes an `scf.for` that carries the state, with the step that
    the grid's schedule gives as `tile`. An `mla.work` that is still there becomes a loop over its
    items, and an `mla.pad` a grid.
  }];
  let dependentDialects = ["::mlac::host::HostDialect", "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect"];
}

#endif
