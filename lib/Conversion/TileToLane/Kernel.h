// The kernel that one `tile.grid` becomes, and the lowering of each op into it.

#ifndef MLA_LIB_CONVERSION_TILETOLANE_KERNEL_H
#define MLA_LIB_CONVERSION_TILETOLANE_KERNEL_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Fragment.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::lane {

/// Builds a kernel beside its grid. What the grid uses from outside becomes the kernel's arguments.
class Kernel {
public:
  Kernel(tile::GridOp grid, func::FuncOp function, const Target &target);

  /// Leaves each op to the waves that have a part in it.
  LogicalResult lowerBlock(Block &block);
  /// Emits `op` for whichever waves get here.
  LogicalResult lowerOp(Operation *op);
  ArrayRef<Value> getHostArguments() const { return hostArguments; }

  /// The kernel's counterpart of a scalar, or the base address of a memref.
  Value scalar(Value value);
  /// A scalar is a fragment of one element.
  Fragment fragment(Value value);
  void define(Value value, Value scalar) { scalars[value] = scalar; }
  void define(Value value, const Fragment &fragment);

  /// The stride of an axis in bytes, as an i32. Requires that it is at most `most`.
  Value strideOf(Value memref, unsigned axis, int64_t most);
  /// Requires that the base and the strides of `memref` are multiples of `bytes`.
  void requireAlignment(Value memref, unsigned bytes);

  /// The XOR of `weights[i]` over the set bits i of the thread's number, or the wave's.
  Value threadSum(ArrayRef<unsigned> weights) { return bitSum(thread, weights); }
  Value waveSum(ArrayRef<unsigned> weights) { return bitSum(wave, weights); }
  /// What the thread adds to the position along `axis` of each of its elements.
  Value threadPosition(const Layout &layout, unsigned axis);
  /// Whether the thread's number has none of these bits; null if there are none.
  Value threadLacks(unsigned bits);
  Value isFirstThread() { return e.eq(thread, 0); }
  Value isWaveBelow(unsigned count) { return Emitter(entry).lt(wave, count); }

  const Target &target;
  ImplicitLocOpBuilder b;
  Emitter e;

private:
  Value addArgument(Value host, Type type);
  Value bitSum(Value number, ArrayRef<unsigned> weights);

  func::FuncOp function;
  /// Where host code for this kernel goes, and where values go that all of the kernel may use.
  ImplicitLocOpBuilder host, entry;
  Value thread, wave;
  /// Whether only the lead waves get to where `b` is.
  bool amongLeaders = false;
  SmallVector<Value> hostArguments;
  DenseMap<Value, Value> scalars;
  DenseMap<Value, Fragment> fragments;
  DenseMap<std::pair<Value, unsigned>, Value> strides;
};

/// The bits of the thread number along which `bases` gives threads the same elements.
unsigned copyBits(ArrayRef<Coord> bases);

/// Widens `source` and multiplies by `scale`, or divides by it and narrows. The scale is of the
/// source's layout.
Fragment convertScaled(Kernel &k, const Fragment &source, const Fragment &scale, Type type,
                       bool divides);
/// `small` repeated over the tile type `large`.
Fragment expand(const Fragment &small, Type large, const Projection &projection);

LogicalResult lowerElementwise(Kernel &k, Operation *op);
LogicalResult lower(Kernel &k, tile::IotaOp op);
LogicalResult lower(Kernel &k, tile::BroadcastOp op);
LogicalResult lower(Kernel &k, tile::ConvertLayoutOp op);
LogicalResult lower(Kernel &k, tile::ReduceOp op);
LogicalResult lower(Kernel &k, tile::ScanOp op);
LogicalResult lower(Kernel &k, tile::RescaleOp last);
LogicalResult lower(Kernel &k, tile::DequantOp op);
LogicalResult lower(Kernel &k, tile::QuantizeOp op);
LogicalResult lower(Kernel &k, tile::DotOp op);
LogicalResult lower(Kernel &k, tile::DotSharedOp op);

LogicalResult lower(Kernel &k, memref::LoadOp op);
LogicalResult lower(Kernel &k, memref::StoreOp op);
LogicalResult lower(Kernel &k, tile::LoadOp op);
LogicalResult lower(Kernel &k, tile::StoreOp op);
LogicalResult lower(Kernel &k, tile::ArriveOp op);
LogicalResult lower(Kernel &k, tile::CopyAsyncOp op);
LogicalResult lower(Kernel &k, tile::ReadOp op);
LogicalResult lower(Kernel &k, tile::WriteOp op);

LogicalResult lower(Kernel &k, tile::BarrierOp op);
LogicalResult lower(Kernel &k, scf::ForOp op);
LogicalResult lower(Kernel &k, scf::IfOp op);

/// The threads from this one on do a copy.
unsigned firstCopyingThread(Kernel &k, tile::CopyAsyncOp op);

/// The byte address of a slot of a buffer; `slot` may be null.
Value slotAddress(Kernel &k, Value buffer, Value slot);

} // namespace mlac::lane

#endif
