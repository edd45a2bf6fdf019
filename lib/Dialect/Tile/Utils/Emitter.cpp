#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlac;
using IntTest = arith::CmpIPredicate;
using FloatTest = arith::CmpFPredicate;

static bool isFloat(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

Type mlac::withElement(Type type, Type element) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

double mlac::largestOf(Type element) {
  if (auto real = dyn_cast<FloatType>(element))
    return APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
  return static_cast<double>(llvm::maxIntN(element.getIntOrFloatBitWidth()));
}

bool mlac::hasNaN(Type element) {
  auto real = dyn_cast<FloatType>(element);
  return real && APFloat::semanticsHasNaN(real.getFloatSemantics());
}

Value Emitter::splat(Value scalar, Type type) {
  if (scalar.getType() == type)
    return scalar;
  if (isa<VectorType>(type))
    return b.createOrFold<vector::BroadcastOp>(type, scalar);
  return tile::BroadcastOp::create(b, type, scalar, ArrayRef<int64_t>());
}

Value Emitter::constant(Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr attr;
  if (isa<FloatType>(element))
    attr = b.getFloatAttr(element, value);
  else
    attr = b.getIntegerAttr(
        element, APInt(64, static_cast<int64_t>(value)).trunc(element.getIntOrFloatBitWidth()));
  return splat(arith::ConstantOp::create(b, attr), type);
}

Value Emitter::iota(int64_t size) {
  return tile::IotaOp::create(b, RankedTensorType::get({size}, b.getI32Type()));
}

static SmallVector<Value> asIndices(ImplicitLocOpBuilder &b, ValueRange indices) {
  return llvm::map_to_vector(indices, [&](Value index) {
    return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), index);
  });
}

Value Emitter::load(Value memref, ValueRange indices) {
  return memref::LoadOp::create(b, memref, asIndices(b, indices));
}

void Emitter::store(Value value, Value memref, ValueRange indices) {
  memref::StoreOp::create(b, value, memref, asIndices(b, indices));
}

std::pair<Value, Value> Emitter::unify(Term x, Term y) {
  bool yLeads = !x.value || (y.value && isa<ShapedType>(y.value.getType()));
  Type type = yLeads ? (y.value ? y.value.getType() : b.getI32Type()) : x.value.getType();
  auto fit = [&](Term term) {
    return term.value ? splat(term.value, type) : constant(type, term.literal);
  };
  return {fit(x), fit(y)};
}

template <typename IntOp, typename FloatOp>
Value Emitter::binary(Term x, Term y) {
  auto [lhs, rhs] = unify(x, y);
  return isFloat(lhs) ? b.createOrFold<FloatOp>(lhs, rhs) : b.createOrFold<IntOp>(lhs, rhs);
}

Value Emitter::add(Term x, Term y) { return binary<arith::AddIOp, arith::AddFOp>(x, y); }
Value Emitter::sub(Term x, Term y) { return binary<arith::SubIOp, arith::SubFOp>(x, y); }
Value Emitter::mul(Term x, Term y) { return binary<arith::MulIOp, arith::MulFOp>(x, y); }
Value Emitter::div(Term x, Term y) { return binary<arith::DivUIOp, arith::DivFOp>(x, y); }
Value Emitter::rem(Term x, Term y) { return binary<arith::RemUIOp>(x, y); }
Value Emitter::min(Term x, Term y) { return binary<arith::MinSIOp, arith::MinNumFOp>(x, y); }
Value Emitter::max(Term x, Term y) { return binary<arith::MaxSIOp, arith::MaxNumFOp>(x, y); }
Value Emitter::bitAnd(Term x, Term y) { return binary<arith::AndIOp>(x, y); }
Value Emitter::bitOr(Term x, Term y) { return binary<arith::OrIOp>(x, y); }
Value Emitter::bitXor(Term x, Term y) { return binary<arith::XOrIOp>(x, y); }
Value Emitter::shl(Term x, Term y) { return binary<arith::ShLIOp>(x, y); }
Value Emitter::shr(Term x, Term y) { return binary<arith::ShRUIOp>(x, y); }

Value Emitter::ceilDiv(Term x, Term y) {
  Term less = y.value ? Term(sub(y, 1)) : Term(y.literal - 1);
  return div(add(x, less), y);
}

Value Emitter::compare(IntTest forInts, FloatTest forFloats, Term x, Term y) {
  auto [lhs, rhs] = unify(x, y);
  return isFloat(lhs) ? b.createOrFold<arith::CmpFOp>(forFloats, lhs, rhs)
                      : b.createOrFold<arith::CmpIOp>(forInts, lhs, rhs);
}

Value Emitter::eq(Term x, Term y) { return compare(IntTest::eq, FloatTest::OEQ, x, y); }
Value Emitter::ne(Term x, Term y) { return compare(IntTest::ne, FloatTest::UNE, x, y); }
Value Emitter::lt(Term x, Term y) { return compare(IntTest::slt, FloatTest::OLT, x, y); }
Value Emitter::le(Term x, Term y) { return compare(IntTest::sle, FloatTest::OLE, x, y); }

Value Emitter::select(Value condition, Term x, Term y) {
  auto [ifTrue, ifFalse] = unify(x, y);
  if (isa<ShapedType>(condition.getType())) {
    Type type = withElement(condition.getType(), getElementTypeOrSelf(ifTrue));
    ifTrue = splat(ifTrue, type);
    ifFalse = splat(ifFalse, type);
  }
  return b.createOrFold<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Value Emitter::both(Value x, Value y) { return x && y ? bitAnd(x, y) : x ? x : y; }

Value Emitter::convert(Value x, Type element) {
  Type type = withElement(x.getType(), element);
  if (type == x.getType())
    return x;
  if (!isFloat(x) && isa<FloatType>(element))
    return arith::SIToFPOp::create(b, type, x);
  // In a sum this large, the last bit of the fraction counts ones.
  if (isFloat(x) && element.isInteger())
    return convert(bitcast(add(convert(x, b.getF32Type()), 0x1.8p23), b.getI32Type()), element);
  bool widens = tile::bitsPerElement(element) > tile::bitsPerElement(x.getType());
  if (!isFloat(x))
    return widens ? b.createOrFold<arith::ExtUIOp>(type, x)
                  : b.createOrFold<arith::TruncIOp>(type, x);
  return widens ? Value(arith::ExtFOp::create(b, type, x)) : arith::TruncFOp::create(b, type, x);
}

/// A conversion that overflows gives NaN on some targets, so the limit comes first. It is made of
/// selects because `min` and `max` would turn a NaN into a number.
Value Emitter::saturate(Value x, Type element) {
  if (tile::bitsPerElement(element) > 8)
    return convert(x, element);
  double most = largestOf(element), least = element.isInteger() ? -most - 1 : -most;
  if (!hasNaN(element))
    x = select(eq(x, x), x, 0);
  x = select(lt(most, x), most, x);
  return convert(select(lt(x, least), least, x), element);
}

Value Emitter::bitcast(Value x, Type element) {
  Type type = withElement(x.getType(), element);
  return type == x.getType() ? x : b.createOrFold<arith::BitcastOp>(type, x);
}

Value Emitter::broadcast(Value x, ArrayRef<int64_t> shape, ArrayRef<int64_t> dims) {
  return b.createOrFold<tile::BroadcastOp>(RankedTensorType::get(shape, getElementTypeOrSelf(x)), x,
                                           isa<ShapedType>(x.getType()) ? dims
                                                                        : ArrayRef<int64_t>());
}

Value Emitter::reduce(tile::Combiner combiner, Value x, ArrayRef<int64_t> shape,
                      ArrayRef<int64_t> dims) {
  Type element = getElementTypeOrSelf(x);
  return tile::ReduceOp::create(b, shape.empty() ? element : RankedTensorType::get(shape, element),
                                combiner, x, dims);
}

Value Emitter::combine(tile::Combiner combiner, Value x, Value y) {
  if (combiner == tile::Combiner::add)
    return add(x, y);
  return combiner == tile::Combiner::max ? max(x, y) : min(x, y);
}

void Emitter::emitIf(Value condition, function_ref<void()> emitThen,
                     function_ref<void()> emitElse) {
  if (!condition)
    return emitThen();
  auto branch = scf::IfOp::create(b, condition, /*withElseRegion=*/static_cast<bool>(emitElse));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  emitThen();
  if (!emitElse)
    return;
  b.setInsertionPointToStart(branch.elseBlock());
  emitElse();
}

SmallVector<Value> Emitter::emitChoice(Value condition, EmitValues emitThen, EmitValues emitElse) {
  auto yielding = [this](EmitValues emit) {
    return [this, emit](OpBuilder &inner, Location) {
      OpBuilder::InsertionGuard guard(b);
      b.restoreInsertionPoint(inner.saveInsertionPoint());
      scf::YieldOp::create(b, emit());
    };
  };
  return scf::IfOp::create(b, condition, yielding(emitThen), yielding(emitElse)).getResults();
}

void Emitter::emitFor(Value begin, Value end, Value step, function_ref<void(Value)> emitBody) {
  emitFor(begin, end, step, {}, [&](Value index, ValueRange) {
    emitBody(index);
    return SmallVector<Value>();
  });
}

SmallVector<Value> Emitter::emitFor(Value begin, Value end, Value step, ValueRange initial,
                                    EmitStep emitStep) {
  auto emitBody = [&](OpBuilder &inner, Location, Value index, ValueRange carried) {
    OpBuilder::InsertionGuard guard(b);
    b.restoreInsertionPoint(inner.saveInsertionPoint());
    scf::YieldOp::create(b, emitStep(index, carried));
  };
  return scf::ForOp::create(b, begin, end, step, initial, emitBody).getResults();
}
