#include "Manifest.h"

#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlac;

namespace {
constexpr int kFormatVersion = 1;

StringRef nameOfElement(Type type) {
  return llvm::TypeSwitch<Type, StringRef>(type)
      .Case([](BFloat16Type) { return "bf16"; })
      .Case([](Float16Type) { return "f16"; })
      .Case([](Float32Type) { return "f32"; })
      .Case([](Float8E4M3FNType) { return "e4m3"; })
      .Case([](Float8E8M0FNUType) { return "u8"; })
      .Default([](Type other) {
        return other.isInteger(32) ? "i32" : other.isInteger(8) ? "u8" : "";
      });
}

/// The manifest's name for an integer op. Its arithmetic is exact, and conditions are 0 or 1.
StringRef nameOfOperation(Operation *op) {
  bool onConditions = op->getNumResults() == 1 && op->getResultTypes().front().isInteger(1);
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case([](arith::AddIOp) { return "add"; })
      .Case([](arith::SubIOp) { return "sub"; })
      .Case([](arith::MulIOp) { return "mul"; })
      .Case<arith::DivUIOp, arith::DivSIOp>([](auto) { return "div"; })
      .Case<arith::CeilDivUIOp, arith::CeilDivSIOp>([](auto) { return "ceildiv"; })
      .Case<arith::RemUIOp, arith::RemSIOp>([](auto) { return "rem"; })
      .Case([](arith::MinSIOp) { return "min"; })
      .Case([](arith::MaxSIOp) { return "max"; })
      .Case([](arith::SelectOp) { return "select"; })
      .Case([&](arith::AndIOp) { return onConditions ? "min" : ""; })
      .Case([&](arith::OrIOp) { return onConditions ? "max" : ""; })
      .Case([&](arith::XOrIOp) { return onConditions ? "ne" : ""; })
      .Default(StringRef());
}

class ManifestWriter {
public:
  explicit ManifestWriter(const Target &target) : target(target), os(text) {}

  FailureOr<std::string> write(func::FuncOp entry) {
    if (!host::isPlainName(entry.getName()) || entry.getNumResults() ||
        !entry.getBody().hasOneBlock())
      return entry.emitOpError("must have one block, no results, and a name that is an identifier "
                               "of at most 64 characters");
    os << "mla-object " << kFormatVersion << "\ntarget " << target.name << "\nentry "
       << entry.getName() << '\n';
    for (BlockArgument tensor : entry.getArguments())
      if (failed(writeTensor(entry, tensor)))
        return failure();
    for (Operation &op : entry.front().without_terminator())
      if (failed(writeOp(&op)))
        return failure();
    return text;
  }

private:
  LogicalResult writeTensor(func::FuncOp entry, BlockArgument tensor) {
    unsigned number = tensor.getArgNumber();
    auto type = dyn_cast<MemRefType>(tensor.getType());
    auto name = entry.getArgAttrOfType<StringAttr>(number, host::kNameAttr);
    auto access = entry.getArgAttrOfType<StringAttr>(number, host::kAccessAttr);
    auto alignment = entry.getArgAttrOfType<IntegerAttr>(number, host::kAlignAttr);
    auto refuse = [&] { return emitError(tensor.getLoc()) << "argument " << number << " "; };
    if (!type || !type.isStrided() || nameOfElement(type.getElementType()).empty())
      return refuse() << "is " << tensor.getType()
                      << ", but must be a memref of bf16, f16, f32, f8E4M3FN, f8E8M0FNU, i32 or i8";
    if (!name || !access)
      return refuse() << "has no name or no access; run --mla-lower first";
    if (!taken.insert(name).second)
      return refuse() << "is named " << name << ", as an earlier one is";

    os << "tensor " << (words[tensor] = name.str()) << ' ' << access.getValue() << ' '
       << nameOfElement(type.getElementType()) << ' '
       << (alignment ? alignment.getInt() : type.getElementTypeBitWidth() / 8);
    SmallVector<int64_t> strides = type.getStridesAndOffset().first;
    for (auto [axis, size, stride] : llvm::enumerate(type.getShape(), strides)) {
      bool free = !type.getLayout().isIdentity() && ShapedType::isDynamic(stride);
      int64_t dense = axis + 1 < strides.size()
                          ? strides[axis + 1] * std::max<int64_t>(type.getDimSize(axis + 1), 0)
                          : 1;
      if (!type.getLayout().isIdentity() && !free && stride != dense)
        return refuse() << "has the stride " << stride << " on axis " << axis
                        << ", but it must be dense or '?'";
      os << ' ' << (ShapedType::isDynamic(size) ? "?" : std::to_string(size))
         << (free ? ":free" : "");
    }
    os << '\n';
    return success();
  }

  template <typename... Words>
  void line(const Words &...parts) {
    llvm::ListSeparator space(" ");
    ((os << space << spell(parts)), ...);
    os << '\n';
  }

  template <typename T>
  auto spell(const T &part) {
    if constexpr (std::is_convertible_v<T, Value>)
      return words.at(part);
    else
      return part;
  }

  template <typename... Words>
  std::string let(const Words &...parts) {
    std::string name = "%" + std::to_string(lets++);
    line("let", name, parts...);
    return name;
  }

  LogicalResult writeArithmetic(Operation *op) {
    std::string word;
    auto compare = dyn_cast<arith::CmpIOp>(op);
    if (APInt value; matchPattern(op, m_ConstantInt(&value))) {
      word = std::to_string(value.getBitWidth() == 1 ? static_cast<int64_t>(value.getZExtValue())
                                                     : value.getSExtValue());
    } else if (isa<arith::ExtUIOp, arith::ExtSIOp, arith::IndexCastOp>(op)) {
      word = words.at(op->getOperand(0));
    } else if (compare) {
      // "sgt" and the like: drop the signedness, and turn "greater" around.
      std::string relation =
          arith::stringifyCmpIPredicate(compare.getPredicate()).take_back(2).str();
      bool turned = relation[0] == 'g';
      word = let(turned ? "l" + relation.substr(1) : relation, op->getOperand(turned),
                 op->getOperand(!turned));
    } else if (StringRef name = nameOfOperation(op);
               !name.empty() && op->getResultTypes().front().isIntOrIndex()) {
      word = let(name, llvm::join(llvm::map_range(op->getOperands(),
                                                  [&](Value value) { return words.at(value); }),
                                  " "));
    } else {
      return op->emitOpError("cannot run on the host, which has only integer arithmetic and host "
                             "ops; has --mla-lower run?");
    }
    words[op->getResult(0)] = word;
    return success();
  }

  void writeScratch(host::ScratchOp op) {
    MemRefType type = op.getType();
    int64_t rowBytes = ShapedType::getNumElements(type.getShape().drop_front()) *
                       type.getElementTypeBitWidth() / 8;
    std::string bytes = let("mul", op.getLength(), rowBytes), name;
    for (unsigned number = 0; name.empty() || !taken.insert(name).second; ++number)
      name = "scratch" + std::to_string(number);
    line("scratch", words[op] = name, bytes + (op.getZeroed() ? " zeroed" : ""));
  }

  void writeEntries(host::RequireEntriesOp op) {
    std::string selection = stringifySelection(op.getSelection()).str();
    if (op.getGuide())
      selection += " " + words.at(op.getGuide());
    if (op.getSelection() == host::Selection::leading)
      selection += " " + std::to_string(op.getDivisor());
    line("entries", op.getTensor(), op.getLow(), op.getHigh(), selection);
  }

  void writeLaunch(host::LaunchOp op) {
    // On sm_90a shared memory is sized at launch, and kernels wait for the grid before by
    // themselves.
    bool nvidia = &target == &getSm90a();
    auto bytes = SymbolTable::lookupNearestSymbolFrom(op, op.getKernel())
                     ->getAttrOfType<IntegerAttr>(lane::kSharedBytesAttr);
    std::string rest = nvidia ? "dependent args" : "args";
    for (Value argument : op.getArguments())
      rest += (isa<MemRefType>(argument.getType()) ? " ptr:"
               : argument.getType().isInteger(32)  ? " i32:"
                                                   : " i64:") +
              words.at(argument);
    line("launch", op.getKernel().getLeafReference().getValue(), "grid", op.getWorkgroups(),
         "1 1 block", op.getThreads(), "shared", nvidia && bytes ? bytes.getInt() : 0, rest);
  }

  LogicalResult writeOp(Operation *any) {
    LogicalResult result = success();
    llvm::TypeSwitch<Operation *>(any)
        .Case([&](host::DimOp op) { words[op] = let("dim", op.getTensor(), op.getAxis()); })
        .Case([&](host::StrideOp op) { words[op] = let("stride", op.getTensor(), op.getAxis()); })
        .Case(
            [&](host::OptionOp op) { words[op] = let("option", stringifyOption(op.getOption())); })
        .Case([&](host::RequireSizeOp op) {
          line("size", op.getTensor(), op.getAxis(), stringifyRelation(op.getRelation()),
               op.getSize());
        })
        .Case([&](host::RequireSpanOp op) {
          line("span", op.getTensor(), op.getAxis(), op.getBytes());
        })
        .Case([&](host::RequireOffsetsOp op) {
          line("offsets", op.getTensor(), op.getLimit(),
               static_cast<int32_t>(op.getStep().value_or(-1)));
        })
        .Case([&](host::RequireEntriesOp op) { writeEntries(op); })
        .Case([&](host::ScratchOp op) { writeScratch(op); })
        .Case([&](host::LaunchOp op) { writeLaunch(op); })
        .Default([&](Operation *op) { result = writeArithmetic(op); });
    return result;
  }

  const Target &target;
  std::string text;
  llvm::raw_string_ostream os;
  /// How the manifest spells each value.
  DenseMap<Value, std::string> words;
  llvm::StringSet<> taken;
  unsigned lets = 0;
};
} // namespace

FailureOr<std::string> mlac::writeManifest(ModuleOp module, const Target &target) {
  auto entries = llvm::to_vector(llvm::make_filter_range(
      module.getOps<func::FuncOp>(), [](func::FuncOp f) { return f.isPublic(); }));
  if (entries.size() != 1)
    return emitError(module.getLoc()) << "the module has " << entries.size()
                                      << " public functions, but a code object needs exactly one";
  return ManifestWriter(target).write(entries.front());
}
