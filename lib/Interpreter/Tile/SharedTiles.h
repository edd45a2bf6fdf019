#ifndef MLA_LIB_INTERPRETER_TILE_SHAREDTILES_H
#define MLA_LIB_INTERPRETER_TILE_SHAREDTILES_H

#include "mla/Interpreter/Numbers.h"

#include "CopyQueue.h"

#include <optional>

namespace mlac::eval {

/// The shared memory of a workgroup at the tile level: each slot of each buffer as a logical tile.
/// A `!tile.shared` value is the number of its first slot.
struct SharedTiles {
  struct Slot {
    /// Empty while the contents are undefined.
    std::vector<Bits> elements;
    /// Its place in bytes, if its buffer has one.
    std::optional<int64_t> offset;
    int64_t bytes;
  };
  struct Copy {
    size_t slot;
    std::vector<Bits> elements;
  };

  /// Sets a slot, and makes those that overlap it undefined.
  void write(size_t number, std::vector<Bits> elements) {
    Slot &slot = slots[number];
    for (Slot &other : slots)
      if (slot.offset && other.offset && *slot.offset < *other.offset + other.bytes &&
          *other.offset < *slot.offset + slot.bytes)
        other.elements.clear();
    slot.elements = std::move(elements);
  }

  std::vector<Slot> slots;
  CopyQueue<Copy> copies;
};

class Frame;

/// What `op` finds in a slot of a buffer, with all bits set where that is undefined. `slot` may be
/// null.
FailureOr<std::vector<Bits>> readSlot(Operation *op, Frame &frame, Value buffer, Value slot);

} // namespace mlac::eval

#endif
