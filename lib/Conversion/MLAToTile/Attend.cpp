// One tile of `mla.attend`: from the cache's bytes to masked scores and values.

#include "mla/Dialect/Tile/Utils/Slice.h"
#include "mla/Support/Remarks.h"

#include "ScoreRegion.h"
#include "Softmax.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <limits>
#include <numeric>

using namespace mlac;
using namespace mlac::mla;
using tile::Combiner;
using tile::shapeOf;

namespace {
/// A producer can wait for a page's number, and then needs no address for each row.
bool prefersBlock(AttendOp op) {
  tile::ScheduleAttr schedule = tile::getSchedule(op);
  return schedule.getRoles() > 1 && tile::isMultiple(op.getBegin(), *op.getLimit());
}

class AttendEmitter {
public:
  AttendEmitter(Emitter &e, AttendOp op)
      : e(e), b(e.b), op(op),
        run{op.getOrigin(), op.getBegin(), op.getEnd(), *op.getLimit(), prefersBlock(op)},
        scoreType(RankedTensorType::get({op.getType().getRows(), run.size}, b.getF32Type())) {}

  State emit(const State &state) {
    // Keys and values are loaded apart. Where they are the same rows, CSE makes that one load.
    Rows keyRows = emitRows(b, op.getKeys(), run);
    SmallVector<Value> queries, keys, values;
    int64_t channel = 0;
    for (Value query : op.getQueries()) {
      int64_t width = shapeOf(query).back();
      int64_t first = std::min(channel, getCacheOf(op.getKeys()).getWidth() - width);
      queries.push_back(emitQuery(query, channel - first));
      keys.push_back(loadChannels(op.getKeys(), keyRows, {first, width}, /*scaled=*/false));
      channel += width;
    }
    Rows valueRows = emitRows(b, op.getValues(), run);
    for (Channels channels : cutState(op.getType(), op))
      values.push_back(loadChannels(op.getValues(), valueRows, channels, op.getScaled()));

    Value products = e.constant(scoreType, 0);
    for (auto [query, key] : llvm::zip_equal(queries, keys))
      products = tile::DotOp::create(b, query, key, products, Value(), Value(), /*transposed=*/true,
                                     StringAttr());
    return addTile(state, emitScores(products, keyRows), values);
  }

private:
  State addTile(const State &state, Scores scores, ValueRange values) {
    CacheOp cache = getCacheOf(op.getValues());
    tile::ScheduleAttr schedule = tile::getSchedule(op);
    const Target *target = tile::findTargetOf(op);
    Number fp8 = target ? target->ownFp8 : Number::FP8;
    Type plain = findUnscaledType(cache);
    bool rounds = op.getPrecision() != tile::Precision::accurate;
    bool swaps = tile::swapsOperands(schedule, target);
    bool inFp8 = rounds && !swaps && plain && numberOf(plain) == fp8;
    bool isFast = rounds && cache != getCacheOf(op.getKeys());
    // Values that are widened on their way to shared memory take weights of their new width.
    bool throughRegisters = tile::copiesThroughRegisters(schedule, target);
    bool widensToFp8 = throughRegisters && isFast && target && suitScaledProducts(cache, *target);
    bool staysNarrow =
        throughRegisters ? (inFp8 && !isFast) || widensToFp8 : schedule.getRoles() < 2 && !swaps;
    if (schedule.getSpeculate() > 1 && !cache.isWide() && staysNarrow)
      remarkMissed(op.getLoc(), "convert-mla-to-tile", "NoSpeculation",
                   "the schedule's speculate is ignored, since the values are multiplied in their "
                   "narrow format");
    if (!cache.isWide() && staysNarrow) {
      // In a staggered loop, the matrix unit has time to spare.
      bool sumsByDot = (inFp8 || widensToFp8) && schedule.getPhases() > 1;
      return isFast ? emitFastStep(e, state, scores, values, sumsByDot)
                    : emitNarrowStep(e, state, scores, values, op.getPrecision());
    }
    Weights type = takesF16Weights(cache) ? Weights::f16 : Weights::bf16;
    if (isFast && inFp8)
      type = fp8 == Number::FP8 ? Weights::fp8 : Weights::fp8Fnuz;
    // The range of fp8 is so short that its weights would often be taken twice.
    if (schedule.getSpeculate() == 2 && !isFp8(type))
      return emitSpeculativeStep(e, state, scores, values, type);
    if (schedule.getSpeculate() > 1)
      return emitLazyStep(e, state, scores, values, type);
    return emitStep(e, state, scores, values, type, /*inParts=*/schedule.getRoles() > 1);
  }

  /// The type of all values, if this op applies no scale to them.
  Type findUnscaledType(CacheOp values) {
    return values.getScaling() == Scaling::tokens || op.getScaled()
               ? Type()
               : values.getRowFormat().getPlainType();
  }

  /// Whether all values are fp4 with scales of the kind that an instruction takes, and a tile fills
  /// that instruction.
  bool suitScaledProducts(CacheOp values, const Target &target) {
    Type fp8 = typeOf(target.ownFp8, b.getContext());
    const Atom *atom = target.findAtom(fp8, fp8, tile::getSchedule(op).getMma());
    return atom && atom->lhsScale && atom->k <= run.size &&
           values.getScaling() != Scaling::tokens && !op.getScaled() &&
           llvm::all_of(values.getRowFormat().getSegments(), [&](const Segment &segment) {
             return numberOf(segment.values.type) == Number::FP4 &&
                    isa_and_nonnull<Float8E8M0FNUType>(segment.scales.type) &&
                    segment.getBlock() >= tile::DotOp::kScaleBlock;
           });
  }

  /// Rows that are also keys may be widened once, to the type of Q. For other values, f16 is
  /// cheaper than bf16, if no scale takes them out of its range.
  bool takesF16Weights(CacheOp values) {
    if (values.isWide())
      return values.getRowFormat().getPlainType().isF16();
    if (values == getCacheOf(op.getKeys()) && !tile::swapsOperands(op))
      return getElementTypeOrSelf(op.getQueries().front()).isF16();
    return static_cast<bool>(findUnscaledType(values));
  }

  /// In f32, without its first `ignored` channels.
  Value emitQuery(Value query, int64_t ignored) {
    if (auto scaled = query.getDefiningOp<tile::DequantOp>())
      return tile::DequantOp::create(b, withElement(query.getType(), b.getF32Type()),
                                     emitQuery(scaled.getSource(), ignored), scaled.getScale(),
                                     scaled.getDims());
    if (ignored)
      query = e.select(e.broadcast(e.lt(e.iota(shapeOf(query).back()), ignored), shapeOf(query), 1),
                       0, query);
    return tile::RoundableOp::create(b, e.convert(query, b.getF32Type()), op.getPrecision(), false);
  }

  Value load(const Slice &slice, const Rows &rows) {
    SmallVector<Value> indices = rows.indices;
    indices.push_back(e.i32(slice.offset));
    return tile::LoadOp::create(b, RankedTensorType::get({run.size, slice.count}, slice.element),
                                slice.memref, indices, rows.mask, rows.count, rows.along);
  }

  /// The scales of whole rows that this op applies, each for as many tokens. Null if there are
  /// none.
  Value loadRowScales(Value view, bool scaled) {
    CacheOp cache = getCacheOf(view);
    auto head = view.getDefiningOp<HeadOp>();
    if (scaled)
      return e.broadcast(loadScale(b, cache.getScale(), head ? head.getHead() : Value()), 1);
    if (cache.getScaling() != Scaling::tokens)
      return {};
    int64_t block = cache.getRowFormat().getTokens(), alike = std::gcd(block, run.size);
    while (alike > 1 && !tile::isMultiple(run.begin, alike))
      alike /= 2;
    Value firsts = e.add(e.mul(e.iota(run.size / alike), alike), run.begin);
    return loadBlockScales(b, cache.getScale(), head.getRequest(), head.getHead(),
                           e.div(firsts, block), e.lt(firsts, run.end));
  }

  /// The real values of some channels, in f32.
  Value loadChannels(Value view, const Rows &rows, Channels channels, bool scaled) {
    StoredRun where = emitRun(b, view, channels);
    Value stored = load(where.values, rows), ofRows = loadRowScales(view, scaled);
    Type f32 = b.getF32Type(), type = withElement(stored.getType(), f32);
    if (!where.scales.memref)
      return ofRows ? tile::DequantOp::create(b, type, stored, ofRows, ArrayRef<int64_t>{0})
                    : e.convert(stored, f32);
    Value scales = load(where.scales, rows);
    if (!isa<Float8E8M0FNUType>(where.scales.element))
      scales = e.convert(scales, f32);
    if (ofRows)
      scales = tile::DequantOp::create(b, withElement(scales.getType(), f32),
                                       e.broadcast(ofRows, shapeOf(scales), 0), scales, {0, 1});
    return tile::DequantOp::create(b, type, stored, scales, {0, 1});
  }

  Value overRows(Value perRow) { return e.broadcast(perRow, scoreType.getShape(), 0); }
  Value overTokens(Value perToken) { return e.broadcast(perToken, scoreType.getShape(), 1); }

  /// A row's bounds are made relative to the tile, so that each costs a score one comparison.
  Value emitSeen(const Rows &rows) {
    Value place = overTokens(e.iota(run.size));
    if (op.getVisible().empty())
      return rows.hasHoles ? overTokens(rows.mask) : e.lt(place, e.sub(run.end, run.begin));
    Value first = op.getVisible()[0], last = e.min(op.getVisible()[1], run.end);
    Value seen = e.lt(place, overRows(e.sub(last, run.begin)));
    if (hasFirst())
      seen = e.both(seen, e.le(overRows(e.sub(first, run.begin)), place));
    return rows.hasHoles ? e.both(seen, overTokens(rows.mask)) : seen;
  }

  /// Whether some row may start after its request's first token.
  bool hasFirst() {
    Value first = op.getVisible()[0];
    if (auto splat = first.getDefiningOp<tile::BroadcastOp>())
      first = splat.getSource();
    return !matchPattern(first, m_Zero());
  }

  /// Whether some row may miss some token of this tile, if none saw those from `limit` on.
  Value emitIsEdge(Value limit) {
    Value end = e.add(run.begin, run.size);
    if (op.getVisible().empty())
      return e.lt(limit, end);
    Value endsEarly = e.lt(e.min(e.reduce(Combiner::min, op.getVisible()[1]), limit), end);
    if (!hasFirst())
      return endsEarly;
    return e.bitOr(e.lt(run.begin, e.reduce(Combiner::max, op.getVisible()[0])), endsEarly);
  }

  Value hide(Value scores, Value seen) {
    return e.select(seen, scores, -std::numeric_limits<double>::infinity());
  }

  /// For each row, whether its bounds hold a token of this tile.
  Value emitRowsInReach() {
    if (op.getVisible().empty())
      return Value();
    Value end = e.min(e.add(run.begin, run.size), run.end);
    return e.lt(e.max(op.getVisible()[0], run.begin), e.min(op.getVisible()[1], end));
  }

  /// Rows that differ in what they see have several edges, which makes a branch worth while.
  Value applyRareFactor(Value products, Value factor) {
    if (op.getVisible().empty())
      return e.mul(products, factor);
    constexpr int64_t kRowAxis[] = {0};
    return tile::RescaleOp::create(b, products, e.broadcast(factor, scoreType.getShape().front()),
                                   kRowAxis);
  }

  /// All roles wait for a lead's softmax, so it looks for holes before it hides any. Over a narrow
  /// cache, the producer leaves it no registers for that.
  bool looksForHoles() {
    tile::ScheduleAttr schedule = tile::getSchedule(op);
    return schedule.getRoles() > 1 && schedule.getLeadWaves() < schedule.getWaves() &&
           getCacheOf(op.getKeys()).isWide();
  }

  /// Hides what lies outside the rows' bounds. If not `usual`, it applies the scale too.
  Value applyBounds(Value products, const Rows &rows, Value usual) {
    auto masked = [&](const Rows &these) {
      Value scaled =
          usual ? applyRareFactor(products, e.select(usual, 1, op.getScale())) : products;
      return SmallVector{hide(scaled, emitSeen(these))};
    };
    if (rows.hasHoles && !looksForHoles())
      return masked(rows).front();
    Value isEdge = emitIsEdge(usual ? e.min(run.end, e.select(usual, INT32_MAX, 0)) : run.end);
    if (rows.hasHoles)
      isEdge = e.bitOr(isEdge, e.eq(e.reduce(Combiner::min, e.select(rows.mask, 1, 0)), 0));
    // The slots are loaded again, so that other tiles need not bring each to every thread.
    auto atEdge = [&] { return masked(rows.hasHoles ? emitRows(b, op.getKeys(), run) : rows); };
    return e.emitChoice(isEdge, atEdge, [&] { return SmallVector{products}; }).front();
  }

  Value applyKeep(Value scores, ScoreRegion &region) {
    if (!region.mayHide())
      return scores;
    auto masked = [&] { return SmallVector{hide(scores, region.emitKeep())}; };
    Value keepsAll = region.emitKeepsAll();
    return (keepsAll ? e.emitChoice(
                           keepsAll, [&] { return SmallVector{scores}; }, masked)
                     : masked())
        .front();
  }

  Scores emitScores(Value products, const Rows &rows) {
    auto seen = [&] { return emitSeen(rows); };
    auto inReach = [&] { return emitRowsInReach(); };
    ScoreRegion region(e, op, run, seen, inReach);
    // The step applies a usual scale by itself. Any other makes an edge of every tile.
    Value usual, scale;
    if (region.readsScore()) {
      products = region.emitScore(e.mul(products, op.getScale()));
      scale = e.f32(1);
    } else {
      usual = isUsualScale(e, op.getScale());
      scale = e.select(usual, op.getScale(), 1);
    }
    constexpr int64_t kFewestParts = 8;
    int64_t inThread = tile::swapsOperands(op) ? 2 : 16;
    return {applyKeep(applyBounds(products, rows, usual), region), scale,
            std::max(run.size / inThread, kFewestParts)};
  }

  Emitter &e;
  ImplicitLocOpBuilder &b;
  AttendOp op;
  TokenRun run;
  RankedTensorType scoreType;
};
} // namespace

State mla::emitAttend(Emitter &e, AttendOp attend, const State &state) {
  return AttendEmitter(e, attend).emit(state);
}
