// Which role may touch which slot, and when.

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "Frame.h"

namespace mlac::eval {

void SharedTiles::write(size_t number, std::vector<Bits> elements) {
  for (Slot &other : slots)
    if (other.overlaps(slots[number]))
      other.elements.clear();
  slots[number].elements = std::move(elements);
}

SharedTiles::Role &SharedTiles::getRole(Operation *op) { return roles[tile::getCrew(op)]; }

LogicalResult requireHeld(Operation *op, SharedTiles::Ring &ring, Access access, int64_t slot,
                          StringRef deed) {
  int64_t slots = ring.filler.slots.size();
  if (slot < 0 || slot >= slots)
    return op->emitOpError() << "slot is " << slot << ", but must be 0 to " << slots - 1;
  Operation *role = tile::getCrew(op);
  bool fills = access == Access::Write;
  SharedTiles::Position::Claim claim;
  if (fills && role == ring.fillingRole)
    claim = ring.filler.slots[slot];
  else if (!fills && ring.readers.contains(role))
    claim = ring.readers[role].slots[slot];
  if (claim.held)
    return success();

  InFlightDiagnostic error = op->emitOpError();
  error << deed << " slot " << slot << " of a ring, which its role has ";
  if (claim.lastReturn) {
    error << (fills ? "published and not acquired again" : "released and not awaited again");
    error.attachNote(claim.lastReturn->getLoc()) << "the role gives it up here";
  } else {
    error << (fills ? "not acquired" : "not awaited");
    error.attachNote(ring.op->getLoc()) << "the ring";
  }
  return error;
}

LogicalResult requireDotsFinished(Operation *op, const SharedTiles &tiles,
                                  const SharedTiles::Role &role, StringRef deed,
                                  function_ref<bool(const SharedTiles::Slot &)> matters) {
  for (const SharedTiles::Dot &dot : role.dots) {
    if (llvm::none_of(dot.slots, [&](size_t slot) { return matters(tiles.slots[slot]); }))
      continue;
    InFlightDiagnostic error = op->emitOpError();
    error << deed << " a slot that a 'tile.dot_async' reads, with no 'tile.dot_wait' between";
    error.attachNote(dot.op->getLoc()) << "the dot";
    return error;
  }
  return success();
}

/// A buffer outside any ring belongs to the first role that touches it.
static LogicalResult requireOwner(Operation *op, SharedTiles::Slot &first) {
  if (!first.firstUser)
    first.firstUser = op;
  if (tile::getCrew(first.firstUser) == tile::getCrew(op))
    return success();
  InFlightDiagnostic error = op->emitOpError();
  error << "touches a buffer that another role touches too, and that is in no ring";
  error.attachNote(first.firstUser->getLoc()) << "the other access";
  return error;
}

FailureOr<size_t> findSlot(Operation *op, Frame &frame, Access access, Value buffer, Value slot) {
  int64_t slots = cast<tile::SharedType>(buffer.getType()).getSlots();
  int64_t chosen = slot ? frame.getInt(slot) : 0;
  if (chosen < 0 || chosen >= slots)
    return op->emitOpError() << "slot is " << chosen << ", but must be 0 to " << slots - 1;
  if (op->getParentOfType<tile::GridOp>() !=
      buffer.getParentRegion()->getParentOfType<tile::GridOp>())
    return op->emitOpError() << "uses a buffer from outside its grid";

  SharedTiles &tiles = frame.tiles;
  size_t first = frame.get(buffer).front();
  const SharedTiles::Slot &found = tiles.slots[first + chosen];
  StringRef deed = access == Access::Write ? "writes" : "reads";
  if (failed(found.ring ? requireHeld(op, tiles.rings[*found.ring], access, chosen, deed)
                        : requireOwner(op, tiles.slots[first])))
    return failure();
  auto overlaps = [&](const SharedTiles::Slot &other) { return other.overlaps(found); };
  for (const SharedTiles::Role &role : llvm::make_second_range(tiles.roles))
    if (access == Access::Write && failed(requireDotsFinished(op, tiles, role, deed, overlaps)))
      return failure();
  return first + chosen;
}

FailureOr<std::vector<Bits>> readSlot(Operation *op, Frame &frame, Value buffer, Value slot) {
  FailureOr<size_t> number = findSlot(op, frame, Access::Read, buffer, slot);
  if (failed(number))
    return failure();
  RankedTensorType tile = cast<tile::SharedType>(buffer.getType()).getTile();
  std::vector<Bits> elements = frame.tiles.slots[*number].elements;
  elements.resize(tile.getNumElements(), ones(widthOf(tile)));
  return elements;
}

} // namespace mlac::eval
