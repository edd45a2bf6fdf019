// The convert-lane-to-nvvm pass: sm_90a's instructions.

#include "mla/Conversion/Passes.h"

#include "Selector.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace mlac {
#define GEN_PASS_DEF_CONVERTLANETONVVM
#include "mla/Conversion/Passes.h.inc"

using namespace lane;

namespace {
class Sm90aSelector : public Selector {
public:
  explicit Sm90aSelector(LLVM::LLVMFuncOp kernel) : Selector(kernel, getSm90a()) {}

private:
  using Selector::select;

  void prepare() override {
    kernel->setAttr("nvvm.kernel", b.getUnitAttr());
    kernel->setAttr("nvvm.maxntid", b.getDenseI32ArrayAttr({static_cast<int>(threads), 1, 1}));
    if (auto occupancy = kernel->getAttrOfType<IntegerAttr>(kOccupancyAttr))
      kernel->setAttr("nvvm.minctasm", occupancy);
    // An array of no size is the dynamic shared memory, which alone may pass 48 KiB.
    if (sharedBytes)
      shared =
          LLVM::PtrToIntOp::create(b, b.getI32Type(), declareShared(0, LLVM::Linkage::External));
    // The launch may overlap the end of the grid before, so nothing is read until that has
    // finished.
    assembly("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;", "~{memory}");
    // For the same reason, no load is so constant that it may move above the wait.
    kernel.walk([](LoadOp load) { load.setInvariant(false); });
  }

  void assembly(const Twine &text, StringRef constraints, ValueRange operands = {}) {
    LLVM::InlineAsmOp::create(b, TypeRange(), operands, text.str(), constraints,
                              /*has_side_effects=*/true, false, LLVM::TailCallKind::None,
                              LLVM::AsmDialectAttr(), ArrayAttr());
  }

  Type structOf(Type element, size_t count) {
    return LLVM::LLVMStructType::getLiteral(b.getContext(), SmallVector<Type>(count, element));
  }

  Value vectorOfStruct(Value members) {
    size_t count = cast<LLVM::LLVMStructType>(members.getType()).getBody().size();
    return vectorOf(llvm::map_to_vector(llvm::seq<int64_t>(count), [&](int64_t index) -> Value {
      return LLVM::ExtractValueOp::create(b, members, index);
    }));
  }

  Value select(ThreadOp) override { return NVVM::ThreadIdXOp::create(b, b.getI32Type()); }
  Value select(WorkgroupOp) override { return NVVM::BlockIdXOp::create(b, b.getI32Type()); }
  Value uniform(Value value) override { return value; }
  Value exp2(Value x) override { return intrinsic("nvvm.ex2.approx.ftz", x.getType(), x); }
  Value log2(Value x) override { return intrinsic("nvvm.lg2.approx.f", x.getType(), x); }

  Value select(AtomicAddOp op) override {
    return LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add,
                                     advance(op.getBase(), Value(op.getOffset())), op.getAmount(),
                                     LLVM::AtomicOrdering::acq_rel, "device");
  }

  Value select(AnyOp op) override {
    return intrinsic("nvvm.vote.any.sync", b.getI1Type(), {e.i32(-1), op.getCondition()});
  }

  /// The steps that follow `first` and reduce its integer over the whole wave, if there are such.
  SmallVector<Operation *> restOfWholeWave(ReduceOp first) {
    SmallVector<Operation *> rest;
    ReduceOp step = first;
    for (unsigned distance = 2; distance < target.lanes; distance *= 2) {
      step = step->hasOneUse() ? dyn_cast<ReduceOp>(*step->user_begin()) : ReduceOp();
      if (!step || step.getDistance() != distance || step.getCombiner() != first.getCombiner())
        return {};
      rest.push_back(step);
    }
    return first.getDistance() == 1 && first.getType().isInteger() ? rest
                                                                   : SmallVector<Operation *>();
  }

  Value select(ReduceOp op) override {
    if (alreadyReduced.erase(op))
      return op.getValue();
    if (SmallVector<Operation *> rest = restOfWholeWave(op); !rest.empty()) {
      alreadyReduced.insert_range(rest);
      return intrinsic("nvvm.redux.sync." + stringifyCombiner(op.getCombiner()), op.getType(),
                       {op.getValue(), e.i32(-1)});
    }
    Value other =
        NVVM::ShflOp::create(b, op.getType(), e.i32(-1), op.getValue(), e.i32(op.getDistance()),
                             e.i32(target.lanes - 1), NVVM::ShflKind::bfly, UnitAttr());
    return e.combine(op.getCombiner(), op.getValue(), other);
  }

  Value select(MmaOp op, const Atom &atom) override {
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
    return vectorOfStruct(
        intrinsic(Twine("nvvm.mma.m16n8k16.row.col.") + (half ? "f32.f32" : "bf16"),
                  structOf(b.getF32Type(), atom.acc.size()), arguments));
  }

  Value widenFp8(Value word) {
    SmallVector<Value> elements;
    for (unsigned shift : {0, 16}) {
      Value pair = intrinsic("nvvm.e4m3x2.to.f16x2.rn", VectorType::get(2, b.getF16Type()),
                             e.convert(e.shr(word, shift), b.getI16Type()));
      elements.append({elementOf(pair, 0), elementOf(pair, 1)});
    }
    return vectorOf(elements);
  }

  /// Gives bf16 times 2^-126. One multiplication copies a nibble of each half of the word to the
  /// sign bit and to the bottom of the exponent; a mask then keeps the right bits of each copy.
  Value widenFp4(Value word) {
    constexpr unsigned kLowNibbles = 0x000F000F, kTwoCopies = 1 << 12 | 1 << 6,
                       kSignAndMagnitude = 0x81C081C0;
    SmallVector<Value> elements(8);
    for (unsigned nibble = 0; nibble < 4; ++nibble) {
      unsigned shift = 4 * (nibble % 2);
      Value both = e.bitAnd(e.shr(word, 8 * (nibble / 2)), kLowNibbles << shift);
      Value pair = reinterpret(e.bitAnd(e.mul(both, kTwoCopies >> shift), kSignAndMagnitude),
                               VectorType::get(2, b.getBF16Type()));
      elements[nibble] = elementOf(pair, 0);
      elements[nibble + 4] = elementOf(pair, 1);
    }
    return vectorOf(elements);
  }

  Value widen(ConvertOp op) {
    Type narrow = op.getSource().getType().getElementType(),
         element = op.getType().getElementType();
    Value word = reinterpret(op.getSource(), b.getI32Type());
    Value values = numberOf(narrow) == Number::FP4 ? widenFp4(word) : widenFp8(word);
    int exponent = target.getWidening(narrow).exponent;
    APFloat scale(0.0F);
    if (values.getType() == op.getType() && matchPattern(op.getScale(), m_ConstantFloat(&scale)) &&
        scale.convertToDouble() == std::ldexp(1.0, exponent))
      return values;
    Value real = e.mul(e.convert(values, b.getF32Type()), std::ldexp(1.0, -exponent));
    return e.convert(e.mul(real, op.getScale()), element);
  }

  /// Counts the midpoints below the magnitude. A tie counts where that makes the code even.
  Value narrowToFp4(Value x) {
    Value magnitude = math::AbsFOp::create(b, x),
          code = e.shl(e.shr(e.bitcast(x, b.getI32Type()), 31), 3);
    for (auto [below, midpoint] :
         llvm::enumerate(std::array{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0}))
      code =
          e.add(code, e.convert(below % 2 ? e.le(midpoint, magnitude) : e.lt(midpoint, magnitude),
                                b.getI32Type()));
    return code;
  }

  Value narrow(ConvertOp op) {
    Value real = e.mul(e.convert(op.getSource(), b.getF32Type()), e.div(1, op.getScale()));
    Value word = e.i32(0);
    if (numberOf(op.getType().getElementType()) == Number::FP4) {
      for (unsigned index = 0; index < 8; ++index)
        word = e.bitOr(word, e.shl(narrowToFp4(elementOf(real, index)), 4 * index));
    } else {
      for (unsigned index : {0, 2}) {
        Value pair = intrinsic("nvvm.ff.to.e4m3x2.rn", b.getI16Type(),
                               {elementOf(real, index + 1), elementOf(real, index)});
        word = e.bitOr(word, e.shl(e.convert(pair, b.getI32Type()), 8 * index));
      }
    }
    return reinterpret(word, op.getType());
  }

  Value select(ConvertOp op) override {
    return bitsOfValue(op.getSource().getType()) < bitsOfValue(op.getType()) ? widen(op)
                                                                             : narrow(op);
  }

  void select(CopyAsyncOp op) override {
    auto [source, wanted] = addressOf(op);
    Value lane = e.bitAnd(select(ThreadOp()), target.lanes - 1);
    Value destination = e.add(e.add(shared, e.mul(lane, kAccessBytes)), op.getDestination());
    Value bytes = wanted ? e.select(wanted, kAccessBytes, 0) : e.i32(kAccessBytes);
    // What is copied is read once, and should not push indices and partial results out of L2.
    assembly("{ .reg .b64 once; createpolicy.fractional.L2::evict_first.b64 once, 1.0;\n\t"
             "cp.async.cg.shared.global.L2::cache_hint.L2::128B [$0+" +
                 Twine(op.getDisplacement()) + "], [$1+" + Twine(op.getImmediate()) +
                 "], 16, $2, once; }",
             "r,l,r", {destination, source, bytes});
  }

  void select(CommitOp) override { assembly("cp.async.commit_group;", ""); }
  void select(WaitOp op) override {
    assembly("cp.async.wait_group " + Twine(op.getPending()) + ";", "~{memory}");
  }
  void select(BarrierOp) override { NVVM::Barrier0Op::create(b); }

  Value sharedAddress(Value address, unsigned immediate) {
    return advance(LLVM::IntToPtrOp::create(b, LLVM::LLVMPointerType::get(b.getContext(), 3),
                                            e.add(shared, address)),
                   immediate);
  }

  Value select(ReadOp op) override {
    Value pointer = sharedAddress(op.getAddress(), op.getImmediate());
    if (!op.getInstruction())
      return reinterpret(
          LLVM::LoadOp::create(b, carrier(op.getType()), pointer, bitsOfValue(op.getType()) / 8),
          op.getType());
    StringRef form = op.getInstruction()->ends_with("trans") ? "trans.b16" : "b16";
    Value words = intrinsic("nvvm.ldmatrix.sync.aligned.m8n8.x4." + form,
                            structOf(b.getI32Type(), 4), pointer);
    return reinterpret(vectorOfStruct(words), op.getType());
  }

  void select(WriteOp op) override {
    Type type = carrier(op.getValue().getType());
    LLVM::StoreOp::create(b, reinterpret(op.getValue(), type),
                          sharedAddress(op.getAddress(), op.getImmediate()), bitsOfValue(type) / 8);
  }

  Value shared;
  DenseSet<Operation *> alreadyReduced;
};

struct ConvertLaneToNVVM : impl::ConvertLaneToNVVMBase<ConvertLaneToNVVM> {
  void runOnOperation() override {
    if (failed(selectKernels(getOperation(), getSm90a(),
                             [](LLVM::LLVMFuncOp kernel) { return Sm90aSelector(kernel).run(); })))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac
