#include "Manifest.h"

#include "mla/Dialect/Host/IR/EntryPoint.h"
#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "HostArithmetic.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlac;

namespace {
/// The runtime packs the arguments and starts the threads that a launch names, whatever the kernel.
LogicalResult checkKernel(host::LaunchOp op) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(op, op.getKernel());
  if (!kernel || kernel.isExternal() || op.getKernel().getNestedReferences().size() != 1 ||
      op.getKernel().getRootReference() != lane::kKernelModule ||
      !llvm::all_of(kernel.getName(), [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return op.emitOpError() << "kernel " << op.getKernel() << " must be a lowered function of @"
                            << lane::kKernelModule << ", with an identifier as its name";
  auto arrivesAs = [](Type passed, Type taken) {
    return isa<MemRefType, host::TensorMapType>(passed) ? isa<LLVM::LLVMPointerType>(taken)
                                                        : passed == taken;
  };
  if (!llvm::equal(op.getArguments().getTypes(), kernel.getArgumentTypes(), arrivesAs))
    return op.emitOpError() << "passes (" << op.getArguments().getTypes()
                            << "), but the kernel takes (" << kernel.getArgumentTypes() << ")";
  if (auto needed = kernel->getAttrOfType<IntegerAttr>(lane::kThreadsAttr);
      needed && needed.getInt() != op.getThreads())
    return op.emitOpError() << "starts " << op.getThreads() << " threads, but the kernel needs "
                            << needed.getInt();
  return success();
}

bool isScratch(Value tensor) { return tensor && tensor.getDefiningOp<host::ScratchOp>(); }

class ManifestWriter {
public:
  explicit ManifestWriter(const Target &target) : target(target), os(text), numbers(os) {}

  /// The lowest that has all the statements so far, so that older runtimes load what they can.
  int getVersion() const { return version; }

  FailureOr<std::string> write(func::FuncOp entry) {
    auto launches = entry.getOps<host::LaunchOp>();
    if (failed(host::checkEntryPoint(entry)) ||
        !llvm::all_of(launches, [](host::LaunchOp op) { return succeeded(checkKernel(op)); }))
      return failure();
    line("entry", entry.getName());
    for (BlockArgument argument : entry.getArguments())
      if (failed(writeArgument(entry, argument)))
        return failure();
    for (Operation &op : entry.front().without_terminator())
      writeOp(&op);
    return text;
  }

private:
  void needVersion(int least) { version = std::max(version, least); }

  static InFlightDiagnostic refuse(BlockArgument argument) {
    return emitError(argument.getLoc()) << "argument " << argument.getArgNumber() << " ";
  }

  LogicalResult writeArgument(func::FuncOp entry, BlockArgument argument) {
    auto name = entry.getArgAttrOfType<StringAttr>(argument.getArgNumber(), host::kNameAttr);
    auto access = entry.getArgAttrOfType<StringAttr>(argument.getArgNumber(), host::kAccessAttr);
    if (!name || !access)
      return refuse(argument) << "has no name or no access: it needs '" << host::kNameAttr
                              << "' and '" << host::kAccessAttr << "'";
    if (!taken.insert(name).second)
      return refuse(argument) << "is named " << name << ", as an earlier one is";
    if (isa<MemRefType>(argument.getType()))
      return writeTensor(argument, name, access);
    needVersion(3);
    line("scalar", name.getValue(), host::nameOfElement(argument.getType()));
    numbers.writeScalar(argument, name);
    return success();
  }

  /// The runtime holds only free strides to a tensor's alignment. Dense ones follow from sizes.
  void writeImpliedFactors(Value tensor) {
    for (unsigned axis = 0; axis < cast<MemRefType>(tensor.getType()).getRank(); ++axis)
      if (uint64_t factor = host::getImpliedFactor(tensor, axis); factor > 1)
        writeMultiple(numbers.writeQuery("dim " + wordOf(tensor) + " " + Twine(axis)), factor);
  }

  void writeMultiple(const HostArithmetic::Number &number, uint64_t factor) {
    needVersion(3);
    line("multiple", number.word, factor);
  }

  LogicalResult writeTensor(BlockArgument tensor, StringRef name, StringRef access) {
    auto type = cast<MemRefType>(tensor.getType());
    if (type.getElementType().isInteger(1))
      needVersion(3);
    uint64_t alignment = host::getAlignment(tensor);
    os << "tensor " << (names[tensor] = name.str()) << ' ' << access << ' '
       << host::nameOfElement(type.getElementType()) << ' '
       << (alignment ? alignment : tile::storedBits(type) / 8);
    SmallVector<int64_t> strides = type.getStridesAndOffset().first;
    for (auto [axis, size, stride] : llvm::enumerate(type.getShape(), strides)) {
      bool free = !type.getLayout().isIdentity() && ShapedType::isDynamic(stride);
      int64_t dense = axis + 1 < strides.size()
                          ? strides[axis + 1] * std::max<int64_t>(type.getDimSize(axis + 1), 0)
                          : 1;
      if (!type.getLayout().isIdentity() && !free && stride != dense)
        return refuse(tensor) << "has the stride " << stride << " on axis " << axis
                              << ", but it must be dense or '?'";
      os << ' ' << (ShapedType::isDynamic(size) ? "?" : std::to_string(size))
         << (free ? ":free" : "");
    }
    os << '\n';
    writeImpliedFactors(tensor);
    return success();
  }

  std::string wordOf(Value value) const {
    return isa<MemRefType, host::TensorMapType>(value.getType()) ? names.at(value)
                                                                 : numbers.exact(value).word;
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
      return wordOf(part);
    else
      return part;
  }

  /// The runtime knows only the bytes of a part of scratch, so its shape is settled here.
  HostArithmetic::Number sizeOfScratch(Value tensor, unsigned axis) {
    auto scratch = tensor.getDefiningOp<host::ScratchOp>();
    return axis ? scratch.getType().getDimSize(axis) : numbers.checked(scratch.getLength());
  }

  static int64_t strideOfScratch(Value tensor, unsigned axis) {
    return ShapedType::getNumElements(
        cast<MemRefType>(tensor.getType()).getShape().drop_front(axis + 1));
  }

  static int64_t strideBytesOfScratch(Value tensor, unsigned axis) {
    return llvm::divideCeilSigned(strideOfScratch(tensor, axis) *
                                      cast<MemRefType>(tensor.getType()).getElementTypeBitWidth(),
                                  8);
  }

  std::string newName(StringRef stem) {
    std::string name;
    for (unsigned number = 0; name.empty() || !taken.insert(name).second; ++number)
      name = (stem + Twine(number)).str();
    return name;
  }

  void writeScratch(host::ScratchOp op) {
    std::string bytes =
        numbers.mul(numbers.exact(op.getLength()), strideBytesOfScratch(op, 0)).word;
    line("scratch", names[op] = newName("scratch"), bytes + (op.getZeroed() ? " zeroed" : ""));
  }

  void writeDim(host::DimOp op) {
    if (isScratch(op.getTensor()))
      numbers.define(op, sizeOfScratch(op.getTensor(), op.getAxis()));
    else
      numbers.writeQuery(op, "dim " + wordOf(op.getTensor()) + " " + Twine(op.getAxis()));
  }

  void writeStride(host::StrideOp op) {
    if (isScratch(op.getTensor()))
      numbers.define(op, strideOfScratch(op.getTensor(), op.getAxis()));
    else
      numbers.writeQuery(op, "stride " + wordOf(op.getTensor()) + " " + Twine(op.getAxis()));
  }

  void writeSize(host::RequireSizeOp op) {
    StringRef relation = stringifyRelation(op.getRelation());
    std::string needed = numbers.checked(op.getSize()).word;
    if (!isScratch(op.getTensor()))
      line("size", op.getTensor(), op.getAxis(), relation, needed);
    else if (std::string found = sizeOfScratch(op.getTensor(), op.getAxis()).word; found != needed)
      line("require", op.getTensor(), found, relation, needed);
  }

  void writeSpan(host::RequireSpanOp op) {
    if (!isScratch(op.getTensor()))
      line("span", op.getTensor(), op.getAxis(), op.getBytes());
    else if (int64_t found = strideBytesOfScratch(op.getTensor(), op.getAxis());
             found > op.getBytes())
      line("require", op.getTensor(), found, "le", op.getBytes());
  }

  // What scratch holds, only the kernels see.
  void writeOffsets(host::RequireOffsetsOp op) {
    if (!isScratch(op.getTensor()))
      line("offsets", op.getTensor(), op.getLimit(),
           static_cast<int32_t>(op.getStep().value_or(-1)));
  }

  void writeEntries(host::RequireEntriesOp op) {
    if (isScratch(op.getTensor()) || isScratch(op.getGuide()))
      return;
    std::string selection = stringifySelection(op.getSelection()).str();
    if (op.getGuide())
      selection += " " + wordOf(op.getGuide());
    if (op.getSelection() == host::Selection::leading)
      selection += " " + std::to_string(op.getDivisor());
    line("entries", op.getTensor(), op.getLow(), op.getHigh(), selection);
  }

  void writeLaunch(host::LaunchOp op) {
    // On sm_90a shared memory is sized at launch, and kernels wait for the grid before by
    // themselves.
    bool nvidia = target.family == Family::NVPTX;
    auto bytes = SymbolTable::lookupNearestSymbolFrom(op, op.getKernel())
                     ->getAttrOfType<IntegerAttr>(lane::kSharedBytesAttr);
    std::string rest = nvidia ? "dependent args" : "args";
    for (Value argument : op.getArguments())
      rest += (isa<MemRefType>(argument.getType())                ? " ptr:"
               : !argument.getType().isIntOrFloat()               ? " map:"
               : argument.getType().getIntOrFloatBitWidth() == 32 ? " i32:"
                                                                  : " i64:") +
              wordOf(argument);
    line("launch", op.getKernel().getLeafReference().getValue(), "grid", op.getWorkgroups(),
         "1 1 block", op.getThreads(), "shared", nvidia && bytes ? bytes.getInt() : 0, rest);
  }

  void writeOp(Operation *any) {
    llvm::TypeSwitch<Operation *>(any)
        .Case([&](host::DimOp op) { writeDim(op); })
        .Case([&](host::StrideOp op) { writeStride(op); })
        .Case([&](host::OptionOp op) {
          numbers.writeQuery(op, "option " + stringifyOption(op.getOption()));
        })
        .Case([&](host::MultipleOfOp op) {
          numbers.define(op, numbers.checked(op.getValue()));
          writeMultiple(numbers.exact(op), op.getFactor());
        })
        .Case([&](host::RequireSizeOp op) { writeSize(op); })
        .Case([&](host::RequireSpanOp op) { writeSpan(op); })
        .Case([&](host::RequireOffsetsOp op) { writeOffsets(op); })
        .Case([&](host::RequireEntriesOp op) { writeEntries(op); })
        .Case([&](host::ScratchOp op) { writeScratch(op); })
        .Case([&](host::TensorMapOp op) {
          needVersion(2);
          line("map", names[op] = newName("map"), op.getTensor(), op.getAlong(), op.getHeight(),
               op.getBytes());
        })
        .Case([&](host::LaunchOp op) { writeLaunch(op); })
        .Default([&](Operation *op) { numbers.write(op); });
  }

  const Target &target;
  std::string text;
  llvm::raw_string_ostream os;
  HostArithmetic numbers;
  int version = 1;
  /// What the manifest calls each tensor, map and part of scratch.
  DenseMap<Value, std::string> names;
  llvm::StringSet<> taken;
};
} // namespace

FailureOr<std::string> mlac::writeManifest(ModuleOp module, const Target &target) {
  auto entries = llvm::to_vector(llvm::make_filter_range(
      module.getOps<func::FuncOp>(), [](func::FuncOp f) { return f.isPublic(); }));
  if (entries.empty())
    return emitError(module.getLoc())
           << "the module has 0 public functions, but a code object needs at least one";
  int version = entries.size() > 1 ? 3 : 1;
  std::string programs;
  for (func::FuncOp entry : entries) {
    ManifestWriter writer(target);
    FailureOr<std::string> program = writer.write(entry);
    if (failed(program))
      return failure();
    programs += *program;
    version = std::max(version, writer.getVersion());
  }
  return ("mla-object " + Twine(version) + "\ntarget " + target.name + "\n" + programs).str();
}
