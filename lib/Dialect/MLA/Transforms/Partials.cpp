#include "Partials.h"

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "mlir/IR/Matchers.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
/// A wave of a merging workgroup holds one row. It asks at once for all the slots of an item that
/// has few; the slots of any other item are shared among the waves.
constexpr int64_t kWaves = 4, kFewSlots = 4;
/// How many of those a wave asks for at once. One that is masked off costs as much as any other.
constexpr int64_t kLongStep = 8, kShortStep = 2;
constexpr int64_t kMergersPerUnit = 4;

/// A row this wide fills a wave. Narrower ones lie side by side.
constexpr int64_t kFullRow = 512;

/// The entries of a descriptor. Its number is its place among the item's descriptors.
enum Entry { kRequest, kHead, kBlock, kFirstRow, kRows, kFirstSlot, kEndSlot, kNumber, kFields };

/// An item's rows of the result, and its slots.
struct SplitItem {
  Value firstRow, rows, firstSlot, endSlot;
};

using EmitPart = function_ref<Value(Value slot)>;

Value allocate(Emitter &e, Value length, SmallVector<int64_t> shape, Type element,
               bool zeroed = false) {
  shape.insert(shape.begin(), ShapedType::kDynamic);
  return host::ScratchOp::create(e.b, MemRefType::get(shape, element), length, zeroed);
}
} // namespace

/// Emits the merge of one item.
class Partials::Merger {
public:
  Merger(const Partials &partials, WorkCopy item, const SplitItem &split)
      : partials(partials), e(partials.e), item(std::move(item)), split(split) {
    FinalizeOp finalize = partials.work.finalize;
    this->item.emitAll(finalize->getOperands().drop_front());
  }

  /// Takes blocks of `height` rows, every `stride` blocks from `start` on, through all slots.
  void mergeBlocks(Value start, Value stride, int64_t height, int64_t inFlight) {
    e.emitFor(e.mul(start, height), split.rows, e.mul(stride, height), [&](Value row) {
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
    // Partials in f32, which have no row scales, take twice the registers.
    int64_t longStep = partials.rowScales ? kLongStep : kLongStep / 2;
    Value many = e.max(e.sub(e.sub(split.endSlot, split.firstSlot), kShortStep * height), 0);
    Value rest =
        e.add(split.firstSlot, e.mul(e.ceilDiv(many, longStep * height), longStep * height));
    e.emitFor(start, split.rows, stride, [&](Value row) {
      auto emitPart = [&](Value slot) {
        return reload(height, slot, row, e.sub(split.endSlot, slot), partials.type.getRows());
      };
      Value state = mergeSlots(empty(height), split.firstSlot, rest, longStep, height, emitPart);
      state = mergeSlots(state, rest, split.endSlot, kShortStep, height, emitPart);
      finish(FoldOp::create(e.b, state), row, e.i32(1));
    });
  }

private:
  Value reload(int64_t height, Value slot, Value row, Value present, int64_t step) {
    return ReloadOp::create(e.b, typeFor(height), partials.out, partials.lse,
                            e.add(e.mul(slot, partials.type.getRows()), row), present,
                            partials.rowScales, step);
  }

  StateType typeFor(int64_t height) {
    return e.b.getType<StateType>(height, partials.type.getWidth());
  }

  Value empty(int64_t height) { return InitOp::create(e.b, typeFor(height)); }

  Value mergeSlots(Value state, Value first, Value end, int64_t inFlight, int64_t slotsInPart,
                   EmitPart emitPart) {
    auto emitStep = [&](Value slot, ValueRange merged) {
      SmallVector<Value> parts;
      for (int64_t part = 0; part < inFlight; ++part)
        parts.push_back(emitPart(e.add(slot, part * slotsInPart)));
      return SmallVector<Value>{MergeOp::create(e.b, merged[0], parts)};
    };
    return e.emitFor(first, end, e.i32(inFlight * slotsInPart), state, emitStep).front();
  }

  void finish(Value state, Value row, Value some) {
    FinalizeOp original = partials.work.finalize;
    Value place = original.emitRowAfter(e.b, split.firstRow, row);
    FinalizeOp merged = item.emitFinalize(state);
    merged.getFirstMutable().assign(place);
    merged.getCountMutable().assign(some);
  }

  const Partials &partials;
  Emitter &e;
  WorkCopy item;
  SplitItem split;
};

Partials::Partials(Emitter &e, const Work &work, Value workers, Value slots)
    : e(e), work(work), type(this->work.attend.getType()) {
  // With a scale for each row, f16 is eight times finer than a bf16 result.
  bool halves =
      !isa<Float16Type, Float32Type>(this->work.finalize.getOut().getType().getElementType());
  Value rows = e.mul(slots, type.getRows());
  out = allocate(e, rows, {1, type.getWidth()}, halves ? e.b.getF16Type() : e.b.getF32Type());
  lse = allocate(e, rows, {1, 2}, e.b.getF32Type());
  if (halves)
    rowScales = allocate(e, rows, {1}, e.b.getF32Type());
  if (tile::getSchedule(work.grid).getLaunches() == 1)
    arrivals = allocate(e, slots, {}, e.b.getI32Type(), /*zeroed=*/true);
  else
    descriptors = allocate(e, workers, {kFields}, e.b.getI32Type());
}

static void writeDescriptor(Emitter &e, Value descriptors, Value worker,
                            const std::array<Value, kFields> &fields) {
  for (auto [field, value] : llvm::enumerate(fields))
    e.store(value, descriptors, {worker, e.i32(static_cast<int64_t>(field))});
}

void Partials::begin(Value worker) {
  // A descriptor of no rows needs no test of its own before the other fields are read.
  Value zero = e.i32(0);
  if (descriptors)
    writeDescriptor(e, descriptors, worker, {zero, zero, zero, zero, zero, zero, e.i32(2), zero});
}

void Partials::emitPart(WorkCopy item, Value begin, Value end, Value worker, Value isWhole,
                        function_ref<Slots()> emitSlots) {
  Value firstRow = item.emit(work.finalize.getFirst()), rows = item.emit(work.finalize.getCount());
  auto describe = [&] {
    Slots slots = emitSlots();
    auto [request, head, block] = item.getItem();
    e.emitIf(e.lt(slots.first, slots.own), [&] {
      writeDescriptor(e, descriptors, worker,
                      {request, head, block, firstRow, rows, slots.first, slots.end,
                       e.sub(e.sub(slots.own, slots.first), 1)});
    });
    return SmallVector{slots.own};
  };
  // Done before the main loop, this leaves it one number to keep.
  Value slot = descriptors ? e.emitChoice(
                                  isWhole, [&] { return SmallVector{e.i32(-1)}; }, describe)
                                 .front()
                           : Value();

  Value state = item.emitAttend(begin, end);
  auto keep = [&](Value own) {
    FinalizeOp::create(e.b, state, out, lse, e.mul(own, type.getRows()), rows, Value(), Value(),
                       rowScales);
  };
  auto arrive = [&] {
    Slots slots = emitSlots();
    keep(slots.own);
    Value arrived = tile::ArriveOp::create(e.b, arrivals, slots.first, e.i32(1), Value());
    e.emitIf(e.eq(arrived, e.sub(slots.end, slots.first)), [&] {
      Merger(*this, item, {firstRow, rows, slots.first, slots.end})
          .mergeBlocks(e.i32(0), e.i32(1), type.getRows(), /*inFlight=*/2);
    });
  };
  auto finish = [&] { item.emitFinalize(state); };
  if (descriptors)
    e.emitIf(e.lt(slot, 0), finish, [&] { keep(slot); });
  else
    e.emitIf(isWhole, finish, arrive);
}

void Partials::emitMergeGrid(Value workers, bool oftenNeeded) {
  if (!descriptors)
    return;
  // A descriptor has a workgroup for each block of rows, which is enough for two partials.
  constexpr int64_t kFewBlocks = 4;
  int64_t waves = std::min(kWaves, type.getRows()), rows = type.getRows();
  if (APInt count; matchPattern(work.finalize.getCount(), m_ConstantInt(&count)))
    rows = std::clamp<int64_t>(count.getSExtValue(), 1, rows);
  auto blocks =
      std::min<int64_t>({llvm::divideCeilSigned(rows, waves), oftenNeeded ? rows : kFewBlocks,
                         tile::getSchedule(work.grid).getMergers()});
  auto schedule = tile::ScheduleAttr::forRows(e.b.getContext(), waves, waves, kMergersPerUnit);
  auto grid = tile::GridOp::createEmpty(e.b, e.mul(workers, blocks), schedule);
  OpBuilder::InsertionGuard guard(e.b);
  e.b.setInsertionPointToStart(grid.getBody());

  // Rows go to an item's workgroups in turns. Neighbours in the grid run on different compute
  // units, so each turn goes once round the descriptors, from another start.
  Value round = e.div(grid.getWorkgroup(), workers), turn = e.sub(blocks - 1, round);
  Value ahead = e.add(e.sub(grid.getWorkgroup(), e.mul(round, workers)), e.min(turn, workers));
  Value worker = e.select(e.lt(ahead, workers), ahead, e.sub(ahead, workers));
  auto read = [&](Entry field) { return e.load(descriptors, {worker, e.i32(field)}); };
  Item item{read(kRequest), read(kHead), read(kBlock)};
  SplitItem split{read(kFirstRow), read(kRows), read(kFirstSlot), read(kEndSlot)};
  Merger merger(*this, WorkCopy(e, work, item.request).forItem(item.head, item.block), split);
  Value slots = e.sub(split.endSlot, split.firstSlot), descriptorCount = e.sub(slots, 1);
  Value own = e.add(e.mul(turn, descriptorCount), read(kNumber)),
        all = e.mul(descriptorCount, blocks);
  int64_t sideBySide =
      waves *
      std::max<int64_t>(kFullRow / llvm::PowerOf2Ceil(std::max(type.getWidth(), kMinHeadDim)), 1);
  e.emitIf(
      e.lt(kFewSlots, slots), [&] { merger.mergeRows(own, all, sideBySide); },
      [&] { merger.mergeBlocks(own, all, waves, kFewSlots); });
}
