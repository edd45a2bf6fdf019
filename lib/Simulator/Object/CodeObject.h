//===- CodeObject.h - A code object, loaded as a GPU's loader would -------===//

#ifndef MLA_SIMULATOR_OBJECT_CODEOBJECT_H
#define MLA_SIMULATOR_OBJECT_CODEOBJECT_H

#include "Chip.h"
#include "Object/LineTable.h"
#include "Object/Metadata.h"

#include <array>
#include <memory>
#include <span>

namespace mla::sim {

/// The values that a kernel may ask to find in its first SGPRs, in their order there.
enum class UserSgpr : uint8_t {
  ScratchDescriptor,
  DispatchPacket,
  Queue,
  Arguments,
  DispatchId,
  FlatScratch,
  ScratchSize,
};

/// What a kernel's descriptor and metadata say.
struct Kernel {
  std::string name;
  /// Offset of the first instruction in the loaded image.
  uint64_t entry = 0;
  uint32_t ldsBytes = 0;
  uint32_t scratchBytesPerLane = 0;
  /// Registers allocated to each wave. The AGPRs follow the VGPRs.
  unsigned vgprs = 0;
  unsigned agprs = 0;
  /// Initial value of the MODE register.
  uint32_t mode = 0;
  unsigned userSgprMask = 0;
  unsigned userSgprCount = 0;
  /// Argument dwords that arrive in SGPRs.
  unsigned firstPreloadedDword = 0;
  unsigned preloadedDwords = 0;
  std::array<bool, 3> wantsWorkgroupId{};
  bool wantsWorkgroupInfo = false;
  KernelMetadata metadata;

  bool wants(UserSgpr value) const {
    return ((userSgprMask >> static_cast<unsigned>(value)) & 1) != 0;
  }
};

/// The chip that `file` holds code for, or null if it is for none that can be simulated.
const Chip *chipOf(std::string_view file);

class CodeObject {
public:
  struct Segment {
    uint64_t offset = 0;
    uint64_t bytes = 0;
    bool writable = false;
  };

  /// Fails, naming the cause, unless `file` is a well-formed, linked object for `chip`.
  CodeObject(const Chip &chip, std::string_view file);

  /// Where the image is loaded. Offsets into the image equal the ELF's virtual addresses.
  uint64_t base() const { return reinterpret_cast<uintptr_t>(image.data()); }
  const std::vector<Segment> &segments() const { return loaded; }
  uint64_t codeOffset() const { return text.offset; }
  std::span<const uint8_t> code() const { return image.subspan(text.offset, text.bytes); }
  const std::vector<Kernel> &kernels() const { return found; }
  const LineTable &lines() const { return lineTable; }

private:
  class Reader;

  void loadSegments(const Reader &reader);
  void relocate(const Reader &reader);
  void findKernels(const Reader &reader);

  std::unique_ptr<uint8_t, void (*)(void *)> storage;
  std::span<uint8_t> image;
  std::vector<Segment> loaded;
  Segment text;
  std::vector<Kernel> found;
  LineTable lineTable;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_OBJECT_CODEOBJECT_H
