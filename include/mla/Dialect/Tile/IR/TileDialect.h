#ifndef MLA_DIALECT_TILE_IR_TILEDIALECT_H
#define MLA_DIALECT_TILE_IR_TILEDIALECT_H

#include "mla/Layout/Layout.h"
#include "mla/Target/Target.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlac::tile {
bool isTile(Type type);
} // namespace mlac::tile

#include "mla/Dialect/Tile/IR/dialect.h.inc"
#include "mla/Dialect/Tile/IR/enum.h.inc"
#include "mla/Dialect/Tile/IR/op-interface.h.inc"

#define GET_ATTRDEF_CLASSES
#include "mla/Dialect/Tile/IR/attrdef.h.inc"
#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/Tile/IR/typedef.h.inc"
#define GET_OP_CLASSES
#include "mla/Dialect/Tile/IR/op.h.inc"

namespace mlac::tile {

constexpr StringLiteral kTargetAttr = "tile.target";

/// The only counts that are no powers of two: those of three warpgroups.
constexpr unsigned kWavesOfThree = 12, kRowsOfThree = 192;

/// The target that the nearest module around `op` names. Null, with an error, if there is none.
const Target *getTarget(Operation *op);
/// Likewise, without the error.
const Target *findTargetOf(Operation *op);
/// The schedule of the grid at or around `op`, with the dialect's defaults filled in. In a role, it
/// has that role's waves. They are the waves of a layout, and so rounded up to a power of two.
ScheduleAttr getSchedule(Operation *op);
/// Those of the waves that exist.
unsigned countWaves(Operation *op);
/// Whether tiles are loaded and then written to shared memory, by choice or for want of other
/// copies. The target may be null.
bool copiesThroughRegisters(ScheduleAttr schedule, const Target *target);
/// Whether 16-bit dots take their instruction in its swapped form. The target may be null.
bool swapsOperands(ScheduleAttr schedule, const Target *target);
inline bool swapsOperands(Operation *op) {
  return swapsOperands(getSchedule(op), findTargetOf(op));
}
/// The role at or around `op`, or else the grid: the waves that run `op` together.
Operation *getCrew(Operation *op);

/// The shape of a tile; empty for a scalar.
ArrayRef<int64_t> shapeOf(Type type);
inline ArrayRef<int64_t> shapeOf(Value value) { return shapeOf(value.getType()); }
unsigned bitsPerElement(Type type);
/// The bits of an element in global memory, where an `i1` takes a byte.
unsigned storedBits(Type type);
/// The 32-bit words of a tile; 0 for a scalar.
int64_t wordsOf(Value value);

std::optional<Layout> layoutOf(Type type);
RankedTensorType withLayout(Type tile, const Layout &layout);
/// Whether `op` is a loop with phases in its body.
bool isStaggered(Operation *op);
/// Whether `op` lies within such a loop.
bool runsStaggered(Operation *op);
/// Reports the first tile in `root` whose layout is missing or is for other threads than its
/// grid's or role's.
LogicalResult requireLayouts(Operation *root, const Target &target);
/// Of a buffer that has a swizzle.
SharedLayout sharedLayoutOf(SharedType type);

/// The projection between the two tiles of a broadcast, reduce, rescale, dequant or quantize.
inline Projection project(Value large, Value small, ArrayRef<int64_t> dims) {
  return {shapeOf(large), shapeOf(small), dims};
}

/// Whether the ops that compute an integer show it to be a multiple of a power of two.
bool isMultiple(Value value, int64_t factor);

/// The alignment in bytes that the rows of a memref are taken to have: 16 where its static sizes
/// and strides allow it, else less.
unsigned rowAlignment(MemRefType type);
/// The alignment in bytes that the runs of an access have by their types, and by the promise about
/// their start that `tile.load` describes.
unsigned promisedAlignment(GlobalAccess access);

/// What is known to divide some distances in an access that has runs: powers of two of bytes, up
/// to 16. 0 stands for half a byte.
struct RunFactors {
  /// From address 0 to a row of the memref, by its `host.align`; from there to a run; and from
  /// there to where `columns` or `rows` may end the run.
  unsigned rows, start, bound;
};
RunFactors findRunFactors(GlobalAccess access);
/// The bytes of the widest piece of a run that is aligned, and all inside or all outside its bound.
unsigned runAlignment(GlobalAccess access);

} // namespace mlac::tile

#endif
