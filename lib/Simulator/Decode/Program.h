//===- Program.h - The decoded code of one object -------------------------===//

#ifndef MLA_SIMULATOR_DECODE_PROGRAM_H
#define MLA_SIMULATOR_DECODE_PROGRAM_H

#include "Chip.h"
#include "Decode/Instruction.h"
#include "Object/LineTable.h"

#include <optional>

namespace mla::sim {

class Program {
public:
  /// Decodes `code`, whose first byte has the ELF address `address`. What cannot be decoded or
  /// is not implemented becomes an instruction that fails if a wave reaches it.
  Program(const Chip &chip, std::span<const uint8_t> code, uint64_t address,
          const LineTable &lines);

  /// A copy for a kernel whose a0 is register `first` of the file.
  Program withAgprsFrom(unsigned first) const;

  const Chip &chip() const { return *target; }
  const Instruction &operator[](size_t index) const { return instructions[index]; }
  size_t size() const { return instructions.size(); }
  std::optional<uint32_t> indexAt(uint64_t address) const;
  /// One line for each instruction that would fail if a wave reached it.
  std::string describeDefects() const;

private:
  void resolveBranch(Instruction &inst) const;

  const Chip *target;
  std::vector<Instruction> instructions;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_DECODE_PROGRAM_H
