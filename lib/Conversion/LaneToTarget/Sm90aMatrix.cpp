// The matrix instructions of sm_90a.

#include "Sm90aSelector.h"

using namespace mlac;
using namespace mlac::lane;

Value Sm90aSelector::select(MmaOp op, const Atom &atom) {
  bool half = atom.lhsType == Number::F16;
  SmallVector<Value> arguments;
  for (Value operand : {op.getLhs(), op.getRhs()}) {
    Value words = reinterpret(operand, carrier(operand.getType()));
    for (unsigned word = 0; word < bitsOfValue(operand.getType()) / 32; ++word)
      arguments.push_back(
          reinterpret(elementOf(words, word),
                      half ? Type(VectorType::get(2, b.getF16Type())) : b.getI32Type()));
  }
  for (unsigned index = 0; index < atom.acc.size(); ++index)
    arguments.push_back(elementOf(op.getAcc(), index));
  return vectorOfStruct(intrinsic(Twine("nvvm.mma.m16n8k16.row.col.") + (half ? "f32.f32" : "bf16"),
                                  structOf(b.getF32Type(), atom.acc.size()), arguments));
}
