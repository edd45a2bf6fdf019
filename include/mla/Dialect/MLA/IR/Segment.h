// The parts of an `#mla.format`.

#ifndef MLA_DIALECT_MLA_IR_SEGMENT_H
#define MLA_DIALECT_MLA_IR_SEGMENT_H

#include "mlir/IR/Types.h"

namespace mlac::mla {

/// Where a token has bytes: in its row, at the end of its page, or in the cache's `scale` tensor.
enum class Place : uint8_t { row, tail, scale };

/// Consecutive numbers of one type, from byte `offset` of a token's place on.
struct Field {
  mlir::Type type;
  int64_t count = 0;
  Place place = Place::row;
  int64_t offset = 0;

  int64_t bytesOf(int64_t numbers) const {
    return type ? numbers * type.getIntOrFloatBitWidth() / 8 : 0;
  }
  int64_t getEnd() const { return offset + bytesOf(count); }
  bool operator==(const Field &) const = default;
};

/// Consecutive channels that are stored alike. `scales` has no type unless blocks of them have one.
struct Segment {
  Field values, scales;

  /// How many channels share a scale.
  int64_t getBlock() const { return values.count / std::max<int64_t>(scales.count, 1); }
  bool operator==(const Segment &) const = default;
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM looks it up by this name.
inline llvm::hash_code hash_value(const Segment &segment) {
  return llvm::hash_combine(segment.values.type, segment.values.count, segment.scales.count);
}

/// What a scale of whole rows is shared by.
enum class Scaling : uint8_t { none, tensor, head, tokens };

} // namespace mlac::mla

#endif
