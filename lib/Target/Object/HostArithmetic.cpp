#include "HostArithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using llvm::ConstantRange;
using mlac::HostArithmetic;
using Number = HostArithmetic::Number;

namespace {
/// No product of two values wraps in this many bits.
constexpr unsigned kRangeBits = 128;
constexpr unsigned kHostBits = 64, kSizeBits = 32;

ConstantRange between(int64_t least, int64_t most) {
  return {APInt(kRangeBits, least, /*isSigned=*/true),
          APInt(kRangeBits, most, /*isSigned=*/true) + 1};
}

ConstantRange rangeOfWidth(unsigned width) {
  return width == 1 ? between(0, 1) : between(llvm::minIntN(width), llvm::maxIntN(width));
}

unsigned widthOf(Value value) {
  return value.getType().isIndex() ? kHostBits : value.getType().getIntOrFloatBitWidth();
}

int64_t power(unsigned exponent) { return int64_t{1} << exponent; }

/// What is left of a range once the calls outside `limit` are refused.
ConstantRange confine(const ConstantRange &range, const ConstantRange &limit) {
  ConstantRange rest = range.intersectWith(limit, ConstantRange::Signed);
  return rest.isEmptySet() || !limit.contains(rest) ? limit : rest;
}
} // namespace

Number::Number(int64_t literal) : word(std::to_string(literal)), range(between(literal, literal)) {}
Number::Number(std::string word, const ConstantRange &range)
    : word(std::move(word)), range(confine(range, rangeOfWidth(kHostBits))) {}

//===----------------------------------------------------------------------===//
// The manifest's operations
//===----------------------------------------------------------------------===//

Number HostArithmetic::let(const Twine &operation, const ConstantRange &range) {
  Number result("%" + std::to_string(lets++), range);
  os << "let " << result.word << ' ' << operation << '\n';
  return result;
}

Number HostArithmetic::let(StringRef name, const Number &x, const Number &y,
                           const ConstantRange &range) {
  return let(name + " " + x.word + " " + y.word, range);
}

Number HostArithmetic::add(const Number &x, const Number &y) {
  return let("add", x, y, x.range.add(y.range));
}

Number HostArithmetic::sub(const Number &x, const Number &y) {
  return let("sub", x, y, x.range.sub(y.range));
}

Number HostArithmetic::mul(const Number &x, const Number &y) {
  return let("mul", x, y, x.range.multiply(y.range));
}

Number HostArithmetic::div(const Number &x, const Number &y) {
  return let("div", x, y, x.range.sdiv(y.range));
}

Number HostArithmetic::ceilDiv(const Number &x, const Number &y) {
  return let("ceildiv", x, y, x.range.sdiv(y.range).add(between(0, 1)).smin(x.range.abs()));
}

Number HostArithmetic::rem(const Number &x, const Number &y) {
  return let("rem", x, y, x.range.srem(y.range));
}

Number HostArithmetic::min(const Number &x, const Number &y) {
  return let("min", x, y, x.range.smin(y.range));
}

Number HostArithmetic::max(const Number &x, const Number &y) {
  return let("max", x, y, x.range.smax(y.range));
}

Number HostArithmetic::test(StringRef relation, const Number &x, const Number &y) {
  return let(relation, x, y, between(0, 1));
}

Number HostArithmetic::select(const Number &condition, const Number &x, const Number &y) {
  return let("select " + condition.word + " " + x.word + " " + y.word,
             x.range.unionWith(y.range, ConstantRange::Signed));
}

//===----------------------------------------------------------------------===//
// Widths and signs
//===----------------------------------------------------------------------===//

Number HostArithmetic::raiseNegative(const Number &x, int64_t amount) {
  if (x.range.isAllNonNegative())
    return x;
  return {add(x, mul(test("lt", x, 0), amount)).word, between(0, amount - 1)};
}

Number HostArithmetic::wrap(const Number &x, unsigned width) {
  if (rangeOfWidth(width).contains(x.range))
    return x;
  int64_t bias = width == 1 ? 0 : power(width - 1);
  Number lowBits = rem(x, power(width));
  return sub(raiseNegative(rem(add(lowBits, bias), power(width)), power(width)), bias);
}

Number HostArithmetic::checked(Value value) {
  Number x = exact(value);
  ConstantRange allowed = rangeOfWidth(widthOf(value));
  if (allowed.contains(x.range))
    return x;
  // This overflows just if the value does not fit.
  mul(x, power(kHostBits - widthOf(value)));
  x.range = confine(x.range, allowed);
  define(value, x);
  return x;
}

Number HostArithmetic::asSigned(Value value) {
  return widthOf(value) == 1 ? sub(0, exact(value)) : checked(value);
}

Number HostArithmetic::asUnsigned(Value value) {
  Number x = checked(value);
  if (widthOf(value) < kHostBits)
    return raiseNegative(x, power(widthOf(value)));
  // This overflows just if the top bit is set, which no value of a manifest could stand for.
  if (!x.range.isAllNonNegative())
    add(x, INT64_MIN);
  return {x.word, confine(x.range, between(0, INT64_MAX))};
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Number HostArithmetic::compare(Operation *op) {
  // "eq" and "ne", or a signedness before "lt", "le", "gt" or "ge".
  StringRef predicate = arith::stringifyCmpIPredicate(cast<arith::CmpIOp>(op).getPredicate());
  auto read = [&](Value value) {
    return predicate.size() == 2 ? checked(value)
           : predicate[0] == 'u' ? asUnsigned(value)
                                 : asSigned(value);
  };
  Number x = read(op->getOperand(0)), y = read(op->getOperand(1));
  StringRef relation = predicate.take_back(2);
  return relation[0] == 'g' ? test(relation == "gt" ? "lt" : "le", y, x) : test(relation, x, y);
}

Number HostArithmetic::compute(Operation *op) {
  using namespace arith;
  if (APInt value; matchPattern(op, m_ConstantInt(&value)))
    return value.getBitWidth() == 1 ? static_cast<int64_t>(value.getZExtValue())
                                    : value.getSExtValue();
  if (isa<CmpIOp>(op))
    return compare(op);

  bool isUnsigned =
      isa<DivUIOp, CeilDivUIOp, RemUIOp, MinUIOp, MaxUIOp, ExtUIOp, IndexCastUIOp>(op);
  bool isModular = isa<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, SelectOp, TruncIOp>(op);
  unsigned width = widthOf(op->getResult(0));
  bool narrows = isa<IndexCastOp, IndexCastUIOp>(op) && width <= widthOf(op->getOperand(0));
  auto in = llvm::map_to_vector<3>(op->getOperands(), [&](Value value) {
    return isModular || narrows ? exact(value) : isUnsigned ? asUnsigned(value) : asSigned(value);
  });
  Number result = llvm::TypeSwitch<Operation *, Number>(op)
                      .Case([&](AddIOp) { return add(in[0], in[1]); })
                      .Case([&](SubIOp) { return sub(in[0], in[1]); })
                      .Case([&](MulIOp) { return mul(in[0], in[1]); })
                      .Case<DivSIOp, DivUIOp>([&](auto) { return div(in[0], in[1]); })
                      .Case<CeilDivSIOp, CeilDivUIOp>([&](auto) { return ceilDiv(in[0], in[1]); })
                      .Case([&](FloorDivSIOp) { return sub(0, ceilDiv(sub(0, in[0]), in[1])); })
                      .Case<RemSIOp, RemUIOp>([&](auto) { return rem(in[0], in[1]); })
                      .Case<MinSIOp, MinUIOp, AndIOp>([&](auto) { return min(in[0], in[1]); })
                      .Case<MaxSIOp, MaxUIOp, OrIOp>([&](auto) { return max(in[0], in[1]); })
                      .Case([&](XOrIOp) { return test("ne", in[0], in[1]); })
                      .Case([&](SelectOp) { return select(in[0], in[1], in[2]); })
                      .Default([&](Operation *) { return in[0]; });
  bool staysExact = width >= kSizeBits && !isUnsigned && !isa<CastOpInterface>(op);
  return staysExact ? result : wrap(result, width);
}

void HostArithmetic::write(Operation *op) { define(op->getResult(0), compute(op)); }

void HostArithmetic::writeQuery(Value value, const Twine &operation) {
  define(value, let(operation, between(0, llvm::maxIntN(widthOf(value)))));
}

Number HostArithmetic::writeQuery(const Twine &operation) {
  return let(operation, between(0, INT64_MAX));
}

void HostArithmetic::writeScalar(Value value, StringRef name) {
  define(value, let("value " + name, rangeOfWidth(widthOf(value))));
}
