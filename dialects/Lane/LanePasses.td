#ifndef MLA_LANE_PASSES_TD
#define MLA_LANE_PASSES_TD

include "mlir/Pass/PassBase.td"

def LaneInterleave : Pass<"lane-interleave", "::mlir::ModuleOp"> {
  let summary = "Interleave reads of shared memory with the arithmetic that uses them";
  let description = [{
    A tile's worth of reads may not fit the registers. Between two ops with other effects, this pass
    puts each op just before its first use, except that reads go in batches as large as the target's
    description allows, so that their latencies overlap. No op crosses a barrier, a write or a region.
  }];
}

#endif
