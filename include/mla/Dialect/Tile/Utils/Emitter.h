// Short spellings for the arithmetic that passes emit, so that a formula reads as one.

#ifndef MLA_DIALECT_TILE_UTILS_EMITTER_H
#define MLA_DIALECT_TILE_UTILS_EMITTER_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

namespace mlac {

/// A value, or a literal that takes the type of the operand beside it.
class Term {
public:
  template <std::derived_from<Value> V>
  Term(V value) : value(value) {}
  template <typename Op>
    requires std::is_base_of_v<OpState, Op>
  Term(Op op) : value(op->getResult(0)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Term(T literal) : literal(double(literal)) {}

  Value value;
  double literal = 0;
};

/// Emits integer or float ops according to the operands' types. A scalar beside a tile or a vector
/// is broadcast. Integers are signed, except that `div` and `rem` need them not to be negative.
class Emitter {
public:
  explicit Emitter(ImplicitLocOpBuilder &b) : b(b) {}

  Value constant(Type type, double value);
  Value i32(int64_t value) { return constant(b.getI32Type(), static_cast<double>(value)); }
  Value i64(int64_t value) { return constant(b.getI64Type(), static_cast<double>(value)); }
  Value f32(double value) { return constant(b.getF32Type(), value); }
  Value iota(int64_t size);
  /// The i32 `list[index]`, or the f32 in a memref of rank 0.
  Value load(Value memref, ValueRange indices = {});
  void store(Value value, Value memref, ValueRange indices);

  Value add(Term x, Term y);
  Value sub(Term x, Term y);
  Value mul(Term x, Term y);
  Value div(Term x, Term y);
  Value rem(Term x, Term y);
  Value ceilDiv(Term x, Term y);
  Value min(Term x, Term y);
  Value max(Term x, Term y);
  Value bitAnd(Term x, Term y);
  Value bitOr(Term x, Term y);
  Value bitXor(Term x, Term y);
  Value shl(Term x, Term y);
  /// A logical shift.
  Value shr(Term x, Term y);

  Value eq(Term x, Term y);
  Value ne(Term x, Term y);
  Value lt(Term x, Term y);
  Value le(Term x, Term y);
  Value select(Value condition, Term x, Term y);
  /// The conjunction of two conditions, either of which may be null for true.
  Value both(Value x, Value y);

  /// Converts each element: between floats by value, between integers by zero extension. An
  /// integer is signed where it becomes a float. A float must be in the range of an integer of up
  /// to 16 bits, and goes to the nearest even.
  Value convert(Value x, Type element);
  /// Converts f32, and limits it to the range of a narrow `element`. A NaN that has no code gives
  /// 0.
  Value saturate(Value x, Type element);
  Value bitcast(Value x, Type element);
  Value broadcast(Value x, ArrayRef<int64_t> shape, ArrayRef<int64_t> dims = {});
  Value reduce(tile::Combiner combiner, Value x, ArrayRef<int64_t> shape = {},
               ArrayRef<int64_t> dims = {});
  Value combine(tile::Combiner combiner, Value x, Value y);

  /// An `scf.if` without results. A null condition is true.
  void emitIf(Value condition, function_ref<void()> emitThen, function_ref<void()> emitElse = {});
  using EmitValues = function_ref<SmallVector<Value>()>;
  /// An `scf.if` that gives what either branch does.
  SmallVector<Value> emitChoice(Value condition, EmitValues emitThen, EmitValues emitElse);
  void emitFor(Value begin, Value end, Value step, function_ref<void(Value index)> emitBody);
  using EmitStep = function_ref<SmallVector<Value>(Value index, ValueRange carried)>;
  /// An `scf.for` that carries values from `initial` on, and gives the last.
  SmallVector<Value> emitFor(Value begin, Value end, Value step, ValueRange initial,
                             EmitStep emitStep);

  ImplicitLocOpBuilder &b;

private:
  Value splat(Value scalar, Type type);
  std::pair<Value, Value> unify(Term x, Term y);
  template <typename IntOp, typename FloatOp = IntOp>
  Value binary(Term x, Term y);
  Value compare(arith::CmpIPredicate forInts, arith::CmpFPredicate forFloats, Term x, Term y);
};

/// `type`, a scalar or a shaped type, with another element type.
Type withElement(Type type, Type element);
/// The largest finite value of a float or a signed integer.
double largestOf(Type element);
bool hasNaN(Type element);

} // namespace mlac

#endif
