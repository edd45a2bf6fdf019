//===- Memory.cpp - The host memory that kernels may reach ----------------===//

#include "Machine/Memory.h"

#include "Error.h"

#include <algorithm>

namespace mla::sim {

void Memory::add(Buffer buffer) {
  if (buffer.address == 0 || buffer.address + buffer.bytes < buffer.address)
    fail("buffer '", buffer.name, "' has an impossible range: ", buffer.bytes, " bytes at ",
         hex(buffer.address));
  for (const Buffer &other : buffers)
    if (buffer.address < other.address + other.bytes &&
        other.address < buffer.address + buffer.bytes)
      fail("buffer '", buffer.name, "' overlaps buffer '", other.name, "'");
  constexpr uint64_t page = 4096;
  buffer.modelAddress = nextModelAddress + page;
  nextModelAddress = buffer.modelAddress + buffer.bytes / page * page;
  auto next = std::ranges::upper_bound(buffers, buffer.address, {}, &Buffer::address);
  buffers.insert(next, std::move(buffer));
}

bool Memory::remove(uint64_t address) {
  return std::erase_if(buffers, [&](const Buffer &buffer) { return buffer.address == address; }) !=
         0;
}

const Buffer &Memory::find(uint64_t address, uint64_t bytes, bool writes) const {
  auto next = std::ranges::upper_bound(buffers, address, {}, &Buffer::address);
  if (next == buffers.begin() || !std::prev(next)->contains(address, bytes))
    fail("out of range: a ", writes ? "write" : "read", " of ", bytes, " bytes at ", hex(address),
         " is outside every buffer", locate(address));
  const Buffer &buffer = *std::prev(next);
  if (writes && !buffer.writable)
    fail("out of range: a write at offset ", address - buffer.address, " of the read-only buffer '",
         buffer.name, "'");
  return buffer;
}

std::string Memory::locate(uint64_t address) const {
  auto distance = [&](const Buffer &buffer) {
    uint64_t last = buffer.address + buffer.bytes - 1;
    return address < buffer.address ? buffer.address - address : address - std::min(address, last);
  };
  auto nearest = std::ranges::min_element(buffers, {}, distance);
  if (nearest == buffers.end())
    return "";
  return concat("; it is at offset ", static_cast<int64_t>(address - nearest->address),
                " of the nearest, '", nearest->name, "' (", nearest->bytes, " bytes)");
}

} // namespace mla::sim
