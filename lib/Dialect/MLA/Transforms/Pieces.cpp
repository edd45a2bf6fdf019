#include "Pieces.h"

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
/// A wave of a merging workgroup holds one row. It asks at once for all the slots of an item that
/// has few; the slots of any other item are shared among the waves.
constexpr int64_t kWaves = 4, kFewSlots = 4;
/// How many of those a wave asks for at once. One that is masked off costs as much as any other.
constexpr int64_t kLongStep = 8, kShortStep = 2;
constexpr int64_t kMergersPerUnit = 4;

/// The fields of an order. Its number is its place among the item's orders.
enum Field { kItem, kFirstRow, kRows, kFirstSlot, kEndSlot, kNumber, kFields };

using EmitPart = function_ref<Value(Value slot)>;

Value allocate(Emitter &e, Value length, SmallVector<int64_t> shape, Type element) {
  shape.insert(shape.begin(), ShapedType::kDynamic);
  return host::ScratchOp::create(e.b, MemRefType::get(shape, element), length, /*zeroed=*/false);
}
} // namespace

/// Emits the merge of one item.
class Pieces::Merger {
public:
  Merger(const Pieces &pieces, const SplitItem &split) : pieces(pieces), e(pieces.e), split(split) {
    FinalizeOp finalize = pieces.finalize;
    mapping.map(finalize->getParentOfType<tile::GridOp>().getWorkgroup(), split.item);
    cloneSlice(e.b, finalize->getOperands().drop_front(), finalize->getBlock(), mapping);
  }

  /// Takes blocks of `height` rows, every `stride` blocks from `start` on, through all slots.
  void mergeBlocks(Value start, Value stride, int64_t height, int64_t inFlight) {
    forRows(e.mul(start, height), e.mul(stride, height), [&](Value row) {
      Value some = e.min(e.sub(split.rows, row), height);
      auto emitPart = [&](Value slot) {
        return reload(height, slot, row, e.select(e.lt(slot, split.endSlot), some, 0), 1);
      };
      Value state =
          mergeSlots(empty(height), split.firstSlot, split.endSlot, inFlight, 1, emitPart);
      finish(state, row, some);
    });
  }

  /// Takes single rows in the same way, with `height` of their slots side by side.
  void mergeRows(Value start, Value stride, int64_t height) {
    // Pieces in f32, which have no units, take twice the registers.
    int64_t longStep = pieces.units ? kLongStep : kLongStep / 2;
    Value many = e.max(e.sub(e.sub(split.endSlot, split.firstSlot), kShortStep * height), 0);
    Value rest =
        e.add(split.firstSlot, e.mul(e.ceilDiv(many, longStep * height), longStep * height));
    forRows(start, stride, [&](Value row) {
      auto emitPart = [&](Value slot) {
        return reload(height, slot, row, e.sub(split.endSlot, slot), pieces.type.getRows());
      };
      Value state = mergeSlots(empty(height), split.firstSlot, rest, longStep, height, emitPart);
      state = mergeSlots(state, rest, split.endSlot, kShortStep, height, emitPart);
      finish(FoldOp::create(e.b, state), row, e.i32(1));
    });
  }

private:
  void forRows(Value start, Value stride, function_ref<void(Value row)> emitBody) {
    auto loop = scf::ForOp::create(e.b, start, split.rows, stride);
    OpBuilder::InsertionGuard guard(e.b);
    e.b.setInsertionPointToStart(loop.getBody());
    emitBody(loop.getInductionVar());
  }

  Value reload(int64_t height, Value slot, Value row, Value present, int64_t step) {
    return ReloadOp::create(e.b, pieces.type.withRows(height), pieces.out, pieces.lse,
                            e.add(e.mul(slot, pieces.type.getRows()), row), present, pieces.units,
                            step);
  }

  Value empty(int64_t height) { return InitOp::create(e.b, pieces.type.withRows(height)); }

  Value mergeSlots(Value state, Value first, Value end, int64_t inFlight, int64_t slotsInPart,
                   EmitPart emitPart) {
    auto loop = scf::ForOp::create(e.b, first, end, e.i32(inFlight * slotsInPart), state);
    OpBuilder::InsertionGuard guard(e.b);
    e.b.setInsertionPointToStart(loop.getBody());
    SmallVector<Value> parts;
    for (int64_t part = 0; part < inFlight; ++part)
      parts.push_back(emitPart(e.add(loop.getInductionVar(), part * slotsInPart)));
    scf::YieldOp::create(e.b, MergeOp::create(e.b, loop.getRegionIterArg(0), parts).getResult());
    return loop.getResult(0);
  }

  void finish(Value state, Value row, Value some) {
    FinalizeOp finalize = pieces.finalize;
    Value place = e.add(split.firstRow, row);
    mapping.map(finalize.getState(), state);
    auto merged = cast<FinalizeOp>(e.b.clone(*finalize, mapping));
    merged.getFirstMutable().assign(place);
    merged.getCountMutable().assign(some);
  }

  const Pieces &pieces;
  Emitter &e;
  SplitItem split;
  IRMapping mapping;
};

Pieces::Pieces(Emitter &e, FinalizeOp finalize, Value slots)
    : e(e), finalize(finalize), type(finalize.getState().getType()) {
  // In a unit for each row, f16 is eight times finer than a bf16 result.
  bool halves = finalize.getOut().getType().getElementType().isBF16();
  Value rows = e.mul(slots, type.getRows());
  out = allocate(e, rows, {1, type.getWidth()}, halves ? e.b.getF16Type() : e.b.getF32Type());
  lse = allocate(e, rows, {1}, e.b.getF32Type());
  if (halves)
    units = allocate(e, rows, {1}, e.b.getF32Type());
}

void Pieces::keep(Value state, Value slot, Value count) {
  FinalizeOp::create(e.b, state, out, lse, e.mul(slot, type.getRows()), count, Value(), Value(),
                     units);
}

void Pieces::mergeHere(const SplitItem &split) {
  Merger(*this, split).mergeBlocks(e.i32(0), e.i32(1), type.getRows(), /*inFlight=*/2);
}

void Pieces::allocateOrders(Value workers) {
  orders = allocate(e, workers, {kFields}, e.b.getI32Type());
}

void Pieces::leaveNoOrder(Value worker) {
  // One for no rows, which needs no test of its own before the other fields are read.
  leaveOrder(worker, {e.i32(0), e.i32(0), e.i32(0), e.i32(0), e.i32(2)}, e.i32(1));
}

void Pieces::leaveOrder(Value worker, const SplitItem &split, Value slot) {
  Value number = e.sub(e.sub(slot, split.firstSlot), 1);
  for (auto [field, value] : llvm::enumerate(std::array<Value, kFields>{
           split.item, split.firstRow, split.rows, split.firstSlot, split.endSlot, number}))
    e.store(value, orders, {worker, e.i32(static_cast<int64_t>(field))});
}

void Pieces::emitMergeGrid(Value workers) {
  // An order has a workgroup for each block of rows, which is enough for an item of two pieces.
  int64_t waves = std::min(kWaves, type.getRows()), blocks = type.getRows() / waves;
  auto schedule =
      e.b.getAttr<tile::ScheduleAttr>(waves, 0, waves, 0, 0, 0, 0, kMergersPerUnit, 0, 0);
  auto grid = tile::GridOp::createEmpty(e.b, e.mul(workers, blocks), schedule);
  OpBuilder::InsertionGuard guard(e.b);
  e.b.setInsertionPointToStart(grid.getBody());

  // Rows go to an item's workgroups in turns. Neighbours in the grid run on different compute
  // units, so each turn goes once round the orders, from another start.
  Value round = e.div(grid.getWorkgroup(), workers), turn = e.sub(blocks - 1, round);
  Value ahead = e.add(e.sub(grid.getWorkgroup(), e.mul(round, workers)), e.min(turn, workers));
  Value worker = e.select(e.lt(ahead, workers), ahead, e.sub(ahead, workers));
  auto read = [&](Field field) { return e.load(orders, {worker, e.i32(field)}); };
  SplitItem split{read(kItem), read(kFirstRow), read(kRows), read(kFirstSlot), read(kEndSlot)};
  Merger merger(*this, split);
  Value slots = e.sub(split.endSlot, split.firstSlot), orderCount = e.sub(slots, 1);
  Value own = e.add(e.mul(turn, orderCount), read(kNumber)), all = e.mul(orderCount, blocks);
  e.emitIf(
      e.lt(kFewSlots, slots), [&] { merger.mergeRows(own, all, waves); },
      [&] { merger.mergeBlocks(own, all, waves, kFewSlots); });
}
