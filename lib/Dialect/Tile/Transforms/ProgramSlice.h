// The part of a program that some of its ops need, across loops and branches.

#ifndef MLA_LIB_DIALECT_TILE_TRANSFORMS_PROGRAMSLICE_H
#define MLA_LIB_DIALECT_TILE_TRANSFORMS_PROGRAMSLICE_H

#include "mla/Layout/Layout.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlac::tile {

class ProgramSlice {
public:
  explicit ProgramSlice(Block *program) : program(program) {}

  /// Adds `op`, what computes its operands, and the control flow around it. Of the values that a
  /// loop or a branch gives, only those are added that something in the slice uses.
  void add(Operation *op);
  const DenseSet<Operation *> &getOps() const { return ops; }

  /// Clones the slice, but for the ops whose results `mapping` has already.
  void clone(OpBuilder &b, IRMapping &mapping) const { cloneBlock(b, *program, mapping); }

private:
  void include(Operation *op);
  void include(Value value);
  SmallVector<Value> pick(Operation *op, ValueRange oneForEachResult, IRMapping *mapping) const;
  void cloneBlock(OpBuilder &b, Block &block, IRMapping &mapping) const;
  void cloneControl(OpBuilder &b, Operation *op, IRMapping &mapping) const;

  Block *program;
  DenseSet<Operation *> ops;
  DenseSet<Value> values;
  SmallVector<Value> pending;
};

} // namespace mlac::tile

#endif
