// The matrix instructions of sm_90a.

#include "Sm90aSelector.h"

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
  return vectorOfStruct(intrinsic(Twine("nvvm.mma.m16n8k16.row.col.") + (half ? "f32.f32" : "bf16"),
                                  structOf(b.getF32Type(), atom.acc.size()), arguments));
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

/// The instruction, for `count` accumulators that are followed by their ties and the two starts.
std::string wgmma(MmaSharedOp op, const Atom &atom) {
  unsigned count = atom.acc.size();
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "{ .reg .b32 low; .reg .b64 lhs, rhs;\n\t"
     << describe("lhs", 2 * count, op.getLhsImmediate(), op.getLhsPitch(), 0)
     << describe("rhs", 2 * count + 1, op.getRhsImmediate(), op.getRhsPitch(), op.getStride())
     << llvm::formatv("wgmma.mma_async.sync.aligned.m{0}n{1}k{2}.f32.{3}.{3} {{", atom.m, atom.n,
                      atom.k, op.getElement());
  llvm::interleaveComma(llvm::seq(count), os, [&](unsigned number) { os << '$' << number; });
  // PTX calls an rhs transposed if its rows run along n, which is the opposite of our sense.
  os << "}, lhs, rhs, 1, 1, 1, 0, " << (op.getTransposed() ? 0 : 1) << "; }";
  return text;
}

/// Whether `op` may stay in flight: its sum goes only to the next instruction, and nothing before
/// that could tell.
bool isContinued(MmaSharedOp op) {
  Operation *next = op->getNextNode();
  while (isa<CopyAsyncOp, CommitOp>(next) ||
         (isPure(next) && !next->getNumRegions() && next->getNextNode()))
    next = next->getNextNode();
  return isa<MmaSharedOp>(next) && op->hasOneUse() && *op->user_begin() == next;
}
} // namespace

/// Assembly that takes each element of `acc` and leaves its new value in the same register.
Value Sm90aSelector::updateInPlace(Value acc, const Twine &text, ValueRange inputs) {
  int64_t count = cast<VectorType>(acc.getType()).getNumElements();
  SmallVector<Value> operands;
  SmallVector<std::string> constraints(count, "=f");
  for (int64_t index = 0; index < count; ++index) {
    operands.push_back(elementOf(acc, index));
    constraints.push_back(std::to_string(index));
  }
  llvm::append_range(operands, inputs);
  constraints.append(inputs.size(), "r");
  constraints.push_back("~{memory}");
  auto assembled =
      emitAssembly(b, structOf(b.getF32Type(), count), operands, text, llvm::join(constraints, ","),
                   /*hasSideEffects=*/true);
  return vectorOfStruct(assembled.getResult(0));
}

Value Sm90aSelector::descriptorStart(Value address) {
  constexpr unsigned kStartBits = 14;
  return e.bitAnd(e.shr(shared ? e.add(shared, address) : address, kUnitShift),
                  (1 << kStartBits) - 1);
}

/// `wgmma` is asynchronous. A chain of them opens with a fence and closes with a wait, and the sum
/// passes through both, so that LLVM moves no use of its registers in between.
Value Sm90aSelector::select(MmaSharedOp op, const Atom &atom) {
  Value sum = op.getAcc();
  if (!inFlight.erase(sum))
    sum = updateInPlace(sum, "wgmma.fence.sync.aligned;");
  sum = updateInPlace(sum, wgmma(op, atom),
                      {descriptorStart(op.getLhs()), descriptorStart(op.getRhs())});
  if (!isContinued(op))
    return updateInPlace(sum,
                         "wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned 0;");
  inFlight.insert(sum);
  return sum;
}
