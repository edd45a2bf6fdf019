//===- LineCache.h - Which reads a workgroup has to wait long for ---------===//

#ifndef MLA_SIMULATOR_MODEL_LINECACHE_H
#define MLA_SIMULATOR_MODEL_LINECACHE_H

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

namespace mla::sim {

constexpr unsigned lineBytes = 64;

/// The lines that a workgroup fetched, in order.
struct Fetches {
  /// Bounds the memory that a kernel in an endless loop can take.
  static constexpr size_t maxListed = size_t{1} << 24;

  uint64_t count = 0;
  std::vector<uint32_t> listed;
};

/// What one workgroup has read lately: a direct-mapped cache the size of a compute unit's share of
/// L2. It holds no data.
class LineCache {
public:
  /// Returns how many bytes must be fetched to read the range.
  unsigned touch(uint64_t address, unsigned bytes) {
    unsigned fetched = 0;
    for (uint64_t line = address / lineBytes; line * lineBytes < address + bytes; ++line) {
      if (std::exchange(lines[line % lines.size()], line) == line)
        continue;
      fetched += lineBytes;
      if (++fetches.count <= Fetches::maxListed)
        fetches.listed.push_back(line);
    }
    return fetched;
  }

  /// Empties the cache for the next workgroup.
  Fetches finish() {
    lines.fill(0);
    fetches.listed.shrink_to_fit();
    return std::exchange(fetches, {});
  }

private:
  std::array<uint64_t, 128 * 1024 / lineBytes> lines{};
  Fetches fetches;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_LINECACHE_H
