//===- Atomics.h - The atomic operations of LDS and memory ----------------===//

#ifndef MLA_SIMULATOR_ISA_ATOMICS_H
#define MLA_SIMULATOR_ISA_ATOMICS_H

#include <cstdint>
#include <string>
#include <vector>

namespace mla::sim {

struct AtomicOperation {
  /// As it follows "global_atomic_"; empty if memory does not have it.
  std::string memoryName;
  /// As it stands in "ds_<stem>_<type>" and "ds_<stem>_rtn_<type>".
  std::string ldsStem;
  std::string ldsType;
  unsigned bytes;
  /// Whether it takes a value to compare with as well as one to store.
  bool compares;
  uint64_t (*apply)(uint64_t old, uint64_t value, uint64_t expected);

  /// Updates the bytes at `target`, and returns what they held.
  uint64_t operator()(uint8_t *target, uint64_t value, uint64_t expected) const;
};

std::vector<AtomicOperation> atomicOperations();

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_ATOMICS_H
