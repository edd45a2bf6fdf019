// The matrix instructions of sm_90a.

#include "Sm90aSelector.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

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
  StringRef types = half ? "f32.f32" : atom.lhsType == Number::I8 ? "s8" : "bf16";
  return vectorOfStruct(intrinsic("nvvm.mma.m16n8k" + Twine(atom.k) + ".row.col." + types,
                                  structOf(op.getType().getElementType(), atom.acc.size()),
                                  arguments));
}

namespace {
/// A matrix descriptor counts in units of 16 bytes.
constexpr unsigned kUnitShift = 4;

/// PTX that sets the register `name` to a descriptor. The operand `start` has the buffer's address
/// in units. Adding the rest here keeps LLVM from holding every descriptor of a loop in registers.
std::string describe(StringRef name, unsigned start, unsigned immediate, unsigned pitch,
                     unsigned stride) {
  constexpr unsigned kRowsPerGroup = 8, kStrideField = 16, kSwizzleField = 30;
  // The modes 1, 2 and 3 swizzle rows of 128, 64 and 32 bytes.
  unsigned mode = 8 - llvm::Log2_32(pitch);
  unsigned low = immediate >> kUnitShift | stride >> kUnitShift << kStrideField;
  unsigned high = kRowsPerGroup * pitch >> kUnitShift | mode << kSwizzleField;
  return llvm::formatv("add.u32 low, ${0}, {1}; mov.b64 {2}, {{low, {3:x}};\n\t", start, low, name,
                       high);
}

/// The operands `first` up to `end`, as a list.
std::string listOperands(size_t first, size_t end) {
  auto name = [](size_t number) { return "$" + std::to_string(number); };
  return "{" + llvm::join(llvm::map_range(llvm::seq(first, end), name), ", ") + "}";
}

/// The instruction. After the sums come their ties if it `adds`, the rhs's start, and the lhs.
std::string wgmma(SharedProduct op, const Atom &atom, bool adds) {
  unsigned count = atom.acc.size(), rhs = adds ? 2 * count : count;
  bool inRegisters = op.hasLhsInRegisters();
  bool integer = atom.lhsType == Number::I8;
  std::string element = integer                       ? "s8"
                        : atom.lhsType == Number::FP8 ? "e4m3"
                                                      : llvm::formatv("{0}", op.getElement()).str();
  std::string options = integer ? "" : ", 1, 1";
  // PTX calls an rhs transposed if its rows run along n, which is the opposite of our sense.
  if (!atom.needsTransposed)
    options += llvm::formatv("{0}, {1:d}", inRegisters ? "" : ", 0", !op.getTransposed());
  return llvm::formatv(
      "{{ .reg .b32 low; .reg .b64 lhs, rhs;\n\t{0}{1}"
      "wgmma.mma_async.sync.aligned.m{2}n{3}k{4}.{5}.{6}.{6} {7}, {8}, rhs, {9:d}{10}; }",
      inRegisters ? "" : describe("lhs", rhs + 1, op.getLhsImmediate(), op.getLhsPitch(), 0),
      describe("rhs", rhs, op.getRhsImmediate(), op.getRhsPitch(), op.getStride()), atom.m, atom.n,
      atom.k, integer ? "s32" : "f32", element, listOperands(0, count),
      inRegisters ? listOperands(rhs + 1, rhs + 1 + bitsOfValue(op.getLhs().getType()) / 32)
                  : "lhs",
      adds, options);
}

constexpr StringLiteral kFence = "wgmma.fence.sync.aligned;",
                        kCommit = "wgmma.commit_group.sync.aligned;";

std::string waitFor(unsigned pending) {
  return llvm::formatv("wgmma.wait_group.sync.aligned {0};", pending);
}

/// The constraints of `count` outputs of one kind, or of their ties.
std::string repeat(StringRef constraint, size_t count) {
  return llvm::join(SmallVector<StringRef>(count, constraint), "");
}
std::string ties(size_t count) {
  return llvm::join(
      llvm::map_range(llvm::seq(count), [](size_t number) { return std::to_string(number) + ","; }),
      "");
}
} // namespace

/// Assembly that leaves each of `scalars` in its register, and gives them as a struct.
Value Sm90aSelector::passThrough(ValueRange scalars, const Twine &text, bool hasSideEffects) {
  std::string constraints;
  for (Type type : scalars.getTypes())
    constraints += type.isF32() ? "=f," : type.isInteger(1) ? "=b," : "=r,";
  constraints += ties(scalars.size()) + (hasSideEffects ? "~{memory}" : "");
  auto members =
      LLVM::LLVMStructType::getLiteral(b.getContext(), llvm::to_vector(scalars.getTypes()));
  return emitAssembly(b, members, scalars, text, StringRef(constraints).rtrim(','), hasSideEffects)
      .getResult(0);
}

/// Assembly that the words of `vectors` pass through, so that LLVM moves no use or definition of
/// their registers across it.
SmallVector<Value> Sm90aSelector::handOver(ValueRange vectors, const Twine &text) {
  auto wordsOf = [&](Type type) {
    return cast<VectorType>(type).getElementType().isF32()
               ? type
               : VectorType::get(llvm::divideCeil(bitsOfValue(type), 32), b.getI32Type());
  };
  SmallVector<Value> words;
  for (Value vector : vectors) {
    auto type = cast<VectorType>(wordsOf(vector.getType()));
    Value whole = reinterpret(vector, type);
    for (int64_t index = 0; index < type.getNumElements(); ++index)
      words.push_back(elementOf(whole, index));
  }
  if (words.empty()) {
    assembly(text, "~{memory}");
    return {};
  }
  Value after = passThrough(words, text, /*hasSideEffects=*/true);
  int64_t next = 0;
  return llvm::map_to_vector(vectors.getTypes(), [&](Type type) {
    SmallVector<Value> own(cast<VectorType>(wordsOf(type)).getNumElements());
    for (Value &word : own)
      word = LLVM::ExtractValueOp::create(b, after, next++);
    return reinterpret(vectorOf(own), type);
  });
}

Value Sm90aSelector::descriptorStart(Value address) {
  constexpr unsigned kStartBits = 14;
  return e.bitAnd(e.shr(inShared(address), kUnitShift), (1 << kStartBits) - 1);
}

/// Each element of `acc`, which may be null, gets its new value in the same register.
Value Sm90aSelector::startProduct(SharedProduct op, Value acc) {
  const Atom &atom = *op.findAtom(target);
  size_t count = atom.acc.size(), tied = acc ? count : 0;
  SmallVector<Value> operands;
  for (size_t index = 0; index < tied; ++index)
    operands.push_back(elementOf(acc, index));
  operands.push_back(descriptorStart(op.getRhs()));
  if (op.hasLhsInRegisters()) {
    Value words = reinterpret(op.getLhs(), carrier(op.getLhs().getType()));
    for (unsigned word = 0; word < bitsOfValue(op.getLhs().getType()) / 32; ++word)
      operands.push_back(elementOf(words, word));
  } else {
    operands.push_back(descriptorStart(op.getLhs()));
  }
  Type sum = sumTypeOf(op.getElement());
  std::string constraints = repeat(sum.isF32() ? "=f," : "=r,", count) + ties(tied) +
                            repeat("r,", operands.size() - tied);
  return vectorOfStruct(emitAssembly(b, structOf(sum, count), operands, wgmma(op, atom, tied),
                                     constraints + "~{memory}",
                                     /*hasSideEffects=*/true)
                            .getResult(0));
}

SmallVector<Value> Sm90aSelector::selectAsynchronous(Operation *any) {
  using Values = SmallVector<Value>;
  return llvm::TypeSwitch<Operation *, Values>(any)
      .Case([&](MmaFenceOp op) { return handOver(op.getValues(), kFence); })
      .Case([&](MmaAsyncOp op) { return Values{startProduct(op, op.getAcc())}; })
      .Case([&](MmaCommitOp) { return handOver({}, kCommit); })
      .Case([&](MmaWaitOp op) { return handOver(op.getValues(), waitFor(op.getPending())); })
      .Case([&](MmaSharedOp op) {
        return handOver(startProduct(op, handOver(op.getAcc(), kFence).front()),
                        kCommit + "\n\t" + waitFor(0));
      })
      .Case([&](GroupBarrierOp op) { return select(op); })
      .Case<RegistersOp, MbarrierInitOp, MbarrierArriveOp, MbarrierExpectOp, MbarrierWaitOp,
            CopyTensorOp>([&](auto op) {
        select(op);
        return Values();
      });
}
