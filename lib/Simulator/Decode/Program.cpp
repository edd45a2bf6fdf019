//===- Program.cpp - The decoded code of one object -----------------------===//

#include "Decode/Program.h"

#include "Decode/Disassembler.h"
#include "Decode/Syntax.h"
#include "Error.h"
#include "ISA/Opcodes.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace mla::sim {
namespace {

constexpr uint32_t wordBytes = 4;

void makeDefective(Instruction &inst, std::string reason) {
  static const Opcode defective{
      .bind = nullptr,
      .execute = [](Wave &, const Instruction &self) { fail(self.defect); },
      .traits = Jumps};
  inst.opcode = &defective;
  inst.defect = std::move(reason);
  inst.target = Instruction::noTarget;
}

void bind(const Chip &chip, Instruction &inst, uint32_t firstWord) {
  Syntax syntax(inst.text, firstWord);
  inst.opcode = findOpcode(chip, syntax.mnemonic());
  if (inst.opcode == nullptr)
    fail("the opcode ", syntax.mnemonic(), " is not implemented");
  inst.opcode->bind(inst, syntax);
  syntax.checkAllTaken();
  inst.findUses();
}

class Decoder {
public:
  explicit Decoder(const Chip &chip) : chip(chip) {}

  Instruction decode(std::span<const uint8_t> code) {
    uint32_t firstWord = 0;
    std::memcpy(&firstWord, code.data(), wordBytes);
    Disassembler::Line line = read(chip, code);
    Instruction inst;
    inst.bytes = std::max(line.bytes, wordBytes);
    inst.text = line.bytes != 0 ? line.text : concat(".long ", hex(firstWord));
    try {
      if (line.bytes == 0)
        fail("these bytes encode no ", chip.name, " instruction", meaningElsewhere(code));
      bind(chip, inst, firstWord);
    } catch (const Error &error) {
      makeDefective(inst, concat("unknown instruction: ", error.what()));
    }
    return inst;
  }

private:
  Disassembler::Line read(const Chip &reader, std::span<const uint8_t> code) {
    return disassemblers.try_emplace(&reader, reader.name).first->second.read(code);
  }

  std::string meaningElsewhere(std::span<const uint8_t> code) {
    for (const Chip &other : chips())
      if (Disassembler::Line line = read(other, code); line.bytes != 0)
        return concat("; on ", other.name, " they are `", line.text, "`");
    return "";
  }

  const Chip &chip;
  std::map<const Chip *, Disassembler> disassemblers;
};

} // namespace

Program::Program(const Chip &chip, std::span<const uint8_t> code, uint64_t address,
                 const LineTable &lines)
    : target(&chip) {
  Decoder decoder(chip);
  auto append = [&](Instruction inst) {
    inst.index = instructions.size();
    inst.address = address;
    inst.source = lines.at(address);
    address += inst.bytes;
    instructions.push_back(std::move(inst));
  };
  while (code.size() >= wordBytes) {
    append(decoder.decode(code));
    code = code.subspan(instructions.back().bytes);
  }
  Instruction end;
  end.text = "<end of code>";
  makeDefective(end, "out of range: the wave ran past the last instruction");
  append(std::move(end));

  for (Instruction &inst : instructions)
    if (inst.target != Instruction::noTarget)
      resolveBranch(inst);
}

Program Program::withAgprsFrom(unsigned first) const {
  Program copy = *this;
  for (Instruction &inst : copy.instructions)
    if (inst.defect.empty())
      inst.placeAgprs(first);
  return copy;
}

std::string Program::describeDefects() const {
  std::string text;
  for (const Instruction &inst : std::span(instructions).first(size() - 1))
    if (!inst.defect.empty())
      text += concat(inst.describe(), ": ", inst.defect, "\n");
  return text;
}

std::optional<uint32_t> Program::indexAt(uint64_t address) const {
  auto inst = std::ranges::lower_bound(instructions, address, {}, &Instruction::address);
  if (inst == instructions.end() || inst->address != address)
    return std::nullopt;
  return inst->index;
}

/// Until now, `target` has held the encoded distance in words.
void Program::resolveBranch(Instruction &inst) const {
  int64_t distance = int64_t{static_cast<int16_t>(inst.target)} * wordBytes;
  uint64_t address = inst.address + inst.bytes + static_cast<uint64_t>(distance);
  if (std::optional<uint32_t> index = indexAt(address))
    inst.target = *index;
  else
    makeDefective(inst, concat("out of range: no instruction starts at the target ", hex(address)));
}

} // namespace mla::sim
