// The dialect's attributes and types, and the questions that passes ask of them.

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "mla/Dialect/Tile/IR/Version.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlac;
using namespace mlac::tile;

#include "mla/Dialect/Tile/IR/dialect.cpp.inc"
#include "mla/Dialect/Tile/IR/enum.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "mla/Dialect/Tile/IR/attrdef.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "mla/Dialect/Tile/IR/typedef.cpp.inc"

namespace {
constexpr int64_t kMaxElements = 1 << 18;

struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<LayoutAttr, SwizzleAttr>(attribute))
      return AliasResult::NoAlias;
    os << (isa<LayoutAttr>(attribute) ? "layout" : "swizzle");
    return AliasResult::FinalAlias;
  }
};

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
};
} // namespace

void TileDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "mla/Dialect/Tile/IR/attrdef.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "mla/Dialect/Tile/IR/typedef.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "mla/Dialect/Tile/IR/op.cpp.inc"
      >();
  addInterfaces<Aliases, BytecodeVersion, Inliner>();
}

//===- Tiles and their layouts ------------------------------------------------------------------===

bool tile::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() < 1 || tensor.getRank() > kMaxRank ||
      !(tensor.getElementType().isSignlessInteger() || isa<FloatType>(tensor.getElementType())))
    return false;
  auto legal = [](int64_t size) {
    return size > 0 && size <= kMaxElements && llvm::isPowerOf2_64(size);
  };
  if (!llvm::all_of(tensor.getShape(), legal) || tensor.getNumElements() > kMaxElements)
    return false;
  std::optional<Layout> layout = layoutOf(type);
  return layout ? layout->covers(tensor.getShape()) : !tensor.getEncoding();
}

ArrayRef<int64_t> tile::shapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

unsigned tile::bitsPerElement(Type type) {
  return getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

unsigned tile::storedBits(Type type) {
  return bitsPerElement(type) == 1 ? 8 : bitsPerElement(type);
}

int64_t tile::wordsOf(Value value) {
  auto tile = dyn_cast<RankedTensorType>(value.getType());
  return tile ? tile.getNumElements() * bitsPerElement(tile) / 32 : 0;
}

std::optional<Layout> tile::layoutOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto attr = dyn_cast_or_null<LayoutAttr>(tensor ? tensor.getEncoding() : Attribute());
  if (!attr)
    return std::nullopt;
  return Layout{Bases(attr.getRegisters()), Bases(attr.getLanes()), Bases(attr.getWaves())};
}

RankedTensorType tile::withLayout(Type tile, const Layout &layout) {
  auto tensor = cast<RankedTensorType>(tile);
  return tensor.cloneWithEncoding(LayoutAttr::get(tile.getContext(), tensor.getRank(),
                                                  layout.registers, layout.lanes, layout.waves));
}

LogicalResult tile::requireLayouts(Operation *root, const Target &target) {
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    // A result is checked where it is used, but a kernel's unused ones are lowered too.
    SmallVector<Type> types(op->getOperandTypes());
    if (op->use_empty() && op->getParentOfType<GridOp>())
      llvm::append_range(types, op->getResultTypes());
    for (Type type : llvm::make_filter_range(types, llvm::IsaPred<TensorType>)) {
      std::optional<Layout> layout = layoutOf(type);
      if (!isTile(type))
        return op->emitOpError() << "uses " << type << ", which is no tile";
      if (!layout && !op->getParentOfType<GridOp>())
        return op->emitOpError() << "uses " << type << " outside any 'tile.grid'";
      if (!layout)
        return op->emitOpError() << "uses " << type
                                 << ", which has no layout; run --tile-assign-layouts first";
      unsigned waves = getSchedule(op).getWaves();
      if (layout->lanes.size() != llvm::Log2_32(target.lanes) ||
          layout->waves.size() != llvm::Log2_32(waves))
        return op->emitOpError() << "uses " << type << ", but needs a layout for " << waves
                                 << " waves of " << target.lanes << " lanes";
    }
    return success();
  });
  return failure(result.wasInterrupted());
}

/// Parses `key = [[0, 1], ...]`. All coordinates have the same `rank`, which is 0 before the first.
static ParseResult parseBases(AsmParser &parser, StringRef key, unsigned &rank, Bases &bases) {
  auto parseCoord = [&]() -> ParseResult {
    SMLoc where = parser.getCurrentLocation();
    SmallVector<uint64_t> positions;
    if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
          return parser.parseInteger(positions.emplace_back());
        }))
      return failure();
    rank = rank ? rank : std::clamp<unsigned>(positions.size(), 1, kMaxRank);
    if (positions.size() != rank || *llvm::max_element(positions) >= kMaxElements)
      return parser.emitError(where)
             << "expected " << rank << " coordinates below " << kMaxElements;
    Coord &coord = bases.emplace_back(0);
    for (auto [axis, position] : llvm::enumerate(positions))
      coord |= along(axis, position);
    return success();
  };
  return failure(parser.parseKeyword(key) || parser.parseEqual() ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseCoord));
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  unsigned rank = 0;
  Layout layout;
  if (parser.parseLess() || parseBases(parser, "register", rank, layout.registers) ||
      parser.parseComma() || parseBases(parser, "lane", rank, layout.lanes) ||
      parser.parseComma() || parseBases(parser, "wave", rank, layout.waves) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), rank, layout.registers, layout.lanes, layout.waves);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  auto printBases = [&](StringRef lead, ArrayRef<Coord> bases) {
    printer << lead << " = [";
    llvm::interleaveComma(bases, printer, [&](Coord basis) {
      printer << '[';
      llvm::interleaveComma(llvm::seq(getRank()), printer,
                            [&](unsigned axis) { printer << positionOf(basis, axis); });
      printer << ']';
    });
    printer << ']';
  };
  printBases("<register", getRegisters());
  printBases(", lane", getLanes());
  printBases(", wave", getWaves());
  printer << '>';
}

//===- Shared buffers ---------------------------------------------------------------------------===

LogicalResult SharedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 RankedTensorType tile, unsigned slots, SwizzleAttr swizzle) {
  constexpr unsigned kMaxSlots = 16;
  if (!isTile(tile) || tile.getEncoding() || bitsPerElement(tile) < 4)
    return emitError() << "contents are " << tile
                       << ", but must be a tile without a layout, of 4 bits an element or more";
  if (slots < 1 || slots > kMaxSlots)
    return emitError() << "slots is " << slots << ", but must be 1 to " << kMaxSlots;
  if (!swizzle)
    return success();
  if (swizzle.getMinor() >= tile.getRank())
    return emitError() << "minor axis is " << swizzle.getMinor() << ", but must be below the rank "
                       << tile.getRank();
  int64_t width = tile.getDimSize(swizzle.getMinor());
  if (!llvm::isPowerOf2_32(swizzle.getPanel()) || swizzle.getPanel() > width)
    return emitError() << "panel is " << swizzle.getPanel() << ", but must be a power of two up to "
                       << width;
  for (unsigned mask : swizzle.getMasks())
    if (mask >= swizzle.getPanel())
      return emitError() << "a mask is " << mask << ", but must be below the panel's "
                         << swizzle.getPanel();
  auto bits = llvm::to_vector(llvm::seq(llvm::Log2_64(tile.getNumElements())));
  if (!swizzle.getOrder().empty() && !std::ranges::is_permutation(swizzle.getOrder(), bits))
    return emitError() << "an order must have each number below " << bits.size() << " once";
  unsigned firstRow = llvm::Log2_32(swizzle.getPanel()),
           rows = llvm::Log2_64(tile.getNumElements() / width);
  if (llvm::sum_of(swizzle.getMasks(), 0U) && !swizzle.getOrder().empty() &&
      swizzle.getOrder().slice(firstRow, rows) != ArrayRef(bits).slice(firstRow, rows))
    return emitError() << "beside masks, an order may move only the bits of the minor axis";
  return success();
}

int64_t SharedType::getSlotBytes() const {
  return llvm::divideCeil(getTile().getNumElements() * bitsPerElement(getTile()), 8);
}

LogicalResult PendingType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  RankedTensorType tile) {
  if (!isTile(tile))
    return emitError() << "contents are " << tile << ", but must be a tile";
  return success();
}

SharedLayout tile::sharedLayoutOf(SharedType type) {
  SwizzleAttr swizzle = type.getSwizzle();
  return {SmallVector<int64_t, kMaxRank>(type.getTile().getShape()), swizzle.getMinor(),
          swizzle.getPanel(), SmallVector<unsigned, 8>(swizzle.getMasks()),
          SmallVector<unsigned, 8>(swizzle.getOrder())};
}

//===- Schedules and targets --------------------------------------------------------------------===

// TableGen names these parameters after the keys of the syntax.
// NOLINTBEGIN(readability-identifier-naming)
LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError, unsigned rows,
                                   unsigned tile, unsigned waves, unsigned row_waves,
                                   unsigned k_waves, unsigned depth, unsigned mma,
                                   unsigned occupancy, unsigned launches, unsigned lead_waves,
                                   unsigned setup, unsigned reuse, unsigned phases, unsigned ahead,
                                   unsigned mergers, unsigned roles, unsigned copy,
                                   unsigned overlap, unsigned piece, unsigned speculate,
                                   unsigned turn, unsigned swap, unsigned publish) {
  struct Choice {
    StringRef name;
    unsigned value, least, most;
    bool powerOfTwo;
    /// One more value that it may have, for three warpgroups.
    unsigned also = 0;
  };
  for (Choice choice : {Choice{"rows", rows, 1, 256, true, kRowsOfThree},
                        {"tile", tile, 16, 512, true},
                        {"waves", waves, 1, 32, true, kWavesOfThree},
                        {"row_waves", row_waves, 1, 32, true},
                        {"k_waves", k_waves, 1, 32, true},
                        {"depth", depth, 1, 16, false},
                        {"mma", mma, 16, 64, true},
                        {"occupancy", occupancy, 1, 16, false},
                        {"launches", launches, 1, 2, false},
                        {"lead_waves", lead_waves, 1, 32, true},
                        {"setup", setup, 1, 64, false},
                        {"reuse", reuse, 1, 4, false},
                        {"phases", phases, 1, 2, false},
                        {"ahead", ahead, 1, 16, false},
                        {"mergers", mergers, 1, 64, true},
                        {"roles", roles, 1, 2, false},
                        {"copy", copy, 1, 3, false},
                        {"overlap", overlap, 1, 3, false},
                        {"piece", piece, 64, 512, true},
                        {"speculate", speculate, 1, 3, false},
                        {"turn", turn, 1, 2, false},
                        {"swap", swap, 1, 2, false},
                        {"publish", publish, 1, 2, false}}) {
    if (choice.value && choice.value != choice.also &&
        (choice.value < choice.least || choice.value > choice.most ||
         (choice.powerOfTwo && !llvm::isPowerOf2_32(choice.value))))
      return emitError() << "the schedule's " << choice.name << " is " << choice.value
                         << ", but must be " << (choice.powerOfTwo ? "a power of two from " : "")
                         << choice.least << " to " << choice.most
                         << (choice.also ? ", or " + std::to_string(choice.also) : "");
  }
  return success();
}
// NOLINTEND(readability-identifier-naming)

ScheduleAttr ScheduleAttr::forRows(MLIRContext *context, unsigned rows, unsigned waves,
                                   unsigned occupancy) {
  return get(context, rows, 0, waves, 0, 0, 0, 0, occupancy, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
             0, 0);
}

ScheduleAttr ScheduleAttr::withDefaults(ScheduleAttr defaults) const {
  if (!defaults)
    return *this;
  auto pick = [&](auto get) { return (this->*get)() ? (this->*get)() : (defaults.*get)(); };
  using S = ScheduleAttr;
  return get(getContext(), pick(&S::getRows), pick(&S::getTile), pick(&S::getWaves),
             pick(&S::getRowWaves), pick(&S::getKWaves), pick(&S::getDepth), pick(&S::getMma),
             pick(&S::getOccupancy), pick(&S::getLaunches), pick(&S::getLeadWaves),
             pick(&S::getSetup), pick(&S::getReuse), pick(&S::getPhases), pick(&S::getAhead),
             pick(&S::getMergers), pick(&S::getRoles), pick(&S::getCopy), pick(&S::getOverlap),
             pick(&S::getPiece), pick(&S::getSpeculate), pick(&S::getTurn), pick(&S::getSwap),
             pick(&S::getPublish));
}

static ScheduleAttr getScheduleAsStated(Operation *op) {
  auto defaults = ScheduleAttr::get(op->getContext(), /*rows=*/16, /*tile=*/64, /*waves=*/4,
                                    /*row_waves=*/1, /*k_waves=*/1, /*depth=*/2, /*mma=*/16,
                                    /*occupancy=*/1, /*launches=*/2, /*lead_waves=*/32, /*setup=*/0,
                                    /*reuse=*/1, /*phases=*/1, /*ahead=*/1, /*mergers=*/64,
                                    /*roles=*/1, /*copy=*/1, /*overlap=*/1, /*piece=*/0,
                                    /*speculate=*/1, /*turn=*/1, /*swap=*/1, /*publish=*/1);
  auto grid = isa<GridOp>(op) ? cast<GridOp>(op) : op->getParentOfType<GridOp>();
  ScheduleAttr schedule = grid ? grid.getSchedule().withDefaults(defaults) : defaults;
  if (auto role = dyn_cast_or_null<RoleOp>(getCrew(op)))
    return ScheduleAttr::forRows(op->getContext(), 0, role.getWaves()).withDefaults(schedule);
  return schedule;
}

ScheduleAttr tile::getSchedule(Operation *op) {
  ScheduleAttr stated = getScheduleAsStated(op);
  return ScheduleAttr::forRows(op->getContext(), 0, llvm::bit_ceil(stated.getWaves()))
      .withDefaults(stated);
}

unsigned tile::countWaves(Operation *op) { return getScheduleAsStated(op).getWaves(); }

bool tile::swapsOperands(ScheduleAttr schedule, const Target *target) {
  return target && schedule.getSwap() > 1 && llvm::any_of(target->atoms, [&](const Atom &atom) {
           return atom.isSwapped() && atom.n == schedule.getMma();
         });
}

bool tile::copiesThroughRegisters(ScheduleAttr schedule, const Target *target) {
  constexpr unsigned kThroughRegisters = 3;
  return (schedule.getCopy() == kThroughRegisters && schedule.getRoles() < 2) ||
         (target && !target->copiesAsync);
}

Operation *tile::getCrew(Operation *op) {
  while (op && !isa<RoleOp, GridOp>(op))
    op = op->getParentOp();
  return op;
}

/// The nearest module around `op` that names a target.
static Operation *findScope(Operation *op) {
  while (op && !(isa<ModuleOp>(op) && op->hasAttrOfType<StringAttr>(kTargetAttr)))
    op = op->getParentOp();
  return op;
}

const Target *tile::findTargetOf(Operation *op) {
  Operation *scope = findScope(op);
  return scope ? findTarget(scope->getAttrOfType<StringAttr>(kTargetAttr)) : nullptr;
}

const Target *tile::getTarget(Operation *op) {
  if (const Target *target = findTargetOf(op))
    return target;
  if (Operation *scope = findScope(op))
    emitError(scope->getLoc()) << "unknown target " << scope->getAttr(kTargetAttr)
                               << "; the targets are " << listTargets();
  else
    emitError(op->getLoc()) << "no target: give the module a '" << kTargetAttr
                            << "' attribute, or --mla-expand a target=, with one of "
                            << listTargets();
  return nullptr;
}
