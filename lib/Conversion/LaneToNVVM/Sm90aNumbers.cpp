// Widening and narrowing fp8 and fp4 on sm_90a.

#include "Sm90aSelector.h"

#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlac;
using namespace mlac::lane;

Value Sm90aSelector::permuteBytes(Value low, Value high, ArrayRef<int64_t> places) {
  return intrinsic("nvvm.prmt", low.getType(), {low, high, encodePlaces(places, 4)});
}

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

/// Only for this `mov` does ptxas have the second conversion join the halves.
Value Sm90aSelector::narrowToFp8(ConvertOp op) {
  Value real = removeScale(op);
  SmallVector<Value> pairs;
  for (unsigned index : {0, 2})
    pairs.push_back(intrinsic("nvvm.ff.to.e4m3x2.rn", b.getI16Type(),
                              {elementOf(real, index + 1), elementOf(real, index)}));
  return reinterpret(emitAssembly(b, b.getI32Type(), pairs, "mov.b32 $0, {$1, $2};", "=r,h,h",
                                  /*hasSideEffects=*/false)
                         .getResult(0),
                     op.getType());
}

Value Sm90aSelector::select(ConvertOp op) {
  Type from = op.getSource().getType().getElementType();
  if (target.isOwnFp8(from) || numberOf(from) == Number::FP4)
    return widen(op);
  return target.isOwnFp8(op.getType().getElementType()) ? narrowToFp8(op) : convertByBits(op);
}
