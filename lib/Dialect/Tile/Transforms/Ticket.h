// Work that a grid draws from a queue. Only one role may draw, and it tells the others what it got.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_TICKET_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_TICKET_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::tile {

/// Whether `op` is a `tile.arrive relaxed`.
bool isDraw(Operation *op);

/// A draw, and the scalars that follow from it before the op that holds the main loop.
class Ticket {
public:
  /// None unless a draw comes before `loop`, and only scalars of up to 32 bits lead on from there.
  static std::optional<Ticket> find(scf::ForOp loop);

  Operation *getDraw() const { return draw; }
  /// Passes the scalars through a new buffer.
  WriteOp handOver();

private:
  Operation *draw = nullptr, *holder = nullptr;
  llvm::MapVector<Value, SmallVector<OpOperand *>> uses;
};

} // namespace mlac::tile

#endif
