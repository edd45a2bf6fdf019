// Accesses to global memory. Each address is a part that varies by thread plus a constant for each
// register, which the targets' instructions take as an immediate.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Transforms/SharedAccess.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Kernel.h"

#include "mlir/IR/Matchers.h"

#include <limits>

using namespace mlac;
using namespace mlac::lane;
using tile::storedBits;

namespace {
constexpr int64_t kMaxSpan = std::numeric_limits<int32_t>::max();
constexpr unsigned kLargestImmediate = 2048;

/// The operands of `lane.load`.
struct Address {
  Value base, offset;
  unsigned immediate;
  Value mask, position, limit;
};

Value wide(Kernel &k, Value value) {
  Type i64 = k.b.getI64Type();
  return value.getType().isIndex() ? k.b.createOrFold<arith::IndexCastOp>(i64, value)
                                   : k.e.convert(value, i64);
}

/// The bytes that `index` along `axis` adds.
Value offsetOf(Kernel &k, Value memref, unsigned axis, Value index) {
  return k.e.mul(wide(k, index), wide(k, k.strideOf(memref, axis, kMaxSpan)));
}

/// The bytes that the scalars among `indices` add.
Value uniformOffset(Kernel &k, Value memref, ValueRange indices) {
  k.requireAlignment(memref, storedBits(memref.getType()) / 8);
  Value offset = k.startOf(memref);
  for (auto [axis, index] : llvm::enumerate(indices))
    if (!tile::isTile(index.getType()))
      offset = k.e.add(offset, offsetOf(k, memref, axis, k.scalar(index)));
  return offset;
}

bool isInput(Value memref) {
  return llvm::all_of(rootsOf(memref), [](Value root) {
    auto argument = dyn_cast<BlockArgument>(root);
    return argument && cast<func::FuncOp>(argument.getOwner()->getParentOp())
                               .getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                             host::kAccessAttr) == "in";
  });
}

/// The addresses of one thread's part of an access.
class Addresser {
public:
  /// `shared` is the buffer that a copy fills, whose swizzle the addresses undo.
  Addresser(Kernel &k, tile::GlobalAccess op, const Layout &layout, const SharedLayout &shared = {})
      : k(k), e(k.e), op(op), layout(layout), shared(shared), memref(op.getMemref()),
        type(op.getTileType()), minor(type.getRank() - 1), indexRank(op.getIndexRank()) {
    // Runs of the same rows that start at different constants then share their address.
    ValueRange indices = op.getIndices();
    if (APInt column; hasRuns() && matchPattern(indices.back(), m_ConstantInt(&column)) &&
                      column.ult(kLargestImmediate)) {
      firstColumn = column.getZExtValue() * storedBits(memref.getType()) / 8;
      indices = indices.drop_back();
    }
    start = uniformOffset(k, memref, indices);
    for (Value operand : op->getOperands())
      if (tile::isTile(operand.getType()))
        tiles[operand] = k.fragment(operand);
    if (hasRuns())
      k.requireAlignment(memref, tile::runAlignment(op));
  }

  /// Whether the last axis runs along memory.
  bool hasRuns() const { return indexRank <= minor; }

  /// Where the target has them, a block is read through a window, which needs no mask for each row.
  Address forRead(Coord coord) {
    if (indexRank || !k.target.checksBounds)
      return forWrite(coord);
    Address at = inWindow(coord);
    if (!op.getColumns())
      return at;
    Value inside = isInColumns(coord);
    // Where rows may overlap, the end of the window does not keep out those that are excluded.
    if (isBlock() && !isDense())
      inside = e.both(inside, e.lt(rowOf(coord), rowCount()));
    at.position = e.select(inside, at.position, at.limit);
    return at;
  }

  Address forWrite(Coord coord) {
    Coord row = Projection::leading(type.getShape(), indexRank)(coord);
    Value offset = start, mask = op.getMask() ? elementOf(op.getMask(), row) : Value();
    if (hasRuns())
      offset = e.add(offset, wide(k, threadColumnBytes(coord)));
    for (auto [axis, index] : llvm::enumerate(op.getIndices()))
      if (tile::isTile(index.getType()))
        offset = e.add(offset, offsetOf(k, memref, axis, elementOf(index, row)));
    if (!indexRank) {
      Value number = rowOf(coord);
      if (isBlock())
        offset = e.add(offset, wide(k, e.mul(number, rowStride())));
      mask = e.lt(number, rowCount());
    }
    if (op.getColumns())
      mask = e.both(mask, isInColumns(coord));
    return {k.scalar(memref), offset, hasRuns() ? columnBytes(coord) : 0, mask, {}, {}};
  }

private:
  bool isBlock() const { return indexRank == 0 && minor == 1; }
  bool isDense() const { return cast<MemRefType>(memref.getType()).getLayout().isIdentity(); }
  unsigned bytesOf(uint64_t elements) const { return elements * storedBits(type) / 8; }
  unsigned columnBytes(Coord coord) const {
    return firstColumn + bytesOf(positionOf(coord, minor));
  }

  Address inWindow(Coord coord) {
    if (!isBlock()) {
      Value limit =
          e.select(e.lt(0, rowCount()), e.add(e.mul(rowCount(), bytesOf(1)), firstColumn), 0);
      return {k.scalar(memref), start, columnBytes(coord), {}, threadColumnBytes(coord), limit};
    }
    Value stride = rowStride(), row = k.threadPosition(layout, 0);
    APInt constant;
    bool fixed = matchPattern(stride, m_ConstantInt(&constant));
    unsigned immediate =
        columnBytes(coord) + (fixed ? positionOf(coord, 0) * constant.getZExtValue() : 0);
    if (!fixed)
      row = e.add(row, positionOf(coord, 0));
    Value position = e.add(e.mul(row, stride), threadColumnBytes(coord));
    // A stride from outside may be less than a row, so there the last row ends the window. A dense
    // one is less only where `columns` cuts the row short.
    Value rows = rowCount(), limit = e.mul(rows, stride);
    if (!fixed && !(op.getColumns() && isDense()))
      limit = e.add(limit,
                    UniformOp::create(k.b, e.sub(firstColumn + bytesOf(type.getDimSize(1)), stride))
                        .getResult());
    limit = e.select(e.lt(0, rows), limit, 0);
    return {k.scalar(memref), start, immediate, {}, position, limit};
  }

  Value rowOf(Coord coord) { return e.add(k.threadPosition(layout, 0), positionOf(coord, 0)); }

  /// No piece of a run lies across the bound, so its first byte decides.
  Value isInColumns(Coord coord) {
    Value count = e.min(e.max(k.scalar(op.getColumns()), 0), type.getShape().back());
    Value bytes = storedBits(type) < 8 ? e.shr(count, 1) : e.mul(count, bytesOf(1));
    return e.lt(threadColumnBytes(coord), e.sub(bytes, bytesOf(positionOf(coord, minor))));
  }

  Value threadColumnBytes(Coord coord) {
    Value own = k.threadSum(llvm::map_to_vector(layout.threads(), [&](Coord basis) {
      return bytesOf(positionOf(basis, minor) ^ shared.maskOf(basis));
    }));
    return e.bitXor(own, bytesOf(shared.maskOf(coord)));
  }

  Value elementOf(Value operand, Coord row) {
    auto tile = tiles.find(operand);
    return tile == tiles.end() ? k.scalar(operand)
                               : pack(e, tile->second.at(row), tile->second.type);
  }

  Value rowStride() { return k.strideOf(memref, op.getRowAxis(), kMaxSpan / type.getDimSize(0)); }

  /// It may be negative. A clamp at both ends would be selected as a vector instruction on gfx950.
  Value rowCount() {
    Value rows = e.i32(type.getDimSize(0));
    if (op.getRows())
      rows = e.min(k.scalar(op.getRows()), rows);
    return op.getMask() ? e.select(k.scalar(op.getMask()), rows, 0) : rows;
  }

  Kernel &k;
  Emitter &e;
  tile::GlobalAccess op;
  Layout layout;
  SharedLayout shared;
  Value memref;
  RankedTensorType type;
  unsigned minor, indexRank, firstColumn = 0;
  Value start;
  DenseMap<Value, Fragment> tiles;
};

/// Whether an index is made from `tile.iota`, and not read from memory. Such rows are neighbours.
bool counts(Value index) {
  Operation *op = index.getDefiningOp();
  return op && (isa<tile::IotaOp>(op) ||
                (op->hasTrait<OpTrait::Elementwise>() && counts(op->getOperand(0))));
}

FailureOr<tile::AccessPlan> planRuns(tile::GlobalAccess op, const Layout &layout) {
  RankedTensorType type = op.getTileType();
  unsigned bits = storedBits(type);
  unsigned longest = op.getIndexRank() < type.getRank() ? 8 * tile::runAlignment(op) / bits : 1;
  tile::AccessPlan plan = tile::planPlainAccess(layout, type.getRank() - 1, longest, bits);
  if (plan.runBits < 8)
    return op.emitOpError() << "has the layout of " << type
                            << ", in which no thread holds a whole byte";
  if (op.getColumns() && !tile::findRunFactors(op).bound)
    return op.emitOpError() << "needs a count of columns that is known to be even, since two of "
                            << type.getElementType() << " share a byte; see 'host.multiple_of'";
  return plan;
}

/// An `i1` is a byte in memory.
Type storedType(Kernel &k, Type element) {
  return element.isInteger(1) ? k.b.getI8Type() : element;
}

Value fromStored(Kernel &k, Value stored, Type element) {
  return element.isInteger(1) ? k.e.ne(stored, 0) : stored;
}
} // namespace

LogicalResult lane::lower(Kernel &k, tile::LoadOp op) {
  Fragment result = Fragment::zeros(op.getType());
  FailureOr<tile::AccessPlan> plan = planRuns(op, result.layout);
  if (failed(plan))
    return failure();
  Addresser addresser(k, op, result.layout);
  Type element = std::exchange(result.type, storedType(k, result.type));
  Type type = packedType(result.type, 1U << plan->elements.size());
  for (unsigned number = 0; number < plan->addresses.size(); ++number) {
    Coord coord = combine(plan->addresses.registers, number);
    Address at = addresser.forRead(coord);
    Value run = LoadOp::create(k.b, type, at.base, at.offset, at.immediate, at.mask, at.position,
                               at.limit, isInput(op.getMemref()));
    result.scatter(coord, plan->elements, unpack(k.e, run));
  }
  if (result.type != element)
    result = mapRegisters(k, result, element, 1,
                          [&](ValueRange bytes) { return fromStored(k, bytes[0], element); });
  k.define(op, result);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::PrefetchOp op) {
  std::optional<Layout> layout = tile::layoutOf(op.getTile());
  if (!layout)
    return op.emitOpError() << "is for " << op.getTile() << ", but needs the layout of the load";
  FailureOr<tile::AccessPlan> plan = planRuns(op, *layout);
  if (failed(plan))
    return failure();
  // The first of a few narrow pieces brings the others.
  unsigned minor = op.getTile().getRank() - 1;
  Addresser addresser(k, op, *layout);
  for (Coord bit : bitsAlong(
           minor, 1, addresser.hasRuns() ? 8 * kAccessBytes / tile::storedBits(op.getTile()) : 1))
    llvm::erase(plan->addresses.registers, bit);
  for (unsigned number = 0; number < plan->addresses.size(); ++number) {
    Address at = addresser.forRead(combine(plan->addresses.registers, number));
    PrefetchOp::create(k.b, at.base, at.offset, at.immediate, at.mask, at.position, at.limit);
  }
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::StoreOp op) {
  Fragment value = k.fragment(op.getValue());
  FailureOr<tile::AccessPlan> plan = planRuns(op, value.layout);
  if (failed(plan))
    return failure();
  if (Type stored = storedType(k, value.type); stored != value.type)
    value = mapRegisters(k, value, stored, 1,
                         [&](ValueRange bits) { return k.e.convert(bits[0], stored); });
  Addresser addresser(k, op, value.layout);
  Value owner = k.threadLacks(copyBits(value.layout.threads()));
  // The runs of a row share their address and one branch, unless a bound may fall between them.
  unsigned minor = op.getTileType().getRank() - 1;
  bool sharesBranch = addresser.hasRuns() && minor && !op.getColumns();
  Bases rows, columns;
  for (Coord bit : plan->addresses.registers)
    (sharesBranch && positionOf(bit, minor) ? columns : rows).push_back(bit);
  for (unsigned row = 0; row < 1U << rows.size(); ++row) {
    Value mask = k.e.both(addresser.forWrite(combine(rows, row)).mask, owner);
    k.e.emitIf(mask, [&] {
      for (unsigned column = 0; column < 1U << columns.size(); ++column) {
        Coord coord = combine(rows, row) | combine(columns, column);
        Address at = addresser.forWrite(coord);
        StoreOp::create(k.b, pack(k.e, value.gather(coord, plan->elements), value.type), at.base,
                        at.offset, at.immediate);
      }
    });
  }
  return success();
}

/// Whether the threads that copy a row under `layout` hold its indices and its mask.
static bool holdsIndices(tile::CopyAsyncOp op, const Layout &layout) {
  return llvm::all_of(op->getOperandTypes(), [&](Type type) {
    std::optional<Layout> found = tile::layoutOf(type);
    return !found ||
           found->sameThreads(Projection::leading(op.getTileType().getShape(), 1)(layout));
  });
}

LogicalResult lane::lower(Kernel &k, tile::CopyAsyncOp op) {
  Layout layout = tile::copyLayout(op, k.target);
  unsigned waves = tile::getSchedule(op).getWaves();
  bool byHalf = waves > 1 && !holdsIndices(op, layout);
  if (byHalf)
    layout = tile::copyLayout(op, k.target, /*byHalf=*/true);
  SharedLayout shared = tile::sharedLayoutOf(op.getBuffer().getType());
  auto access = cast<tile::GlobalAccess>(op.getOperation());
  unsigned bits = storedBits(op.getTileType()), run = 8 * kAccessBytes / bits;
  if (op.getTileType().getRank() != 2 || access.getIndexRank() > 1 || shared.minor != 1 ||
      shared.longestRun() < run || tile::runAlignment(op) < kAccessBytes ||
      copyBits(layout.threads()) != (byHalf ? waves / 2 * k.target.lanes : 0) ||
      shared.panel > run * k.target.lanes)
    return op.emitOpError() << "needs rows that are runs of " << kAccessBytes
                            << " aligned bytes on both sides, and at least one run for each thread";
  if (!holdsIndices(op, layout))
    return op.emitOpError("has an index or mask in another layout than the copy's");

  auto place = [&, plain = SharedLayout{shared.shape, shared.minor, shared.panel, {}}](
                   Coord coord) { return plain.offsetOf(coord) * bits / 8; };
  Value destination = k.e.add(slotAddress(k, op.getBuffer(), op.getSlot()),
                              k.waveSum(llvm::map_to_vector(layout.waves, place)));
  Addresser addresser(k, op, layout, shared);
  bool scattered = access.getIndexRank() && llvm::none_of(op.getIndices(), counts);
  k.e.emitIf(byHalf ? k.isWaveBelow(waves / 2) : Value(), [&] {
    for (unsigned number = 0; number < layout.size(); number += run) {
      Coord coord = combine(layout.registers, number);
      Address at = addresser.forRead(coord);
      CopyAsyncOp::create(k.b, at.base, at.offset, at.immediate, at.mask, at.position, at.limit,
                          destination, place(coord), scattered, isReused(op, op.getBuffer()));
    }
  });
  return success();
}

static LogicalResult checkScalarAccess(Operation *op, MemRefType type) {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (!type.getElementType().isIntOrFloat() || storedBits(type) % 8 ||
      failed(type.getStridesAndOffset(strides, offset)) || offset)
    return op->emitOpError() << "memref is " << type
                             << ", but needs whole bytes for each element and no offset";
  return success();
}

LogicalResult lane::lower(Kernel &k, memref::LoadOp op) {
  if (failed(checkScalarAccess(op, op.getMemRefType())))
    return failure();
  Value memref = op.getMemRef(), offset = uniformOffset(k, memref, op.getIndices());
  Value value = LoadOp::create(k.b, storedType(k, op.getType()), k.scalar(memref), offset, 0, {},
                               {}, {}, isInput(memref));
  value = fromStored(k, value, op.getType());
  bool word = op.getType().isInteger(kWordBits) || op.getType().isF32();
  k.define(op, word && !isInput(memref) ? UniformOp::create(k.b, value) : value);
  return success();
}

LogicalResult lane::lower(Kernel &k, memref::StoreOp op) {
  if (failed(checkScalarAccess(op, op.getMemRefType())))
    return failure();
  k.e.emitIf(k.isFirstThread(), [&] {
    Value value = k.scalar(op.getValue());
    StoreOp::create(k.b, k.e.convert(value, storedType(k, value.getType())),
                    k.scalar(op.getMemRef()), uniformOffset(k, op.getMemRef(), op.getIndices()), 0);
  });
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::ArriveOp op) {
  if (!op.getBuffer())
    return op.emitOpError("has no buffer; run --tile-plan-shared first");
  Value address = slotAddress(k, op.getBuffer(), {}), amount = k.scalar(op.getAmount());
  if (failed(emitBarrier(k, op, /*global=*/!op.getRelaxed(), /*fenced=*/false)))
    return failure();
  k.e.emitIf(k.isFirstThread(), [&] {
    Value before = AtomicAddOp::create(k.b, k.scalar(op.getCounters()),
                                       uniformOffset(k, op.getCounters(), op.getIndex()), amount,
                                       op.getRelaxed());
    WriteOp::create(k.b, k.e.add(before, amount), address, 0);
  });
  if (failed(emitBarrier(k, op, /*global=*/!op.getRelaxed(), /*fenced=*/false)))
    return failure();
  k.define(op,
           UniformOp::create(k.b, ReadOp::create(k.b, k.b.getI32Type(), address, 0, StringAttr())));
  return success();
}
