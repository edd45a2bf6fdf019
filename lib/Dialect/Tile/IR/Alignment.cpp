// How wide the pieces of an access to global memory may be. To know too little only costs time.

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlac;
using namespace mlac::tile;

namespace {
/// Counts the low bits of an integer that are zero in every run. Wrapping keeps them so.
class TrailingZeros {
public:
  unsigned of(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    if (depth == kMaxDepth)
      return 0;
    ++depth;
    unsigned zeros = std::min(derive(value), kMost);
    --depth;
    return known[value] = zeros;
  }

private:
  static constexpr unsigned kMost = 31, kMaxDepth = 128;

  unsigned leastOf(ValueRange values) {
    unsigned least = kMost;
    for (Value value : values)
      least = std::min(least, of(value));
    return least;
  }

  unsigned afterDropping(Value value, uint64_t bits) {
    return of(value) - std::min<uint64_t>(of(value), bits);
  }

  static unsigned ofSize(host::DimOp dim) {
    int64_t size = dim.getTensor().getType().getDimSize(dim.getAxis());
    return llvm::countr_zero(ShapedType::isStatic(size)
                                 ? static_cast<uint64_t>(size)
                                 : host::getImpliedFactor(dim.getTensor(), dim.getAxis()));
  }

  unsigned derive(Value value) {
    using namespace arith;
    if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
      return constant.countr_zero();
    if (scf::ForOp loop = scf::getForInductionVarOwner(value))
      return std::min(of(loop.getLowerBound()), of(loop.getStep()));
    Operation *any = value.getDefiningOp();
    if (!any)
      return 0;
    APInt rhs;
    bool byConstant =
        any->getNumOperands() == 2 && matchPattern(any->getOperand(1), m_ConstantInt(&rhs));
    return llvm::TypeSwitch<Operation *, unsigned>(any)
        .Case([&](host::DimOp op) { return ofSize(op); })
        .Case([&](host::MultipleOfOp op) {
          return std::max<unsigned>(of(op.getValue()), llvm::countr_zero(op.getFactor()));
        })
        .Case<AddIOp, SubIOp, OrIOp, XOrIOp, RemSIOp, RemUIOp, MinSIOp, MinUIOp, MaxSIOp, MaxUIOp,
              ExtSIOp, ExtUIOp, TruncIOp, IndexCastOp, IndexCastUIOp>(
            [&](auto op) { return leastOf(op->getOperands()); })
        .Case([&](SelectOp op) { return leastOf(op->getOperands().drop_front()); })
        .Case([&](MulIOp op) { return of(op.getLhs()) + of(op.getRhs()); })
        .Case([&](AndIOp op) { return std::max(of(op.getLhs()), of(op.getRhs())); })
        .Case([&](ShLIOp op) {
          return of(op.getLhs()) + (byConstant ? rhs.getLimitedValue(kMost) : 0);
        })
        .Case<ShRSIOp, ShRUIOp>([&](auto op) {
          return byConstant ? afterDropping(op.getLhs(), rhs.getLimitedValue()) : 0;
        })
        .Case<DivSIOp, DivUIOp>([&](auto op) {
          return byConstant && rhs.isPowerOf2() ? afterDropping(op.getLhs(), rhs.logBase2()) : 0;
        })
        .Default([](Operation *) { return 0; });
  }

  DenseMap<Value, unsigned> known;
  unsigned depth = 0;
};

/// What divides the bytes of `count` elements of a tile or a memref. Null is no bound at all.
unsigned factorOf(Value count, Type type) {
  if (!count)
    return kAccessBytes;
  uint64_t bits = uint64_t{storedBits(type)} << TrailingZeros().of(count);
  return std::gcd<uint64_t>(bits, 8 * kAccessBytes) / 8;
}

int64_t alignWithStaticStrides(MemRefType type, int64_t alignment) {
  int64_t element = llvm::divideCeil(bitsPerElement(type), 8);
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  for (int64_t stride : ArrayRef(strides).drop_back())
    if (ShapedType::isStatic(stride))
      alignment = std::gcd(alignment, stride * element);
  return alignment;
}

int64_t bytesOfRun(GlobalAccess access) {
  return access.getTileType().getShape().back() * storedBits(access.getTileType()) / 8;
}
} // namespace

bool tile::isMultiple(Value value, int64_t factor) {
  return (int64_t{1} << TrailingZeros().of(value)) % factor == 0;
}

unsigned tile::rowAlignment(MemRefType type) {
  int64_t element = llvm::divideCeil(bitsPerElement(type), 8);
  if (type.getRank() < 2 || type.isDynamicDim(type.getRank() - 1))
    return element;
  return alignWithStaticStrides(type,
                                std::gcd<int64_t>(kAccessBytes, type.getShape().back() * element));
}

unsigned tile::promisedAlignment(GlobalAccess access) {
  MemRefType type = access.getMemref().getType();
  if (access.getTileType().getRank() == 1)
    return storedBits(type) / 8;
  int64_t alignment = std::gcd<int64_t>(rowAlignment(type), bytesOfRun(access));
  APInt start;
  if (matchPattern(access.getIndices().back(), m_ConstantInt(&start)))
    alignment = std::gcd(alignment, start.getSExtValue() * storedBits(type) / 8);
  return alignment;
}

RunFactors tile::findRunFactors(GlobalAccess access) {
  MemRefType type = access.getMemref().getType();
  RankedTensorType tile = access.getTileType();
  auto stated = std::clamp<uint64_t>(host::getAlignment(access.getMemref()), 1, kAccessBytes);
  Value length = tile.getRank() == 1 ? access.getRows() : Value();
  return {static_cast<unsigned>(alignWithStaticStrides(type, stated)),
          factorOf(access.getIndices().back(), type),
          std::min(factorOf(access.getColumns(), tile), factorOf(length, tile))};
}

unsigned tile::runAlignment(GlobalAccess access) {
  unsigned promised = promisedAlignment(access);
  if (access.getIndexRank() == access.getTileType().getRank() ||
      (!access.getColumns() && !host::getAlignment(access.getMemref())))
    return promised;
  RunFactors factors = findRunFactors(access);
  auto proven = std::min<int64_t>({factors.rows, factors.start, bytesOfRun(access)});
  return std::max(std::min(std::max<unsigned>(promised, proven), factors.bound), 1U);
}
