// How many tokens of a cache fit in a tile.

#include "mla/Support/Remarks.h"

#include "Describe.h"
#include "TuningTable.h"

using namespace mlac;
using namespace mlac::mla;

namespace {
/// The most tokens in a tile, if each slot of a ring holds one as it is stored.
int64_t countTokensInRings(ArrayRef<CacheOp> caches, tile::ScheduleAttr schedule, int64_t room) {
  int64_t bytes = 0;
  for (CacheOp cache : caches)
    for (const Segment &segment : cache.getRowFormat().getSegments())
      bytes += segment.values.bytesOf(segment.values.count);
  return room / schedule.getDepth() / bytes;
}

/// Whether each run of a row's channels starts and ends on a whole access.
bool hasAlignedRuns(CacheOp cache) {
  FormatAttr format = cache.getRowFormat();
  int64_t bytes =
      format.getTailBytes() ? format.getRowBytes() : tile::rowAlignment(cache.getPool().getType());
  for (const Segment &segment : format.getSegments())
    bytes |= segment.values.offset | segment.values.getEnd();
  return bytes % kAccessBytes == 0;
}

/// The most tokens in a tile that waits in registers, and is widened there unless an instruction
/// takes it as it is. Keys and values follow each other through shared memory. If no waves share
/// rows and lanes can load their own keys, only the values do, piece by piece.
int64_t countTokensInRegisters(AttentionOp op, ArrayRef<CacheOp> caches,
                               tile::ScheduleAttr schedule, int64_t room, const Target &target) {
  int64_t all = 0, widest = 0, forSlots = target.sharedBytes / schedule.getOccupancy();
  for (CacheOp cache : caches) {
    // Scales that several runs share change their layout beside the slots.
    for (const Segment &segment : cache.getRowFormat().getSegments())
      if (segment.scales.type && !llvm::isPowerOf2_64(segment.values.count))
        forSlots = room;
    bool staysNarrow = target.isOwnFp8(cache.getRowFormat().getPlainType()) &&
                       cache.hasOneScale() && !op.getExtra() &&
                       op.getPrecision() != tile::Precision::accurate;
    int64_t bytes = staysNarrow ? 1 : 2, channels = cache.getWidth();
    all += bytes * channels;
    if (schedule.getRowWaves() == 1 && schedule.getPiece() && hasAlignedRuns(cache))
      channels = std::min<int64_t>(channels, schedule.getPiece());
    widest = std::max(widest, bytes * channels);
  }
  // The tile may fill a sixth of the registers.
  int64_t registerBytes = sizeof(uint32_t) * target.registers / schedule.getOccupancy() / 6;
  // At a depth above 2, there are two slots for all of it.
  int64_t inSlots = forSlots / (2 * all);
  return std::min({room / widest, registerBytes / all, schedule.getDepth() > 2 ? inSlots : room});
}
} // namespace

tile::ScheduleAttr mla::fitTile(AttentionOp op, tile::ScheduleAttr schedule, const Target &target) {
  constexpr int64_t kBesideTiles = 10 * 1024;
  bool inRings = !tile::copiesThroughRegisters(schedule, &target);
  SmallVector<CacheOp> caches = {getCacheOf(op.getKeys())};
  if (op.getValues() != op.getKeys() || (hasTwoLoops(op) && inRings))
    caches.push_back(getCacheOf(op.getExtra() ? op.getExtra() : op.getValues()));
  tile::ScheduleAttr full = schedule.withDefaults(tile::getSchedule(op));
  int64_t tokens = full.getTile(), room = target.sharedBytes / full.getOccupancy() - kBesideTiles;
  // The sums may change their layout between the loops.
  if (hasTwoLoops(op))
    room -= room / 4;
  int64_t most = inRings ? countTokensInRings(caches, full, room)
                         : countTokensInRegisters(op, caches, full, room, target);
  if (hasTwoLoops(op) && !inRings)
    most =
        std::min(most, countTokensInRegisters(op, getCacheOf(op.getExtra()), full, room, target));
  while (full.getRoles() < 2 && tokens > std::min(full.getMma(), 32U) && tokens > most)
    tokens /= 2;
  if (tokens == full.getTile())
    return schedule;
  remarkMissed(op.getLoc(), "mla-expand", "SmallerTile",
               llvm::formatv("the tile has {0} tokens and not {1}, since only {2} fit in {3}",
                             tokens, full.getTile(), most,
                             inRings ? "a slot of shared memory" : "registers and shared memory"));
  return parseSchedule("tile = " + std::to_string(tokens), op.getLoc()).withDefaults(schedule);
}
