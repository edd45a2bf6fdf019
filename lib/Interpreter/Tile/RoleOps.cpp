// Roles, and the rings and turns at which they wait. Each role runs as one thread.

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "Cursor.h"

namespace mlac::eval {
namespace {
using Position = SharedTiles::Position;
using Ring = SharedTiles::Ring;

/// `runRoles` starts it, once the buffers and rings beside it exist.
void role(tile::RoleOp, Frame &) {}

LogicalResult takeTurn(tile::TakeTurnOp op, Frame &frame) {
  Operation *earlier = std::exchange(frame.tiles.getRole(op).turn, op);
  if (!earlier)
    return success();
  InFlightDiagnostic error = op.emitOpError("takes a turn before the last has been passed");
  error.attachNote(earlier->getLoc()) << "the last turn";
  return error;
}

LogicalResult passTurn(tile::PassTurnOp op, Frame &frame) {
  if (!std::exchange(frame.tiles.getRole(op).turn, nullptr))
    return op.emitOpError("passes a turn that its role has not taken");
  return success();
}

void ring(tile::RingOp op, Frame &frame) {
  SharedTiles &tiles = frame.tiles;
  size_t number = tiles.rings.size();
  frame.fill(op, number);
  for (Value buffer : op.getBuffers())
    for (unsigned slot = 0; slot < op.getSlots(); ++slot)
      tiles.slots[frame.get(buffer).front() + slot].ring = number;

  Ring &state = tiles.rings.emplace_back();
  state.op = op;
  state.filler.slots.resize(op.getSlots());
  for (Operation *user : op->getUsers()) {
    if (isa<tile::AcquireOp>(user))
      state.fillingRole = tile::getCrew(user);
    else if (isa<tile::AwaitOp>(user))
      state.readers[tile::getCrew(user)].slots.resize(op.getSlots());
  }
}

Ring &getRing(Frame &frame, Value ring) { return frame.tiles.rings[frame.get(ring).front()]; }

/// Has the role wait for its next slot, until `isReady` says that it may take it for the time with
/// that number, and then hold it.
template <typename IsReady>
void takeNext(Operation *op, Frame &frame, Position &position, StringRef state, IsReady isReady) {
  size_t slot = position.taken % position.slots.size();
  uint64_t lap = position.taken++ / position.slots.size();
  frame.fill(op->getResult(0), slot);
  frame.wait = {[&position, isReady, slot, lap] {
                  Position::Claim &claim = position.slots[slot];
                  if (claim.held || !isReady(slot, lap))
                    return false;
                  claim.held = true;
                  return true;
                },
                [&position, state, slot, lap](Diagnostic &out) {
                  out << "slot " << slot << " to be " << state << " for use " << lap;
                  if (position.slots[slot].held)
                    out << ", but still holds it";
                }};
}

void acquire(tile::AcquireOp op, Frame &frame) {
  Ring &ring = getRing(frame, op.getRing());
  takeNext(op, frame, ring.filler, "empty", [&ring](size_t slot, uint64_t lap) {
    return llvm::all_of(llvm::make_second_range(ring.readers),
                        [&](const Position &reader) { return reader.slots[slot].returns == lap; });
  });
}

void await(tile::AwaitOp op, Frame &frame) {
  Ring &ring = getRing(frame, op.getRing());
  takeNext(op, frame, ring.readers[tile::getCrew(op)], "full",
           [&ring](size_t slot, uint64_t lap) { return ring.filler.slots[slot].returns > lap; });
}

void giveUp(Operation *op, Position::Claim &claim) { claim = {false, claim.returns + 1, op}; }

LogicalResult publish(tile::PublishOp op, Frame &frame) {
  SharedTiles &tiles = frame.tiles;
  Ring &ring = getRing(frame, op.getRing());
  size_t slot = frame.getInt(op.getSlot());
  if (failed(requireHeld(op, ring, Access::Write, slot, "publishes")))
    return failure();
  for (SharedTiles::Copy &copy : std::exchange(ring.copies, {})) {
    if (tiles.slots[copy.slot].number == slot)
      tiles.write(copy.slot, std::move(copy.elements));
    else
      ring.copies.push_back(std::move(copy));
  }
  giveUp(op, ring.filler.slots[slot]);
  return success();
}

LogicalResult release(tile::ReleaseOp op, Frame &frame) {
  SharedTiles &tiles = frame.tiles;
  size_t number = frame.get(op.getRing()).front(), slot = frame.getInt(op.getSlot());
  Ring &ring = tiles.rings[number];
  auto isReleased = [&](const SharedTiles::Slot &read) {
    return read.ring == number && read.number == slot;
  };
  if (failed(requireHeld(op, ring, Access::Read, slot, "releases")) ||
      failed(requireDotsFinished(op, tiles, tiles.getRole(op), "releases", isReleased)))
    return failure();
  giveUp(op, ring.readers[tile::getCrew(op)].slots[slot]);
  return success();
}

} // namespace

LogicalResult runRoles(Frame &frame, Block &body) {
  if (failed(runBlock(frame, body)))
    return failure();
  std::vector<Cursor> cursors;
  for (tile::RoleOp op : body.getOps<tile::RoleOp>())
    cursors.emplace_back(frame, *op.getBody());
  if (failed(runUntilBlocked(cursors, frame.machine.options.reversed)) ||
      failed(reportDeadlock(cursors, "role")))
    return failure();
  for (const SharedTiles::Role &state : llvm::make_second_range(frame.tiles.roles))
    if (state.turn)
      return state.turn->emitOpError("takes a turn that its role never passes");
  return success();
}

void addRoleOps(Semantics &semantics) {
  semantics.add<role, takeTurn, passTurn, ring, acquire, await, publish, release>();
}

} // namespace mlac::eval
