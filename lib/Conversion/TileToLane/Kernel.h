// The kernel that one `tile.grid` becomes, and the lowering of each op into it.

#ifndef MLA_LIB_CONVERSION_TILETOLANE_KERNEL_H
#define MLA_LIB_CONVERSION_TILETOLANE_KERNEL_H

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Fragment.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlac::lane {

/// The bytes to which the kernels need each argument of their entry point aligned.
using Alignments = DenseMap<Value, unsigned>;

/// Builds a kernel beside its grid. What the grid uses from outside becomes the kernel's arguments.
class Kernel {
public:
  Kernel(tile::GridOp grid, func::FuncOp function, const Target &target, Alignments &alignments);

  LogicalResult lowerBlock(Block &block);
  ArrayRef<Value> getHostArguments() const { return hostArguments; }

  /// The kernel's counterpart of a scalar, or the base address of a memref.
  Value scalar(Value value);
  /// A scalar is a fragment of one element.
  Fragment fragment(Value value);
  void define(Value value, Value scalar) { scalars[value] = scalar; }
  void define(Value value, const Fragment &fragment);

  /// The sums of a `tile.dot_async`, one for each instruction's share of the tile.
  SmallVector<Value> &sumsOf(Value pending) { return sums[pending]; }

  /// A ring, and whether it is filled or read there.
  using RingEnd = std::pair<Value, unsigned>;
  /// Of a `tile.acquire` or a `tile.await`.
  static RingEnd endOf(Operation *op) { return {op->getOperand(0), isa<tile::AcquireOp>(op)}; }
  Value getPosition(RingEnd end) { return positions.contains(end) ? positions[end] : e.i32(0); }
  void setPosition(RingEnd end, Value position) { positions[end] = position; }

  /// From here on, threads and waves count from the role's first.
  void enterRole(tile::RoleOp next);
  /// Null outside any.
  tile::RoleOp getRole() const { return role; }

  /// The kernel's argument for a `host.tensor_map`.
  Value mapOf(Value memref, unsigned along, unsigned height, unsigned bytes);
  /// The bytes from the base address of a memref to its first element, as an i64.
  Value startOf(Value memref);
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
  Value isWaveBelow(unsigned count) { return Emitter(roleEntry).lt(wave, count); }
  Value getWave() const { return wave; }

  const Target &target;
  ImplicitLocOpBuilder b;
  Emitter e;

private:
  /// What `ofSource` gives for the source that a view, a cast or a select stands for.
  Value throughAlias(Operation *alias, function_ref<Value(Value)> ofSource);
  Value baseOfAlias(Operation *alias);
  LogicalResult lowerOp(Operation *op);
  LogicalResult passDim(Operation *dim);
  void pinThread();
  Value addArgument(Value host, Type type);
  Value bitSum(Value number, ArrayRef<unsigned> weights);

  func::FuncOp function;
  Alignments &alignments;
  /// Where host code for this kernel goes, and values that all of the kernel, or of the role, may
  /// use.
  ImplicitLocOpBuilder host, entry, roleEntry;
  Value gridThread, gridWave, thread, wave;
  tile::RoleOp role;
  SmallVector<Value> hostArguments;
  DenseMap<Value, Value> scalars;
  DenseMap<Value, Fragment> fragments;
  DenseMap<std::pair<Value, unsigned>, Value> strides;
  DenseMap<std::tuple<Value, unsigned, unsigned, unsigned>, Value> maps;
  DenseMap<RingEnd, Value> positions;
  DenseMap<Value, SmallVector<Value>> sums;
};

/// The bits of the thread number along which `bases` gives threads the same elements.
unsigned copyBits(ArrayRef<Coord> bases);

/// Applies `emit` to `width` registers at a time of each operand.
Fragment mapRegisters(Kernel &k, ArrayRef<Fragment> operands, Type type, unsigned width,
                      function_ref<Value(ValueRange)> emit);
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
LogicalResult lower(Kernel &k, tile::AnyOp op);
LogicalResult lower(Kernel &k, tile::DequantOp op);
LogicalResult lower(Kernel &k, tile::QuantizeOp op);
LogicalResult lower(Kernel &k, tile::DotOp op);
LogicalResult lower(Kernel &k, tile::DotSharedOp op);
LogicalResult lower(Kernel &k, tile::DotAsyncOp op);
LogicalResult lower(Kernel &k, tile::DotWaitOp op);

/// Remarks on the loads and stores that would be wider if more were known of their alignment.
void remarkOnNarrowAccesses(tile::GridOp grid, const Target &target);
LogicalResult lower(Kernel &k, memref::LoadOp op);
LogicalResult lower(Kernel &k, memref::StoreOp op);
LogicalResult lower(Kernel &k, tile::LoadOp op);
LogicalResult lower(Kernel &k, tile::PrefetchOp op);
LogicalResult lower(Kernel &k, tile::StoreOp op);
LogicalResult lower(Kernel &k, tile::ArriveOp op);
LogicalResult lower(Kernel &k, tile::CopyAsyncOp op);
LogicalResult lower(Kernel &k, tile::CopyTensorOp op);
LogicalResult lower(Kernel &k, tile::ReadOp op);
LogicalResult lower(Kernel &k, tile::WriteOp op);

LogicalResult lower(Kernel &k, tile::BarrierOp op);
LogicalResult lower(Kernel &k, scf::ForOp op);
LogicalResult lower(Kernel &k, scf::IfOp op);

/// Refuses a role of three warpgroups that would need a fourth. The grid has its layouts.
LogicalResult checkAbsentWaves(tile::GridOp grid);
LogicalResult lowerRoles(Kernel &k, tile::GridOp grid);
LogicalResult lower(Kernel &k, tile::TakeTurnOp op);
LogicalResult lower(Kernel &k, tile::PassTurnOp op);
/// For the waves that run `op`.
LogicalResult emitBarrier(Kernel &k, Operation *op, bool global, bool fenced);
/// Whether `vote` holds in any of their threads.
Value emitVote(Kernel &k, Operation *op, Value vote);

LogicalResult initializeRings(Kernel &k, tile::GridOp grid);
LogicalResult lower(Kernel &k, tile::AcquireOp op);
LogicalResult lower(Kernel &k, tile::PublishOp op);
LogicalResult lower(Kernel &k, tile::AwaitOp op);
LogicalResult lower(Kernel &k, tile::ReleaseOp op);
/// The address of the barrier that says when a slot of a ring's buffer is full.
Value fullBarrier(Kernel &k, Value buffer, Value slot);

/// Reports a buffer that lacks the swizzle or the alignment of `rule`, which `unit` needs.
LogicalResult checkLaidOut(Operation *op, StringRef name, Value buffer, const OperandRule &rule,
                           tile::SwizzleAttr swizzle, const Twine &unit);
/// The byte address of a slot of a buffer; `slot` may be null.
Value slotAddress(Kernel &k, Value buffer, Value slot);
/// Whether L2 should keep what `copy` brings to `buffer`.
bool isReused(Operation *copy, Value buffer);

} // namespace mlac::lane

#endif
