// What each op does. To add an op, write a function `(TheOp, Frame &)` and list it in the `add...`
// function of its file.

#ifndef MLA_LIB_INTERPRETER_SEMANTICS_H
#define MLA_LIB_INTERPRETER_SEMANTICS_H

#include "mlir/IR/Operation.h"

namespace mlac::eval {
using namespace mlir;

class Frame;

class Semantics {
public:
  using Handler = LogicalResult (*)(Operation *, Frame &);

  /// The ops of an entry point, its grids included.
  static const Semantics &ofEntries();
  /// The ops of a kernel in the `lane` dialect.
  static const Semantics &ofKernels();

  /// Each function takes its op and a `Frame &`. One that can fail returns a `LogicalResult`.
  template <auto... Functions>
  void add() {
    (addAs<typename llvm::function_traits<decltype(Functions)>::template arg_t<0>, Functions>(),
     ...);
  }

  /// Lets a function that takes an `Operation *` run all of `Ops`.
  template <auto Function, typename... Ops>
  void share() {
    (addAs<Ops, Function>(), ...);
  }

  /// Null if `op` is unknown.
  Handler find(Operation *op) const { return handlers.lookup(op->getName().getTypeID()); }

private:
  template <typename Op, auto Function>
  void addAs() {
    handlers[TypeID::get<Op>()] = [](Operation *op, Frame &frame) -> LogicalResult {
      if constexpr (std::is_void_v<decltype(Function(cast<Op>(op), frame))>) {
        Function(cast<Op>(op), frame);
        return success();
      } else {
        return Function(cast<Op>(op), frame);
      }
    };
  }

  DenseMap<TypeID, Handler> handlers;
};

void addIntegerOps(Semantics &semantics);
void addFloatOps(Semantics &semantics);
void addMovingOps(Semantics &semantics);
void addHostOps(Semantics &semantics);
void addGridOps(Semantics &semantics);
void addTileOps(Semantics &semantics);
void addTileMemoryOps(Semantics &semantics);
void addRoleOps(Semantics &semantics);
void addLaneOps(Semantics &semantics);
void addLaneMemoryOps(Semantics &semantics);
void addBarrierOps(Semantics &semantics);
void addMbarrierOps(Semantics &semantics);
void addSharedProductOps(Semantics &semantics);
void addAttentionOps(Semantics &semantics);
void addStateOps(Semantics &semantics);
void addServingOps(Semantics &semantics);

} // namespace mlac::eval

#endif
