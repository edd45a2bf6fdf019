// The convert-lane-to-amdgpu pass: the instructions of CDNA3 and CDNA4.

#include "mla/Conversion/Passes.h"

#include "GuideLLVM.h"
#include "Waits.h"
#include "mla/Conversion/LaneCommon/Selector.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlac {
#define GEN_PASS_DEF_CONVERTLANETOAMDGPU
#include "mla/Conversion/Passes.h.inc"

using namespace lane;

namespace {
class CdnaSelector : public Selector {
public:
  using Selector::Selector;

private:
  using Selector::select;

  /// LLVM would otherwise take registers as if a workgroup had its compute unit to itself.
  void limitRegisters() {
    constexpr int64_t kSimds = 4, kMostWaves = 8;
    auto occupancy = kernel->getAttrOfType<IntegerAttr>(kOccupancyAttr);
    if (!occupancy || occupancy.getInt() < 2)
      return;
    int64_t waves = llvm::divideCeilSigned(occupancy.getInt() * threads / target.lanes, kSimds);
    kernel->setAttr("rocdl.waves_per_eu",
                    b.getI32IntegerAttr(static_cast<int32_t>(std::min(waves, kMostWaves))));
  }

  void prepare() override {
    kernel->setAttr("rocdl.kernel", b.getUnitAttr());
    kernel->setAttr("rocdl.flat_work_group_size",
                    b.getStringAttr(Twine(threads) + "," + Twine(threads)));
    limitRegisters();
    if (sharedBytes)
      shared = declareShared(sharedBytes, LLVM::Linkage::Internal);
    // LLVM would wait for every copy before each access to LDS. Telling it that they never alias
    // leaves that to the kernel's own waits.
    auto domain =
        LLVM::AliasScopeDomainAttr::get(b.getContext(), b.getStringAttr("lds"), StringAttr());
    copyScope = b.getArrayAttr(
        LLVM::AliasScopeAttr::get(b.getContext(), b.getStringAttr("copies"), domain, StringAttr()));
    countWaits();
    for (unsigned number = 0, count = countPreloaded(kernel); number < count; ++number)
      kernel.setArgAttr(number, "llvm.inreg", b.getUnitAttr());
    guideLLVM(kernel);
  }

  /// Waits are counted while all the ops are still there. A use after its loop keeps each load that
  /// they count.
  void countWaits() {
    kernel.walk([&](WaitOp wait) { youngerLoads[wait] = countYoungerLoads(wait); });
    kernel.walk([&](PhaseOp phase) {
      if (!mayFollowAccess(phase))
        settled.insert(phase);
    });
    OpBuilder::InsertionGuard guard(b);
    kernel.walk([&](LoadOp load) {
      Value result = carriedResultOf(load);
      if (!result)
        return;
      prefetches.insert(load);
      b.setInsertionPointAfterValue(result);
      pretendToUse(b, reinterpret(result, carrier(result.getType())));
    });
  }

  Value select(ThreadOp) override { return ROCDL::ThreadIdXOp::create(b, b.getI32Type()); }
  Value select(WorkgroupOp) override { return ROCDL::BlockIdXOp::create(b, b.getI32Type()); }
  Value uniform(Value value) override {
    return ROCDL::ReadfirstlaneOp::create(b, value.getType(), value);
  }
  Value permuteBytes(Value low, Value high, ArrayRef<int64_t> places) override {
    return intrinsic("amdgcn.perm", low.getType(), {high, low, encodePlaces(places, 8)});
  }
  Value exp2(Value x) override { return ROCDL::ROCDLExp2::create(b, x.getType(), x); }
  /// The bare instruction would read a subnormal as 0.
  Value log2(Value x) override { return intrinsic("log2", x.getType(), x); }

  std::string libraryFunction(StringRef mnemonic) const override {
    return ("__ocml_" + (mnemonic == "powf" ? "pow" : mnemonic) + "_f32").str();
  }

  Value select(AnyOp op) override {
    return e.ne(ROCDL::BallotOp::create(b, b.getI64Type(), op.getCondition()), 0);
  }

  /// The word of lane (own lane XOR `distance`).
  Value fromPartner(Value word, unsigned distance) {
    if (distance >= kRowLanes) {
      Value partner = e.bitXor(e.rem(select(ThreadOp()), target.lanes), distance);
      return ROCDL::DsBpermuteOp::create(b, word.getType(), e.mul(partner, sizeof(uint32_t)), word);
    }
    // DPP has XOR 1, 2 and 3 within quads, XOR 7 as a mirror, and XOR 8 as a rotation.
    constexpr unsigned kXor1 = 0xB1, kXor2 = 0x4E, kXor3 = 0x1B, kXor7 = 0x141, kXor8 = 0x128,
                       kAll = 0xF;
    auto move = [&](Value x, unsigned control) -> Value {
      return ROCDL::DPPUpdateOp::create(b, x.getType(), e.i32(0), x, control, kAll, kAll,
                                        /*boundCtrl=*/true);
    };
    if (distance == 4)
      return move(move(word, kXor7), kXor3);
    return move(word, distance == 1 ? kXor1 : distance == 2 ? kXor2 : kXor8);
  }

  /// `lane.swap`, for a distance of whole rows of lanes.
  std::array<Value, 2> swapRows(Value first, Value second, unsigned distance) {
    Value no = e.constant(b.getI1Type(), 0);
    Value both = intrinsic(
        "amdgcn.permlane" + Twine(distance) + ".swap",
        LLVM::LLVMStructType::getLiteral(b.getContext(), {b.getI32Type(), b.getI32Type()}),
        {first, second, no, no});
    return {LLVM::ExtractValueOp::create(b, both, 0), LLVM::ExtractValueOp::create(b, both, 1)};
  }

  Value select(ReduceOp op) override {
    Value own = e.bitcast(op.getValue(), b.getI32Type());
    auto [x, y] = op.getDistance() >= kRowLanes && target.findSwap(op.getDistance())
                      ? swapRows(own, own, op.getDistance())
                      : std::array{fromPartner(own, op.getDistance()), own};
    return e.combine(op.getCombiner(), e.bitcast(x, op.getType()), e.bitcast(y, op.getType()));
  }

  Value select(SwapOp op) override {
    unsigned distance = op.getDistance();
    Value first = elementOf(op.getWords(), 0), second = elementOf(op.getWords(), 1);
    if (distance >= kRowLanes)
      return vectorOf(swapRows(first, second, distance));
    Value lower = e.eq(e.bitAnd(select(ThreadOp()), distance), 0);
    return vectorOf({e.select(lower, first, fromPartner(second, distance)),
                     e.select(lower, fromPartner(first, distance), second)});
  }

  /// A word, and the byte of it that holds `scale`. The instruction ignores the other bytes, so
  /// none is spent on moving or clearing them.
  std::pair<Value, unsigned> findInWord(Value scale) {
    auto word = VectorType::get(4, scale.getType());
    if (matchPattern(scale, m_Constant()))
      return {scale, 0};
    if (auto part = scale.getDefiningOp<vector::ExtractOp>();
        part && part.getSource().getType() == word)
      return {part.getSource(), part.getStaticPosition().front()};
    Value bytes = vector::InsertOp::create(b, e.bitcast(scale, b.getI8Type()),
                                           LLVM::UndefOp::create(b, word.clone(b.getI8Type())), 0);
    return {reinterpret(bytes, word), 0};
  }

  /// The atom's lhs is the instruction's B.
  Value select(MmaOp op, const Atom &atom) override {
    if (atom.lhsScale) {
      auto [aScales, aByte] = findInWord(op.getRhsScale());
      auto [bScales, bByte] = findInWord(op.getLhsScale());
      return amdgpu::ScaledMFMAOp::create(b, op.getType(), atom.n, atom.m, atom.k, op.getRhs(),
                                          op.getLhs(), op.getAcc(), aScales, bScales, aByte, bByte);
    }
    return amdgpu::MFMAOp::create(b, op.getType(), atom.n, atom.m, atom.k, 1, op.getRhs(),
                                  op.getLhs(), op.getAcc());
  }

  static StringRef nameOf(VectorType type) {
    std::optional<Number> number = numberOf(type.getElementType());
    constexpr StringLiteral kNames[] = {"bf16", "f16", "fp8", "fp4"};
    return number ? StringRef(kNames[static_cast<int>(*number)]) : "f32";
  }

  Value select(ConvertOp op) override {
    bool widens = bitsOfValue(op.getSource().getType()) < bitsOfValue(op.getType());
    Type narrow = (widens ? op.getSource().getType() : op.getType()).getElementType();
    if (target.scalesConversions && (target.isOwnFp8(narrow) || numberOf(narrow) == Number::FP4))
      return convertWithScale(op);
    if (!target.isOwnFp8(narrow))
      return convertByBits(op);
    return widens ? widenFp8(op) : narrowToFp8(op);
  }

  Value widenFp8(ConvertOp op) {
    Value word = reinterpret(op.getSource(), b.getI32Type());
    SmallVector<Value> elements;
    for (bool upper : {false, true}) {
      Value pair = ROCDL::CvtPkF32Fp8Op::create(b, VectorType::get(2, b.getF32Type()), word, upper);
      elements.append({elementOf(pair, 0), elementOf(pair, 1)});
    }
    return applyScale(op, vectorOf(elements));
  }

  Value narrowToFp8(ConvertOp op) {
    Value real = removeScale(op), word = LLVM::PoisonOp::create(b, b.getI32Type());
    // It reads only VGPRs (CDNA3 ISA manual, section 7.2), but LLVM 22 would give it constants too.
    auto source = [&](int64_t index) { return inVectorRegisters(b, elementOf(real, index)); };
    for (int64_t first : {0, 2}) {
      Value low = source(first), high = source(first + 1);
      word = ROCDL::CvtPkFp8F32Op::create(b, word.getType(), low, high, word, first > 0);
    }
    return reinterpret(word, op.getType());
  }

  /// Each instruction converts one pair, and names its place in the narrow word.
  Value convertWithScale(ConvertOp op) {
    VectorType from = op.getSource().getType(), to = op.getType();
    std::string name = ("amdgcn.cvt.scalef32.pk." + nameOf(to) + "." + nameOf(from)).str();
    int64_t pairs = to.getNumElements() / 2;
    auto place = [&](int64_t pair) {
      return e.constant(pairs == 2 ? b.getI1Type() : b.getI32Type(), static_cast<double>(pair));
    };
    if (bitsOfValue(from) < bitsOfValue(to)) {
      Value word = reinterpret(op.getSource(), b.getI32Type());
      SmallVector<Value> elements;
      for (int64_t pair = 0; pair < pairs; ++pair) {
        Value both = intrinsic(name, VectorType::get(2, to.getElementType()),
                               {word, op.getScale(), place(pair)});
        elements.append({elementOf(both, 0), elementOf(both, 1)});
      }
      return vectorOf(elements);
    }
    Value word = LLVM::PoisonOp::create(b, pairs == 2 ? Type(VectorType::get(2, b.getI16Type()))
                                                      : b.getI32Type());
    for (int64_t pair = 0; pair < pairs; ++pair) {
      SmallVector<Value> arguments = {elementOf(op.getSource(), 2 * pair),
                                      elementOf(op.getSource(), 2 * pair + 1)};
      if (!from.getElementType().isF32())
        arguments = {vectorOf(arguments)};
      arguments.insert(arguments.begin(), word);
      arguments.append({op.getScale(), place(pair)});
      word = intrinsic(name, word.getType(), arguments);
    }
    return reinterpret(word, to);
  }

  /// A window is a buffer descriptor, whose range check gives the zeros. LLVM may compute its start
  /// or its limit on the vector unit. Unless they are moved back, each access becomes a loop over
  /// lanes, at whose end LLVM 22 can spill a register while no lane is active.
  Value descriptorOf(GlobalAccess op) {
    constexpr unsigned kDescriptorSpace = 8, kRaw32BitData = 0x27000;
    return ROCDL::MakeBufferRsrcOp::create(
        b, LLVM::LLVMPointerType::get(b.getContext(), kDescriptorSpace),
        advance(op.getBase(), uniform(op.getOffset())), e.constant(b.getI16Type(), 0),
        e.convert(uniform(op.getLimit()), b.getI64Type()), e.i32(kRaw32BitData));
  }

  Value select(LoadOp op) override {
    if (!op.getPosition())
      return Selector::select(op);
    // A wait for the copies before it may count this load, so it must not overtake them.
    if (prefetches.contains(op) && std::exchange(justCommitted, false))
      fence();
    Value position = arith::AddIOp::create(b, op.getPosition(), e.i32(op.getImmediate()),
                                           arith::IntegerOverflowFlags::nuw);
    Value loaded =
        ROCDL::RawPtrBufferLoadOp::create(b, carrier(op.getType()), descriptorOf(op), position,
                                          e.i32(0), e.i32(0), nullptr, nullptr, nullptr);
    return reinterpret(loaded, op.getType());
  }

  /// The instruction's offset moves both addresses, so copies that differ only in it share a value
  /// of M0.
  void select(CopyAsyncOp op) override {
    if (op.getPosition())
      copyFromWindow(op);
    else
      copyGathered(op);
  }

  Value destinationOf(CopyAsyncOp op, unsigned offset) {
    return advance(shared, e.add(op.getDestination(), op.getDisplacement() - offset));
  }

  /// The offset covers the distance in LDS.
  void copyFromWindow(CopyAsyncOp op) {
    unsigned offset = op.getDisplacement() % kOffsetLimit;
    if (offset > op.getImmediate())
      offset = 0;
    Value destination = destinationOf(op, offset);
    ROCDL::RawPtrBufferLoadLdsOp::create(b, descriptorOf(op), destination, e.i32(kAccessBytes),
                                         e.add(Value(op.getPosition()), op.getImmediate() - offset),
                                         e.i32(0), e.i32(offset), e.i32(0), copyScope, nullptr,
                                         nullptr);
  }

  /// Half of the offset's range covers the distance along a row, so that its chunks share an
  /// address, and half the distance in LDS from one group of rows to the next.
  void copyGathered(CopyAsyncOp op) {
    constexpr unsigned kHalf = kOffsetLimit / 2;
    unsigned offset = op.getDisplacement() % kHalf;
    if (unsigned column = op.getImmediate() % kHalf; offset + column <= op.getDisplacement())
      offset += column;
    auto [source, wanted] = addressOf(op);
    if (wanted)
      source = LLVM::SelectOp::create(b, wanted, source, zeros());
    source = LLVM::GEPOp::create(b, source.getType(), b.getI8Type(), source,
                                 e.i64(static_cast<int64_t>(op.getImmediate()) - offset));
    ROCDL::GlobalLoadLDSOp::create(b, source, destinationOf(op, offset), kAccessBytes, offset, 0,
                                   copyScope, nullptr, nullptr);
  }

  /// LLVM would work the address out again in each iteration, if it could see what it is.
  Value zeros() override {
    if (!zerosAddress) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(&kernel.front());
      zerosAddress = inVectorRegisters(b, Selector::zeros());
    }
    return zerosAddress;
  }

  void select(CommitOp) override { justCommitted = true; }

  void select(FenceOp op) override {
    using Crossing = amdgpu::sched_barrier_opt_enum;
    amdgpu::SchedBarrierOp::create(b, op.getMemory() ? Crossing::salu | Crossing::valu
                                                     : Crossing::none);
  }

  void fence() { amdgpu::SchedBarrierOp::create(b, amdgpu::sched_barrier_opt_enum::none); }

  void select(AwaitReadsOp op) override {
    // The counter's largest value, 15, waits for nothing.
    constexpr unsigned kMost = 14;
    fence();
    waitFor({}, std::min(op.getPending(), kMost));
    fence();
  }

  void waitFor(std::optional<unsigned> loads, std::optional<unsigned> lds) {
    auto count = [&](std::optional<unsigned> most) {
      return most ? b.getI32IntegerAttr(*most) : IntegerAttr();
    };
    amdgpu::MemoryCounterWaitOp::create(b, count(loads), nullptr, count(lds), nullptr, nullptr);
  }

  void select(WaitOp op) override {
    justCommitted = false;
    waitFor(youngerLoads.at(op), {});
  }

  /// A fence of workgroup scope would drain the copies. These only keep LLVM from moving accesses.
  void meet() {
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, "wavefront");
    ROCDL::SBarrierOp::create(b);
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire, "wavefront");
  }

  void select(BarrierOp op) override {
    waitFor(op.getGlobal() ? std::optional(0U) : std::nullopt, 0);
    meet();
  }

  void select(PhaseOp op) override {
    fence();
    if (!settled.contains(op))
      waitFor({}, 0);
    meet();
    ROCDL::SetPrioOp::create(b, op.getPriority());
    fence();
  }

  /// LLVM 22 does not wait for a release's write-back if no store is in flight, so the wait is
  /// ours.
  Value select(AtomicAddOp op) override {
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, "agent");
    waitFor(0, {});
    return LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add,
                                     advance(op.getBase(), Value(op.getOffset())), op.getAmount(),
                                     LLVM::AtomicOrdering::acquire, "agent");
  }

  Value sharedAddress(Value address, unsigned immediate) {
    return advance(advance(shared, address), immediate);
  }

  Value select(ReadOp op) override {
    Value pointer = sharedAddress(op.getAddress(), op.getImmediate());
    Type type = carrier(op.getType());
    Operation *read = nullptr;
    if (!op.getInstruction())
      read = LLVM::LoadOp::create(b, type, pointer, bitsOfValue(type) / 8);
    else if (unsigned bits = target.findRead(*op.getInstruction())->granuleBits; bits == 16)
      read = ROCDL::ds_read_tr16_b64::create(b, VectorType::get(4, b.getI16Type()), pointer);
    else if (bits == 8)
      read = ROCDL::ds_read_tr8_b64::create(b, type, pointer);
    else
      read = ROCDL::ds_read_tr4_b64::create(b, type, pointer);
    cast<LLVM::AliasAnalysisOpInterface>(read).setNoAliasScopes(copyScope);
    return reinterpret(read->getResult(0), op.getType());
  }

  void select(WriteOp op) override {
    Type type = carrier(op.getValue().getType());
    LLVM::StoreOp::create(b, reinterpret(op.getValue(), type),
                          sharedAddress(op.getAddress(), op.getImmediate()), bitsOfValue(type) / 8)
        .setNoAliasScopes(copyScope);
  }

  static constexpr unsigned kOffsetLimit = 4096, kRowLanes = 16;

  Value shared, zerosAddress;
  ArrayAttr copyScope;
  DenseMap<Operation *, unsigned> youngerLoads;
  DenseSet<Operation *> prefetches, settled;
  bool justCommitted = false;
};

struct ConvertLaneToAMDGPU : impl::ConvertLaneToAMDGPUBase<ConvertLaneToAMDGPU> {
  void runOnOperation() override {
    if (failed(selectKernels(getOperation(), Family::AMDGPU,
                             [](LLVM::LLVMFuncOp kernel) { return CdnaSelector(kernel).run(); })))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac
