#include "mla/Conversion/LaneCommon/Selector.h"

#include "mla/Dialect/Host/IR/EntryPoint.h"
#include "mla/Dialect/Host/IR/HostDialect.h"

#include "ExpandMath.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlac;
using namespace mlac::lane;

namespace {
constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

const Atom *atomOf(MmaOp op, const Target &target) {
  return target.findAtom(op.getAtom(), op.getLhs().getType().getElementType(),
                         op.getRhs().getType().getElementType());
}

bool isAsynchronous(Operation *op) {
  return isa<SharedProduct, MmaFenceOp, MmaCommitOp, MmaWaitOp, GroupBarrierOp, RegistersOp,
             MbarrierInitOp, MbarrierArriveOp, MbarrierExpectOp, MbarrierWaitOp, CopyTensorOp>(op);
}

/// LLVM would take the words apart, byte by byte.
bool permutesBytes(Operation *op) {
  auto shuffle = dyn_cast<vector::ShuffleOp>(op);
  auto isWord = [](Type type) {
    return tile::bitsPerElement(type) == 8 && bitsOfValue(type) == 32;
  };
  return shuffle && llvm::all_of(op->getOperandTypes(), isWord) && isWord(shuffle.getType()) &&
         *llvm::min_element(shuffle.getMask()) >= 0;
}

FailureOr<LLVM::LLVMFuncOp> toLLVMFunction(func::FuncOp kernel) {
  if (!kernel->hasAttrOfType<IntegerAttr>(kThreadsAttr) ||
      !kernel->hasAttrOfType<IntegerAttr>(kSharedBytesAttr) || !kernel.getBody().hasOneBlock() ||
      kernel.getNumResults() || !llvm::all_of(kernel.getArgumentTypes(), LLVM::isCompatibleType))
    return kernel.emitOpError() << "needs one block, only pointers and numbers as arguments, no "
                                   "results, and the attributes "
                                << kThreadsAttr << " and " << kSharedBytesAttr;
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  auto type =
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), kernel.getArgumentTypes());
  auto function = LLVM::LLVMFuncOp::create(b, kernel.getName(), type);
  function->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
  function.setArgAttrsAttr(kernel.getArgAttrsAttr());
  function.getBody().takeBody(kernel.getBody());
  function.front().getTerminator()->erase();
  b.setInsertionPointToEnd(&function.front());
  LLVM::ReturnOp::create(b, ValueRange());
  kernel.erase();
  return function;
}
} // namespace

Selector::Selector(LLVM::LLVMFuncOp kernel)
    : kernel(kernel), target(*tile::findTargetOf(kernel)), b(kernel.getLoc(), kernel.getContext()),
      e(b), threads(kernel->getAttrOfType<IntegerAttr>(kThreadsAttr).getInt()),
      sharedBytes(kernel->getAttrOfType<IntegerAttr>(kSharedBytesAttr).getInt()) {}

Value Selector::intrinsic(const Twine &name, Type result, ValueRange arguments) {
  StringAttr fullName = b.getStringAttr("llvm." + name);
  if (result)
    return LLVM::CallIntrinsicOp::create(b, result, fullName, arguments).getResult(0);
  LLVM::CallIntrinsicOp::create(b, fullName, arguments);
  return {};
}

LLVM::InlineAsmOp lane::emitAssembly(ImplicitLocOpBuilder &b, TypeRange result, ValueRange operands,
                                     const Twine &text, const Twine &constraints,
                                     bool hasSideEffects) {
  return LLVM::InlineAsmOp::create(
      b, result, operands, text.str(), constraints.str(), hasSideEffects,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
}

Value Selector::reinterpret(Value value, Type type) {
  if (value.getType() == type)
    return value;
  auto asVector = [](Type any) {
    return isa<VectorType>(any) ? cast<VectorType>(any) : VectorType::get(1, any);
  };
  if (!isa<VectorType>(value.getType()) && !isa<VectorType>(type))
    return e.bitcast(value, type);
  value = b.createOrFold<vector::BroadcastOp>(asVector(value.getType()), value);
  value = b.createOrFold<vector::BitCastOp>(asVector(type), value);
  return isa<VectorType>(type) ? value : elementOf(value, 0);
}

Type Selector::carrier(Type type) {
  unsigned bits = bitsOfValue(type);
  return bits <= 32 ? Type(b.getIntegerType(bits)) : VectorType::get(bits / 32, b.getI32Type());
}

Value Selector::elementOf(Value vector, int64_t index) {
  return b.createOrFold<vector::ExtractOp>(vector, index);
}

Value Selector::vectorOf(ValueRange elements) {
  return vector::FromElementsOp::create(
      b, VectorType::get(elements.size(), elements.front().getType()), elements);
}

Value Selector::encodePlaces(ArrayRef<int64_t> places, unsigned bits) {
  int64_t word = 0;
  for (int64_t place : llvm::reverse(places))
    word = word << bits | place;
  return e.i32(word);
}

Value Selector::advance(Value pointer, Term bytes) {
  if (!bytes.value && bytes.literal == 0)
    return pointer;
  return LLVM::GEPOp::create(
      b, pointer.getType(), b.getI8Type(), pointer,
      ValueRange{bytes.value ? bytes.value : e.i32(static_cast<int64_t>(bytes.literal))});
}

/// The zeros that a masked access reads instead, at any immediate below this.
constexpr int64_t kZeroBytes = 16384;

Value Selector::zeros() {
  constexpr StringLiteral kName = "mla_zeros";
  auto module = kernel->getParentOfType<ModuleOp>();
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kName);
  if (!global) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    global =
        LLVM::GlobalOp::create(top, b.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), kZeroBytes),
                               /*isConstant=*/false, LLVM::Linkage::Internal, kName,
                               LLVM::ZeroAttr::get(b.getContext()), kAccessBytes, kGlobalSpace);
    // Or LLVM turns a choice of address into a branch around each load.
    global.setExternallyInitialized(true);
  }
  return LLVM::AddressOfOp::create(b, global);
}

Value Selector::declareShared(int64_t bytes, LLVM::Linkage linkage) {
  constexpr unsigned kAlignment = 1024;
  OpBuilder top(kernel);
  auto global = LLVM::GlobalOp::create(
      top, b.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes), /*isConstant=*/false,
      linkage, (kernel.getName() + "_shared").str(), Attribute(), kAlignment, kSharedSpace);
  return LLVM::AddressOfOp::create(b, global);
}

std::pair<Value, Value> Selector::addressOf(GlobalAccess op) {
  Value pointer = advance(op.getBase(), Value(op.getOffset()));
  if (!op.getPosition())
    return {pointer, op.getMask()};
  return {advance(pointer, e.convert(op.getPosition(), b.getI64Type())),
          e.lt(Value(op.getPosition()), e.sub(Value(op.getLimit()), op.getImmediate()))};
}

Value Selector::select(LoadOp op) {
  auto [pointer, wanted] = addressOf(op);
  unsigned immediate = op.getImmediate();
  if (op.getPosition() || (wanted && immediate >= kZeroBytes))
    pointer = advance(pointer, std::exchange(immediate, 0));
  if (wanted)
    pointer = LLVM::SelectOp::create(b, wanted, pointer, zeros());
  auto load = LLVM::LoadOp::create(b, carrier(op.getType()), advance(pointer, immediate),
                                   bitsOfValue(op.getType()) / 8);
  load.setInvariant(op.getInvariant());
  return reinterpret(load, op.getType());
}

Value Selector::callLibrary(Operation *op) {
  std::string name = libraryFunction(op->getName().stripDialect());
  auto module = kernel->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder top(kernel);
    callee = LLVM::LLVMFuncOp::create(
        top, b.getLoc(), name,
        LLVM::LLVMFunctionType::get(b.getF32Type(), llvm::to_vector(op->getOperandTypes())));
  }
  return LLVM::CallOp::create(b, callee, op->getOperands()).getResult();
}

Value Selector::selectMath(Operation *op) {
  Value x = op->getOperand(0);
  auto exp = [&](Value power) { return exp2(e.mul(power, std::numbers::log2e)); };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](math::Exp2Op) { return exp2(x); })
      .Case([&](math::Log2Op) { return log2(x); })
      .Case([&](math::ExpOp) { return exp(x); })
      .Case([&](math::LogOp) { return e.mul(log2(x), std::numbers::ln2); })
      .Default([&](Operation *) { return callLibrary(op); });
}

Value Selector::selectAny(Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<ThreadOp, WorkgroupOp, ReduceOp, SwapOp, AnyOp, LoadOp, ReadOp, AtomicAddOp>(
          [&](auto known) { return select(known); })
      .Case<WriteOp, CopyAsyncOp, CommitOp, WaitOp, BarrierOp, PhaseOp, FenceOp, PrefetchOp,
            AwaitReadsOp>([&](auto known) {
        select(known);
        return Value();
      })
      .Case([&](ConvertOp convert) {
        return convert.getSource().getType().getElementType().isInteger() ? widenInt8(convert)
                                                                          : select(convert);
      })
      .Case([&](vector::ShuffleOp shuffle) {
        Value low = reinterpret(shuffle.getV1(), b.getI32Type()),
              high = reinterpret(shuffle.getV2(), b.getI32Type());
        return reinterpret(permuteBytes(low, high, shuffle.getMask()), shuffle.getType());
      })
      .Case([&](MmaOp mma) { return select(mma, *atomOf(mma, target)); })
      .Case([&](WaveOp) { return uniform(e.div(select(ThreadOp()), target.lanes)); })
      .Case([&](UniformOp value) { return uniform(value.getValue()); })
      .Case([&](PinOp value) { return pin(value.getValue()); })
      .Case([&](StoreOp store) {
        Type type = store.getValue().getType();
        LLVM::StoreOp::create(
            b, toStored(store.getValue()),
            advance(advance(store.getBase(), Value(store.getOffset())), store.getImmediate()),
            bitsOfValue(type) / 8);
        return Value();
      })
      .Default([&](Operation *) { return selectMath(op); });
}

/// What the dialect's verifiers cannot know: whether this target has the instruction.
LogicalResult Selector::check(Operation *op) {
  if (isTranscendental(op) && !isa<math::Exp2Op, math::Log2Op, math::ExpOp, math::LogOp>(op) &&
      libraryFunction(op->getName().stripDialect()).empty())
    return op->emitOpError() << "is not supported on " << target.name;
  if (auto mma = dyn_cast<MmaOp>(op)) {
    const Atom *atom = atomOf(mma, target);
    auto holds = [](Value value, const Layout &layout) {
      return cast<VectorType>(value.getType()).getNumElements() == layout.size();
    };
    if (!atom || atom->shared || !holds(mma.getLhs(), atom->lhs) ||
        !holds(mma.getRhs(), atom->rhs) || !holds(mma.getAcc(), atom->acc) ||
        mma.getType().getElementType() != sumTypeOf(mma.getLhs().getType().getElementType()) ||
        static_cast<bool>(mma.getLhsScale()) != atom->lhsScale.has_value() ||
        static_cast<bool>(mma.getRhsScale()) != atom->rhsScale.has_value())
      return op->emitOpError() << target.name << " has no instruction '" << mma.getAtom()
                               << "' for (" << op->getOperandTypes() << ")";
  }
  if (auto mma = dyn_cast<SharedProduct>(op)) {
    const Atom *atom = mma.findAtom(target);
    if (!atom)
      return failure();
    if (unsigned warpgroup = atom->getWarpgroupSize() * target.lanes; threads % warpgroup)
      return op->emitOpError() << "needs warpgroups of " << warpgroup
                               << " threads, but the kernel has " << threads;
  }
  if (auto read = dyn_cast<ReadOp>(op); read && read.getInstruction()) {
    const TransposingRead *known = target.findRead(*read.getInstruction());
    if (!known || bitsOfValue(read.getType()) != known->granuleBits << known->elements.size())
      return op->emitOpError() << target.name << " has no read '" << *read.getInstruction()
                               << "' that gives " << read.getType();
  }
  if (auto reduce = dyn_cast<ReduceOp>(op); reduce && reduce.getDistance() >= target.lanes)
    return op->emitOpError() << "distance is " << reduce.getDistance() << ", but a wave has "
                             << target.lanes << " lanes";
  if ((isa<PhaseOp>(op) && !target.staggers) || (isa<CopyAsyncOp>(op) && !target.copiesAsync) ||
      (isAsynchronous(op) && !target.specialization))
    return op->emitOpError() << "is not supported on " << target.name;
  if (auto swap = dyn_cast<SwapOp>(op); swap && !target.findSwap(swap.getDistance()))
    return op->emitOpError() << target.name << " has no swap at distance " << swap.getDistance();
  return success();
}

LogicalResult Selector::run() {
  if (kernel.walk([&](Operation *op) { return WalkResult(check(op)); }).wasInterrupted())
    return failure();
  b.setInsertionPointToStart(&kernel.front());
  prepare();
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    if (isa_and_nonnull<LaneDialect>(op->getDialect()) || isTranscendental(op) || permutesBytes(op))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    if (isAsynchronous(op))
      op->replaceAllUsesWith(selectAsynchronous(op));
    else if (Value replacement = selectAny(op))
      op->getResult(0).replaceAllUsesWith(replacement);
    op->erase();
  }
  return success();
}

LogicalResult lane::selectKernels(ModuleOp module, Family family,
                                  function_ref<LogicalResult(LLVM::LLVMFuncOp)> selectKernel) {
  const Target *target = tile::getTarget(module);
  if (!target)
    return failure();
  if (target->family != family)
    return emitError(module.getLoc()) << "the module is for " << target->name
                                      << ", but this conversion is to " << listTargets(family);
  auto kernels = module.lookupSymbol<ModuleOp>(kKernelModule);
  if (!kernels)
    return emitError(module.getLoc()) << "the module has no kernel: it needs an 'mla' op or a "
                                         "'tile.grid', lowered by --convert-tile-to-lane";
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !function.getOps<host::LaunchOp>().empty() &&
        failed(host::checkEntryPoint(function)))
      return failure();
  if (failed(expandMath(kernels, *target)))
    return failure();
  return success(
      llvm::all_of(llvm::to_vector(kernels.getOps<func::FuncOp>()), [&](func::FuncOp kernel) {
        FailureOr<LLVM::LLVMFuncOp> function = toLLVMFunction(kernel);
        return succeeded(function) && succeeded(selectKernel(*function));
      }));
}
