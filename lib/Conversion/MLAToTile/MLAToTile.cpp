// The convert-mla-to-tile pass: one pattern for each op on states.

#include "mla/Conversion/Passes.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Transforms/DialectConversion.h"

#include <limits>
#include <numbers>

namespace mlac {
#define GEN_PASS_DEF_CONVERTMLATOTILE
#include "mla/Conversion/Passes.h.inc"

using namespace mla;

namespace {
/// Where the rows of a state lie in arrays of [tokens, heads, ...].
struct RowAddress {
  RowAddress(Emitter &e, Value lse, Value row, Value count) {
    int64_t heads = cast<MemRefType>(lse.getType()).getDimSize(1);
    token = e.div(row, heads);
    head = e.rem(row, heads);
    mask = e.lt(e.iota(tile::shapeOf(row).front()), count);
  }

  /// Of each row's number in an array of [tokens, heads], or of one of a pair.
  SmallVector<Value> indices(Value ofPair) const {
    return ofPair ? SmallVector{token, head, ofPair} : SmallVector{token, head};
  }

  Value token, head, mask;
};

using Operands = ArrayRef<ValueRange>;

State lower(Emitter &e, InitOp op, Operands) { return emitEmptyState(e, op); }

State lower(Emitter &e, AttendOp op, Operands operands) {
  return emitAttend(e, op, State::of(operands[0]));
}

State lower(Emitter &e, MergeOp, Operands operands) {
  return emitMerge(e, llvm::map_to_vector(operands, State::of));
}

State lower(Emitter &e, FoldOp, Operands operands) { return emitFold(e, State::of(operands[0])); }

State lower(Emitter &e, ReloadOp op, Operands) {
  int64_t rows = op.getType().getRows();
  Value offsets = op.getStep() == 1 ? e.iota(rows) : e.mul(e.iota(rows), op.getStep());
  RowAddress at(e, op.getLse(), e.add(offsets, op.getFirst()), op.getCount());
  SmallVector<Value> out;
  for (auto [first, width] : cutState(op.getType(), op)) {
    auto type = RankedTensorType::get({rows, width}, op.getOut().getType().getElementType());
    out.push_back(tile::LoadOp::create(
        e.b, type, op.getOut(), ValueRange{at.token, at.head, e.i32(first)}, at.mask, Value()));
  }
  auto loadPerRow = [&](Value memref, Value ofPair = {}) -> Value {
    return tile::LoadOp::create(e.b, RankedTensorType::get({rows}, e.b.getF32Type()), memref,
                                at.indices(ofPair), at.mask, Value());
  };
  constexpr double kNothing = -std::numeric_limits<double>::infinity();
  bool pairs = op.getLse().getType().getRank() == 3;
  Value m = loadPerRow(op.getLse(), pairs ? e.i32(0) : Value());
  Value l = pairs ? loadPerRow(op.getLse(), e.i32(1)) : Value();
  // Other libraries mark a row that has seen nothing with +inf.
  m = e.select(e.both(at.mask, pairs ? Value() : e.ne(m, -kNothing)), m, kNothing);
  for (Value &part : out) {
    part = e.convert(part, e.b.getF32Type());
    if (op.getUnits())
      part = e.mul(part, e.broadcast(loadPerRow(op.getUnits()), tile::shapeOf(part), 0));
    // In the caller's tensors, the output of a row that has seen nothing may be anything.
    if (isa<BlockArgument>(op.getOut()))
      part = e.select(e.broadcast(e.eq(m, kNothing), tile::shapeOf(part), 0), 0, part);
  }
  State state = emitStateFrom(e, out, m, l);
  return llvm::all_of(op->getUsers(), llvm::IsaPred<MergeOp>) ? state : emitMerge(e, state);
}

State lower(Emitter &e, FinalizeOp op, Operands operands) {
  State keys = State::of(operands[0]), state = keys;
  StateType type = op.getState().getType();
  // Three warpgroups need to see that the rows of a fourth are not stored.
  int64_t owned = tile::getSchedule(op).getRows();
  RowAddress at(e, op.getLse(), op.emitRowAfter(e.b, op.getFirst(), e.iota(type.getRows())),
                owned == tile::kRowsOfThree ? e.min(op.getCount(), owned) : op.getCount());
  if (op.getSinks()) {
    Type stored = withElement(state.l.getType(), op.getSinks().getType().getElementType());
    Value sinks = tile::LoadOp::create(e.b, stored, op.getSinks(), at.head, at.mask, Value());
    state = emitSinks(e, keys, e.convert(sinks, e.b.getF32Type()));
  }
  auto [out, rowScales] = emitOutput(e, state, op.getScale() ? op.getScale() : e.f32(1),
                                     static_cast<bool>(op.getUnits()));
  for (auto [part, run] : llvm::zip_equal(out, cutState(type, op)))
    tile::StoreOp::create(
        e.b, e.saturate(part, tileElementOf(op.getOut().getType().getElementType())), op.getOut(),
        ValueRange{at.token, at.head, e.i32(run.first)}, at.mask, Value());
  auto storePerRow = [&](Value value, Value memref, Value ofPair = {}) {
    tile::StoreOp::create(e.b, value, memref, at.indices(ofPair), at.mask, Value());
  };
  if (op.getLse().getType().getRank() == 3) {
    storePerRow(state.m, op.getLse(), e.i32(0));
    storePerRow(state.l, op.getLse(), e.i32(1));
  } else {
    Value lse = emitLse(e, op.getKeysOnly() ? keys : state);
    storePerRow(op.getBase2() ? e.mul(lse, std::numbers::log2e) : lse, op.getLse());
  }
  if (rowScales)
    storePerRow(rowScales, op.getUnits());
  return {};
}

template <typename Op>
struct Lower : ConversionPattern {
  Lower(const TypeConverter &types, MLIRContext *context)
      : ConversionPattern(types, Op::getOperationName(), 1, context) {}
  using ConversionPattern::matchAndRewrite;

  LogicalResult matchAndRewrite(Operation *op, Operands operands,
                                ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    Emitter e(b);
    State result = lower(e, cast<Op>(op), operands);
    if (op->getNumResults())
      rewriter.replaceOpWithMultiple(op, {result.values()});
    else
      rewriter.eraseOp(op);
    return success();
  }
};

LogicalResult checkReady(ModuleOp module) {
  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    if (auto attend = dyn_cast<AttendOp>(op); attend && !attend.getLimit())
      return op->emitOpError("has no limit; run --mla-tile first");
    if (isa<WorkOp, PadOp>(op))
      return op->emitOpError("has no workgroups yet; run --mla-split-kv or --mla-tile first");
    if (isa<AttentionOp, DecodeOp, QuantizeOp, QuantizeBlocksOp, AppendOp, AppendKVOp,
            MergeResultsOp>(op))
      return op->emitOpError("must be expanded first; run --mla-expand");
    return success();
  });
  return failure(result.wasInterrupted());
}

LogicalResult convertStates(Operation *root) {
  MLIRContext *context = root->getContext();
  TypeConverter types;
  types.addConversion([](Type type) { return type; });
  types.addConversion([root](StateType state, SmallVectorImpl<Type> &tiles) {
    auto perRow = RankedTensorType::get({state.getRows()}, Float32Type::get(state.getContext()));
    tiles.append(2, perRow);
    for (Channels run : cutState(state, root))
      tiles.push_back(perRow.clone({state.getRows(), run.width}));
    return success();
  });

  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  target.addIllegalOp<InitOp, AttendOp, MergeOp, FoldOp, ReloadOp, FinalizeOp>();
  RewritePatternSet patterns(context);
  patterns.add<Lower<InitOp>, Lower<AttendOp>, Lower<MergeOp>, Lower<FoldOp>, Lower<ReloadOp>,
               Lower<FinalizeOp>>(types, context);
  scf::populateSCFStructuralTypeConversionsAndLegality(types, patterns, target);
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyPartialConversion(root, target, std::move(patterns), config);
}

struct ConvertMLAToTile : impl::ConvertMLAToTileBase<ConvertMLAToTile> {
  void runOnOperation() override {
    auto convertInPieces = [](tile::GridOp grid) {
      return WalkResult(grid.getSchedule().getPiece() ? convertStates(grid) : success());
    };
    if (failed(checkReady(getOperation())) ||
        getOperation().walk(convertInPieces).wasInterrupted() ||
        failed(convertStates(getOperation())))
      return signalPassFailure();
    // Caches and views only described addresses, which are spelled out now.
    eraseDeadOps(getOperation());
  }
};
} // namespace
} // namespace mlac
