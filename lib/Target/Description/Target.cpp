#include "mla/Target/Target.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlac;

template <typename Range, typename Predicate>
static auto findIn(const Range &range, Predicate matches) {
  auto found = llvm::find_if(range, matches);
  return found == range.end() ? nullptr : &*found;
}

std::optional<Number> mlac::numberOf(Type type) {
  for (Number number :
       {Number::BF16, Number::F16, Number::FP8, Number::FP4, Number::I8, Number::FP8FNUZ})
    if (typeOf(number, type.getContext()) == type)
      return number;
  return std::nullopt;
}

Type mlac::typeOf(Number number, MLIRContext *context) {
  switch (number) {
  case Number::BF16:
    return BFloat16Type::get(context);
  case Number::F16:
    return Float16Type::get(context);
  case Number::FP8:
    return Float8E4M3FNType::get(context);
  case Number::FP4:
    return Float4E2M1FNType::get(context);
  case Number::I8:
    return IntegerType::get(context, 8);
  case Number::FP8FNUZ:
    return Float8E4M3FNUZType::get(context);
  }
  llvm_unreachable("not a Number");
}

bool mlac::isFp8(Type type) { return isa<Float8E4M3FNType, Float8E4M3FNUZType>(type); }

Type mlac::sumTypeOf(Type element) {
  Builder b(element.getContext());
  return element.isInteger() ? Type(b.getI32Type()) : b.getF32Type();
}

int64_t OperandRule::swizzle(int64_t address, unsigned pitch) const {
  return address ^ (address % getPeriod(pitch) / lineBytes * kAccessBytes);
}

unsigned TransposingRead::getRunBytes() const {
  auto withinRun = [](Source source) { return source.withinRun; };
  return (granuleBits << (llvm::count_if(elements, withinRun) + llvm::count_if(lanes, withinRun))) /
         8;
}

static bool takes(const Atom &atom, Type lhs, Type rhs) {
  return atom.lhsType == numberOf(lhs) && atom.rhsType == numberOf(rhs);
}

const Atom *Target::findAtom(Type lhs, Type rhs, unsigned m) const {
  return findIn(atoms, [&](const Atom &atom) {
    return takes(atom, lhs, rhs) && !atom.isSwapped() && (!m || atom.m == m);
  });
}

const Atom *Target::findSwappedAtom(Type lhs, Type rhs, unsigned m, int64_t rows) const {
  const Atom *found = nullptr;
  for (const Atom &atom : atoms)
    if (takes(atom, lhs, rhs) && atom.isSwapped() && atom.n == m && (!found || atom.m <= rows))
      found = &atom;
  return found;
}

bool Target::scalesBlocksOf(Type rhs) const {
  const Atom *atom = findAtom(typeOf(ownFp8, rhs.getContext()), rhs, 0);
  return atom && atom->lhsScale;
}

const Atom *Target::findAtom(StringRef atomName, Type lhs, Type rhs) const {
  return findIn(atoms,
                [&](const Atom &atom) { return takes(atom, lhs, rhs) && atom.name == atomName; });
}

const Atom &Target::widen(const Atom &atom, int64_t columns) const {
  auto kindOf = [](const Atom &any) {
    return std::tuple(any.m, any.k, any.lhsType, any.rhsType, any.isSwapped());
  };
  const Atom *widest = &atom;
  for (const Atom &other : atoms)
    if (kindOf(other) == kindOf(atom) && widest->n < other.n && other.n <= columns)
      widest = &other;
  return *widest;
}

const TransposingRead *Target::findRead(StringRef readName) const {
  return findIn(reads, [&](const TransposingRead &read) { return read.name == readName; });
}

const LaneSwap *Target::findSwap(unsigned distance) const {
  return findIn(swaps, [&](const LaneSwap &swap) { return swap.distance == distance; });
}

const BankRule &Target::getBankRule(unsigned bytes, bool write) const {
  return *findIn(banks,
                 [&](const BankRule &rule) { return rule.write == write && rule.bytes >= bytes; });
}

const Widening &Target::getWidening(Type type) const {
  return numberOf(type) == Number::FP4 ? fp4 : type.isInteger() ? int8 : fp8;
}

unsigned Target::shareRegisters(unsigned threads) const {
  return llvm::alignDown(std::min(registers / threads, specialization->mostRegisters),
                         specialization->registerStep);
}

ArrayRef<const Target *> mlac::getTargets() {
  static const std::array targets = {&getGfx942(), &getGfx950(), &getSm90a()};
  return targets;
}

const Target *mlac::findTarget(StringRef name) {
  for (const Target *target : getTargets())
    if (target->name == name)
      return target;
  return nullptr;
}

std::string mlac::listTargets(std::optional<Family> family) {
  SmallVector<StringRef> names;
  for (const Target *target : getTargets())
    if (family.value_or(target->family) == target->family)
      names.push_back(target->name);
  return llvm::join(names, ", ");
}
