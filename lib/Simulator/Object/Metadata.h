//===- Metadata.h - The AMDGPU metadata note ------------------------------===//

#ifndef MLA_SIMULATOR_OBJECT_METADATA_H
#define MLA_SIMULATOR_OBJECT_METADATA_H

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mla::sim {

struct KernelArgument {
  /// The note's `.value_kind`, such as "global_buffer" or "hidden_block_count_x".
  std::string kind;
  uint64_t offset = 0;
  uint64_t bytes = 0;

  bool isHidden() const { return kind.starts_with("hidden_"); }
};

struct KernelMetadata {
  std::vector<KernelArgument> arguments;
  uint64_t argumentBytes = 0;
  uint64_t sgprs = 0;
  /// Zero if the note gives no limit.
  uint64_t maxThreads = 0;
};

/// Reads the MessagePack payload of the note. Keys are the kernels' descriptor symbols.
std::map<std::string, KernelMetadata> parseMetadata(std::string_view note);

} // namespace mla::sim

#endif // MLA_SIMULATOR_OBJECT_METADATA_H
