// The integer ops of `arith` and `math`. Lanes that are masked off compute on garbage, so nothing
// here may trap: a result that is not defined is all ones.

#include "Frame.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlac::eval {
namespace {

constexpr Bits kUndefined = ones(64);

/// One operand, read as unsigned and as signed.
struct Int {
  Int(Bits bits, unsigned width) : u(bits), s(llvm::SignExtend64(bits, width)), width(width) {}
  APInt wide() const { return APInt(width, u); }

  Bits u;
  int64_t s;
  unsigned width;
};

/// Sets the first result from the first operand and, if `function` takes two, the second.
template <typename Function>
void mapElements(Operation *op, Frame &frame, Function function) {
  ArrayRef<Bits> x = frame.get(op->getOperands().front()), y = frame.get(op->getOperands().back());
  MutableArrayRef<Bits> result = frame.define(op->getResult(0));
  unsigned width = widthOf(op->getOperand(0).getType());
  Bits mask = ones(widthOf(op->getResult(0).getType()));
  for (size_t i = 0; i < result.size(); ++i) {
    if constexpr (std::is_invocable_v<Function, Int>)
      result[i] = static_cast<Bits>(function(Int(x[i], width))) & mask;
    else
      result[i] = static_cast<Bits>(function(Int(x[i], width), Int(y[i], width))) & mask;
  }
}

template <typename Function>
void mapWith(Operation *op, Frame &frame) {
  mapElements(op, frame, Function());
}

template <typename... Ops, typename Function>
void define(Semantics &semantics, Function) {
  semantics.share<mapWith<Function>, Ops...>();
}

bool divides(Int x, Int y) { return y.u != 0 && (x.s != INT64_MIN || y.s != -1); }

/// A negative power rounds toward zero.
Bits power(Int base, Int exponent) {
  if (exponent.s < 0 && base.s != 1 && base.s != -1)
    return 0;
  Bits product = 1;
  for (Bits square = base.u, rest = exponent.u; rest; square *= square, rest /= 2)
    product *= rest % 2 ? square : 1;
  return product;
}

void compareInts(arith::CmpIOp op, Frame &frame) {
  arith::CmpIPredicate predicate = op.getPredicate();
  mapElements(op, frame, [&](Int x, Int y) {
    return arith::applyCmpPredicate(predicate, x.wide(), y.wide());
  });
}

void addDivisions(Semantics &s) {
  using namespace arith;
  define<DivUIOp>(s, [](Int x, Int y) { return y.u ? x.u / y.u : kUndefined; });
  define<RemUIOp>(s, [](Int x, Int y) { return y.u ? x.u % y.u : kUndefined; });
  define<CeilDivUIOp>(s,
                      [](Int x, Int y) { return y.u ? llvm::divideCeil(x.u, y.u) : kUndefined; });
  define<DivSIOp>(s, [](Int x, Int y) { return divides(x, y) ? x.s / y.s : -1; });
  define<RemSIOp>(s, [](Int x, Int y) { return divides(x, y) ? x.s % y.s : -1; });
  define<CeilDivSIOp>(
      s, [](Int x, Int y) { return divides(x, y) ? llvm::divideCeilSigned(x.s, y.s) : -1; });
  define<FloorDivSIOp>(
      s, [](Int x, Int y) { return divides(x, y) ? llvm::divideFloorSigned(x.s, y.s) : -1; });
}

} // namespace

void addIntegerOps(Semantics &s) {
  using namespace arith;
  define<AddIOp>(s, [](Int x, Int y) { return x.u + y.u; });
  define<SubIOp>(s, [](Int x, Int y) { return x.u - y.u; });
  define<MulIOp>(s, [](Int x, Int y) { return x.u * y.u; });
  define<AndIOp>(s, [](Int x, Int y) { return x.u & y.u; });
  define<OrIOp>(s, [](Int x, Int y) { return x.u | y.u; });
  define<XOrIOp>(s, [](Int x, Int y) { return x.u ^ y.u; });
  define<ShLIOp>(s, [](Int x, Int y) { return y.u < x.width ? x.u << y.u : kUndefined; });
  define<ShRUIOp>(s, [](Int x, Int y) { return y.u < x.width ? x.u >> y.u : kUndefined; });
  define<ShRSIOp>(s, [](Int x, Int y) { return y.u < x.width ? x.s >> y.u : -1; });
  define<MinSIOp>(s, [](Int x, Int y) { return std::min(x.s, y.s); });
  define<MaxSIOp>(s, [](Int x, Int y) { return std::max(x.s, y.s); });
  define<MinUIOp>(s, [](Int x, Int y) { return std::min(x.u, y.u); });
  define<MaxUIOp>(s, [](Int x, Int y) { return std::max(x.u, y.u); });
  define<ExtUIOp, TruncIOp, IndexCastUIOp, BitcastOp>(s, [](Int x) { return x.u; });
  define<ExtSIOp, IndexCastOp>(s, [](Int x) { return x.s; });
  define<math::AbsIOp>(s, [](Int x) { return x.s < 0 ? -x.u : x.u; });
  define<math::IPowIOp>(s, [](Int x, Int y) { return power(x, y); });
  define<math::CtPopOp>(s, [](Int x) { return llvm::popcount(x.u); });
  define<math::CountLeadingZerosOp>(s, [](Int x) { return x.wide().countl_zero(); });
  define<math::CountTrailingZerosOp>(s, [](Int x) { return x.wide().countr_zero(); });
  addDivisions(s);
  s.add<compareInts>();
}

} // namespace mlac::eval
