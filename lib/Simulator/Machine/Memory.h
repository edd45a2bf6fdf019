//===- Memory.h - The host memory that kernels may reach ------------------===//

#ifndef MLA_SIMULATOR_MACHINE_MEMORY_H
#define MLA_SIMULATOR_MACHINE_MEMORY_H

#include <cstdint>
#include <string>
#include <vector>

namespace mla::sim {

struct Buffer {
  std::string name;
  uint64_t address = 0;
  uint64_t bytes = 0;
  bool writable = false;
  /// Where the timing model places it, so that times do not depend on the host's allocator.
  uint64_t modelAddress = 0;

  uint64_t toModel(uint64_t at) const { return modelAddress + (at - address); }
  bool contains(uint64_t start, uint64_t size) const {
    return start - address < bytes && size <= bytes - (start - address);
  }
};

/// Device addresses are host addresses, so this only decides which of them are valid.
class Memory {
public:
  /// Fails if the buffer overlaps another.
  void add(Buffer buffer);
  /// Returns whether a buffer started at `address`.
  bool remove(uint64_t address);
  /// The buffer that holds the whole range. Fails, naming the nearest buffer, if none does.
  const Buffer &find(uint64_t address, uint64_t bytes, bool writes) const;

  static uint8_t *pointer(uint64_t address) { return reinterpret_cast<uint8_t *>(address); }

private:
  std::string locate(uint64_t address) const;

  /// Sorted by address.
  std::vector<Buffer> buffers;
  uint64_t nextModelAddress = 0;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_MEMORY_H
