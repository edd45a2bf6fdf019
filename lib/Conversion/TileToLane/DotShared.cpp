// `tile.dot_shared` as one chain of `lane.mma_shared`, along k, for each fragment of the
// accumulator.

#include "mla/Dialect/Tile/Transforms/DotLayout.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "Kernel.h"

using namespace mlac;
using namespace mlac::lane;
using tile::K;
using tile::M;
using tile::N;

namespace {
/// A buffer as a warpgroup addresses it. The instruction applies the swizzle itself.
class Operand {
public:
  /// `rows` and `columns` are the axes of the iteration space that the buffer's stand for, and
  /// `warpgroups` is what each bit of the wave number adds in that space.
  Operand(Kernel &k, TypedValue<tile::SharedType> buffer, Value slot, tile::DotAxis rows,
          tile::DotAxis columns, ArrayRef<Coord> warpgroups)
      : plain(tile::sharedLayoutOf(buffer.getType())), rows(rows), columns(columns),
        elementBits(tile::bitsPerElement(buffer.getType().getTile())) {
    plain.masks.clear();
    SmallVector<unsigned> weights =
        llvm::map_to_vector(warpgroups, [&](Coord basis) { return bytesTo(basis); });
    address = k.e.add(slotAddress(k, buffer, slot), k.waveSum(weights));
  }

  Value getAddress() const { return address; }
  unsigned getPitch() const { return plain.panel * elementBits / 8; }
  unsigned bytesTo(Coord point) const {
    Coord coord = along(0, positionOf(point, rows)) | along(1, positionOf(point, columns));
    return plain.offsetOf(coord) * elementBits / 8;
  }
  /// The bytes from one panel to the next, if a row of `length` elements reaches the next.
  unsigned strideFor(unsigned length) const {
    return length > plain.panel ? bytesTo(along(columns, plain.panel)) : 0;
  }

private:
  SharedLayout plain;
  tile::DotAxis rows, columns;
  unsigned elementBits;
  Value address;
};

LogicalResult checkBuffer(tile::DotSharedOp op, const Atom &atom, StringRef name, Value buffer) {
  auto alloc = buffer.getDefiningOp<tile::AllocOp>();
  tile::SharedType type = alloc.getType();
  tile::SwizzleAttr swizzle = tile::operandSwizzle(atom, type.getTile());
  unsigned alignment = tile::operandAlignment(atom, type.getTile());
  if (type.getSwizzle() != swizzle || *alloc.getOffset() % alignment)
    return op.emitOpError() << name << " has " << type.getSwizzle() << " at " << *alloc.getOffset()
                            << ", but instruction " << atom.name << " needs " << swizzle
                            << " at a multiple of " << alignment;
  return success();
}

/// Whether `layout` gives the atom's lanes, waves and registers the atom's elements.
bool follows(const Layout &layout, const Layout &atom) {
  return layout.lanes == atom.lanes &&
         ArrayRef(layout.waves).take_front(atom.waves.size()) == ArrayRef(atom.waves) &&
         llvm::all_of(atom.registers, [&](Coord bit) { return layout.registerOf(bit) != 0; });
}
} // namespace

LogicalResult lane::lower(Kernel &k, tile::DotSharedOp op) {
  const Atom *atom = tile::findSharedAtom(op, op.getAtom(), k.target);
  if (!atom)
    return op.emitOpError() << "names no instruction of " << k.target.name
                            << " that reads its types from shared memory";
  if (failed(tile::checkSharedFit(op, *atom)) ||
      failed(checkBuffer(op, *atom, "lhs", op.getLhs())) ||
      failed(checkBuffer(op, *atom, "rhs", op.getRhs())))
    return failure();

  // An accumulator with parts has them as its first axis.
  unsigned stacked = op.getType().getRank() - 2;
  int64_t partLength = op.getK() / op.getParts();
  auto pointOf = [&](Coord c) {
    return along(M, positionOf(c, stacked)) | along(N, positionOf(c, stacked + 1)) |
           along(K, stacked ? positionOf(c, 0) * partLength : 0);
  };
  Layout fragment = atom->acc.map([&](Coord c) { return along(stacked, c); });
  Fragment acc = k.fragment(op.getAcc());
  if (!follows(acc.layout, fragment))
    return op.emitOpError() << "acc is " << op.getType() << ", which does not extend the layout of "
                            << "instruction " << atom->name;

  Bases warpgroups = acc.layout.map(pointOf).waves, repeats = acc.layout.registers;
  std::fill_n(warpgroups.begin(), fragment.waves.size(), 0);
  llvm::erase_if(repeats, [&](Coord bit) { return fragment.registerOf(bit) != 0; });
  auto element = cast<FloatType>(op.getLhsTile().getElementType());
  bool transposed = op.getTransposed();
  Operand lhs(k, op.getLhs(), op.getLhsSlot(), M, K, warpgroups);
  Operand rhs(k, op.getRhs(), op.getRhsSlot(), transposed ? N : K, transposed ? K : N, warpgroups);
  for (unsigned number = 0; number < 1U << repeats.size(); ++number) {
    Coord start = combine(repeats, number);
    // Packing gives back the result of an earlier instruction whole, so a chain stays unbroken.
    Value sum = pack(k.e, acc.gather(start, fragment.registers), acc.type);
    for (int64_t step = 0; step < partLength; step += atom->k) {
      Coord point = pointOf(start) | along(K, step);
      sum =
          MmaSharedOp::create(k.b, atom->name, element, lhs.getAddress(), lhs.bytesTo(point),
                              lhs.getPitch(), rhs.getAddress(), rhs.bytesTo(point), rhs.getPitch(),
                              rhs.strideFor(transposed ? atom->k : atom->n), transposed, sum);
    }
    acc.scatter(start, fragment.registers, unpack(k.e, sum));
  }
  k.define(op, acc);
  return success();
}
