#ifndef MLA_LANE_PASSES_TD
#define MLA_LANE_PASSES_TD

include "mlir/Pass/PassBase.td"

def LaneInterleave : Pass<"lane-interleave", "::mlir::ModuleOp"> {
  let summary = "Interleave reads of shared memory with the arithmetic that uses them";
  let description = [{
    A tile's worth of reads may not fit the registers. Between two ops with other effects, this pass
    puts each op just before its first use, except that reads go in batches as large as the target's
    description allows, so that their latencies overlap. No op crosses a barrier, a write or a region.

    Where asynchronous products go in batches, the arithmetic for a batch's operands moves down to its
    `lane.mma_fence`. In a role of 32 registers or fewer, the arithmetic for each copy's address moves
    down to that copy.

    A kernel with `lane.ahead` is *woven* instead: each read goes that many matrix instructions before
    its use, so that the matrix unit never waits for a batch. Copies through a window, and the conversions
    and addresses of tiles that pass through registers, are spread among those instructions. The last few
    of them follow a `lane.phase`, to fill the time in which the other waves wait for their first reads.
  }];
}

def LaneSchedule : Pass<"lane-schedule", "::mlir::ModuleOp"> {
  let summary = "Hold the back end to the order of the reads, and wait for several at a time";
  let description = [{
    For a target whose back end would reorder reads of shared memory and wait for each by itself. A
    batch of reads gets one `lane.await_reads`. In a woven kernel every matrix instruction gets a
    `lane.fence`, and a wait also covers the reads that are old enough to have arrived. A group of
    copies is sorted by destination, and is fenced off from later accesses.
  }];
}

#endif
