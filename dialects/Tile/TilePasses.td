#ifndef MLA_TILE_PASSES_TD
#define MLA_TILE_PASSES_TD

include "mlir/Pass/PassBase.td"

class Tile_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlac::tile::TileDialect", "::mlir::math::MathDialect"];
}

def TileInline : Tile_Pass<"tile-inline"> {
  let summary = "Replace each call by the body of its helper function";
  let description = [{
    Leaves no `func.call`, and erases the private functions that were called. Changes nothing else.

    Refuses recursion, and a helper without a body or with more than one block.
  }];
}

def TileDeferSums : Tile_Pass<"tile-defer-sums"> {
  let summary = "Move a sum across threads out of the loop that accumulates it";
  let description = [{
    A loop that carries `x = rescale(x) + reduce add(y)` from zero carries the unreduced tile
    instead, and reduces it once at the end.

    Leaves a grid alone if it is to have a lead role, or if its waves split only rows. A sum is then cheap,
    and registers are scarce.
  }];
}

def TileQuantize : Tile_Pass<"tile-quantize"> {
  let summary = "Turn f32 dots of dequantized operands into dots that the target has";
  let description = [{
    This is the only pass that rounds. An rhs keeps its stored type where the target has a scaled
    instruction for it, and is otherwise widened to 16 bits. Its block scales go to the instruction
    if they run along k; if they run along n they are folded into one copy of the lhs for each block.
    But fp4 that passes through registers becomes fp8 with scales along k, if the lhs has one fp8 term.
    A `tile.roundable` lhs is scaled by its own magnitude and rounded. Factors that are left over
    are applied after the accumulating loop where there is one. Where an fp8 instruction takes no scales,
    they are applied to its sums.

    Refuses an f32 operand that is neither widened from a narrow type nor roundable.
  }];
}

def TileSplitK : Tile_Pass<"tile-split-k"> {
  let summary = "Let waves share the contraction of transposed dots";
  let description = [{
    With `k_waves` in the schedule, a chain of transposed dots that starts from zero accumulates that
    many partial results, which are then summed. Each wave holds only its part of the lhs.
  }];
}

def TileStageShared : Tile_Pass<"tile-stage-shared"> {
  let summary = "Bring the operands of a loop's dots through shared memory";
  let description = [{
    A `tile.load` of rows in a loop that feeds a dot becomes a buffer, a `tile.copy_async`, a wait and
    one `tile.read` for each use, so that every use can have its own layout while memory is read once.
    Loads that are too small or too poorly aligned for the target's copies stay as they are.

    An lhs from outside the loop goes to a buffer too, if it and the carried tiles would leave under a
    third of the registers, unless `tile-stage-operands` will put it there anyway.

    With `roles = 2` there is more for a producer to do. An lhs that is loaded before the loop is copied
    too. An operand that is widened or transposed for an instruction that reads shared memory is written
    to its buffer. If it has 8 bits, and two slots of everything fit, it is first copied as it is stored.
    With `swap = 2` the dots widen their own rhs. Then its scales are written, and so is an lhs that they
    need in another order.

    With `copy = 3`, and on a target without asynchronous copies, tiles pass through registers: each is
    loaded, widened and written, and buffers that would not fit together follow each other. Scales that
    are chosen on the way are written too. A transposed rhs of which no two waves need the same part is
    multiplied as it is loaded.
  }];
}

def TileSpecialize : Tile_Pass<"tile-specialize"> {
  let summary = "Give the copies, and perhaps the first dots, to waves of their own";
  let description = [{
    With `roles = 2` in the schedule, a grid gets a *producer* role of one warpgroup, which does the
    copies and the loop's writes. The schedule's `waves` are the *main* role, and keep all other effects.
    With fewer `lead_waves` than that, a *lead* role does the loop's first dots and what follows from
    them alone. Each role computes its own scalars and addresses.

    Buffers become rings, which run on from one run of the loop into the next. They get `depth` slots, or
    as many as fit; a second slot for an lhs comes before any third. With `copy = 2`, a block of rows goes
    by `tile.copy_tensor`. The main role gets the registers that the others can spare. With
    `publish = 2` and no `overlap`, the producer publishes an iteration's writes together.

    A remark says why, if the target or the grid cannot be specialized.
  }];
}

def TileAssignLayouts : Tile_Pass<"tile-assign-layouts"> {
  let summary = "Choose each dot's instruction, and give every tile a layout";
  let description = [{
    Dots and loads from global memory fix layouts, which spread forward through elementwise ops and
    control flow. Any other value is computed again in each layout that is asked of it. Where two
    fixed layouts meet, a `tile.convert_layout` goes between them. A reduction across waves is cut
    into one within each wave, a conversion, and one within each thread. Where the target's lanes
    can swap words, those that copy the same rows share the loading of the rows' indices.

    Each role is laid out for its own waves. An instruction that reads shared memory takes its lhs from
    registers if that needs no conversion.

    Refuses a dot for which the target has no instruction.
  }];
}

def TilePlanShared : Tile_Pass<"tile-plan-shared"> {
  let summary = "Route layout conversions through shared memory, and swizzle every buffer";
  let description = [{
    A conversion that moves data between threads becomes a write just after its source and a read just
    before its first use, so that neighbouring conversions share a barrier. Each buffer gets the
    swizzle under which its accesses take the fewest cycles in the target's model of the banks.
    Beside dots, reductions across waves that do not depend on each other are brought together.

    A conversion that only trades one bit of the register number for one of the lane number stays, if
    the target has that swap. A read that no swizzle frees of conflicts may become such a conversion
    of a read in another layout.

    A buffer that is written before a loop, and whose one read would need its elements sorted on every
    iteration, gets the `order` of that read's registers instead.
  }];
}

def TileOverlap : Tile_Pass<"tile-overlap"> {
  let summary = "Start an iteration's last dots behind the first dots of the next";
  let description = [{
    With `overlap = 2` in the schedule, a loop in which one set of dots makes the lhs of another is
    skewed by one iteration. The arithmetic between the sets then needs only the newer dots, and runs
    while the older ones do. The first iteration's start and the last one's end stand outside the loop.
    With `overlap = 3` both sets start together too, but end before the arithmetic. That takes fewer
    registers, and leaves it to other warpgroups to keep the matrix unit busy.

    A producer's loop is skewed too. Its copies run an iteration ahead of its writes, and of those for the
    later dots. One that only gathers stays as it is.

    A remark says why, if the loop cannot be skewed. It must leave its copies to a producer.
  }];
}

def TileStagger : Tile_Pass<"tile-stagger"> {
  let summary = "Let half of the waves multiply while the other half works between the products";
  let description = [{
    With `phases = 2` in the schedule, a loop in which one set of dots makes the lhs of another gets a
    `tile.phase` after the first set and one before the second. The second set and the first set of the
    next iteration are then one phase, and the arithmetic between them is the other.

    In a role, warpgroups take turns at those dots instead, and never wait for each other's arithmetic. With
    `turn = 2` a turn lasts until the first `math.exp2` of a matrix, which keeps them further apart.

    A remark says why, if the target or the grid cannot be staggered.
  }];
}

def TilePipeline : Tile_Pass<"tile-pipeline"> {
  let summary = "Start a loop's copies and loads some iterations ahead of their use";
  let description = [{
    Each buffer that a loop copies into becomes a ring of `depth` slots, filled `depth` - 1 iterations
    ahead. Loads into registers, the indices of those copies among them, run one iteration ahead of
    their own use. Accesses past the loop's end are masked off, so any trip count is legal.
    Work before the loop that waits for a load, or only writes scalars, goes behind the first copies.

    On a target whose loads and copies complete in one order, using a load would wait for all but the
    newest copies. So with a `depth` of 4 or more, and no address that depends on a load, loads run two
    iterations ahead, and the loop is unrolled once to give each iteration its own registers.

    In a staggered loop a tile must land two phases before it is read, and its slot is free two phases
    after. So the wait goes before the first phase and the copies after the last, and a ring that is
    read only before the phases is filled one iteration further ahead.

    A copy through registers waits there for one iteration. With a `depth` above 2 it also gets two slots,
    and is written after the loop's first dots.

    Leaves a loop alone if `depth` is 1, if it stores, or if an address depends on a carried value.
  }];
}

def TileStageOperands : Tile_Pass<"tile-stage-operands"> {
  let summary = "Hand buffers to the dots whose instruction reads shared memory";
  let description = [{
    Such a `tile.dot` becomes a `tile.dot_async`. An operand that was just read from a buffer stays
    there, and an lhs in the instruction's layout stays in registers, as the rhs of a swapped one does.
    Any other is written to a new buffer, once for all its dots and outside the loops that it does not
    depend on. These buffers get the swizzle that the instruction needs.

    Each `tile.dot_wait` goes as late as possible: before the first use of the sum, or the first op that
    gives up or may overwrite an operand.

    Leaves all other dots alone.
  }];
}

def TileSynchronize : Tile_Pass<"tile-synchronize"> {
  let summary = "Pack the shared buffers, and put barriers between accesses that conflict";
  let description = [{
    Buffers share space only if they would not fit otherwise, and those of a block with dots last of
    all. A barrier goes as late as possible: before a read of what was written or has landed, and
    before a write or copy over what was read or written. One that a dot needs only once goes before its
    loop. Two of `tile.phase` count as a barrier, and so does a `tile.any` that takes a vote. Two slots
    between which a loop alternates count as two buffers.

    Each role is treated by itself, and the buffers of a ring need no barrier. If an operand that a dot
    reads in place has changed since the last fence, the barrier before that dot is `fenced`, or in a ring
    the first `tile.publish` of a run. A role that needs a barrier within a turn loses its turns, with a remark.

    On a target without barriers in memory, a ring becomes groups of copies, waits and barriers.

    Refuses a kernel that needs more shared memory than the target has.
  }];
}

#endif
