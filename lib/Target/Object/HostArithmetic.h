// The host's `arith` ops as the `let` statements of a manifest.

#ifndef MLA_LIB_TARGET_OBJECT_HOSTARITHMETIC_H
#define MLA_LIB_TARGET_OBJECT_HOSTARITHMETIC_H

#include "mlir/IR/Operation.h"
#include "llvm/IR/ConstantRange.h"

namespace mlac {

/// A manifest has only exact arithmetic on 64 signed bits, and refuses a call that overflows them.
/// An integer is held as its signed value, and a condition as 0 or 1. Unsigned ops and narrow types
/// are spelled out, except where the ranges of the operands show that they make no difference.
///
/// A sum or product of 32 bits or more does not wrap: it is a size, and a wrapped size would be a
/// wrong one. It stays exact, and the call is refused where that could change a result.
class HostArithmetic {
public:
  /// A literal or the result of a `let`, with the values that it may have.
  struct Number {
    Number(int64_t literal);
    Number(std::string word, const llvm::ConstantRange &range);

    std::string word;
    llvm::ConstantRange range;
  };

  explicit HostArithmetic(llvm::raw_ostream &os) : os(os) {}

  /// `op` has passed `host::checkEntryPoint`.
  void write(mlir::Operation *op);
  /// Defines `value` as a `dim`, `stride` or `option`, none of which is negative.
  void writeQuery(mlir::Value value, const llvm::Twine &operation);
  /// The same for a query that stands for no value of the IR.
  Number writeQuery(const llvm::Twine &operation);
  /// Defines `value` as the scalar argument `name`. A float is held as its bits.
  void writeScalar(mlir::Value value, llvm::StringRef name);
  void define(mlir::Value value, const Number &number) { numbers.insert_or_assign(value, number); }

  /// The value, which an overflow may have taken beyond its type.
  Number exact(mlir::Value value) const { return numbers.at(value); }
  /// The value, with a statement that refuses the call unless it fits its type.
  Number checked(mlir::Value value);
  Number mul(const Number &x, const Number &y);

private:
  Number let(const llvm::Twine &operation, const llvm::ConstantRange &range);
  Number let(llvm::StringRef name, const Number &x, const Number &y,
             const llvm::ConstantRange &range);
  Number add(const Number &x, const Number &y);
  Number sub(const Number &x, const Number &y);
  Number div(const Number &x, const Number &y);
  Number ceilDiv(const Number &x, const Number &y);
  Number rem(const Number &x, const Number &y);
  Number min(const Number &x, const Number &y);
  Number max(const Number &x, const Number &y);
  Number test(llvm::StringRef relation, const Number &x, const Number &y);
  Number select(const Number &condition, const Number &x, const Number &y);

  /// `x`, plus `amount` if it is negative.
  Number raiseNegative(const Number &x, int64_t amount);
  /// The value of that width whose bits are the low ones of `x`.
  Number wrap(const Number &x, unsigned width);
  Number asSigned(mlir::Value value);
  Number asUnsigned(mlir::Value value);
  Number compare(mlir::Operation *op);
  Number compute(mlir::Operation *op);

  llvm::raw_ostream &os;
  llvm::DenseMap<mlir::Value, Number> numbers;
  unsigned lets = 0;
};

} // namespace mlac

#endif
