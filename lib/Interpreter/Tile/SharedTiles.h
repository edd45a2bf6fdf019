#ifndef MLA_LIB_INTERPRETER_TILE_SHAREDTILES_H
#define MLA_LIB_INTERPRETER_TILE_SHAREDTILES_H

#include "mla/Interpreter/Numbers.h"

#include "Buffer.h"
#include "CommitQueue.h"

#include "llvm/ADT/MapVector.h"

#include <optional>

namespace mlac::eval {

/// The shared memory of a workgroup at the tile level, with each slot of each buffer as a logical
/// tile, and what its roles have in progress. A `!tile.shared` value is the number of its first
/// slot, and a `!tile.ring` its own number. A role is known by its `tile::getCrew`.
struct SharedTiles {
  struct Slot {
    bool overlaps(const Slot &other) const {
      return this == &other || (offset && other.offset && *offset < *other.offset + other.bytes &&
                                *other.offset < *offset + bytes);
    }

    /// Empty while the contents are undefined.
    std::vector<Bits> elements;
    /// Its place in bytes, if its buffer has one.
    std::optional<int64_t> offset;
    int64_t bytes;
    /// The ring that has its buffer, and its number there.
    std::optional<size_t> ring;
    size_t number;
    /// In a buffer's first slot, and outside a ring: the first op that touched the buffer.
    Operation *firstUser = nullptr;
  };
  struct Copy {
    size_t slot;
    std::vector<Bits> elements;
  };

  /// How far one role has come in filling a ring, or in reading it.
  struct Position {
    struct Claim {
      bool held = false;
      /// How often the role has published or released the slot, and where it last did.
      uint64_t returns = 0;
      Operation *lastReturn = nullptr;
    };

    uint64_t taken = 0;
    SmallVector<Claim> slots;
  };
  struct Ring {
    Operation *op;
    Operation *fillingRole = nullptr;
    Position filler;
    llvm::MapVector<Operation *, Position> readers;
    /// Those that land when their slot is full.
    std::vector<Copy> copies;
  };

  /// A `tile.dot_async` that no wait has covered, and the slots that it reads.
  struct Dot {
    Operation *op;
    SmallVector<size_t, 2> slots;
  };
  struct Role {
    CommitQueue<Copy> copies;
    /// Oldest first.
    std::vector<Dot> dots;
    /// The `tile.take_turn` that has not been passed on.
    Operation *turn = nullptr;
  };

  /// Sets a slot, and makes those that overlap it undefined.
  void write(size_t number, std::vector<Bits> elements);
  /// The role that runs `op`.
  Role &getRole(Operation *op);

  std::vector<Slot> slots;
  std::deque<Ring> rings;
  llvm::MapVector<Operation *, Role> roles;
};

class Frame;

/// The number of slot `slot` of a buffer, or of its first if that is null. Fails unless the role of
/// `op` may make that access now.
FailureOr<size_t> findSlot(Operation *op, Frame &frame, Access access, Value buffer, Value slot);

/// What `op` finds in a slot of a buffer, with all bits set where that is undefined.
FailureOr<std::vector<Bits>> readSlot(Operation *op, Frame &frame, Value buffer, Value slot);

/// Fails unless the role of `op` has acquired that slot of the ring, or for a read awaited it, and
/// still holds it. `deed` is what the op does to it.
LogicalResult requireHeld(Operation *op, SharedTiles::Ring &ring, Access access, int64_t slot,
                          StringRef deed);

/// Fails if `role` has a dot in flight that reads a slot for which `matters` holds.
LogicalResult requireDotsFinished(Operation *op, const SharedTiles &tiles,
                                  const SharedTiles::Role &role, StringRef deed,
                                  function_ref<bool(const SharedTiles::Slot &)> matters);

/// Runs the body of a `tile.grid` for one workgroup, and its roles side by side.
LogicalResult runRoles(Frame &frame, Block &body);

} // namespace mlac::eval

#endif
