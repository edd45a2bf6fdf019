// `tile.dot` as one `lane.mma` for each point of what the atom and the waves leave of its space.

#include "mla/Dialect/Tile/Transforms/DotLayout.h"

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;
using tile::DotMapping;
using tile::DotOperand;

namespace {
/// The atom's registers of one operand at a point of the iteration space. Padding is zero.
Elements registersAt(Coord point, const Fragment &fragment, const DotOperand &operand,
                     const DotMapping &mapping) {
  Bases bits = llvm::map_to_vector<8>(operand.atomLayout.registers,
                                      [&](Coord basis) { return mapping.ofAtom.lookup(basis); });
  Elements elements;
  for (unsigned number = 0; number < operand.atomLayout.size(); ++number)
    elements.push_back(number & copyBits(bits)
                           ? Element()
                           : fragment.at(operand.place(point | combine(bits, number))));
  return elements;
}

/// Lanes that stand for padding hold copies of real data. Zeroing the lhs there is enough.
void zeroPadding(Kernel &k, Fragment &lhs, const DotOperand &operand, const DotMapping &mapping) {
  Bases bits = llvm::map_to_vector<8>(operand.atomLayout.lanes,
                                      [&](Coord basis) { return mapping.ofAtom.lookup(basis); });
  Value real = k.threadLacks(copyBits(bits));
  DenseMap<Value, Value> zeroed;
  for (Element &element : real ? MutableArrayRef(lhs.elements) : MutableArrayRef<Element>()) {
    Value &packed = zeroed[element.packed];
    if (!packed)
      packed = k.e.select(real, element.packed, 0);
    element.packed = packed;
  }
}
} // namespace

LogicalResult lane::lower(Kernel &k, tile::DotOp op) {
  FailureOr<DotMapping> mapping = tile::recoverDotMapping(op, k.target);
  if (failed(mapping))
    return failure();
  std::vector<DotOperand> operands = tile::getDotOperands(op, *mapping->atom);
  SmallVector<Fragment, 3> fragments =
      llvm::map_to_vector<3>(op->getOperands(), [&](Value value) { return k.fragment(value); });
  zeroPadding(k, fragments[0], operands[0], *mapping);

  const DotOperand &acc = operands[2];
  Bases accBits = llvm::map_to_vector<8>(acc.atomLayout.registers, [&](Coord basis) {
    return acc.place(mapping->ofAtom.lookup(basis));
  });
  Bases repeats = mapping->findRepeats(op);
  llvm::MapVector<Coord, Value> sums;
  for (unsigned number = 0; number < 1U << repeats.size(); ++number) {
    Coord point = combine(repeats, number);
    auto packed = [&](unsigned i) {
      return i < operands.size()
                 ? pack(k.e, registersAt(point, fragments[i], operands[i], *mapping),
                        fragments[i].type)
                 : Value();
    };
    Value &sum = sums[acc.place(point)];
    sum = MmaOp::create(k.b, mapping->atom->name, packed(0), packed(1), sum ? sum : packed(2),
                        packed(3), packed(4));
  }
  Fragment result = Fragment::zeros(op.getType());
  for (auto [start, sum] : sums)
    result.scatter(start, accBits, unpack(k.e, sum));
  k.define(op, result);
  return success();
}
