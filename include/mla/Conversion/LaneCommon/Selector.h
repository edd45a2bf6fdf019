// What the conversions from `lane` to each target have in common.

#ifndef MLA_CONVERSION_LANECOMMON_SELECTOR_H
#define MLA_CONVERSION_LANECOMMON_SELECTOR_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"
#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlac::lane {

/// Inline assembly with at most one result.
LLVM::InlineAsmOp emitAssembly(ImplicitLocOpBuilder &b, TypeRange result, ValueRange operands,
                               const Twine &text, const Twine &constraints, bool hasSideEffects);

/// Rewrites one kernel. A target overrides the ops that it has its own instructions for.
class Selector {
public:
  explicit Selector(LLVM::LLVMFuncOp kernel);
  virtual ~Selector() = default;

  LogicalResult run();

protected:
  /// Marks the function as a kernel, and sets up its shared memory.
  virtual void prepare() = 0;

  // Each builds before the op and returns its replacement, if it has a result.
  virtual Value select(ThreadOp op) = 0;
  virtual Value select(WorkgroupOp op) = 0;
  virtual Value select(ReduceOp op) = 0;
  virtual Value select(SwapOp) { llvm_unreachable("the target lists no swaps"); }
  virtual Value select(AnyOp op) = 0;
  virtual Value select(MmaOp op, const Atom &atom) = 0;
  /// Of a float type. `convertByBits` serves those that the target has no instruction for.
  virtual Value select(ConvertOp op) = 0;
  virtual Value select(LoadOp op);
  virtual Value select(ReadOp op) = 0;
  virtual Value select(AtomicAddOp op) = 0;
  virtual void select(WriteOp op) = 0;
  virtual void select(CopyAsyncOp op) = 0;
  virtual void select(CommitOp op) = 0;
  virtual void select(WaitOp op) = 0;
  virtual void select(BarrierOp op) = 0;
  virtual void select(PhaseOp) { llvm_unreachable("the target does not stagger"); }
  /// `lane.mma_shared`, and the ops of LaneAsyncOps.td. Only a target with a `Specialization` is
  /// asked.
  virtual SmallVector<Value> selectAsynchronous(Operation *) { llvm_unreachable("no such ops"); }
  virtual void select(FenceOp) {}
  virtual void select(PrefetchOp) {}
  virtual void select(AwaitReadsOp) {}

  virtual Value uniform(Value value) = 0;
  virtual Value pin(Value value) { return value; }
  /// The bits of `value`, as the operand of a store.
  virtual Value toStored(Value value) { return reinterpret(value, carrier(value.getType())); }
  /// The word whose byte i is number `places[i]` of the eight in `low` and `high`.
  virtual Value permuteBytes(Value low, Value high, ArrayRef<int64_t> places) = 0;
  virtual Value exp2(Value x) = 0;
  virtual Value log2(Value x) = 0;
  /// The device library's function for an f32 `math` op; empty if the target has none.
  virtual std::string libraryFunction(StringRef mnemonic) const { return {}; }

  Value intrinsic(const Twine &name, Type result, ValueRange arguments = {});
  /// The same bits as another scalar or vector type.
  Value reinterpret(Value value, Type type);
  /// A type of that many bits that LLVM loads and stores at once.
  Type carrier(Type type);
  Value advance(Value pointer, Term bytes);
  /// Where a masked-off access reads from instead: enough zeros for any immediate.
  virtual Value zeros();
  /// The address of an access without its immediate, and whether it is to be read; null if always.
  std::pair<Value, Value> addressOf(GlobalAccess op);
  /// The start of an array in shared memory.
  Value declareShared(int64_t bytes, LLVM::Linkage linkage);
  Value elementOf(Value vector, int64_t index);
  Value vectorOf(ValueRange elements);

  /// A word with a field of `bits` for each of `places`.
  Value encodePlaces(ArrayRef<int64_t> places, unsigned bits);

  // Numbers.cpp
  Value convertByBits(ConvertOp op);
  /// The result of a widening, from the `values` of its source in a type that holds them exactly.
  Value applyScale(ConvertOp op, Value values);
  /// The source of a narrowing in f32, divided by its scale.
  Value removeScale(ConvertOp op);

  LLVM::LLVMFuncOp kernel;
  const Target &target;
  ImplicitLocOpBuilder b;
  Emitter e;
  unsigned threads, sharedBytes;

private:
  LogicalResult check(Operation *op);
  Value selectAny(Operation *op);
  Value widenInt8(ConvertOp op);
  Value widenByBits(ConvertOp op);
  Value narrowByBits(Value x, FloatType type);
  Value selectMath(Operation *op);
  Value callLibrary(Operation *op);
};

/// Makes each kernel an `llvm.func` and runs `selectKernel` on it, if the module is for a target of
/// `family`.
LogicalResult selectKernels(ModuleOp module, Family family,
                            function_ref<LogicalResult(LLVM::LLVMFuncOp)> selectKernel);

} // namespace mlac::lane

#endif
