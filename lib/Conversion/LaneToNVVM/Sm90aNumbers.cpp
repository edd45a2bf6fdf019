// Widening and narrowing fp8 and fp4 on sm_90a.

#include "Sm90aSelector.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlac;
using namespace mlac::lane;

Value Sm90aSelector::widenFp8(Value word) {
  SmallVector<Value> elements;
  for (unsigned shift : {0, 16}) {
    Value pair = intrinsic("nvvm.e4m3x2.to.f16x2.rn", VectorType::get(2, b.getF16Type()),
                           e.convert(e.shr(word, shift), b.getI16Type()));
    elements.append({elementOf(pair, 0), elementOf(pair, 1)});
  }
  return vectorOf(elements);
}

/// Gives bf16 times 2^-126, whose sign lies 6 bits further from the magnitude than e2m1's does. Two
/// nibbles of each half of the word are pulled apart so at a time, then shifted to their place.
Value Sm90aSelector::widenFp4(Value word) {
  constexpr unsigned kGap = 6, kSignAndMagnitude = 0x81C081C0;
  // LLVM would merge this mask with the later ones, which costs two more instructions each time.
  auto blend = [&](unsigned magnitudeBits, Value magnitudes, Value signs) {
    return emitAssembly(b, word.getType(), ValueRange{magnitudes, signs},
                        ("lop3.b32 $0, $1, $2, " + Twine(magnitudeBits) + ", 0xE4;").str(),
                        "=r,r,r",
                        /*hasSideEffects=*/false)
        .getResult(0);
  };
  Value low = blend(0x00770077, word, e.shl(word, kGap));
  Value high = blend(0x01DC01DC, e.shr(word, kGap), word);
  SmallVector<Value> elements(8);
  for (auto [nibble, placed] :
       llvm::enumerate(std::array{e.shl(low, 6), e.shl(low, 2), e.shl(high, 4), high})) {
    Value pair =
        reinterpret(e.bitAnd(placed, kSignAndMagnitude), VectorType::get(2, b.getBF16Type()));
    elements[nibble] = elementOf(pair, 0);
    elements[nibble + 4] = elementOf(pair, 1);
  }
  return vectorOf(elements);
}

Value Sm90aSelector::widen(ConvertOp op) {
  Type narrow = op.getSource().getType().getElementType(), element = op.getType().getElementType();
  Value word = reinterpret(op.getSource(), b.getI32Type());
  Value values = numberOf(narrow) == Number::FP4 ? widenFp4(word) : widenFp8(word);
  int exponent = target.getWidening(narrow).exponent;
  APFloat scale(0.0F);
  if (values.getType() == op.getType() && matchPattern(op.getScale(), m_ConstantFloat(&scale)) &&
      scale.convertToDouble() == std::ldexp(1.0, exponent))
    return values;
  // A bf16 holds each value of fp8 and each scale, and is multiplied two at a time.
  if (!exponent && element.isBF16())
    return e.mul(e.convert(e.convert(values, b.getF32Type()), element),
                 e.convert(op.getScale(), element));
  Value real = e.mul(e.convert(values, b.getF32Type()), std::ldexp(1.0, -exponent));
  return e.convert(e.mul(real, op.getScale()), element);
}

/// Counts the midpoints below the magnitude. A tie counts where that makes the code even.
Value Sm90aSelector::narrowToFp4(Value x) {
  Value magnitude = math::AbsFOp::create(b, x),
        code = e.shl(e.shr(e.bitcast(x, b.getI32Type()), 31), 3);
  for (auto [below, midpoint] : llvm::enumerate(std::array{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0}))
    code = e.add(code, e.convert(below % 2 ? e.le(midpoint, magnitude) : e.lt(midpoint, magnitude),
                                 b.getI32Type()));
  return code;
}

Value Sm90aSelector::narrow(ConvertOp op) {
  Value real = e.mul(e.convert(op.getSource(), b.getF32Type()), e.div(1, op.getScale()));
  Value word = e.i32(0);
  if (numberOf(op.getType().getElementType()) == Number::FP4) {
    for (unsigned index = 0; index < 8; ++index)
      word = e.bitOr(word, e.shl(narrowToFp4(elementOf(real, index)), 4 * index));
  } else {
    for (unsigned index : {0, 2}) {
      Value pair = intrinsic("nvvm.ff.to.e4m3x2.rn", b.getI16Type(),
                             {elementOf(real, index + 1), elementOf(real, index)});
      word = e.bitOr(word, e.shl(e.convert(pair, b.getI32Type()), 8 * index));
    }
  }
  return reinterpret(word, op.getType());
}

Value Sm90aSelector::select(ConvertOp op) {
  return bitsOfValue(op.getSource().getType()) < bitsOfValue(op.getType()) ? widen(op) : narrow(op);
}
