// The convert-lane-to-nvvm pass: sm_90a's instructions.

#include "mla/Conversion/LaneCommon/Masks.h"
#include "mla/Conversion/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Sm90aSelector.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlac {
#define GEN_PASS_DEF_CONVERTLANETONVVM
#include "mla/Conversion/Passes.h.inc"

using namespace lane;

void Sm90aSelector::prepare() {
  kernel->setAttr("nvvm.kernel", b.getUnitAttr());
  kernel->setAttr("nvvm.maxntid", b.getDenseI32ArrayAttr({static_cast<int>(threads), 1, 1}));
  if (auto occupancy = kernel->getAttrOfType<IntegerAttr>(kOccupancyAttr))
    kernel->setAttr("nvvm.minctasm", occupancy);
  // An array of no size is the dynamic shared memory, which alone may pass 48 KiB.
  if (sharedBytes)
    shared = LLVM::PtrToIntOp::create(b, b.getI32Type(), declareShared(0, LLVM::Linkage::External));
  prepareTensorMaps();
  // The launch may overlap the end of the grid before, so nothing is read until that has finished.
  // The next grid is not let in early: its workgroups would crowd onto idle multiprocessors.
  assembly("griddepcontrol.wait;", "~{memory}");
  // For the same reason, no load is so constant that it may move above the wait.
  kernel.walk([](LoadOp load) { load.setInvariant(false); });
  kernel.walk([&](Operation *op) { usesDescriptors |= isa<SharedProduct, CopyTensorOp>(op); });
}

void Sm90aSelector::assembly(const Twine &text, StringRef constraints, ValueRange operands) {
  emitAssembly(b, TypeRange(), operands, text, constraints,
               /*hasSideEffects=*/true);
}

Type Sm90aSelector::structOf(Type element, size_t count) {
  return LLVM::LLVMStructType::getLiteral(b.getContext(), SmallVector<Type>(count, element));
}

Value Sm90aSelector::vectorOfStruct(Value members) {
  size_t count = cast<LLVM::LLVMStructType>(members.getType()).getBody().size();
  return vectorOf(llvm::map_to_vector(llvm::seq<int64_t>(count), [&](int64_t index) -> Value {
    return LLVM::ExtractValueOp::create(b, members, index);
  }));
}

Value Sm90aSelector::select(ThreadOp) { return NVVM::ThreadIdXOp::create(b, b.getI32Type()); }
Value Sm90aSelector::select(WorkgroupOp) { return NVVM::BlockIdXOp::create(b, b.getI32Type()); }
Value Sm90aSelector::exp2(Value x) { return intrinsic("nvvm.ex2.approx.ftz", x.getType(), x); }
Value Sm90aSelector::log2(Value x) { return intrinsic("nvvm.lg2.approx.f", x.getType(), x); }

/// Descriptors must be in uniform registers, and only a broadcast tells ptxas that a value may be.
Value Sm90aSelector::uniform(Value value) {
  if (!usesDescriptors)
    return value;
  return NVVM::ShflOp::create(b, value.getType(), e.i32(-1), value, e.i32(0),
                              e.i32(target.lanes - 1), NVVM::ShflKind::idx, UnitAttr());
}

Value Sm90aSelector::pin(Value value) {
  return emitAssembly(b, value.getType(), value, "mov.b32 $0, $1;", "=r,r", /*hasSideEffects=*/true)
      .getResult(0);
}

/// LLVM stores the low bits of a word straight from its register. If a float instruction wrote
/// that, ptxas 13.0 converts the number instead. From a 16-bit register it takes the bits.
Value Sm90aSelector::toStored(Value value) {
  Value bits = Selector::toStored(value);
  if (bitsOfValue(bits.getType()) > 16)
    return bits;
  Value half = emitAssembly(b, b.getI16Type(), e.convert(bits, b.getI16Type()), "mov.b16 $0, $1;",
                            "=h,h", /*hasSideEffects=*/false)
                   .getResult(0);
  return e.convert(half, bits.getType());
}

Value Sm90aSelector::select(AtomicAddOp op) {
  return LLVM::AtomicRMWOp::create(
      b, LLVM::AtomicBinOp::add, advance(op.getBase(), Value(op.getOffset())), op.getAmount(),
      op.getRelaxed() ? LLVM::AtomicOrdering::monotonic : LLVM::AtomicOrdering::acq_rel, "device");
}

/// The pairs of 16-bit numbers that the branch on `vote` keeps if it is not taken.
static SmallVector<OpOperand *> findKeptPairs(AnyOp vote) {
  auto branch = vote->hasOneUse() ? dyn_cast<scf::IfOp>(*vote->user_begin()) : scf::IfOp();
  if (!branch || !branch.elseBlock())
    return {};
  return llvm::filter_to_vector(
      llvm::make_pointer_range(branch.elseYield()->getOpOperands()), [&](OpOperand *use) {
        Operation *source = use->get().getDefiningOp();
        return isa_and_nonnull<arith::TruncFOp>(source) &&
               bitsOfValue(use->get().getType()) == 32 && source->getBlock() == vote->getBlock() &&
               source->isBeforeInBlock(vote);
      });
}

/// LLVM would round those pairs after the branch, and so hold twice the registers. They pass
/// through the vote, which goes with them if the condition turns out to be a constant.
Value Sm90aSelector::select(AnyOp op) {
  SmallVector<OpOperand *> kept = findKeptPairs(op);
  Value own = op.getCondition();
  if (kept.empty())
    return intrinsic("nvvm.vote.any.sync", b.getI1Type(), {e.i32(-1), own});
  SmallVector<Value> operands = {own};
  for (OpOperand *use : kept)
    operands.push_back(reinterpret(use->get(), b.getI32Type()));
  Value results = passThrough(operands, "vote.sync.any.pred $0, $0, -1;", /*hasSideEffects=*/false);
  for (auto [number, use] : llvm::enumerate(kept))
    use->set(
        reinterpret(LLVM::ExtractValueOp::create(b, results, number + 1), use->get().getType()));
  return e.select(LLVM::IsConstantOp::create(b, own), own,
                  LLVM::ExtractValueOp::create(b, results, 0));
}

Value Sm90aSelector::fromLaneAt(Value value, unsigned distance) {
  return NVVM::ShflOp::create(b, value.getType(), e.i32(-1), value, e.i32(distance),
                              e.i32(target.lanes - 1), NVVM::ShflKind::bfly, UnitAttr());
}

Value Sm90aSelector::select(ReduceOp op) {
  return e.combine(op.getCombiner(), op.getValue(), fromLaneAt(op.getValue(), op.getDistance()));
}

Value Sm90aSelector::select(SwapOp op) {
  Value isLower = e.eq(e.bitAnd(select(ThreadOp()), op.getDistance()), 0);
  Value first = elementOf(op.getWords(), 0), second = elementOf(op.getWords(), 1);
  Value other = fromLaneAt(e.select(isLower, second, first), op.getDistance());
  return vectorOf({e.select(isLower, first, other), e.select(isLower, other, second)});
}

void Sm90aSelector::select(PrefetchOp op) {
  auto [pointer, wanted] = addressOf(op);
  assembly("@$1 prefetch.global.L2 [$0+" + Twine(op.getImmediate()) + "];", "l,b",
           {pointer, wanted ? wanted : e.constant(b.getI1Type(), 1)});
}

/// LLVM has no predicated load, and would branch around each one.
Value Sm90aSelector::select(LoadOp op) {
  auto [pointer, wanted] = addressOf(op);
  if (!wanted)
    return Selector::select(op);
  constexpr unsigned kWordBits = 32;
  unsigned bits = bitsOfValue(op.getType()), words = llvm::divideCeil(bits, kWordBits);
  std::string text, constraints;
  SmallVector<std::string> registers;
  for (unsigned word = 0; word < words; ++word) {
    registers.push_back("$" + std::to_string(word));
    text += "mov.b32 " + registers.back() + ", 0; ";
    constraints += "=&r,";
  }
  text += llvm::formatv("@${0} ld.global{1}.b{2} {{{3}}, [${4}+{5}];", words + 1,
                        words > 1 ? ".v" + std::to_string(words) : "", bits / words,
                        llvm::join(registers, ", "), words, op.getImmediate());
  Type word = b.getI32Type();
  Value loaded = emitAssembly(b, words > 1 ? structOf(word, words) : word,
                              ValueRange{pointer, wanted}, text, constraints + "l,b,~{memory}",
                              /*hasSideEffects=*/true)
                     .getResult(0);
  return reinterpret(words > 1 ? vectorOfStruct(loaded) : e.convert(loaded, carrier(op.getType())),
                     op.getType());
}

/// What is read once should not push indices and partial results out of L2.
std::string Sm90aSelector::declarePolicy(bool reused) {
  return llvm::formatv(".reg .b64 policy; createpolicy.fractional.L2::{0}.b64 policy, 1.0;\n\t",
                       reused ? "evict_normal" : "evict_first");
}

/// A destination that LLVM hoisted out of the loop over the items would keep a register during the
/// main loop.
Value Sm90aSelector::threadFor(CopyAsyncOp op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  if (!loop || isInnermost(loop))
    return select(ThreadOp());
  Value &pinned = pinnedThreads[op->getBlock()];
  if (!pinned)
    pinned = pin(select(ThreadOp()));
  return pinned;
}

void Sm90aSelector::select(CopyAsyncOp op) {
  auto [source, wanted] = addressOf(op);
  Value lane = e.bitAnd(threadFor(op), target.lanes - 1);
  Value destination = e.add(e.add(shared, e.mul(lane, kAccessBytes)), op.getDestination());
  Value bytes = wanted ? e.select(wanted, kAccessBytes, 0) : e.i32(kAccessBytes);
  // With a policy, ptxas 13.0 emits an illegal instruction if it can split a uniform term off the
  // destination. The `min` changes no address, but hides the sum.
  assembly(llvm::formatv(
               "{{ {0}.reg .b32 to; min.u32 to, $0, 0x7fffffff;\n\t"
               "cp.async.cg.shared.global.L2::cache_hint{1} [to+{2}], [$1+{3}], 16, $2, policy; }",
               declarePolicy(op.getReused()), op.getScattered() ? "" : ".L2::128B",
               op.getDisplacement(), op.getImmediate()),
           "r,l,r", {destination, source, bytes});
}

void Sm90aSelector::select(CommitOp) { assembly("cp.async.commit_group;", ""); }
void Sm90aSelector::select(WaitOp op) {
  assembly("cp.async.wait_group " + Twine(op.getPending()) + ";", "~{memory}");
}

void Sm90aSelector::select(BarrierOp op) {
  if (op.getFenced())
    fenceProxy();
  NVVM::Barrier0Op::create(b);
}

Value Sm90aSelector::sharedAddress(Value address, unsigned immediate) {
  return advance(LLVM::IntToPtrOp::create(b, LLVM::LLVMPointerType::get(b.getContext(), 3),
                                          e.add(shared, address)),
                 immediate);
}

Value Sm90aSelector::select(ReadOp op) {
  Value pointer = sharedAddress(op.getAddress(), op.getImmediate());
  if (!op.getInstruction())
    return reinterpret(
        LLVM::LoadOp::create(b, carrier(op.getType()), pointer, bitsOfValue(op.getType()) / 8),
        op.getType());
  StringRef form = op.getInstruction()->ends_with("trans") ? "trans.b16" : "b16";
  Value words =
      intrinsic("nvvm.ldmatrix.sync.aligned.m8n8.x4." + form, structOf(b.getI32Type(), 4), pointer);
  return reinterpret(vectorOfStruct(words), op.getType());
}

void Sm90aSelector::select(WriteOp op) {
  Value bits = toStored(op.getValue());
  LLVM::StoreOp::create(b, bits, sharedAddress(op.getAddress(), op.getImmediate()),
                        bitsOfValue(bits.getType()) / 8);
}

namespace {
/// One instruction reduces an integer over the whole wave, and ptxas knows that it is uniform.
void selectWholeWave(ReduceOp last) {
  if (!last.getType().isInteger())
    return;
  SmallVector<ReduceOp> steps;
  Value source = last;
  for (unsigned distance = getSm90a().lanes / 2; distance; distance /= 2) {
    auto step = source.getDefiningOp<ReduceOp>();
    if (!step || step.getDistance() != distance || step.getCombiner() != last.getCombiner())
      return;
    steps.push_back(step);
    source = step.getValue();
  }
  ImplicitLocOpBuilder b(last.getLoc(), last);
  StringAttr name =
      b.getStringAttr("llvm.nvvm.redux.sync." + stringifyCombiner(last.getCombiner()));
  last->replaceAllUsesWith(LLVM::CallIntrinsicOp::create(b, last.getType(), name,
                                                         ValueRange{source, Emitter(b).i32(-1)}));
  for (ReduceOp step : steps)
    if (step->use_empty())
      step.erase();
}

/// Loads share a few scoreboards. So a load for the next iteration must not come just before a use
/// of the last iteration's, which would wait for both. It goes behind the barrier that follows the
/// copies' wait.
void delayLoadsForNextIteration(scf::ForOp loop) {
  auto waits = loop.getOps<WaitOp>();
  Operation *barrier = waits.empty() ? nullptr : *waits.begin();
  while (barrier && !isa<BarrierOp>(barrier))
    barrier = barrier->getNextNode();
  auto isLater = [&](Operation *op) {
    return barrier->isBeforeInBlock(loop.getBody()->findAncestorOpInBlock(*op));
  };
  auto loads = llvm::to_vector(loop.getOps<LoadOp>());
  for (LoadOp load : llvm::reverse(loads))
    if (barrier && load.getInvariant() && !isLater(load) && llvm::all_of(load->getUsers(), isLater))
      load->moveAfter(barrier);
}

/// Pairs that a branch gives before the loop's last wait are the next iteration's lhs. Unless an
/// instruction copies them after that wait, ptxas gives them the registers of the lhs in flight,
/// and then waits for each product in turn. This one changes nothing but one NaN for another. It
/// stands where they are used, so that the products which start before it hide it.
void copyOperandsAfterWait(scf::ForOp loop) {
  SmallVector<MmaWaitOp> waits = llvm::to_vector(loop.getOps<MmaWaitOp>());
  if (waits.empty())
    return;
  for (auto [carried, next] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues())) {
    auto branch = next.getDefiningOp<scf::IfOp>();
    auto type = dyn_cast<VectorType>(next.getType());
    if (!branch || !type || bitsOfValue(type) != 32 || type.getNumElements() != 2 ||
        !type.getElementType().isFloat() || branch->getBlock() != loop.getBody() ||
        !branch->isBeforeInBlock(waits.back()))
      continue;
    for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(carried.getUses()))) {
      ImplicitLocOpBuilder b(loop.getLoc(), use->getOwner());
      Type words = VectorType::get(1, b.getI32Type());
      Value copy = arith::MinUIOp::create(b, vector::BitCastOp::create(b, words, carried),
                                          Emitter(b).constant(words, -2));
      use->set(vector::BitCastOp::create(b, type, copy));
    }
  }
}

/// The registers of each thread in the role that `op` is in, or 0.
unsigned registersAt(Operation *op) {
  for (; op->getBlock(); op = op->getParentOp())
    for (RegistersOp set : op->getBlock()->getOps<RegistersOp>())
      return set.getCount();
  return 0;
}

/// LLVM would hoist the swizzled addresses of a loop's writes, which take one instruction each. A
/// role with little room beside its sums needs those registers for its loads.
void keepAddressesInLoop(scf::ForOp loop) {
  constexpr unsigned kWordBits = 32, kLittleRoom = 40;
  unsigned registers = registersAt(loop), sumBits = 0;
  for (MmaWaitOp wait : loop.getOps<MmaWaitOp>())
    sumBits += llvm::sum_of(llvm::map_range(wait->getResultTypes(), bitsOfValue), 0U);
  if (!registers || !sumBits || registers > sumBits / kWordBits + kLittleRoom ||
      loop.getOps<LoadOp>().empty())
    return;
  SmallVector<Value> addresses = llvm::map_to_vector(
      loop.getOps<WriteOp>(), [](WriteOp write) -> Value { return write.getAddress(); });
  DenseMap<Value, Value> pinned;
  for (Operation *op : sliceOf(addresses, loop.getBody())) {
    if (!isa<arith::XOrIOp>(op) || !loop.isDefinedOutsideOfLoop(op->getOperand(0)))
      continue;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value &base = pinned[op->getOperand(0)];
    base = base ? base : PinOp::create(b, op->getOperand(0));
    op->setOperand(0, base);
  }
}

/// sm_90a has no arithmetic on vectors of f32. Packing those and the sums of products, only to
/// take them apart again, would be a third of the ops that LLVM is given.
void removeVectors(LLVM::LLVMFuncOp kernel) {
  kernel.walk([](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto extract = dyn_cast<vector::ExtractOp>(op)) {
      auto whole = extract.getSource().getDefiningOp<vector::FromElementsOp>();
      if (whole && !extract.hasDynamicPosition() && !isa<VectorType>(extract.getType()))
        extract.replaceAllUsesWith(whole.getElements()[extract.getStaticPosition().front()]);
      return;
    }
    if (!isa<arith::MulFOp, arith::AddFOp, arith::SubFOp, math::FmaOp>(op))
      return;
    auto type = dyn_cast<VectorType>(op->getResult(0).getType());
    if (!type || !type.getElementType().isF32())
      return;
    auto emitElement = [&](int64_t index) -> Value {
      auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
        return b.createOrFold<vector::ExtractOp>(operand, index);
      });
      Operation *scalar = b.clone(*op);
      scalar->setOperands(operands);
      scalar->getResult(0).setType(type.getElementType());
      return scalar->getResult(0);
    };
    op->replaceAllUsesWith(vector::FromElementsOp::create(
        b, type, llvm::map_to_vector(llvm::seq(type.getNumElements()), emitElement)));
  });
  eraseDeadOps(kernel);
}

LogicalResult selectKernel(LLVM::LLVMFuncOp kernel) {
  kernel.walk(keepAddressesInLoop);
  kernel.walk(delayLoadsForNextIteration);
  kernel.walk(selectWholeWave);
  kernel.walk(copyOperandsAfterWait);
  if (kernel.walk([](RegistersOp) { return WalkResult::interrupt(); }).wasInterrupted())
    simplifyMasks(kernel);
  if (failed(Sm90aSelector(kernel).run()))
    return failure();
  removeVectors(kernel);
  return success();
}

struct ConvertLaneToNVVM : impl::ConvertLaneToNVVMBase<ConvertLaneToNVVM> {
  void runOnOperation() override {
    if (failed(selectKernels(getOperation(), Family::NVPTX, selectKernel)))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlac
