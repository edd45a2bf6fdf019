#include "OuterScales.h"

#include "Accumulator.h"
#include "Rounding.h"

using namespace mlac;
using namespace mlac::tile;

/// Null unless `operand` has an f32 scale that varies along `axis` alone.
static Value scaleAlong(Value operand, int64_t axis) {
  Operand parts = Operand::of(operand);
  bool found = !parts.hasPowerOfTwoScale() && parts.dims == SmallVector{axis} &&
               bitsPerElement(operand.getType()) == 32;
  return found ? parts.scale : Value();
}

static void dropScale(OpOperand &use) {
  auto dequant = use.get().getDefiningOp<DequantOp>();
  ImplicitLocOpBuilder b(dequant.getLoc(), dequant);
  use.set(Emitter(b).convert(dequant.getSource(), b.getF32Type()));
  if (dequant->use_empty())
    dequant.erase();
}

void tile::moveScalesToSum(DotOp first) {
  if (!isZero(first.getAcc()) || first.getGroups() > 1 || first.getParts() > 1)
    return;
  SmallVector<DotOp> chain = chainFrom(first);
  auto take = [&](unsigned operand) {
    auto scaleOf = [&](DotOp dot) {
      return scaleAlong(dot->getOperand(operand), operand && !dot.getTransposed());
    };
    Value scale = llvm::all_equal(llvm::map_to_vector(chain, scaleOf)) ? scaleOf(first) : Value();
    for (DotOp dot : scale ? ArrayRef(chain) : ArrayRef<DotOp>())
      dropScale(dot->getOpOperand(operand));
    return scale;
  };
  Value rows = take(0), columns = take(1);
  if (!rows && !columns)
    return;

  ImplicitLocOpBuilder b(first.getLoc(), chain.back()->getNextNode());
  Emitter e(b);
  auto countOf = [](Value scale) { return scale ? shapeOf(scale).front() : 1; };
  int64_t blocks[] = {countOf(rows), countOf(columns)};
  Value factor = e.broadcast(rows ? rows : columns, blocks, !rows);
  if (rows && columns)
    factor = e.mul(factor, e.broadcast(columns, blocks, 1));
  Value sum = chain.back(), scaled = e.mul(sum, e.broadcast(factor, shapeOf(sum), {0, 1}));
  sum.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
}

void tile::moveScaleToLhs(DotOp dot) {
  Value scale = dot.getTransposed() ? Value() : scaleAlong(dot.getRhs(), 0);
  std::optional<Precision> precision = Operand::of(dot.getLhs()).precision;
  if (!scale || !precision || dot.getGroups() > 1)
    return;
  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  Emitter e(b);
  Value scaled = e.mul(dot.getLhs(), e.broadcast(scale, shapeOf(dot.getLhs()), 1));
  dot.getLhsMutable().assign(RoundableOp::create(b, scaled, *precision, /*unit=*/false));
  dropScale(dot.getRhsMutable());
}
