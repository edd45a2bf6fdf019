//===- LineCache.h - Which reads the timing model sends to memory ---------===//

#ifndef MLA_SIMULATOR_MODEL_LINECACHE_H
#define MLA_SIMULATOR_MODEL_LINECACHE_H

#include <array>
#include <cstdint>

namespace mla::sim {

/// A direct-mapped cache the size of one compute unit's share of L2. It holds no data.
class LineCache {
public:
  void reset() { lines.fill(0); }

  /// Returns how many bytes must be fetched to read the range.
  unsigned touch(uint64_t address, unsigned bytes) {
    unsigned fetched = 0;
    for (uint64_t line = address / lineBytes; line * lineBytes < address + bytes; ++line) {
      uint64_t &held = lines[line % lines.size()];
      fetched += held != line ? lineBytes : 0;
      held = line;
    }
    return fetched;
  }

private:
  static constexpr unsigned lineBytes = 64;

  std::array<uint64_t, 128 * 1024 / lineBytes> lines{};
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_LINECACHE_H
