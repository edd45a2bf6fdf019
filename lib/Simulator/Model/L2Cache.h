//===- L2Cache.h - The cache that an XCD's compute units share ------------===//

#ifndef MLA_SIMULATOR_MODEL_L2CACHE_H
#define MLA_SIMULATOR_MODEL_L2CACHE_H

#include "Model/LineCache.h"

#include <algorithm>

namespace mla::sim {

/// Set-associative; the least recently used line makes room. It holds no data.
class L2Cache {
public:
  explicit L2Cache(double bytes)
      : sets(static_cast<size_t>(std::clamp(bytes / lineBytes / ways, 1.0, maxSets))) {}

  /// Returns whether the line was there. It is now.
  bool touch(uint32_t line) {
    // As on the chip, a stride of a power of two does not crowd into a few sets.
    uint32_t hash = line * 0x9e3779b1U;
    Set &set = sets[uint64_t{hash} * sets.size() >> 32];
    auto *way = std::find(set.begin(), set.end() - 1, line);
    bool hit = *way == line;
    std::copy_backward(set.begin(), way, way + 1);
    set.front() = line;
    return hit;
  }

private:
  static constexpr unsigned ways = 16;
  static constexpr double maxSets = 1 << 18;
  /// The latest first. No buffer has line 0.
  using Set = std::array<uint32_t, ways>;

  std::vector<Set> sets;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_L2CACHE_H
