//===- Disassembler.h - LLVM's disassembler for one chip ------------------===//

#ifndef MLA_SIMULATOR_DECODE_DISASSEMBLER_H
#define MLA_SIMULATOR_DECODE_DISASSEMBLER_H

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace mla::sim {

class Disassembler {
public:
  struct Line {
    std::string text;
    /// Zero if the bytes are no instruction.
    uint32_t bytes = 0;
  };

  explicit Disassembler(const char *chip);

  /// Reads the instruction at the start of `code`.
  Line read(std::span<const uint8_t> code) const;

private:
  std::unique_ptr<void, void (*)(void *)> context;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_DECODE_DISASSEMBLER_H
