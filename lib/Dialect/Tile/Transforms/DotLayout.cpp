#include "mla/Dialect/Tile/Transforms/DotLayout.h"

#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlac;
using namespace mlac::tile;

namespace {
/// A layout over two axes of the iteration space, as one over all three.
Layout embed(const Layout &layout, DotAxis first, DotAxis second, unsigned kBlock = 1) {
  auto at = [&](DotAxis axis, uint64_t position) {
    return along(axis, axis == K ? position * kBlock : position);
  };
  return layout.map(
      [&](Coord c) { return at(first, positionOf(c, 0)) | at(second, positionOf(c, 1)); });
}

/// A place in a tile of rank 2, or of rank 3 if it is `stacked`.
Coord placeIn(bool stacked, uint64_t layer, uint64_t row, uint64_t column) {
  return (stacked ? along(0, layer) : 0) | along(stacked, row) | along(stacked + 1, column);
}

/// The type in which the rhs lies in memory, before any widening.
Type storedType(DotOp dot) {
  Value value = dot.getRhs();
  for (Operation *op = value.getDefiningOp();
       op && (isa<DequantOp>(op) || op->hasTrait<OpTrait::Elementwise>());
       op = value.getDefiningOp())
    value = op->getOperand(0);
  Type stored = getElementTypeOrSelf(value);
  return numberOf(stored) ? stored : getElementTypeOrSelf(dot.getRhs());
}

bool isWidened(DotOp dot) {
  return bitsPerElement(storedType(dot)) < bitsPerElement(dot.getRhsTile());
}

/// A sum does not care about order. Where the rhs is widened in registers, or the atom's runs are
/// short, relabel k so that a lane's share is one long run of memory, and its pairs are those that
/// widening gives.
void lengthenRuns(DotMapping &mapping, DotOp dot, const Target &target) {
  Layout rhs = embed(mapping.atom->rhs, K, N);
  auto offK = [](Coord basis) { return !positionOf(basis, K); };
  llvm::erase_if(rhs.lanes, offK);
  llvm::erase_if(rhs.registers, offK);
  Type stored = storedType(dot);
  int64_t run = std::min<int64_t>(8 * kAccessBytes / bitsPerElement(stored),
                                  dot.getK() / dot.getParts() >> rhs.lanes.size());
  // Under the copy engine's swizzle, two rows meet in no bank if lanes take every other run.
  bool skips = mapping.atom->isSwapped() && run << rhs.lanes.size() < dot.getK() / dot.getParts();
  for (auto [bit, basis] : llvm::enumerate(rhs.lanes))
    mapping.ofAtom[basis] = along(K, run << (bit + skips));
  Bases inRun = bitsAlong(K, 1, run);
  Coord *pair = llvm::find(inRun, along(K, target.getWidening(stored).pairDistance));
  if (pair != inRun.end() && isWidened(dot))
    std::rotate(inRun.begin(), pair, pair + 1);
  for (auto [basis, bit] : llvm::zip(rhs.registers, inRun))
    mapping.ofAtom[basis] = bit;
}

/// Relabels k so that each thread multiplies the elements of the lhs that it holds, if that is all
/// that keeps it from doing so. Each element stays in the block that its scale is for.
void followLhs(DotMapping &mapping, DotOp dot, const Layout &held) {
  Layout given = embed(held, M, K), wanted = embed(mapping.atom->lhs, M, K);
  auto offK = [](Coord basis) { return !positionOf(basis, K); };
  llvm::erase_if(given.registers, offK);
  llvm::erase_if(wanted.registers, offK);
  auto blockOf = [&](Coord bit) {
    return mapping.atom->lhsScale ? positionOf(bit, K) / DotOp::kScaleBlock : 0;
  };
  DotMapping relabelled = mapping;
  for (auto member : {&Layout::registers, &Layout::lanes})
    for (auto [basis, bit] : llvm::zip(wanted.*member, given.*member)) {
      if (offK(basis) || offK(bit))
        continue;
      if (blockOf(basis) != blockOf(bit))
        return;
      relabelled.ofAtom[basis] = bit;
    }
  if (relabelled.layoutFor(getDotOperands(dot, *mapping.atom).front()).sameThreads(held))
    mapping = relabelled;
}

/// The bits of the atom's k that a contraction of length `k` uses, lowest first. The others are
/// padding, which takes whole blocks of lanes if it can: those read copies, where registers would
/// need clearing.
Bases usedBitsOfK(const Atom &atom, int64_t k) {
  Bases used = bitsAlong(K, 1, atom.k), lanes = embed(atom.rhs, K, N).lanes;
  auto isBlockOfLanes = [&](Coord bit) {
    return positionOf(bit, K) >= DotOp::kScaleBlock && llvm::is_contained(lanes, bit);
  };
  while (used.size() > llvm::Log2_64(k)) {
    auto padding = llvm::find_if(llvm::reverse(used), isBlockOfLanes);
    used.erase(std::prev(padding == used.rend() ? used.end() : padding.base()));
  }
  return used;
}

/// A transposing read moves whole granules, so the columns within one end up in the same lane.
unsigned columnsPerGranule(DotOp dot, const Target &target) {
  unsigned bits = bitsPerElement(storedType(dot)), granule = 0;
  for (const TransposingRead &read : target.reads)
    if (read.granuleBits >= bits && (!granule || read.granuleBits < granule))
      granule = read.granuleBits;
  return std::max(granule / bits, 1U);
}

/// Warpgroups take the top bits of each axis, so that each owns one consecutive part.
Bases chooseWaves(DotOp dot, const Atom &atom, unsigned leastColumns) {
  ScheduleAttr schedule = getSchedule(dot);
  int64_t warpgroups = schedule.getWaves() / atom.getWarpgroupSize();
  auto alongK = std::min<int64_t>({schedule.getKWaves(), dot.getParts(), warpgroups});
  auto alongRows =
      std::min<int64_t>({llvm::divideCeil(schedule.getRowWaves(), atom.getWarpgroupSize()),
                         dot.getM() / atom.m, warpgroups / alongK});
  int64_t alongColumns = warpgroups / alongK / alongRows;
  Bases waves = embed(atom.acc, M, N).waves;
  waves.append(
      bitsAlong(N, std::max<int64_t>(dot.getN() / alongColumns, leastColumns), dot.getN()));
  waves.resize(llvm::Log2_64(atom.getWarpgroupSize() * alongColumns));
  waves.append(bitsAlong(K, dot.getK() / alongK, dot.getK()));
  waves.append(bitsAlong(M, dot.getM() / alongRows, dot.getM()));
  return waves;
}

/// What one warpgroup has of an axis of this `size`.
int64_t countAlong(DotAxis axis, int64_t size, const Bases &waves) {
  return size >> llvm::count_if(waves, [&](Coord basis) { return positionOf(basis, axis) != 0; });
}

/// Without transposing reads, a lane reads a run of columns from each of its rows, and transposes
/// that block in its registers.
unsigned columnsPerAccess(DotOp dot, const Atom &atom) {
  return std::clamp<int64_t>(countAlong(N, dot.getN(), chooseWaves(dot, atom, atom.n)) / atom.n, 1,
                             8 * kAccessBytes / bitsPerElement(storedType(dot)));
}

/// Operands in shared memory allow no relabelling. Each instruction reads its lhs anew, so the
/// widest that a warpgroup has columns for is the fastest.
DotMapping mapSharedAtom(DotOp dot, const Atom &atom, const Target &target) {
  Bases waves = chooseWaves(dot, atom, atom.n);
  int64_t columns = countAlong(N, dot.getN(), waves);
  // One instruction must fit the registers that a thread starts with, whatever its role gets later.
  constexpr int64_t kBesideSums = 32;
  if (auto role = dot->getParentOfType<RoleOp>(); role && target.specialization) {
    unsigned threads =
        role.getParentOp().countWaves() * target.lanes * getSchedule(dot).getOccupancy();
    columns = std::min(columns,
                       (target.shareRegisters(threads) - kBesideSums) * atom.n / atom.acc.size());
  }
  DotMapping mapping{dot.getAtom() ? &atom : &target.widen(atom, columns), DenseMap<Coord, Coord>(),
                     waves};
  for (Coord bit : bitsOf({atom.m, mapping.atom->n, atom.k}))
    mapping.ofAtom[bit] = bit;
  return mapping;
}

LogicalResult checkFit(DotOp dot, const Atom &atom) {
  if (static_cast<bool>(dot.getLhsScale()) != atom.lhsScale.has_value())
    return dot.emitOpError() << "instruction " << atom.name
                             << (atom.lhsScale ? " needs" : " takes no") << " scales";
  if (atom.shared)
    return checkSharedFit(dot, atom);
  if (dot.getM() < atom.m || dot.getN() / dot.getGroups() < atom.n)
    return dot.emitOpError() << "has " << dot.getM() << " rows and runs of "
                             << dot.getN() / dot.getGroups() << " columns, but instruction "
                             << atom.name << " needs at least " << atom.m << " and " << atom.n;
  return success();
}
} // namespace

std::vector<DotOperand> tile::getDotOperands(DotLike dot, const Atom &atom) {
  auto lhs = [stacked = dot.getLhsTile().getRank() == 3,
              run = dot.getN() / dot.getGroups()](unsigned block) {
    return [=](Coord c) {
      return placeIn(stacked, positionOf(c, N) / run, positionOf(c, M), positionOf(c, K) / block);
    };
  };
  auto rhs = [kAxis = static_cast<unsigned>(dot.getTransposed())](unsigned block) {
    return [=](Coord c) {
      return along(kAxis, positionOf(c, K) / block) | along(1 - kAxis, positionOf(c, N));
    };
  };
  auto acc = [stacked = dot.getAccTile().getRank() == 3,
              run = dot.getK() / dot.getParts()](Coord c) {
    return placeIn(stacked, positionOf(c, K) / run, positionOf(c, M), positionOf(c, N));
  };
  std::vector<DotOperand> operands = {
      {&dot.getLhsMutable(), dot.getLhsTile(), embed(atom.lhs, M, K), lhs(1)},
      {&dot.getRhsMutable(), dot.getRhsTile(), embed(atom.rhs, K, N), rhs(1)},
      {&dot.getAccMutable(), dot.getAccTile(), embed(atom.acc, M, N), acc}};
  if (atom.lhsScale) {
    constexpr unsigned kBlock = DotOp::kScaleBlock;
    auto scaled = cast<DotOp>(dot);
    operands.push_back({&scaled.getLhsScaleMutable()[0], scaled.getLhsScale().getType(),
                        embed(*atom.lhsScale, M, K, kBlock), lhs(kBlock)});
    operands.push_back({&scaled.getRhsScaleMutable()[0], scaled.getRhsScale().getType(),
                        embed(*atom.rhsScale, K, N, kBlock), rhs(kBlock)});
  }
  return operands;
}

Layout DotMapping::layoutFor(const DotOperand &operand) const {
  Layout layout = operand.atomLayout.map([&](Coord basis) { return ofAtom.lookup(basis); });
  layout.waves = waves;
  layout = layout.map(operand.place);
  layout.fillRegisters(operand.tile.getShape());
  // Sums that are rounded to bytes fill the words of an lhs if those of a row are neighbours.
  if (atom->needsTransposed && operand.tile.getRank() == 2) {
    auto *row = llvm::find_if(layout.registers, [](Coord bit) { return positionOf(bit, 0) != 0; });
    if (row != layout.registers.end())
      std::rotate(row, row + 1, layout.registers.end());
  }
  return layout;
}

Bases DotMapping::findRepeats(DotLike dot) const {
  Coord covered = combine(waves, ~0ULL);
  for (auto [basis, bit] : ofAtom)
    covered |= bit;
  Bases repeats = bitsAlong(M, 1, dot.getM());
  repeats.append(bitsAlong(N, 1, dot.getN()));
  // In the order of the registers, which is that of the reads.
  Layout rhs = *layoutOf(dot.getRhsTile());
  for (Coord basis : rhs.registers)
    repeats.push_back(along(K, positionOf(basis, dot.getTransposed())));
  llvm::erase_if(repeats, [&](Coord bit) { return !bit || (bit & covered); });
  return repeats;
}

/// The lhs lies as the rhs does: beside a transposed one, k runs along memory. Otherwise the rows
/// do, since a thread holds pairs of rows of another swapped dot's sums.
SwizzleAttr DotMapping::lhsSwizzle(DotLike dot) const {
  RankedTensorType tile = dot.getLhsTile();
  SwizzleAttr plain = operandSwizzle(*atom->shared, tile, dot.getTransposed());
  Bases relabelled = llvm::map_to_vector<8>(bitsAlong(K, 1, atom->k),
                                            [&](Coord bit) { return ofAtom.lookup(bit); });
  if (relabelled == bitsAlong(K, 1, atom->k))
    return plain;
  for (Coord bit : bitsAlong(K, 1, dot.getK()))
    if (!llvm::is_contained(relabelled, bit))
      relabelled.push_back(bit);
  SharedLayout shared{
      SmallVector<int64_t, kMaxRank>(tile.getShape()), plain.getMinor(), plain.getPanel(), {}};
  SmallVector<unsigned> order;
  for (Coord bit : shared.storageOrder()) {
    if (uint64_t k = positionOf(bit, 1))
      bit = along(1, positionOf(relabelled[llvm::Log2_64(k)], K));
    order.push_back(llvm::Log2_32(shared.offsetOf(bit)));
  }
  return SwizzleAttr::get(tile.getContext(), plain.getMinor(), plain.getPanel(), plain.getMasks(),
                          order);
}

/// The columns are the instruction's rows, which may be any. Neighbouring lanes take neighbouring
/// rows of a transposed rhs, and the waves the next, so a thread's sums lie far apart. Of another
/// rhs, a thread takes what a transposing read gives it, and a wave one run of columns.
DotMapping tile::mapSwappedAtom(DotOp dot, const Atom &atom, const Target &target) {
  auto isColumn = [](Coord bit) { return positionOf(bit, N) != 0; };
  Layout own = embed(atom.acc, M, N);
  int64_t lanes = 1 << llvm::count_if(own.lanes, isColumn),
          threads = lanes * atom.getWarpgroupSize();
  int64_t skip = dot.getTransposed()
                     ? 1
                     : std::min<int64_t>(columnsPerGranule(dot, target), dot.getN() / lanes);
  DotMapping mapping{&atom, DenseMap<Coord, Coord>(),
                     chooseWaves(dot, atom, std::max<int64_t>(atom.n, skip * threads))};
  if (!dot.getAtom())
    mapping.atom =
        target.findSwappedAtom(dot.getLhsTile().getElementType(), dot.getRhsTile().getElementType(),
                               atom.n, countAlong(M, dot.getM(), mapping.waves));
  for (Coord bit : bitsOf({mapping.atom->m, 1, atom.k}))
    mapping.ofAtom[bit] = bit;
  if (dot.getTransposed() && isWidened(dot))
    lengthenRuns(mapping, dot, target);

  for (auto [bit, basis] : llvm::enumerate(llvm::make_filter_range(own.lanes, isColumn)))
    mapping.ofAtom[basis] = along(N, skip << bit);
  Bases free = bitsAlong(N, 1, skip);
  free.append(bitsAlong(N, skip * lanes, dot.getN()));
  // Waves for which no columns are left repeat the work of others.
  size_t forWaves = std::min<size_t>(llvm::count_if(mapping.waves, isColumn),
                                     free.size() - std::max(llvm::Log2_64(skip), 1U));
  if (!dot.getTransposed())
    std::rotate(free.begin(), free.end() - forWaves, free.end());
  Bases apart = takeFront(free, forWaves);
  for (Coord &basis : llvm::make_filter_range(mapping.waves, isColumn))
    basis = takeFront(apart, 1).front();
  mapping.ofAtom[*llvm::find_if(own.registers, isColumn)] = free.front();
  return mapping;
}

FailureOr<DotMapping> tile::chooseDotMapping(DotOp dot, const Target &target,
                                             const std::optional<Layout> &lhsLayout) {
  Type lhs = getElementTypeOrSelf(dot.getLhs()), rhs = getElementTypeOrSelf(dot.getRhs());
  unsigned rows = getSchedule(dot).getMma();
  const Atom *atom = findAtomFor(dot, target);
  if (!atom)
    return dot.emitOpError() << "multiplies " << lhs << " by " << rhs << ", for which "
                             << target.name << " has no instruction "
                             << (dot.getAtom() ? "named " + dot.getAtom()->str()
                                               : "of mma = " + std::to_string(rows) + " rows")
                             << (lhs.isF32() || rhs.isF32() ? "; run --tile-quantize first" : "");
  if (failed(checkFit(dot, *atom)))
    return failure();
  if (atom->shared)
    return atom->isSwapped() ? mapSwappedAtom(dot, *atom, target)
                             : mapSharedAtom(dot, *atom, target);

  int64_t k = dot.getK() / dot.getParts();
  unsigned skip = dot.getTransposed()    ? 1
                  : target.reads.empty() ? columnsPerAccess(dot, *atom)
                                         : columnsPerGranule(dot, target);
  skip = std::min<int64_t>(skip, dot.getN() / dot.getGroups() / atom->n);
  DotMapping mapping{atom, DenseMap<Coord, Coord>(), chooseWaves(dot, *atom, skip * atom->n)};
  for (Coord bit : bitsAlong(M, 1, atom->m))
    mapping.ofAtom[bit] = bit;
  for (Coord bit : bitsAlong(N, 1, atom->n))
    mapping.ofAtom[bit] = bit * skip;
  for (auto [basis, bit] : llvm::zip(usedBitsOfK(*atom, k), bitsAlong(K, 1, k)))
    mapping.ofAtom[basis] = bit;
  if (dot.getTransposed() && k >= atom->k && (isWidened(dot) || target.reads.empty()))
    lengthenRuns(mapping, dot, target);
  if (lhsLayout && k >= atom->k && dot.getGroups() == 1 && dot.getParts() == 1)
    followLhs(mapping, dot, *lhsLayout);
  return mapping;
}

FailureOr<DotMapping> tile::recoverDotMapping(DotOp dot, const Target &target) {
  const Atom *atom = target.findAtom(dot.getAtom().value_or(""), getElementTypeOrSelf(dot.getLhs()),
                                     getElementTypeOrSelf(dot.getRhs()));
  if (!atom)
    return dot.emitOpError() << "names no instruction that " << target.name << " has for its types"
                             << (dot.getAtom() ? "" : "; run --tile-assign-layouts first");
  if (atom->shared)
    return dot.emitOpError() << "instruction " << atom->name
                             << " reads shared memory; run --tile-stage-operands first";
  if (failed(checkFit(dot, *atom)))
    return failure();
  return recoverDotMapping(dot, *atom);
}

FailureOr<DotMapping> tile::recoverDotMapping(DotLike dot, const Atom &atom) {
  // The accumulator shows the bits of m and n, and the rhs those of k.
  std::vector<DotOperand> operands = getDotOperands(dot, atom);
  Bases space = bitsOf({dot.getM(), dot.getN(), dot.getK()}),
        used = usedBitsOfK(atom, dot.getK() / dot.getParts());
  DotMapping mapping{&atom, DenseMap<Coord, Coord>(), {}};
  for (const DotOperand &shown : {operands[1], operands[2]}) {
    Layout layout = layoutOf(shown.tile)->map([&](Coord basis) {
      return *llvm::find_if(space, [&](Coord bit) { return shown.place(bit) == basis; });
    });
    for (auto member : {&Layout::registers, &Layout::lanes})
      for (auto [basis, bit] : llvm::zip(shown.atomLayout.*member, layout.*member))
        if (!positionOf(basis, K) || llvm::is_contained(used, basis))
          mapping.ofAtom[basis] = bit;
    mapping.waves = layout.waves;
  }
  for (const DotOperand &operand : llvm::drop_begin(operands, atom.isSwapped())) {
    Type type = operand.tile;
    if (!mapping.layoutFor(operand).sameThreads(*layoutOf(type)))
      return dot.emitOpError() << "operand " << operand.operand->getOperandNumber() << " is "
                               << type << ", but instruction " << atom.name
                               << " and the accumulator need "
                               << withLayout(type, mapping.layoutFor(operand));
  }
  return mapping;
}
