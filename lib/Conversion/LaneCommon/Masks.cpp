#include "mla/Conversion/LaneCommon/Masks.h"

#include "mla/Dialect/Tile/Utils/Emitter.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlac;
using namespace mlac::lane;

namespace {
/// The bits that may be set in an i32 that is made of parts of the thread's number.
uint32_t possibleBits(Value value) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return constant.getZExtValue();
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::AndIOp>(op))
    return possibleBits(op->getOperand(0)) & possibleBits(op->getOperand(1));
  if (isa_and_nonnull<arith::XOrIOp>(op))
    return possibleBits(op->getOperand(0)) | possibleBits(op->getOperand(1));
  if (!isa_and_nonnull<arith::ShLIOp, arith::ShRUIOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&constant)) || constant.uge(32))
    return ~0U;
  uint32_t bits = possibleBits(op->getOperand(0));
  return isa<arith::ShLIOp>(op) ? bits << constant.getZExtValue() : bits >> constant.getZExtValue();
}

/// The place that `compare` holds against a bound, if it is a small one plus a small constant.
arith::AddIOp findPlace(arith::CmpIOp compare) {
  constexpr uint32_t kSmall = 1 << 30;
  bool isUpper = compare.getPredicate() == arith::CmpIPredicate::slt;
  auto sum = compare->getOperand(!isUpper).getDefiningOp<arith::AddIOp>();
  bool isPlace = (isUpper || compare.getPredicate() == arith::CmpIPredicate::sle) && sum &&
                 sum.getType().isInteger(32) && matchPattern(sum.getRhs(), m_Constant()) &&
                 (possibleBits(sum.getLhs()) | possibleBits(sum.getRhs())) < kSmall;
  return isPlace ? sum : arith::AddIOp();
}

/// The comparisons of one block that share a bound and the thread's place.
struct Mask {
  /// The bound less that place.
  Value rest;
  /// Those on `constant < rest`, and the largest of their constants.
  SmallVector<arith::SelectOp> choices;
  uint32_t most = 0;

  void rewrite(arith::CmpIOp compare, arith::AddIOp place) {
    bool isUpper = compare.getPredicate() == arith::CmpIPredicate::slt;
    if (!rest) {
      ImplicitLocOpBuilder b(compare.getLoc(), compare);
      Emitter e(b);
      // No place is negative, so this changes no answer, and the difference cannot overflow.
      rest = e.sub(e.max(compare->getOperand(isUpper), 0), place.getLhs());
    }
    compare->setOperand(isUpper, rest);
    compare->setOperand(!isUpper, place.getRhs());
    auto choice =
        compare->hasOneUse() ? dyn_cast<arith::SelectOp>(*compare->user_begin()) : nullptr;
    if (!isUpper || !choice || choice.getCondition() != compare || !choice.getType().isF32() ||
        choice->getBlock() != compare->getBlock())
      return;
    choices.push_back(choice);
    most = std::max(most, possibleBits(place.getRhs()));
  }

  /// Whether a branch pays, and can stand where the last choice does.
  bool maySkip() const {
    constexpr size_t kFewest = 8;
    auto comesLater = [&](Operation *user) {
      Operation *last = choices.back();
      return last->isBeforeInBlock(last->getBlock()->findAncestorOpInBlock(*user));
    };
    return choices.size() >= kFewest && llvm::all_of(choices, [&](Operation *choice) {
             return !choices.back()->isBeforeInBlock(choice) &&
                    llvm::all_of(choice->getUsers(), comesLater);
           });
  }

  /// A comparison's result takes two wait states to reach its choice. A word with a bit for each of
  /// 31 places takes none.
  Value chooseByBits(Emitter &e, arith::SelectOp choice, SpreadBit spreadBit) const {
    constexpr int64_t kPlaces = 31;
    int64_t place = possibleBits(choice.getCondition().getDefiningOp()->getOperand(0));
    Value seen = e.min(e.max(e.sub(rest, place / kPlaces * kPlaces), 0), kPlaces);
    Value hides = spreadBit(e.b, e.shl(e.i32(-1), seen), place % kPlaces);
    Value kept = e.bitcast(choice.getTrueValue(), hides.getType()),
          other = e.bitcast(choice.getFalseValue(), hides.getType());
    return e.bitcast(e.bitXor(kept, e.bitAnd(hides, e.bitXor(kept, other))), choice.getType());
  }

  void skip(SpreadBit spreadBit) {
    ImplicitLocOpBuilder b(rest.getLoc(), choices.back());
    Emitter e(b);
    auto each = [&](auto get) {
      return [&, get] { return llvm::to_vector_of<Value>(llvm::map_range(choices, get)); };
    };
    auto choose = each([&](arith::SelectOp choice) { return chooseByBits(e, choice, spreadBit); });
    SmallVector<Value> results =
        e.emitChoice(AnyOp::create(b, e.le(rest, e.i32(most))), choose,
                     each([](arith::SelectOp choice) { return choice.getTrueValue(); }));
    for (auto [choice, result] : llvm::zip_equal(choices, results)) {
      Operation *compare = choice.getCondition().getDefiningOp();
      choice.replaceAllUsesWith(result);
      choice.erase();
      compare->erase();
    }
  }
};
} // namespace

void lane::simplifyMasks(Operation *root, SpreadBit spreadBit) {
  llvm::MapVector<std::tuple<Block *, Value, Value>, Mask> masks;
  root->walk([&](arith::CmpIOp compare) {
    if (arith::AddIOp place = findPlace(compare)) {
      Value bound = compare.getLhs() == place ? compare.getRhs() : compare.getLhs();
      masks[{compare->getBlock(), bound, place.getLhs()}].rewrite(compare, place);
    }
  });
  for (Mask &mask : llvm::make_second_range(masks))
    if (spreadBit && mask.maySkip())
      mask.skip(spreadBit);
}
