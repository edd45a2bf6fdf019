// Ops that work on each element by itself.

#include "Kernel.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlac;
using namespace mlac::lane;
using tile::bitsPerElement;

namespace {
bool isNarrow(Type type) { return numberOf(type) && bitsPerElement(type) <= 8; }

/// Targets have packed forms of these, so they go two at a time. Packed f32 takes the matrix unit's
/// multipliers, which in a staggered loop the other waves are using.
bool worksOnPairs(Operation *op, ArrayRef<Fragment> operands) {
  if (isa<arith::TruncFOp>(op) ||
      (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, math::FmaOp>(op) &&
       !tile::runsStaggered(op)))
    return true;
  const Fragment &first = operands.front();
  return bitsPerElement(first.type) == 16 && first.elements.front().packedSize() == 2;
}

/// A scale as f32; with `inverse`, its reciprocal.
Value scaleValue(Kernel &k, Element element, Type type, bool inverse) {
  constexpr int kBias = 127, kFraction = 23;
  Emitter &e = k.e;
  Value scale = pack(e, element, type);
  if (type.isF32())
    return inverse ? e.div(1, scale) : scale;
  // LLVM would mask a byte that it has cut from a word, even if the cut lost nothing.
  auto cast = scale.getDefiningOp<arith::BitcastOp>();
  Value exponent = e.bitcast(cast ? cast.getIn() : scale, e.b.getI8Type());
  if (auto cut = exponent.getDefiningOp<arith::TruncIOp>(); cut && cut.hasNoUnsignedWrap())
    exponent = cut.getIn();
  exponent = e.convert(exponent, e.b.getI32Type());
  return e.bitcast(e.shl(inverse ? e.sub(2 * kBias, exponent) : exponent, kFraction),
                   e.b.getF32Type());
}

Fragment uniformFragment(const Layout &layout, Value value) {
  return {layout, value.getType(), Elements(layout.size(), {value})};
}

/// The registers that one instruction converts together. Nibbles are costly to move, so those of a
/// word are widened where they lie. So are bytes that lie in the pairs that widening gives.
SmallVector<SmallVector<unsigned, 8>> groupByWord(const Fragment &source, unsigned perWord,
                                                  unsigned pairDistance) {
  SmallVector<SmallVector<unsigned, 8>> groups;
  constexpr unsigned kAbsent = ~0U;
  DenseMap<Value, size_t> groupOfPacked;
  Element first = source.elements.front();
  bool hasPairs = first.packedSize() == perWord && bitsPerElement(source.type) == 8 &&
                  source.elements.size() > 1 &&
                  source.elements[1] == Element{first.packed, pairDistance};
  for (auto [number, element] : llvm::enumerate(source.elements)) {
    bool inPlace = (bitsPerElement(source.type) == 4 || hasPairs) && element.packedSize() > 1;
    size_t group = inPlace ? groupOfPacked.try_emplace(element.packed, groups.size()).first->second
                           : number / perWord;
    unsigned place = inPlace ? element.index : number % perWord;
    if (group == groups.size() || groups[group][place] != kAbsent) {
      group = groups.size();
      groups.emplace_back(perWord, kAbsent);
    }
    groups[group][place] = number;
  }
  return groups;
}

/// Keeps together the pairs that the target's widening gives, which LLVM would not find again.
Elements unpackConverted(Kernel &k, Value converted, Type from) {
  auto type = cast<VectorType>(converted.getType());
  if (bitsPerElement(type) != 16)
    return unpack(k.e, converted);
  unsigned distance = k.target.getWidening(from).pairDistance;
  Elements elements(type.getNumElements());
  for (unsigned low = 0; low < elements.size(); ++low) {
    if (low & distance)
      continue;
    Value pair = pack(k.e, {{converted, low}, {converted, low | distance}}, type.getElementType());
    elements[low] = {pair, 0};
    elements[low | distance] = {pair, 1};
  }
  return elements;
}

/// Converts to or from a narrow type, if the elements of each word share a power-of-two scale.
std::optional<Fragment> convertWords(Kernel &k, const Fragment &source, const Fragment &scale,
                                     Type type) {
  unsigned perWord = kWordBits / std::min(bitsPerElement(source.type), bitsPerElement(type));
  auto groups = groupByWord(source, perWord, k.target.getWidening(source.type).pairDistance);
  auto present = [&](unsigned number) { return number < source.elements.size(); };
  auto scaleOf = [&](ArrayRef<unsigned> group) {
    return scale.elements[*llvm::find_if(group, present)];
  };
  for (ArrayRef<unsigned> group : groups)
    if (llvm::any_of(group, [&](unsigned number) {
          return present(number) && scale.elements[number] != scaleOf(group);
        }))
      return std::nullopt;

  Fragment result{source.layout, type, Elements(source.elements.size())};
  for (ArrayRef<unsigned> group : groups) {
    Elements word = llvm::map_to_vector<8>(group, [&](unsigned number) {
      return present(number) ? source.elements[number] : Element();
    });
    Value converted =
        ConvertOp::create(k.b, VectorType::get(perWord, type), pack(k.e, word, source.type),
                          scaleValue(k, scaleOf(group), scale.type, false));
    for (auto [number, element] :
         llvm::zip_equal(group, unpackConverted(k, converted, source.type)))
      if (present(number))
        result.elements[number] = element;
  }
  return result;
}

Fragment convertPlain(Kernel &k, const Fragment &source, Type type) {
  if (source.type == type)
    return source;
  if (isNarrow(source.type) || isNarrow(type))
    return *convertWords(k, source, uniformFragment(source.layout, k.e.f32(1)), type);
  return mapRegisters(k, source, type, 2,
                      [&](ValueRange values) { return k.e.convert(values[0], type); });
}

/// The instructions for fp8 and fp4 have f32, f16 or bf16 on their other side, and one rounding.
LogicalResult checkConversion(Operation *op) {
  Type from = getElementTypeOrSelf(op->getOperand(0)), to = getElementTypeOrSelf(op->getResult(0));
  auto truncation = dyn_cast<arith::TruncFOp>(op);
  constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
  if (isa<Float32Type, Float16Type, BFloat16Type>(isNarrow(from) ? to : from) &&
      (!truncation || truncation.getRoundingmode().value_or(kNearest) == kNearest))
    return success();
  return op->emitOpError()
         << "of " << from << " to " << to << " is not supported: f8E4M3FN, f8E4M3FNUZ and "
         << "f4E2M1FN convert only to and from f32, f16 and bf16, to_nearest_even";
}

template <typename Op>
LogicalResult lowerScaling(Kernel &k, Op op, bool divides) {
  Fragment source = expand(k.fragment(op.getSource()), op.getType(),
                           Projection::leading(tile::shapeOf(op), op.getType().getRank()));
  Fragment scale = expand(k.fragment(op.getScale()), op.getType(),
                          tile::project(op, op.getScale(), op.getDims()));
  k.define(op, convertScaled(k, source, scale, op.getType().getElementType(), divides));
  return success();
}
} // namespace

Fragment lane::mapRegisters(Kernel &k, ArrayRef<Fragment> operands, Type type, unsigned width,
                            function_ref<Value(ValueRange)> emit) {
  Fragment result{operands.front().layout, type, {}};
  width = std::min(width, result.layout.size());
  for (unsigned first = 0; first < result.layout.size(); first += width) {
    SmallVector<Value> values = llvm::map_to_vector(operands, [&](const Fragment &operand) {
      return pack(k.e, ArrayRef(operand.elements).slice(first, width), operand.type);
    });
    result.elements.append(unpack(k.e, emit(values)));
  }
  return result;
}

Fragment lane::convertScaled(Kernel &k, const Fragment &source, const Fragment &scale, Type type,
                             bool divides) {
  if (!scale.type.isF32() && isNarrow(divides ? type : source.type))
    if (std::optional<Fragment> result = convertWords(k, source, scale, type))
      return *result;
  Type f32 = k.b.getF32Type();
  Fragment factors{source.layout, f32, {}};
  for (Element element : scale.elements)
    factors.elements.push_back(
        {scaleValue(k, element, scale.type, divides && !scale.type.isF32())});
  Fragment scaled =
      mapRegisters(k, {convertPlain(k, source, f32), factors}, f32, 2, [&](ValueRange values) {
        return divides && scale.type.isF32() ? k.e.div(values[0], values[1])
                                             : k.e.mul(values[0], values[1]);
      });
  return convertPlain(k, scaled, type);
}

LogicalResult lane::lower(Kernel &k, tile::DequantOp op) { return lowerScaling(k, op, false); }
LogicalResult lane::lower(Kernel &k, tile::QuantizeOp op) { return lowerScaling(k, op, true); }

LogicalResult lane::lowerElementwise(Kernel &k, Operation *op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) || op->getNumResults() != 1 ||
      isa<VectorType>(op->getResultTypes().front()))
    return op->emitOpError() << "cannot be part of a kernel"
                             << (isa<tile::RoundableOp>(op) ? "; run --tile-quantize first" : "");
  Value result = op->getResult(0);
  Type type = getElementTypeOrSelf(result);
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat))) {
    Value scalar = arith::ConstantOp::create(k.b, splat.getSplatValue<TypedAttr>());
    k.define(result, uniformFragment(Fragment::zeros(result.getType()).layout, scalar));
    return success();
  }
  auto cloneOn = [&](ValueRange values, Type resultType) {
    Operation *clone = k.b.clone(*op);
    clone->setOperands(values);
    clone->getResult(0).setType(resultType);
    return clone->getResult(0);
  };
  bool narrows = isa<arith::ExtFOp, arith::TruncFOp>(op) &&
                 (isNarrow(type) || isNarrow(getElementTypeOrSelf(op->getOperand(0))));
  narrows |= isa<arith::SIToFPOp>(op) && isNarrow(getElementTypeOrSelf(op->getOperand(0))) &&
             tile::isTile(result.getType()) && isa<Float32Type, Float16Type, BFloat16Type>(type);
  if (narrows && failed(checkConversion(op)))
    return failure();
  if (!narrows && !tile::isTile(result.getType())) {
    k.define(result, cloneOn(llvm::map_to_vector(op->getOperands(),
                                                 [&](Value value) { return k.scalar(value); }),
                             type));
    return success();
  }
  if (op->getNumOperands() == 0 || type.isIndex())
    return op->emitOpError("gives a tile that is neither a splat nor of numbers");

  // A select may have a scalar condition.
  SmallVector<Fragment, 3> operands = llvm::map_to_vector<3>(op->getOperands(), [&](Value value) {
    return expand(k.fragment(value), result.getType(),
                  Projection::leading(tile::shapeOf(result), tile::shapeOf(value).size()));
  });
  if (narrows)
    k.define(result, convertPlain(k, operands.front(), type));
  else
    k.define(
        result,
        mapRegisters(k, operands, type, worksOnPairs(op, operands) ? 2 : 1, [&](ValueRange values) {
          return cloneOn(values, withElement(values.back().getType(), type));
        }));
  return success();
}
