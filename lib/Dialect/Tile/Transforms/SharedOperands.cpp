#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlac;
using namespace mlac::tile;

static unsigned rowBytes(RankedTensorType tile, unsigned minor) {
  return tile.getDimSize(minor) * bitsPerElement(tile) / 8;
}

const Atom *tile::findSharedAtom(DotLike dot, StringRef name, const Target &target) {
  const Atom *atom =
      target.findAtom(name, dot.getLhsTile().getElementType(), dot.getRhsTile().getElementType());
  return atom && atom->shared ? atom : nullptr;
}

const Atom *tile::findAtomFor(DotOp dot, const Target &target) {
  Type lhs = dot.getLhsTile().getElementType(), rhs = dot.getRhsTile().getElementType();
  if (dot.getAtom())
    return target.findAtom(*dot.getAtom(), lhs, rhs);
  unsigned rows = getSchedule(dot).getMma();
  // An rhs from outside the loop must not stay in registers.
  bool swaps = swapsOperands(dot) && !isLoopInvariant(dot.getRhs(), dot);
  const Atom *swapped = swaps ? target.findSwappedAtom(lhs, rhs, rows, 0) : nullptr;
  return swapped ? swapped : target.findAtom(lhs, rhs, rows);
}

const Atom *tile::willReadShared(DotOp dot, const Target &target) {
  const Atom *atom = findAtomFor(dot, target);
  return atom && atom->shared ? atom : nullptr;
}

bool tile::schedulesSharedAtom(Operation *op, const Target &target) {
  return llvm::any_of(target.atoms, [rows = getSchedule(op).getMma()](const Atom &atom) {
    return atom.shared && !atom.isSwapped() && atom.m == rows;
  });
}

bool tile::widensOnce(Operation *op, const Target &target) {
  return copiesThroughRegisters(getSchedule(op), &target) ||
         (getSchedule(op).getRoles() > 1 && schedulesSharedAtom(op, target) && !swapsOperands(op));
}

bool tile::hasLeadRole(Operation *op) {
  ScheduleAttr schedule = getSchedule(op);
  if (schedule.getRoles() < 2 || schedule.getLeadWaves() >= schedule.getWaves())
    return false;
  const Target *target = findTargetOf(op);
  return target && schedulesSharedAtom(op, *target);
}

int64_t tile::roomForBuffers(Operation *op, const Target &target) {
  constexpr int64_t kReserve = 2048;
  return target.sharedBytes / getSchedule(op).getOccupancy() - kReserve;
}

bool tile::transposesRhs(DotLike dot, const Atom &atom) {
  return atom.needsTransposed && !dot.getTransposed();
}

bool tile::isTransposedByWrite(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    auto write = dyn_cast<WriteOp>(user);
    return write && write.getBuffer().getType().isTransposed();
  });
}

Layout tile::lhsFragmentOf(DotLike dot, const Atom &atom) {
  if (!transposesRhs(dot, atom))
    return atom.lhs;
  Bases free = bitsAlong(1, 1, atom.k);
  llvm::erase_if(free, [&](Coord bit) { return llvm::is_contained(atom.acc.lanes, bit); });
  Layout layout{atom.lhs.registers, atom.acc.lanes, atom.lhs.waves};
  for (Coord &basis : layout.registers)
    basis = positionOf(basis, 1) ? takeFront(free, 1).front() : basis;
  return layout;
}

std::optional<Layout> tile::lhsLayoutFor(DotLike dot, const Atom &atom, Type acc) {
  std::optional<Layout> sums = layoutOf(acc);
  if (!sums || shapeOf(acc).size() != 2)
    return std::nullopt;
  Layout layout = lhsFragmentOf(dot, atom);
  layout.waves = sums->map([](Coord basis) { return along(0, positionOf(basis, 0)); }).waves;
  layout.fillRegisters(dot.getLhsTile().getShape());
  return layout;
}

bool tile::mayReplace(Operation *op, Value buffer) {
  auto check = [&](Operation *inner) {
    auto release = dyn_cast<ReleaseOp>(inner);
    return WalkResult(failure(release ? release.getRing().getDefiningOp() == RingOp::of(buffer)
                                      : !isa<ReadOp, DotLike>(inner) &&
                                            llvm::is_contained(inner->getOperands(), buffer)));
  };
  return op->walk(check).wasInterrupted();
}

bool tile::isLoopInvariant(Value value, Operation *user) {
  auto loop = user->getParentOfType<LoopLikeOpInterface>();
  return loop && loop.isDefinedOutsideOfLoop(value);
}

bool tile::lastsUntil(ReadOp read, Operation *later) {
  return read->getBlock() == later->getBlock() &&
         std::none_of(read->getIterator(), later->getIterator(),
                      [&](Operation &op) { return mayReplace(&op, read.getBuffer()); });
}

/// The waves of a swapped atom may all take the same columns.
static unsigned leastColumns(const Atom &atom) {
  return atom.isSwapped() ? atom.n / atom.getWarpgroupSize() : atom.n;
}

bool tile::fillsAtom(DotLike dot, const Atom &atom) {
  return dot.getLhsTile().getRank() == 2 && dot.getM() >= atom.m &&
         dot.getN() >= leastColumns(atom) && dot.getK() / dot.getParts() >= atom.k;
}

LogicalResult tile::checkSharedFit(DotLike dot, const Atom &atom) {
  auto refuse = [&] { return dot.emitOpError() << "instruction " << atom.name << " needs "; };
  if (unsigned waves = getSchedule(dot).getWaves(); waves < atom.getWarpgroupSize())
    return refuse() << atom.getWarpgroupSize() << " waves, but the schedule gives it " << waves;
  if (dot.getLhsTile().getRank() != 2)
    return refuse() << "an lhs without groups, but has " << dot.getLhsTile();
  if (!fillsAtom(dot, atom))
    return refuse() << "m, n and k of at least " << atom.m << ", " << leastColumns(atom) << " and "
                    << atom.k << ", but has " << dot.getM() << ", " << dot.getN() << " and "
                    << dot.getK() / dot.getParts();
  if (unsigned bytes = rowBytes(dot.getRhsTile(), !transposesRhs(dot, atom));
      !atom.isSwapped() && bytes < atom.shared->leastPitch)
    return refuse() << "rows of at least " << atom.shared->leastPitch
                    << " bytes, but those of the rhs have " << bytes;
  return success();
}

unsigned tile::operandPitch(const OperandRule &rule, RankedTensorType tile, unsigned minor) {
  return std::clamp(rowBytes(tile, minor), rule.leastPitch, rule.lineBytes);
}

SwizzleAttr tile::operandSwizzle(const OperandRule &rule, RankedTensorType tile, unsigned minor) {
  unsigned pitch = operandPitch(rule, tile, minor), bits = bitsPerElement(tile);
  SmallVector<unsigned> masks;
  for (unsigned row = pitch; row < rule.getPeriod(pitch); row *= 2)
    masks.push_back(8 * (rule.swizzle(row, pitch) - row) / bits);
  return SwizzleAttr::get(tile.getContext(), minor, 8 * pitch / bits, masks, /*order=*/{});
}

SwizzleAttr tile::operandSwizzle(DotLike dot, const Atom &atom, bool isRhs) {
  RankedTensorType tile = isRhs ? dot.getRhsTile() : dot.getLhsTile();
  SwizzleAttr plain = operandSwizzle(*atom.shared, tile, !(isRhs && transposesRhs(dot, atom)));
  if (!transposesRhs(dot, atom))
    return plain;
  auto order = llvm::to_vector(llvm::seq(llvm::Log2_64(tile.getNumElements())));
  Layout relabelled = lhsFragmentOf(dot, atom);
  for (auto member : {&Layout::registers, &Layout::lanes})
    for (auto [own, bit] : llvm::zip_equal(atom.lhs.*member, relabelled.*member))
      if (positionOf(own, 1))
        order[llvm::Log2_64(positionOf(own, 1))] = llvm::Log2_64(positionOf(bit, 1));
  return SwizzleAttr::get(tile.getContext(), plain.getMinor(), plain.getPanel(), plain.getMasks(),
                          order);
}

unsigned tile::operandAlignment(const OperandRule &rule, SharedType buffer) {
  return rule.getPeriod(operandPitch(rule, buffer.getTile(),
                                     buffer.getSwizzle() ? buffer.getSwizzle().getMinor() : 1));
}
