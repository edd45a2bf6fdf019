// A dot that reads shared memory, as one chain of `lane.mma_async` along k for each fragment of the
// accumulator. Each dot that is waited for closes a group; a swapped one closes several.

#include "mla/Dialect/Tile/Transforms/DotLayout.h"
#include "mla/Dialect/Tile/Transforms/SharedOperands.h"

#include "Kernel.h"

#include "mlir/IR/Matchers.h"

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
  Operand(Kernel &k, Value buffer, Value slot, tile::DotAxis rows, tile::DotAxis columns,
          ArrayRef<Coord> warpgroups)
      : plain(tile::sharedLayoutOf(cast<tile::SharedType>(buffer.getType()))), rows(rows),
        columns(columns),
        elementBits(tile::bitsPerElement(cast<tile::SharedType>(buffer.getType()).getTile())) {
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

/// Whether `layout` gives the atom's lanes, waves and registers the atom's elements.
bool follows(const Layout &layout, const Layout &atom) {
  return layout.lanes == atom.lanes &&
         ArrayRef(layout.waves).take_front(atom.waves.size()) == ArrayRef(atom.waves) &&
         llvm::all_of(atom.registers, [&](Coord bit) { return layout.registerOf(bit) != 0; });
}

/// How an accumulator falls into the fragments that single instructions add to.
struct Fragments {
  Fragments(tile::DotLike dot, const Atom &atom)
      : stacked(dot.getAccTile().getRank() - 2), partLength(dot.getK() / dot.getParts()),
        whole(*tile::layoutOf(dot.getAccTile())),
        one(atom.acc.map([&](Coord c) { return along(stacked, c); })), repeats(whole.registers) {
    // A swapped atom relabels its columns.
    if (atom.isSwapped())
      one.registers = Bases(ArrayRef(repeats).take_front(one.registers.size()));
    llvm::erase_if(repeats, [&](Coord bit) { return one.registerOf(bit) != 0; });
  }

  unsigned size() const { return 1U << repeats.size(); }
  Coord startOf(unsigned number) const { return combine(repeats, number); }
  unsigned numberOf(Coord start) const { return Layout{repeats, {}, {}}.registerOf(start); }
  /// From the accumulator's coordinates to those of the iteration space.
  Coord pointOf(Coord c) const {
    return along(M, positionOf(c, stacked)) | along(N, positionOf(c, stacked + 1)) |
           along(K, stacked ? positionOf(c, 0) * partLength : 0);
  }

  /// An accumulator with parts has them as its first axis.
  unsigned stacked;
  int64_t partLength;
  Layout whole, one;
  Bases repeats;
};

LogicalResult checkRole(Kernel &k, Operation *op, const Atom &atom) {
  if (k.getRole() && k.getRole().getFirst() % atom.getWarpgroupSize())
    return op->emitOpError() << "is in a role that starts at no multiple of "
                             << atom.getWarpgroupSize() << " waves";
  return success();
}

template <typename Op>
LogicalResult check(Kernel &k, Op op, const Atom *atom) {
  if (!atom)
    return op.emitOpError() << "names no instruction of " << k.target.name
                            << " that reads its types from shared memory";
  if (tile::isTile(op.getRhs().getType()))
    return op.emitOpError() << "has an rhs in registers, but instruction " << atom->name
                            << " is not swapped";
  auto checkBuffer = [&](StringRef name, Value operand) {
    return tile::isTile(operand.getType()) ||
           succeeded(checkLaidOut(op, name, operand, *atom->shared,
                                  tile::operandSwizzle(op, *atom, name == "rhs"),
                                  "instruction " + atom->name));
  };
  if (failed(tile::checkSharedFit(op, *atom)) || !checkBuffer("lhs", op.getLhs()) ||
      !checkBuffer("rhs", op.getRhs()))
    return failure();
  if (!tile::layoutOf(op.getAccTile()) ||
      !follows(Fragments(op, *atom).whole, Fragments(op, *atom).one))
    return op.emitOpError() << "acc is " << op.getAccTile()
                            << ", which does not extend the layout of "
                            << "instruction " << atom->name;
  if (failed(checkRole(k, op, *atom)))
    return failure();
  std::optional<Layout> held = tile::layoutOf(op.getLhs().getType()),
                        wanted = tile::lhsLayoutFor(op, *atom, op.getAccTile());
  if (held && !(wanted && wanted->sameThreads(*held)))
    return op.emitOpError() << "lhs is " << op.getLhs().getType()
                            << ", which is not how instruction " << atom->name
                            << " takes it from registers";
  if (held && tile::isLoopInvariant(op.getLhs(), op))
    return op.emitOpError("has an lhs in registers from outside its loop, which ptxas miscompiles; "
                          "pass a buffer");
  return success();
}

/// The sums that a dot starts from. They are null where that is zero.
SmallVector<Value> startingSums(Kernel &k, Value acc, const Fragments &fragments) {
  if (isa<tile::PendingType>(acc.getType()))
    return k.sumsOf(acc);
  Fragment tile = k.fragment(acc);
  bool isZero = llvm::all_of(tile.elements, [](Element element) {
    return element.packed && (matchPattern(element.packed, m_PosZeroFloat()) ||
                              matchPattern(element.packed, m_Zero()));
  });
  return llvm::map_to_vector(llvm::seq(fragments.size()), [&](unsigned number) {
    return isZero ? Value()
                  : pack(k.e, tile.gather(fragments.startOf(number), fragments.one.registers),
                         tile.type);
  });
}

/// The vectors of an lhs in registers, by their place in the iteration space.
using LhsVectors = llvm::MapVector<Coord, Value>;
Coord lhsPlaceOf(Coord point) {
  return along(0, positionOf(point, M)) | along(1, positionOf(point, K));
}

LhsVectors packLhs(Kernel &k, Value lhs, const Layout &one) {
  LhsVectors vectors;
  if (!tile::isTile(lhs.getType()))
    return vectors;
  Fragment held = k.fragment(lhs);
  Bases repeats = held.layout.registers;
  llvm::erase_if(repeats, [&](Coord bit) { return one.registerOf(bit) != 0; });
  for (unsigned number = 0; number < 1U << repeats.size(); ++number)
    vectors[combine(repeats, number)] =
        pack(k.e, held.gather(combine(repeats, number), one.registers), held.type);
  return vectors;
}

void handOver(Kernel &k, MutableArrayRef<Value> sums, LhsVectors &lhs) {
  SmallVector<Value *> vectors;
  for (Value &vector : llvm::concat<Value>(sums, llvm::make_second_range(lhs)))
    if (vector)
      vectors.push_back(&vector);
  SmallVector<Value> before = llvm::to_vector(llvm::make_pointee_range(vectors));
  auto fence = MmaFenceOp::create(k.b, ValueRange(before).getTypes(), before);
  for (auto [vector, after] : llvm::zip_equal(vectors, fence.getResults()))
    *vector = after;
}

template <typename Op>
FailureOr<tile::DotMapping> checkSwapped(Kernel &k, Op op, const Atom &atom) {
  if (!tile::isTile(op.getRhs().getType()))
    return op.emitOpError() << "has an rhs in a buffer, but instruction " << atom.name
                            << " takes it from registers";
  if (failed(tile::checkSharedFit(op, atom)) || failed(checkRole(k, op, atom)))
    return failure();
  FailureOr<tile::DotMapping> mapping = tile::recoverDotMapping(op, atom);
  if (failed(mapping) || failed(checkLaidOut(op, "lhs", op.getLhs(), *atom.shared,
                                             mapping->lhsSwizzle(op), "instruction " + atom.name)))
    return failure();
  if (tile::isLoopInvariant(op.getRhs(), op))
    return op.emitOpError("has an rhs in registers from outside its loop, which ptxas miscompiles");
  return mapping;
}

/// An instruction holds its operand's registers until it has finished. So they go in pairs, and
/// each pair is made while the one before it runs. ptxas serializes a deeper queue, and spills with
/// longer batches.
template <typename Op>
FailureOr<SmallVector<Value>> startSwapped(Kernel &k, Op op, const Atom &atom) {
  FailureOr<tile::DotMapping> mapping = checkSwapped(k, op, atom);
  if (failed(mapping))
    return failure();
  std::vector<tile::DotOperand> operands = tile::getDotOperands(op, atom);
  auto inRhs = operands[1].place, inAcc = operands[2].place;
  Operand lhs(k, op.getLhs(), op.getLhsSlot(), M, K, mapping->waves);
  Fragment rhs = k.fragment(op.getRhs());
  ArrayRef<Coord> inVector = ArrayRef(rhs.layout.registers).take_front(atom.rhs.registers.size());
  Bases repeats = mapping->findRepeats(op);
  Bases inBatch = takeFront(repeats, repeats.empty() ? 0 : 1);

  Fragments fragments(op, atom);
  SmallVector<Value> sums = startingSums(k, op.getAcc(), fragments);
  bool continues = isa<tile::PendingType>(Value(op.getAcc()).getType());
  auto type = VectorType::get(atom.acc.size(), op.getAccTile().getElementType());
  for (unsigned batch = 0; batch < 1U << repeats.size(); ++batch) {
    auto points = llvm::map_to_vector(llvm::seq(1U << inBatch.size()), [&](unsigned number) {
      return combine(repeats, batch) | combine(inBatch, number);
    });
    LhsVectors vectors;
    for (Coord point : points)
      vectors[inRhs(point)] = pack(k.e, rhs.gather(inRhs(point), inVector), rhs.type);
    handOver(k, continues || batch ? MutableArrayRef<Value>() : sums, vectors);
    for (Coord point : points) {
      Value &sum = sums[fragments.numberOf(inAcc(point))];
      sum = MmaAsyncOp::create(k.b, type, atom.original, rhs.type, vectors[inRhs(point)], 0, 0,
                               lhs.getAddress(), lhs.bytesTo(point), lhs.getPitch(), 0,
                               op.getTransposed(), sum);
    }
    MmaCommitOp::create(k.b);
    MmaWaitOp::create(k.b, TypeRange(), 1, ValueRange());
  }
  return sums;
}

template <typename Op>
FailureOr<SmallVector<Value>> start(Kernel &k, Op op) {
  const Atom *atom = tile::findSharedAtom(op, op.getAtom(), k.target);
  if (atom && atom->isSwapped())
    return startSwapped(k, op, *atom);
  if (failed(check(k, op, atom)))
    return failure();
  Fragments fragments(op, *atom);
  Bases warpgroups = fragments.whole.map([&](Coord c) { return fragments.pointOf(c); }).waves;
  std::fill_n(warpgroups.begin(), fragments.one.waves.size(), 0);
  Operand rhs(k, op.getRhs(), op.getRhsSlot(), op.getTransposed() ? N : K,
              op.getTransposed() ? K : N, warpgroups);
  bool transposed = op.getTransposed() || tile::transposesRhs(op, *atom);
  std::optional<Operand> lhs;
  if (!tile::isTile(op.getLhs().getType()))
    lhs.emplace(k, op.getLhs(), op.getLhsSlot(), M, K, warpgroups);

  SmallVector<Value> sums = startingSums(k, op.getAcc(), fragments);
  LhsVectors vectors = packLhs(k, op.getLhs(), tile::lhsFragmentOf(op, *atom));
  if (bool continues = isa<tile::PendingType>(Value(op.getAcc()).getType()); !continues || !lhs)
    handOver(k, continues ? MutableArrayRef<Value>() : sums, vectors);
  auto type = VectorType::get(atom->acc.size(), op.getAccTile().getElementType());
  for (auto [number, sum] : llvm::enumerate(sums)) {
    for (int64_t step = 0; step < fragments.partLength; step += atom->k) {
      Coord point = fragments.pointOf(fragments.startOf(number)) | along(K, step);
      sum = MmaAsyncOp::create(k.b, type, atom->name, op.getLhsTile().getElementType(),
                               lhs ? lhs->getAddress() : vectors[lhsPlaceOf(point)],
                               lhs ? lhs->bytesTo(point) : 0, lhs ? lhs->getPitch() : 0,
                               rhs.getAddress(), rhs.bytesTo(point), rhs.getPitch(),
                               rhs.strideFor(transposed ? atom->k : atom->n), transposed, sum);
    }
  }
  return sums;
}

template <typename Op>
void finish(Kernel &k, Op dot, ValueRange sums, unsigned pending, Value result) {
  Fragments fragments(dot, *tile::findSharedAtom(dot, dot.getAtom(), k.target));
  Fragment tile = Fragment::zeros(result.getType());
  auto wait = MmaWaitOp::create(k.b, sums.getTypes(), pending, sums);
  for (auto [number, sum] : llvm::enumerate(wait.getResults()))
    tile.scatter(fragments.startOf(number), fragments.one.registers, unpack(k.e, sum));
  k.define(result, tile);
}

bool closesGroup(Operation &op) {
  return isa<tile::DotAsyncOp>(op) && isa<tile::DotWaitOp>(*op.user_begin());
}
} // namespace

LogicalResult lane::lower(Kernel &k, tile::DotSharedOp op) {
  FailureOr<SmallVector<Value>> sums = start(k, op);
  if (failed(sums))
    return failure();
  MmaCommitOp::create(k.b);
  finish(k, op, *sums, 0, op);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::DotAsyncOp op) {
  if (auto before = op.getAcc().getDefiningOp<tile::DotAsyncOp>();
      before && before.getAtom() != op.getAtom())
    return op.emitOpError() << "adds to the pending sum of another instruction, "
                            << before.getAtom();
  FailureOr<SmallVector<Value>> sums = start(k, op);
  if (failed(sums))
    return failure();
  k.sumsOf(op) = *sums;
  if (closesGroup(*op) && !tile::isTile(op.getRhs().getType()))
    MmaCommitOp::create(k.b);
  return success();
}

LogicalResult lane::lower(Kernel &k, tile::DotWaitOp op) {
  auto dot = op.getPending().getDefiningOp<tile::DotAsyncOp>();
  if (!dot)
    return op.emitOpError("waits for something other than a 'tile.dot_async'");
  finish(k, dot, k.sumsOf(dot),
         std::count_if(std::next(dot->getIterator()), op->getIterator(), closesGroup), op);
  return success();
}
