// Holds the interpreter's narrow floats to APFloat: at every value of each type, at every midpoint
// between two values, and one double to either side of all those.

#include "mla/Interpreter/Numbers.h"

#include "mlir/IR/Builders.h"

#include <cmath>

using namespace mlac::eval;

static std::vector<double> probesOf(FloatType type) {
  std::vector<double> probes = {1e-300, 1e300};
  // APFloat gives no meaning to infinity in a type that has only finite values.
  if (APFloat::semanticsHasNaN(type.getFloatSemantics()))
    probes.push_back(INFINITY);
  APFloat value = APFloat::getSmallest(type.getFloatSemantics());
  APFloat largest = APFloat::getLargest(type.getFloatSemantics());
  for (double below = 0;; value.next(/*nextDown=*/false)) {
    double x = value.convertToDouble(), halfStep = (x - below) / 2;
    for (double point : {x - halfStep, x, x + halfStep})
      probes.insert(probes.end(),
                    {std::nextafter(point, 0), point, std::nextafter(point, INFINITY)});
    if (value == largest)
      return probes;
    below = x;
  }
}

static bool agrees(FloatType type, double x) {
  APFloat expected(x);
  bool inexact = false;
  expected.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven, &inexact);
  const NumberCodec &codec = NumberCodec::of(type);
  double found = codec.decode(codec.encode(x));
  if (expected.isNaN() ? std::isnan(found)
                       : APFloat(found).bitwiseIsEqual(APFloat(expected.convertToDouble())))
    return true;
  llvm::outs() << type << ": " << x << " gives " << found << ", not " << expected.convertToDouble()
               << '\n';
  return false;
}

int main() {
  MLIRContext context;
  Builder types(&context);
  bool good = true;
  for (FloatType type : std::initializer_list<FloatType>{
           types.getBF16Type(), types.getF16Type(), types.getType<Float8E4M3FNType>(),
           types.getType<Float8E4M3FNUZType>(), types.getType<Float4E2M1FNType>()}) {
    std::vector<double> probes = probesOf(type);
    for (double x : probes)
      good &= agrees(type, x) && agrees(type, -x);
    llvm::outs() << type << ": " << probes.size() << " probes\n";
  }

  FloatType e8m0 = types.getType<Float8E8M0FNUType>();
  for (int exponent = -127; exponent <= 127; ++exponent)
    good &= agrees(e8m0, std::exp2(exponent));
  return !good;
}
