#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

using namespace mlac;
using namespace mlac::tile;

static unsigned rowBytes(RankedTensorType tile) {
  return tile.getShape().back() * bitsPerElement(tile) / 8;
}

const Atom *tile::findSharedAtom(DotLike dot, StringRef name, const Target &target) {
  const Atom *atom =
      target.findAtom(name, dot.getLhsTile().getElementType(), dot.getRhsTile().getElementType());
  return atom && atom->shared ? atom : nullptr;
}

bool tile::willReadShared(DotOp dot, const Target &target) {
  if (dot.getAtom())
    return findSharedAtom(dot, *dot.getAtom(), target);
  const Atom *atom = target.findAtom(dot.getLhsTile().getElementType(),
                                     dot.getRhsTile().getElementType(), getSchedule(dot).getMma());
  return atom && atom->shared;
}

unsigned tile::countWaves(DotLike dot) {
  ScheduleAttr schedule = getSchedule(dot);
  return dot.getTransposed() ? std::min(schedule.getLeadWaves(), schedule.getWaves())
                             : schedule.getWaves();
}

bool tile::schedulesSharedAtom(Operation *op, const Target &target) {
  return llvm::any_of(target.atoms, [rows = getSchedule(op).getMma()](const Atom &atom) {
    return atom.shared && atom.m == rows;
  });
}

bool tile::hasLeadWaves(Operation *op) {
  ScheduleAttr schedule = getSchedule(op);
  if (schedule.getLeadWaves() >= schedule.getWaves())
    return false;
  const Target *target = findTargetOf(op);
  return target && schedulesSharedAtom(op, *target);
}

LogicalResult tile::checkSharedFit(DotLike dot, const Atom &atom) {
  auto refuse = [&] { return dot.emitOpError() << "instruction " << atom.name << " needs "; };
  if (unsigned waves = countWaves(dot); waves < atom.getWarpgroupSize())
    return refuse() << atom.getWarpgroupSize() << " waves, but the schedule gives it " << waves;
  if (dot.getLhsTile().getRank() != 2)
    return refuse() << "an lhs without groups, but has " << dot.getLhsTile();
  if (int64_t k = dot.getK() / dot.getParts();
      dot.getM() < atom.m || dot.getN() < atom.n || k < atom.k)
    return refuse() << "m, n and k of at least " << atom.m << ", " << atom.n << " and " << atom.k
                    << ", but has " << dot.getM() << ", " << dot.getN() << " and " << k;
  if (unsigned bytes = rowBytes(dot.getRhsTile()); bytes < atom.shared->leastPitch)
    return refuse() << "rows of at least " << atom.shared->leastPitch
                    << " bytes, but those of the rhs have " << bytes;
  return success();
}

unsigned tile::operandPitch(const Atom &atom, RankedTensorType tile) {
  return std::clamp(rowBytes(tile), atom.shared->leastPitch, atom.shared->lineBytes);
}

SwizzleAttr tile::operandSwizzle(const Atom &atom, RankedTensorType tile) {
  const OperandRule &rule = *atom.shared;
  unsigned pitch = operandPitch(atom, tile), bits = bitsPerElement(tile);
  SmallVector<unsigned> masks;
  for (unsigned row = pitch; row < rule.getPeriod(pitch); row *= 2)
    masks.push_back(8 * (rule.swizzle(row, pitch) - row) / bits);
  return SwizzleAttr::get(tile.getContext(), /*minor=*/1, 8 * pitch / bits, masks, /*order=*/{});
}

unsigned tile::operandAlignment(const Atom &atom, RankedTensorType tile) {
  return atom.shared->getPeriod(operandPitch(atom, tile));
}
